"""A reset as it is asked for, and the state of its resource just before."""

from collections.abc import Mapping

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.links import link_in
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.restarts import Boot
from faultwright_bmc.redfish.source import Document

ON, OFF = ("On", "ForceOn"), ("ForceOff", "GracefulShutdown")


class Before(Boot):
    """The journal holds it, so a new field needs a default."""

    path: str
    action: str
    type: str
    power: str | None
    """None for a manager, whose power state says nothing about its reset."""
    reading: list[str]
    boot_progress: str | None = None
    number: int = 0
    """It is higher for each attempt at a reset in the run."""

    @property
    def switches_to(self) -> str | None:
        """The power state that was asked for. None for a restart."""
        if self.type == "PushPowerButton":
            return "On" if self.power == "Off" else "Off"
        return "On" if self.type in ON else "Off" if self.type in OFF else None

    @property
    def ends_as(self) -> str | None:
        """The power state that shows the reset to be over. None if it is the same as before a restart."""
        return self.switches_to or ("On" if self.power == "Off" else None)


def action_of(bmc: Client, resource: Document, name: str) -> tuple[str, list[str]]:
    """The action's URI and its allowed reset types. The list is empty if the BMC does not give them."""
    actions = resource.get("Actions")
    action = actions.get(f"#{name}") if isinstance(actions, Mapping) else None
    if not (isinstance(action, Mapping) and isinstance(action.get("target"), str)):
        raise Refusal(f"{link_in(resource) or bmc.origin} has no {name} action")
    allowed = action.get("ResetType@Redfish.AllowableValues")
    if not allowed and isinstance(info := action.get("@Redfish.ActionInfo"), str):
        parameters = (bmc.get(info) or {}).get("Parameters")
        for parameter in parameters if isinstance(parameters, list) else ():
            if isinstance(parameter, Mapping) and parameter.get("Name") == "ResetType":
                allowed = parameter.get("AllowableValues")
    return action["target"], list(map(str, allowed)) if isinstance(allowed, list) else []


def power_of(system: Document) -> str | None:
    state = system.get("PowerState")
    return state if isinstance(state, str) else None


def boot_progress_of(system: Document) -> str | None:
    progress = system.get("BootProgress")
    state = progress.get("LastState") if isinstance(progress, Mapping) else None
    return state if isinstance(state, str) else None
