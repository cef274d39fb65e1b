"""Lab hosts and rigs, as users see them."""

from datetime import datetime

from faultwright.records.wire import Wire


class Host(Wire):
    name: str
    online: bool
    last_seen: datetime
    version: str
    tiers: list[str]
    referees: list[str]
    rigs: list[str]


class Hold(Wire):
    """`granted` turns true once the run that had the rig has finished."""

    id: str
    by: str
    expires: datetime
    granted: bool


def hold_ids(text: str | None) -> list[str]:
    """The holds that a run's `hold` or FAULTWRIGHT_HOLD names. Nested holds are joined by commas."""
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
