"""Rigs and their holds, as users see them."""

from datetime import datetime

from faultwright.records.wire import Wire

HOLD_VARIABLE = "FAULTWRIGHT_HOLD"
"""Tells the command of a hold, and all that it starts, the hold's id."""


class Hold(Wire):
    """`granted` turns true once no run has the rig, and its lab host has secured the equipment."""

    id: str
    by: str
    expires: datetime
    granted: bool
    waiting_for: str | None = None
    within: list[str] = []
    """The ids of the holds that this one is nested in."""


def hold_ids(text: str | None) -> list[str]:
    """The holds that a run's `hold` or `HOLD_VARIABLE` names. Nested holds are joined by commas."""
    return [each for each in (text or "").split(",") if each]


class Rig(Wire):
    """`state` is `free`, `busy`, `held`, `quarantined` or `offline`. A `retired` rig is not listed."""

    name: str
    host: str
    state: str
    tiers: list[str]
    tags: list[str]
    run: str | None = None
    hold: Hold | None = None
    quarantine: str | None = None
    released_by: str | None = None
    queue: list[str] = []
    elsewhere: list[str] = []
    """The holds and quarantines that its equipment has in other databases, or under other names."""
    mirrored: bool | None = None
    """Whether the lock folder of its machine has its hold and quarantine as they are now."""
