"""The mock's own event log: a tree's log, with entries for what faults have done to its parts.

Entries come from comparing conditions, and never from applying a fault. So a fault that is applied again,
after a crash or for the undo of another, writes nothing.
"""

from collections import deque
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import JsonValue

from faultwright.vertical import Model
from faultwright_bmc.redfish.generated.resources import link, resource
from faultwright_bmc.redfish.links import link_in, path_of
from faultwright_bmc.redfish.logs.changes import is_backwards
from faultwright_bmc.redfish.logs.entries import oldest_first, trace_of
from faultwright_bmc.redfish.logs.messages import Condition, Message, messages_between
from faultwright_bmc.redfish.logs.one_log import capacity_of, why_dropping
from faultwright_bmc.redfish.logs.paging import Listing
from faultwright_bmc.redfish.logs.services import find_services, require
from faultwright_bmc.redfish.overlay import Overlay
from faultwright_bmc.redfish.parts.inventory import Inventory
from faultwright_bmc.redfish.source import NEXT_PAGE, Document, Reply, Source, Unreadable

Conditions = Mapping[str, tuple[Condition, Condition]]
"""By address, the healthy and the present condition of whatever a fault has reached."""

_NOTE = "mock log"
_PREFERRED = ("eventlog", "sel", "iml", "log")
_CAPACITY = 2000
"""For a recorded log that states none, or a larger one."""


class _Written(Model):
    """One note: the entries of one moment, and the conditions that they have changed."""

    time: str
    messages: list[Message]
    conditions: dict[str, tuple[Condition, Condition] | None]


def _conditions_in(overlay: Overlay, inventory: Inventory) -> Conditions:
    found, parts = {}, overlay.faulted_parts()
    if patched := overlay.patched_paths():
        parts += [each for each in inventory.machine.parts if each.places[0].path in patched]
    for part in parts:
        blank = Condition(name=part.name, kind=inventory.machine.kinds[part], origin=part.address)
        found[part.address] = blank.seen_as(part.document), blank.seen_as(overlay.show(part))
    for rollup, kind in overlay.without_spares():
        address = rollup.places[0].address
        whole = Condition(name=address, kind=kind, origin=address)
        # A tree may show one group in two schemas, and firmware would log its loss once.
        found[f"{kind} group"] = whole, whole.model_copy(update={"redundant": False})
    return found


class LogWriter:
    """A `Source`: `source`, with more entries in one of its logs. Without a log, it writes nothing."""

    def __init__(self, source: Source, notes: MutableMapping[str, JsonValue], ignore: list[str]) -> None:
        self._source, self._notes = source, notes
        self._path, self._recorded, self._capacity = next(_writable(source, ignore), ("", [], 0))
        traces = [*map(trace_of, self._recorded)]
        self._backwards = bool(is_backwards(traces))
        self._recorded = [self._recorded[at] for at in oldest_first(traces, self._backwards)]
        self._highest = max((each.number or 0 for each in traces), default=0)
        self._noted = 0
        self._begin()
        while (note := notes.get(f"{_NOTE} {self._noted}")) is not None:
            self._add(_Written.model_validate(note))
            self._noted += 1

    def write(self, overlay: Overlay, inventory: Inventory, *, for_good: bool = True) -> None:
        """Add what has changed. Entries that are not `for_good` last only until the next call."""
        if not self._noted:
            self._begin()
        written = self._changes(_conditions_in(overlay, inventory))
        if for_good and written.messages:
            self._notes[f"{_NOTE} {self._noted}"] = written.model_dump(mode="json", exclude_defaults=True)
            self._noted += 1
        self._add(written)

    def reply(self, link: str) -> Reply:
        path, served = path_of(link), self._served
        if path in served:
            return Reply(200, served[path])
        reply = self._source.reply(link)
        if path != self._path or reply.resource is None or not served:
            return reply
        members = list(served.values())[:: -1 if self._backwards else 1]
        rest = {key: each for key, each in reply.resource.items() if key != NEXT_PAGE}
        return reply.showing({**rest, "Members": members, "Members@odata.count": len(members)})

    def _begin(self) -> None:
        self._entries, self._number = deque(self._recorded, self._capacity), self._highest
        self._logged: dict[str, tuple[Condition, Condition]] = {}
        self._served: dict[str, Document] = {}
        """The server's threads read it, so it is replaced and never changed."""

    def _changes(self, conditions: Conditions) -> _Written:
        undone = {key: (healthy, healthy) for key, (healthy, _) in self._logged.items()}
        messages, changed = list[Message](), dict[str, tuple[Condition, Condition] | None]()
        for key, (healthy, now) in {**undone, **conditions}.items():
            if said := messages_between(self._logged.get(key, (healthy, healthy))[1], now, healthy):
                messages += said
                changed[key] = conditions.get(key)
        time = datetime.now(UTC).isoformat(timespec="seconds")
        return _Written(time=time, messages=messages, conditions=changed)

    def _add(self, written: _Written) -> None:
        for key, both in written.conditions.items():
            self._logged.pop(key, None)
            self._logged.update({key: both} if both else {})
        for message in written.messages:
            self._number += 1
            self._entries.append(_entry(self._path, self._number, written.time, message))
        if written.messages:
            addresses = (link_in(each) or f"{self._path}/{each.get('Id')}" for each in self._entries)
            self._served = dict(zip(map(path_of, addresses), self._entries, strict=True))


def _writable(source: Source, ignore: list[str]) -> Iterator[tuple[str, list[Document], int]]:
    """The path, the entries and the capacity of each log that takes entries. Event logs come first."""
    links: dict[str, str] = {}
    with suppress(Unreadable):
        links = find_services(source, ignore).links
    for name in sorted(links, key=lambda each: each.rpartition("/")[2].lower() not in _PREFERRED):
        with suppress(Unreadable):
            service = require(source, links[name])
            if entries := link_in(service.get("Entries")):
                recorded = Listing(source, entries).read()[0]
                if not why_dropping(service, len(recorded)):
                    capacity = min(capacity_of(service) or _CAPACITY, _CAPACITY)
                    yield path_of(entries), recorded, max(capacity, len(recorded))


def _entry(collection: str, number: int, time: str, message: Message) -> Document:
    return resource(
        f"{collection}/{number}",
        "LogEntry.v1_15_0",
        f"Log Entry {number}",
        EntryType="Event",
        Created=time,
        Severity=message.severity,
        MessageId=message.id,
        Message=message.text,
        MessageArgs=message.arguments,
        Links={"OriginOfCondition": link(path_of(message.origin))},
    )
