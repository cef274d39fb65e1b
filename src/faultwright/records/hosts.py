"""Lab hosts, as users see them."""

from datetime import datetime

from faultwright.records.wire import Wire


class Drain(Wire):
    """A drained host finishes what it has, takes nothing new and raises no alarm."""

    by: str
    at: datetime
    reason: str | None = None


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
