"""Lab hosts, as users see them."""

from datetime import datetime, timedelta

from faultwright.records.events import Pause
from faultwright.records.requests import Line, Request
from faultwright.records.run import State
from faultwright.records.wire import Wire

OFFLINE_AFTER = timedelta(seconds=15)
"""A host that has not registered for this long is offline."""


class DrainRequest(Request):
    reason: Line | None = None


class Drain(Wire):
    """A drained host finishes what it has, takes nothing new and raises no alarm."""

    by: str
    at: datetime
    reason: str | None = None


class LiveRun(Wire):
    """A run that a host has. That includes another host's sweep, if this one runs some of its cases."""

    id: str
    name: str
    state: State
    rig: str | None = None
    paused: Pause | None = None
    question: str | None = None
    """What it waits for a person to decide."""


class HeldRig(Wire):
    rig: str
    by: str


class Host(Wire):
    name: str
    online: bool
    last_seen: datetime
    version: str
    tiers: list[str]
    referees: list[str]
    rigs: list[str]
    drained: Drain | None = None
    inventory_problem: str | None = None
    """Why its last reload was refused, so that an earlier inventory is still in force."""
    runs: list[LiveRun] = []
    holds: list[HeldRig] = []
    """The granted holds on its rigs. Their commands may start further runs, even once it is drained."""

    @property
    def lists_its_work(self) -> bool:
        """False in an answer of the first release, which has neither `runs` nor `holds`."""
        return "runs" in self.model_fields_set
