"""Lab hosts, as users see them."""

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
