"""The data of the webhooks `host.offline` and `host.online`."""

from datetime import datetime

from faultwright.records.run import Links
from faultwright.records.wire import Wire


class StrandedRun(Wire):
    id: str
    title: str
    rig: str | None = None


class HostOutage(Wire):
    """`host` and `last_seen` are the same in both messages about one outage."""

    host: str
    last_seen: datetime
    """When it last registered before the outage."""
    returned_at: datetime | None = None
    """Only in `host.online`."""
    rigs: list[str] = []
    running: int = 0
    """How many unfinished runs it has."""
    stranded: list[StrandedRun] = []
    """The first of those runs."""
    queued: int = 0
    """How many queued runs no other host can start."""
    links: Links = Links()
