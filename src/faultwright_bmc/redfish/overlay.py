"""Faults of sensors, applied to a source's documents. The source itself never changes."""

from collections.abc import Callable, Mapping
from typing import Any

from faultwright_bmc.redfish.index import Element, Member, Sensor
from faultwright_bmc.redfish.links import address_of, link_in, path_of
from faultwright_bmc.redfish.source import NOT_FOUND, Document, Reply, Source, one_or_more, read

Edit = Callable[[Document], Document]
Shown = set[object]
"""Collects the faults that are visible in a reply: faulted sensors, and the keys of other faults."""

_GONE: Any = object()


class Overlay:
    """One thread may add faults while others read.

    That is safe because readers loop only over a copy, or over a collection that is never changed in place.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.clear()

    def clear(self) -> None:
        self._removed: set[Sensor] = set()
        self._edits: dict[Sensor, Mapping[str, Edit]] = {}
        self._members: dict[str, Sensor] = {}
        self._elements: dict[str, dict[Element, Sensor]] = {}
        self._unlisted: dict[str, set[str]] = {}

    def remove(self, sensor: Sensor) -> None:
        self._register_places(sensor)
        self._removed.add(sensor)
        for place in sensor.places:
            if isinstance(place, Member):
                self._unlisted.setdefault(place.collection, set()).add(place.path)

    def edit(self, sensor: Sensor, kind: str, edit: Edit) -> None:
        """Change the sensor wherever it appears. Edits apply in order, and only the last of a `kind`."""
        self._register_places(sensor)
        others = {key: each for key, each in self._edits.get(sensor, {}).items() if key != kind}
        self._edits[sensor] = {**others, kind: edit}

    def savepoint(self, sensor: Sensor) -> Callable[[], None]:
        """A function that gives the sensor the faults that it has now, and no others."""
        edits, removed = self._edits.get(sensor), sensor in self._removed

        def return_to() -> None:
            self._forget(sensor)
            if edits:
                self._register_places(sensor)
                self._edits[sensor] = edits
            if removed:
                self.remove(sensor)

        return return_to

    def is_removed(self, sensor: Sensor | None) -> bool:
        return sensor in self._removed

    def lists(self, member: object) -> bool:
        """Whether a collection still has this entry."""
        return not self.is_removed(self._members.get(address_of(link_in(member) or "")))

    def reply(self, link: str) -> Reply:
        """The source's reply with the faults applied. This makes an overlay a `Source` too."""
        return self.faulted(link, self.source.reply(link), set())

    def faulted(self, link: str, reply: Reply, shown: Shown) -> Reply:
        """The source's reply to a link, with the faults. Errors and other bodies pass through."""
        if reply.resource is None or not (self._members or self._elements):
            return reply
        document = self._resource(path_of(link), reply.resource, shown)
        if document is _GONE:
            return NOT_FOUND
        return reply if document == reply.resource else reply.showing(document)

    def show(self, sensor: Sensor, source: Source | None = None) -> Document | None:
        """The sensor's JSON as it is served now, or None if it is gone."""
        place = sensor.places[0]
        document = read(source or self.source, place.link)
        if document is not None and isinstance(place, Element):
            items = one_or_more(document, place.array)
            position = place.find(items)
            document = None if position is None else items[position]
        shown = _GONE if document is None else self._sensor(sensor, document, set())
        return None if shown is _GONE else shown

    def _register_places(self, sensor: Sensor) -> None:
        for place in sensor.places:
            if isinstance(place, Element):
                self._elements.setdefault(place.path, {})[place] = sensor
            else:
                self._members[place.path] = sensor

    def _forget(self, sensor: Sensor) -> None:
        self._removed.discard(sensor)
        self._edits.pop(sensor, None)
        for place in sensor.places:
            if isinstance(place, Element):
                self._elements.get(place.path, {}).pop(place, None)
                if not self._elements.get(place.path):
                    self._elements.pop(place.path, None)
            else:
                self._members.pop(place.path, None)
                self._unlisted.get(place.collection, set()).discard(place.path)

    def _sensor(self, sensor: Sensor, document: Document, shown: Shown) -> Document:
        shown.add(sensor)
        if sensor in self._removed:
            return _GONE  # type: ignore[no-any-return]
        for edit in self._edits.get(sensor, {}).values():
            document = edit(document)
        return document

    def _resource(self, path: str, document: Document, shown: Shown) -> Document:
        if sensor := self._members.get(path):
            return self._sensor(sensor, document, shown)
        placed = {
            (element.array, element.find(one_or_more(document, element.array))): sensor
            for element, sensor in self._elements.get(path, {}).copy().items()
        }
        changed: dict[str, Any] = {}
        lost = {}
        for key, value in document.items():
            if isinstance(value, list):
                items = [
                    self._sensor(placed[key, at], item, shown)
                    if (key, at) in placed
                    else self._inner(item, shown)
                    for at, item in enumerate(value)
                ]
                changed[key] = [item for item in items if item is not _GONE]
                lost[key] = len(items) - len(changed[key])
            else:
                only = placed.get((key, 0))
                inner = self._sensor(only, value, shown) if only else self._inner(value, shown)
                if inner is not _GONE:
                    changed[key] = inner
        if unlisted := self._unlisted.get(path):
            # The count spans all pages, so it drops by more than this page may lose.
            lost["Members"] = len(unlisted)
        counts: dict[str, Any] = {
            count: max(document[count] - number, 0)
            for key, number in lost.items()
            if number and isinstance(document.get(count := f"{key}@odata.count"), int)
        }
        return changed | counts

    def _inner(self, node: Any, shown: Shown) -> Any:
        """Within a document, a sensor may be a bare link, an excerpt, or part of an expanded resource."""
        if not isinstance(node, dict):
            return node
        address = address_of(link_in(node) or "")
        if sensor := self._members.get(address_of(link_in(node, "DataSourceUri") or "")):
            return self._excerpt(sensor, node, shown)
        if len(node) == 1 and address and self.lists(node):
            return node
        return self._resource(address, node, shown)

    def _excerpt(self, sensor: Sensor, node: Document, shown: Shown) -> Any:
        """Fault an excerpt, which holds only some of a sensor's properties. No property is added to it."""
        edited = self._sensor(sensor, node, shown if "Reading" in node else set())
        if edited is _GONE:
            return _GONE
        if "SpeedRPM" in node and "Reading" not in node:
            edited = {**edited, "SpeedRPM": edited.get("Reading", node["SpeedRPM"])}
        return {key: edited.get(key) for key in node}
