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


class Rig(Wire):
    """`state` is `free`, `busy`, `held`, `quarantined` or `offline`."""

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
