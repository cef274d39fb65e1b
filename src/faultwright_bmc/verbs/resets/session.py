"""The part of a session that resets need."""

import re
from abc import abstractmethod
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, JsonValue

from faultwright.vertical import HOST_ONLY, Context, Session
from faultwright_bmc.redfish.links import path_of
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.source import ROOT

ResetType = Literal[
    "ForceRestart",
    "GracefulRestart",
    "PowerCycle",
    "FullPowerCycle",
    "On",
    "ForceOn",
    "ForceOff",
    "GracefulShutdown",
    "PushPowerButton",
]
MANAGER_RESETS = "manager resets sent"
"""A key in the session's notes."""


def _resource(name: str) -> str:
    short = path_of(name).removeprefix(f"{ROOT}/")
    if not re.fullmatch(r"(Systems|Managers)/.+", short):
        raise ValueError("name a system or a manager, like 'Systems/system' or 'Managers/bmc'")
    return f"{ROOT}/{short}"


class ResetSetup(Access):
    reset_time_moves: Annotated[
        dict[Annotated[str, AfterValidator(_resource)], list[ResetType]] | None, HOST_ONLY
    ] = None
    """For each system or manager, the types of reset that always move its reset time or uptime."""


class Resets(Session[ResetSetup]):
    """A session that may write to its BMC."""

    def __init__(self, setup: ResetSetup, context: Context) -> None:
        super().__init__(setup, context)
        self.bmc = Client(setup, context.access_notes, resumed=context.resumed)
        self.answering_until: float | None = None
        """How long this process has seen the BMC answer without a break, since it sent the latest reset."""
        self._notes = dict(context.notes)

    def noted(self, key: str, default: JsonValue = None) -> Any:
        return self._notes.get(key, default)

    def note(self, key: str, value: JsonValue) -> None:
        """A full disk must not stop a restore. A note that is lost only leaves a later process in doubt."""
        if self._notes.get(key) != value:
            self._notes[key] = value
            with suppress(OSError):
                self.context.notes[key] = value

    @abstractmethod
    def reading(self, *, skip_silent: bool = False) -> list[str]:
        """The names of the sensors that have a reading. URIs would not do: a restart may renumber them.

        A sensor whose request gets no reply raises `Refusal` or, with `skip_silent`, is left out.
        """
