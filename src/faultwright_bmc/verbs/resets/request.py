"""A reset as it is asked for, and the state of its resource just before."""

from collections.abc import Mapping
from dataclasses import dataclass

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.links import link_in
from faultwright_bmc.redfish.remote.actions import Task, TurnedDown, act
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.messages import blames_a_parameter
from faultwright_bmc.redfish.remote.restarts import Boot
from faultwright_bmc.redfish.source import Document, listed
from faultwright_bmc.verbs.resets.session import Resets

ON, OFF = ("On", "ForceOn"), ("ForceOff", "GracefulShutdown")
_WITHOUT_TYPE = "resets that take no type"
"""A key in the session's notes."""


class Before(Boot):
    """The journal holds it, so a new field needs a default."""

    path: str
    action: str
    type: str
    power: str | None
    """None for a manager, whose power state says nothing about its reset."""
    reading: list[str]
    lost_earlier: list[str] = []
    """Sensors that an earlier reset lost. They are waited for, but their absence is no sign of this one."""
    boot_progress: str | None = None
    number: int = 0
    """It is higher for each attempt at a reset in the run."""
    takes_type: bool | None = True
    """Whether the request needs its `ResetType`. None if only the BMC's answer can tell."""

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


@dataclass(frozen=True)
class Action:
    target: str
    types: list[str]
    """The reset types that it allows. Empty if the BMC does not give them."""
    takes_type: bool | None
    """None if the BMC does not say whether it has a `ResetType` at all."""


def action_of(bmc: Client, resource: Document, name: str) -> Action:
    actions = resource.get("Actions")
    action = actions.get(f"#{name}") if isinstance(actions, Mapping) else None
    if not (isinstance(action, Mapping) and isinstance(action.get("target"), str)):
        raise Refusal(f"{link_in(resource) or bmc.origin} has no {name} action")
    allowed = listed(action, "ResetType@Redfish.AllowableValues")
    takes_type = True if allowed else None
    link = action.get("@Redfish.ActionInfo")
    if not allowed and isinstance(link, str) and "Parameters" in (info := bmc.get(link) or {}):
        parameters = (each for each in listed(info, "Parameters") if isinstance(each, Mapping))
        own = next((each for each in parameters if each.get("Name") == "ResetType"), None)
        allowed, takes_type = listed(own or {}, "AllowableValues"), own is not None
    return Action(action["target"], list(map(str, allowed)), takes_type)


def send_reset(session: Resets, was: Before) -> Task | None:
    """Like `act`. A second request follows only a refusal of the first one's `ResetType`, as from iLO 4."""
    if was.takes_type is not False and was.action not in session.noted(_WITHOUT_TYPE, []):
        try:
            return act(session.bmc, was.action, {"ResetType": was.type})
        except TurnedDown as refusal:
            if was.takes_type or not blames_a_parameter(refusal.reply):
                raise
    task = act(session.bmc, was.action, {})
    session.note(_WITHOUT_TYPE, [*sorted({*session.noted(_WITHOUT_TYPE, []), was.action})])
    return task


def power_of(system: Document) -> str | None:
    state = system.get("PowerState")
    return state if isinstance(state, str) else None


def boot_progress_of(system: Document) -> str | None:
    progress = system.get("BootProgress")
    state = progress.get("LastState") if isinstance(progress, Mapping) else None
    return state if isinstance(state, str) else None
