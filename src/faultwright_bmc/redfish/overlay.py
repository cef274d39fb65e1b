"""Faults, applied to a source's replies. The source itself never changes."""

from collections.abc import Callable, Mapping
from typing import Any

from faultwright_bmc.redfish.index import Element, Member, Place, Sensor
from faultwright_bmc.redfish.source import Document, Reply, Source, error_reply, link_in, path_of

Edit = Callable[[Document], Document]


class Overlay:
    """One thread may add faults while others read: what a reader loops over is replaced, never changed."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.clear()

    def clear(self) -> None:
        self._statuses: dict[str, int] = {}
        self._removed: set[str] = set()
        self._edits: dict[str, Mapping[str, Edit]] = {}
        self._arrays: dict[str, frozenset[str]] = {}
        self._unlisted: dict[str, frozenset[str]] = {}

    def remove(self, sensor: Sensor) -> None:
        for place in sensor.places:
            self._watch(place)
            self._removed.add(place.address)
            if isinstance(place, Member):
                gone = self._unlisted.get(place.collection, frozenset())
                self._unlisted[place.collection] = gone | {place.path}

    def edit(self, sensor: Sensor, kind: str, edit: Edit) -> None:
        """Change the sensor wherever it appears. Edits apply in order; each replaces any of its kind."""
        for place in sensor.places:
            self._watch(place)
            others = {key: each for key, each in self._edits.get(place.address, {}).items() if key != kind}
            self._edits[place.address] = {**others, kind: edit}

    def fail(self, path: str, status: int) -> None:
        self._statuses[path] = status

    def reply(self, link: str) -> Reply:
        """What a client gets."""
        if status := self._statuses.get(path_of(link)):
            return error_reply(status, "This failure was injected.")
        document = self.get(link)
        return error_reply(404, "There is no such resource.") if document is None else Reply(200, document)

    def get(self, link: str) -> Document | None:
        """The resource with its sensors' faults, whether or not its URI is failing."""
        path = path_of(link)
        document = self._source.get(link)
        if document is None or (document := self._faulted(path, document)) is None:
            return None
        for array in self._arrays.get(path, ()):
            items = [
                self._faulted(Element(path, array, position).address, item)
                for position, item in enumerate(document.get(array) or ())
            ]
            document = _with_items(document, array, items, items.count(None))
        if isinstance(members := document.get("Members"), list):
            # The count spans all pages, so it drops by more than this page may lose.
            lost = len(self._unlisted.get(path, ()))
            document = _with_items(document, "Members", [self._listed(each) for each in members], lost)
        return document

    def show(self, sensor: Sensor) -> Document | None:
        """The sensor's JSON as it is served now, or None if it is gone."""
        place = sensor.places[0]
        if isinstance(place, Member):
            return self.get(place.path)
        items = (self._source.get(place.path) or {}).get(place.array) or ()
        return self._faulted(place.address, items[place.position]) if place.position < len(items) else None

    def _watch(self, place: Place) -> None:
        if isinstance(place, Element):
            self._arrays[place.path] = self._arrays.get(place.path, frozenset()) | {place.array}

    def _faulted(self, address: str, document: Document) -> Document | None:
        if address in self._removed:
            return None
        for edit in self._edits.get(address, {}).values():
            document = edit(document)
        return document

    def _listed(self, member: Document) -> Document | None:
        """A collection's entry: a bare link, or the whole resource if the collection is expanded."""
        if (link := link_in(member)) is None:
            return member
        if len(member) > 1:
            return self._faulted(path_of(link), member)
        return None if path_of(link) in self._removed else member


def _with_items(document: Document, array: str, items: list[Document | None], lost: int) -> Document:
    changed: dict[str, Any] = {**document, array: [item for item in items if item is not None]}
    count = f"{array}@odata.count"
    if isinstance(changed.get(count), int):
        changed[count] -= lost
    return changed
