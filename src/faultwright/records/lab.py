"""Rigs, their holds and the lab as a whole, as users see them."""

from collections.abc import Iterable
from datetime import datetime

from faultwright.records.hosts import Drain, Host
from faultwright.records.run import RunPage, RunSummary
from faultwright.records.suite import SuitePage
from faultwright.records.wire import Wire

HOLD_VARIABLE = "FAULTWRIGHT_HOLD"
"""Tells the command of a hold, and all that it starts, the hold's id."""
RIG_VARIABLE = "FAULTWRIGHT_RIG"
"""Tells the command of a hold which rig it has."""


class Hold(Wire):
    """`granted` turns true once no run has the rig, and its lab host has secured the equipment."""

    id: str
    by: str
    expires: datetime
    granted: bool
    waiting_for: str | None = None
    within: list[str] = []
    """The ids of the holds that this one is nested in."""
    rig: str | None = None
    """The rig that it has or asks for. None while it waits for any rig with its `tags`."""
    tags: list[str] = []
    has_rig: bool = False
    """Its turn has come, so only its own runs start on `rig`. Until it is granted, it may lose that again."""
    securing: bool = False
    """It waits only for its lab host to answer."""
    seconds: float = 3600
    """How long it lasts after each renewal, once it is granted."""
    ended_at: datetime | None = None
    """When its holder ended it, if it is still there for the runs that were started under it."""

    def asks_for(self, rig: str, tags: Iterable[str]) -> bool:
        return set(self.tags) <= set(tags) if self.tags else self.rig == rig


def hold_ids(text: str | None) -> list[str]:
    """The holds that a run's `hold` or `HOLD_VARIABLE` names. Nested holds are joined by commas."""
    return [each for each in (text or "").split(",") if each]


class LastImage(Wire):
    sha256: str
    build: str | None = None


class Rig(Wire):
    """`state` is `free`, `busy`, `held`, `quarantined` or `offline`. A `retired` rig is not listed."""

    name: str
    host: str
    state: str
    host_online: bool | None = None
    """False if its host is gone, which `state` shows only for a rig that is otherwise free."""
    drained: Drain | None = None
    """Set if its host is drained."""
    tiers: list[str]
    tags: list[str]
    run: str | None = None
    hold: Hold | None = None
    hold_runs: list[str] = []
    """The live runs that were started under its hold."""
    waiting_holds: list[Hold] = []
    """In order of arrival. A hold by tags is listed with every rig that has them."""
    quarantine: str | None = None
    released_by: str | None = None
    queue: list[str] = []
    queued: int | None = None
    """How many queued runs could use it, whether or not `queue` was asked for."""
    image: LastImage | None = None
    """What its last run with an image left on it. A hold's command may since have changed that."""
    elsewhere: list[str] = []
    """The holds and quarantines that its equipment has in other databases, or under other names."""
    mirrored: bool | None = None
    """Whether the lock folder of its machine has its hold and quarantine as they are now."""


class RigQueue(RunPage):
    """`runs` are the queued runs that could use the rig, by priority and then by arrival."""

    rig: Rig
    running: RunSummary | None = None


class LabOverview(Wire):
    """What needs a person, and what is going on. Each list of runs or suites is a first page."""

    since: datetime
    """The start of the period in which the finished runs that are listed and counted ended."""
    counts: dict[str, int]
    """Of runs, by live state and by outcome."""
    waiting: RunPage
    running: RunPage
    failed: RunPage
    incomplete: RunPage
    """These are apart, so that many cancelled runs hide no failure."""
    suites: SuitePage
    rig_counts: dict[str, int]
    """By state."""
    quarantined: list[Rig]
    hosts: list[Host]
