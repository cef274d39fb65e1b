"""A Redfish log service for stand-in BMCs, which lists its entries in any of the ways that firmware does."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import parse_qs

from faultwright_bmc.redfish.logs.reader import LogReader
from faultwright_bmc.redfish.source import NOT_FOUND, Reply
from support.bmc import MANAGER, ROOT, collection, link

SERVICES = f"{MANAGER}/LogServices"


@dataclass
class EventLog:
    """`entries` is oldest first. `service` has further properties of the service, or overrides them."""

    path: str = f"{SERVICES}/Log"
    capacity: int | None = None
    page_size: int = 1000
    order: str = "oldest"
    """Which entry is listed first: the `oldest`, the `newest`, or the first of the ids sorted as `text`."""
    links_only: bool = False
    service: dict = field(default_factory=dict)
    entries: list = field(default_factory=list)
    number: int = 0

    def add(self, message, severity="OK", id="Acme.1.0.Event", *, at=None, **more):
        """`at` is in seconds. A property that is None is left out."""
        self.number += 1
        created = datetime.fromtimestamp(1_750_000_000 + self.number if at is None else at, UTC)
        entry = {"Id": str(self.number), "Created": created.isoformat(timespec="seconds"), "Message": message}
        entry |= {"Severity": severity, "MessageId": id, "EntryType": "Event", **more}
        self.entries.append({key: each for key, each in entry.items() if each is not None})
        if self.capacity and len(self.entries) > self.capacity:
            del self.entries[-1 if self.service.get("OverWritePolicy") == "NeverOverWrites" else 0]

    def clear(self):
        self.entries, self.number = [], 0

    def get(self, target):
        """The document at a path with its query, or None if that is none of this log's."""
        path, _, query = target.partition("?")
        collection = f"{self.path}/Entries"
        if path == self.path:
            limit = {"MaxNumberOfRecords": self.capacity} if self.capacity else {}
            usual = {"ServiceEnabled": True, "OverWritePolicy": "WrapsWhenFull", "Entries": link(collection)}
            return usual | limit | self.service
        if path == collection:
            return self._page(int(parse_qs(query).get("$skip", [0])[0]))
        if path.startswith(f"{collection}/"):
            return next((each for each in self.entries if path == f"{collection}/{each['Id']}"), None)
        return None

    def _page(self, skip):
        listed = self.entries[:: -1 if self.order == "newest" else 1]
        if self.order == "text":
            listed.sort(key=lambda each: each["Id"])
        end, collection = skip + self.page_size, f"{self.path}/Entries"
        members = [
            link(f"{collection}/{each['Id']}") | ({} if self.links_only else each)
            for each in listed[skip:end]
        ]
        more = {"Members@odata.nextLink": f"{collection}?$skip={end}"} if end < len(listed) else {}
        return {"Members": members, "Members@odata.count": len(listed), **more}


class LoggingService:
    """A `Source` in memory, whose manager has these logs. `on_request(link)` may give another reply."""

    def __init__(self, *logs):
        self.logs, self.manager, self.requests, self.notes = list(logs), {}, [], {}
        self.on_request = lambda _: None

    def reader(self, **options):
        """As a new process would make it."""
        return LogReader(self, self.notes, nullcontext, **options)

    def reply(self, target):
        self.requests.append(target)
        documents = {
            f"{ROOT}/Managers": collection([MANAGER]),
            MANAGER: {"LogServices": link(SERVICES), **self.manager},
            SERVICES: collection([each.path for each in self.logs]),
        }
        if instead := self.on_request(target):
            return instead
        found = documents.get(target) or next(filter(None, (each.get(target) for each in self.logs)), None)
        return Reply(200, found) if found else NOT_FOUND
