"""Faults of parts, applied to a source's documents. The source itself never changes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from json_merge_patch.lib import merge as merge_patch

from faultwright.vertical import savepoint
from faultwright_bmc.redfish.index import Element, Member, Part, Place, label_of
from faultwright_bmc.redfish.links import address_of, link_in, parents_of, path_of
from faultwright_bmc.redfish.parts.rollups import Harm, Rollup
from faultwright_bmc.redfish.readings import shows_reading
from faultwright_bmc.redfish.source import (
    NOT_FOUND,
    Document,
    Reply,
    Source,
    one_or_more,
    read,
    within,
    without_etag,
)

Edit = Callable[[Document], Document]
Shown = set[object]
"""Collects the faults that are visible in a reply: faulted parts, and the keys of other faults.

`("near", part)` is for a reply that shows only what follows from a part's fault, such as a rollup.
"""

_GONE: Any = object()
_MENTIONS = ("Links", "RelatedItem", "RedundancySet", "RedundancyGroup")
"""Properties whose links refer to a part, and do not list it."""
_DEEPEST_PROPERTY = 3


@dataclass(frozen=True)
class _Faults:
    """All that was done to one part."""

    edits: Mapping[str, Edit] = field(default_factory=dict)
    removed: bool = False
    harm: Harm | None = None
    above: Sequence[Rollup] = ()


@dataclass(eq=False)
class _Spot:
    """A place that faults have reached. It stays after they are undone, and then changes nothing."""

    place: Place
    part: Part | None = None
    rollups: tuple[Rollup, ...] = ()


class Overlay:
    """One thread may add faults while others read.

    That is safe because readers loop only over a copy, or over a collection that is never changed in place.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.clear()

    def clear(self) -> None:
        self._faults: dict[Part, _Faults] = {}
        self._removed: set[Part] = set()
        self._harms: dict[Rollup, dict[Part, Harm]] = {}
        self._patches: dict[str, tuple[Document, ...]] = {}
        self._spots: dict[str, _Spot] = {}
        """By the address under which other resources refer to each."""
        self._elements: dict[str, dict[Element, _Spot]] = {}
        self._unlisted: dict[str, set[str]] = {}

    def remove(self, sensor: Part) -> None:
        self._set(sensor, replace(self._faults.get(sensor, _Faults()), removed=True))

    def edit(self, sensor: Part, kind: str, edit: Edit) -> None:
        """Change the part wherever it appears. Edits apply in order, and only the last of a `kind`."""
        faults = self._faults.get(sensor, _Faults())
        others = {key: each for key, each in faults.edits.items() if key != kind}
        self._set(sensor, replace(faults, edits={**others, kind: edit}))

    def roll_up(self, harm: Harm, above: Sequence[Rollup]) -> None:
        """Show a part's harm in what is above it, in place of any earlier one."""
        self._set(harm.part, replace(self._faults.get(harm.part, _Faults()), harm=harm, above=above))

    def patch(self, link: str, merge: Document) -> None:
        """Patches apply in order, after every fault of a part."""
        self._patches[path_of(link)] = (*self.patches(link), merge)

    def patches(self, link: str) -> Sequence[Document]:
        return self._patches.get(path_of(link), ())

    def savepoint(self, sensor: Part) -> Callable[[], None]:
        """A function that gives the part the faults that it has now, and no others."""
        faults = self._faults.get(sensor)
        return lambda: self._set(sensor, faults)

    def patch_savepoint(self, link: str) -> Callable[[], None]:
        return savepoint(self._patches, path_of(link))

    def is_removed(self, sensor: Part | None) -> bool:
        return sensor in self._removed

    def has_edit(self, part: Part, kind: str) -> bool:
        return part in self._faults and kind in self._faults[part].edits

    def faulted_parts(self) -> list[Part]:
        return list(self._faults)

    def patched_paths(self) -> set[str]:
        return set(self._patches)

    def without_spares(self) -> Iterator[tuple[Rollup, str]]:
        """Each redundant group whose failures have used up its spares, with the kind of its parts."""
        for rollup, harms in self._harms.items():
            failed = [each for each in harms.values() if each.failed]
            if rollup.spare and len(failed) >= rollup.spare:
                yield rollup, failed[0].kind

    def lists(self, member: object) -> bool:
        """Whether a collection still has this entry."""
        return self._removed_at(address_of(link_in(member) or "")) is None

    def reply(self, link: str) -> Reply:
        """The source's reply with the faults applied. This makes an overlay a `Source` too."""
        return self.faulted(link, self.source.reply(link), set())

    def faulted(self, link: str, reply: Reply, shown: Shown) -> Reply:
        """The source's reply to a link, with the faults. Errors and other bodies pass through."""
        if reply.resource is None or not (self._faults or self._patches):
            return reply
        document = self._resource(path_of(link), reply.resource, shown)
        return NOT_FOUND if document is _GONE else reply.showing(document)

    def show(self, sensor: Part, source: Source | None = None) -> Document | None:
        """The part's JSON at its first place as it is served now, or None if it is gone."""
        place = sensor.places[0]
        whole = read(source or self.source, place.link)
        if whole is None or self._removed_at(place.path) or self.is_removed(sensor):
            return None
        if isinstance(place, Member):
            view, spot = whole, self._spots.get(place.path)
        elif (element := _element(whole, place)) is not None:
            view, spot = element, self._elements.get(place.path, {}).get(place)
        else:
            return None
        view = self._view(spot, view, set()) if spot else view
        if place.path not in self._patches:
            return view
        patched: Document = self._resource(place.path, whole, set())
        return (
            patched if isinstance(place, Member) else _element(patched, replace(place, label=label_of(view)))
        )

    def _set(self, part: Part, faults: _Faults | None) -> None:
        for rollup in self._faults.get(part, _Faults()).above:
            self._harms[rollup].pop(part, None)
        if faults is None:
            self._faults.pop(part, None)
        else:
            self._faults[part] = faults
        (self._removed.add if faults and faults.removed else self._removed.discard)(part)
        for place in part.everywhere:
            if faults:
                self._spot(place).part = part
            if isinstance(place, Member):
                unlisted = self._unlisted.setdefault(place.collection, set())
                (unlisted.add if self.is_removed(part) else unlisted.discard)(place.path)
        for rollup in faults.above if faults else ():
            assert faults and faults.harm
            if rollup not in self._harms:
                self._harms[rollup] = {}
                for spot in map(self._spot, rollup.places):
                    spot.rollups += (rollup,)
            self._harms[rollup][part] = faults.harm

    def _spot(self, place: Place) -> _Spot:
        if isinstance(place, Member):
            return self._spots.setdefault(place.path, _Spot(place))
        spot = self._elements.setdefault(place.path, {}).setdefault(place, _Spot(place))
        own = address_of(place.own_link or "")
        self._spots[own if "#" in own else place.address] = spot
        return spot

    def _removed_at(self, address: str) -> Part | None:
        """The removed part that is at this address, or that the address is under."""
        if not self._removed:
            return None
        path = address.partition("#")[0]
        spots = filter(None, map(self._spots.get, (address, path, *parents_of(path))))
        return next((spot.part for spot in spots if self.is_removed(spot.part)), None)

    def _resource(self, path: str, document: Document, shown: Shown, *, mention: bool = False) -> Any:
        """Returns the very same object if nothing in it has changed."""
        if removed := self._removed_at(path):
            shown.add(removed)
            return _GONE
        faulted = self._properties(path, document, shown, mention=mention)
        if spot := self._spots.get(path):
            faulted = self._view(spot, faulted, shown)
        if patches := self._patches.get(path):
            shown.add(("patch", path))
            faulted = merged(faulted, *patches)
        return document if faulted is document else without_etag(faulted, document)

    def _properties(self, path: str, document: Document, shown: Shown, *, mention: bool) -> Document:
        placed = {
            (element.array, element.find(one_or_more(document, element.array))): spot
            for element, spot in self._elements.get(path, {}).copy().items()
            if spot.rollups or spot.part in self._faults
        }

        def faulted(key: str, at: int, item: Any) -> Any:
            if not isinstance(item, dict):
                return item
            if spot := placed.get((key, at)):
                return self._view(spot, self._properties("", item, shown, mention=False), shown)
            return self._inner(item, path, shown, mention=mention or key in _MENTIONS)

        changed: dict[str, Any] = {}
        lost = {}
        for key, value in document.items():
            if isinstance(value, list):
                items = [faulted(key, at, item) for at, item in enumerate(value)]
                if any(new is not old for new, old in zip(items, value, strict=True)):
                    changed[key] = [item for item in items if item is not _GONE]
                    lost[key] = len(items) - len(changed[key])
            elif (item := faulted(key, 0, value)) is not value:
                changed[key] = item
        if path and (unlisted := self._unlisted.get(path)):
            # The count spans all pages, so it drops by more than this page may lose.
            lost["Members"] = len(unlisted)
        for key, number in lost.items():
            if number and isinstance(document.get(count := f"{key}@odata.count"), int):
                changed[count] = max(document[count] - number, 0)
        if not changed:
            return document
        return {key: each for key, each in {**document, **changed}.items() if each is not _GONE}

    def _inner(self, node: Document, holder: str, shown: Shown, *, mention: bool) -> Any:
        """Within a document, a part may be a bare link, an excerpt, a metric, or an expanded resource."""
        address = address_of(link_in(node) or "")
        if isinstance(metric := node.get("MetricProperty"), str) and "MetricValue" in node:
            return self._metric(metric, node, shown)
        if "Id" not in node and (link := link_in(node, "DataSourceUri")):
            return self._excerpt(address_of(link), node, shown)
        if len(node) == 1 and address:
            if removed := self._removed_at(address):
                shown.add(("near", removed) if mention else removed)
            return _GONE if removed else node
        if address and "#" not in address and address != holder:
            return self._resource(address, node, shown)
        faulted = self._properties("", node, shown, mention=mention)
        # In its own array an element is found by its label, since a live BMC may have moved it.
        spot = self._spots.get(address) if address.partition("#")[0] != holder else None
        if spot and isinstance(spot.place, Element) and spot.place.label == label_of(node):
            return self._view(spot, faulted, shown)
        return node if faulted is node else without_etag(faulted, node)

    def _excerpt(self, address: str, node: Document, shown: Shown) -> Any:
        if removed := self._removed_at(address):
            shown.add(removed if shows_reading(node) else ("near", removed))
            return _GONE
        spot = self._spots.get(address)
        return self._view(spot, node, shown, whole=False) if spot else node

    def _metric(self, link: str, node: Document, shown: Shown) -> Any:
        """A metric report's entry copies one property, which its link names after the part's address."""
        address, keys = address_of(link), list[str]()
        while address not in self._spots and len(keys) < _DEEPEST_PROPERTY and "/" in address:
            address, key = re.split(r"#?/(?=[^/]*$)", address)
            keys.insert(0, key)
        keys = keys or ["Reading"]
        value = node["MetricValue"]
        excerpt = reduce(lambda inner, key: {key: inner}, reversed(keys), value)
        if (faulted := self._excerpt(address, excerpt, shown)) is _GONE:
            return _GONE
        new = reduce(within, keys[:-1], faulted).get(keys[-1])
        return node if new == value else {**node, "MetricValue": new}

    def _view(self, spot: _Spot, view: Document, shown: Shown, *, whole: bool = True) -> Any:
        """Apply the faults of the part that is here, and then those of the parts below it."""
        faulted = view
        if (part := spot.part) and (faults := self._faults.get(part)):
            if faults.removed:
                shown.add(part)
                return _GONE
            for edit in faults.edits.values():
                faulted = edit(faulted)
            is_own = whole and spot.place in part.places
            if not is_own:
                kept = ("Name",) if spot.place in part.details else ()
                faulted = {key: each if key in kept else faulted.get(key) for key, each in view.items()}
            if is_own or faulted != view or ("reading" in faults.edits and shows_reading(view)):
                shown.add(part)
        for rollup in spot.rollups:
            harms = self._harms.get(rollup, {}).copy()
            shown.update(("near", key) for key, each in harms.items() if rollup.shows(faulted, each))
            faulted = rollup.showing(faulted, harms.values())
        return view if faulted == view else without_etag(faulted, view)


def merged(document: Document, *patches: Document) -> Document:
    """The document with JSON merge patches applied, as in RFC 7386."""
    result: Document = merge_patch(deepcopy(dict(document)), *patches)  # type: ignore[no-untyped-call]
    return result


def _element(document: Document, place: Element) -> Document | None:
    items = one_or_more(document, place.array)
    return None if (position := place.find(items)) is None else items[position]
