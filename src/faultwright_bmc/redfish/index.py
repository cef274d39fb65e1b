"""Find the sensors of any Redfish tree, and every place where each one appears."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from faultwright_bmc.redfish.links import address_of, link_in, local, path_of
from faultwright_bmc.redfish.readings import NAME_KEYS, reading_of
from faultwright_bmc.redfish.source import (
    ROOT,
    Document,
    Snapshot,
    Source,
    Unreadable,
    all_members,
    one_or_more,
    read,
    top_collection,
)

_LEGACY_ARRAYS = {
    "Thermal": ("Temperatures", "Fans"),
    "Power": ("Voltages", "PowerSupplies", "PowerControl"),
}


@dataclass(frozen=True)
class Member:
    """A view that is a resource of its own, listed in a collection."""

    link: str
    collection: str

    @property
    def path(self) -> str:
        return path_of(self.link)

    @property
    def address(self) -> str:
        return self.path


@dataclass(frozen=True)
class Element:
    """A view in a resource's array, as in `Thermal` or `Power`, at its position before any fault."""

    link: str
    array: str
    position: int
    label: str | None
    """Its `Name`, its `FanName` or its `MemberId`."""
    own_link: str | None = field(default=None, compare=False)
    """Its `@odata.id`, by which other resources refer to it."""

    @property
    def path(self) -> str:
        return path_of(self.link)

    @property
    def address(self) -> str:
        return f"{self.path}#/{self.array}/{self.position}"

    def find(self, items: Sequence[Any]) -> int | None:
        """The element's current position in `items`. It shifts when a live BMC drops an earlier element."""
        if self.position < len(items) and self._is(items[self.position]):
            return self.position
        found = [position for position, item in enumerate(items) if self._is(item)]
        return found[0] if len(found) == 1 else None

    def _is(self, item: object) -> bool:
        return isinstance(item, Mapping) and label_of(item) == self.label


Place = Member | Element


@dataclass(eq=False)
class Part:
    """Whatever can be faulted, with the places where it appears."""

    name: str
    places: list[Place]
    aliases: set[str] = field(default_factory=set)
    """The `@odata.id` of each of its documents, which may differ from where the document is served."""
    document: Document = field(default_factory=dict)
    """Its JSON at its first place, when it was found."""
    copies: list[Place] = field(default_factory=list)
    """Its views in other schemas, such as a fan's `Fan` resource. A fault adds no property to them."""
    details: list[Member] = field(default_factory=list)
    """Resources that repeat its state under a name of their own, such as its metrics."""

    @property
    def address(self) -> str:
        return self.places[0].address

    @property
    def everywhere(self) -> list[Place]:
        return [*self.places, *self.copies, *self.details]


class Sensor(Part):
    """A member of a chassis' `Sensors`, or an element of its `Thermal` or `Power`."""


def label_of(document: Document) -> str | None:
    return next((str(document[key]) for key in (*NAME_KEYS, "MemberId") if document.get(key)), None)


class Index:
    """The sensors found in one pass over a source.

    Sensors have the names that the BMC gives them, so names may repeat.
    """

    def __init__(self, source: Source) -> None:
        self._source = Snapshot(source)
        self.sensors: list[Sensor] = []
        first, collection = top_collection(self._source, "Chassis")
        self.regions = {path_of(first)}
        """The resources that lead to sensors."""
        self.documents: dict[str, Document] = {}
        """Each region, and each place of a sensor, by address."""
        self.chassis_of: dict[Sensor, list[str]] = {}
        """The paths of the chassis that list each sensor."""
        self.gaps: list[str] = []
        """Why parts of the tree could not be read."""
        self._at: dict[str, Sensor] = {}
        self._called: dict[str, list[Sensor]] = {}
        self._also_called: dict[str, dict[Sensor, None]] = {}
        """By each of their `aliases`. A fan with only a `FanName` is also under its id or position."""
        if collection is None:
            raise Unreadable(f"nothing is served at {first}")
        self.documents[path_of(first)] = collection
        chassis = [(path_of(link), each) for link in self._links(collection) if (each := self._region(link))]
        members = [list(self._members(each)) for _, each in chassis]
        resources = Counter(sensor.name for sensor in self.sensors)
        for (path, each), own in zip(chassis, members, strict=True):
            for sensor in dict.fromkeys([*own, *self._elements(each, own, resources)]):
                self.chassis_of.setdefault(sensor, []).append(path)

    def called(self, name: str) -> list[Sensor]:
        """The sensors with this name, or else the one at this URI."""
        if name in self._called:
            return self._called[name]
        address = address_of(name)
        if address in self._at:
            return [self._at[address]]
        return [*self._also_called.get(address, ())]

    @contextmanager
    def _noting_gaps(self) -> Iterator[None]:
        try:
            yield
        except Unreadable as gap:
            self.gaps.append(str(gap))

    def _read(self, link: str) -> Document | None:
        with self._noting_gaps():
            return read(self._source, link)
        return None

    def _region(self, link: str | None) -> Document:
        if link is None or (document := self._read(link)) is None:
            return {}
        self.regions.add(path_of(link))
        self.documents[path_of(link)] = document
        return document

    def _links(self, collection: Document) -> Iterator[str]:
        with self._noting_gaps():
            yield from filter(None, map(link_in, all_members(self._source, collection)))

    def _members(self, chassis: Document) -> Iterator[Sensor]:
        collection = link_in(chassis.get("Sensors"))
        for link in self._links(self._region(collection)):
            if collection and (document := self._read(link)) is not None:
                place = Member(local(link), path_of(collection))
                name = label_of(document) or place.path.rpartition("/")[2]
                # One sensor may be listed by several chassis, at one URI or at one for each.
                claimed = address_of(link_in(document) or link)
                duplicates = (each for each in self._called.get(name, ()) if claimed in each.aliases)
                yield self._add(name, place, document, self._at.get(place.address) or next(duplicates, None))

    def _elements(
        self, chassis: Document, own: Sequence[Sensor], resources: Mapping[str, int]
    ) -> Iterator[Sensor]:
        found = [(place.label or str(place.position), place, item) for place, item in self._legacy(chassis)]
        times = Counter(name for name, _, _ in found)
        own_by_name: dict[str, set[Sensor]] = {}
        for each in own:
            own_by_name.setdefault(each.name, set()).add(each)
        for name, place, item in found:
            pointed = self._at.get(address_of(link_in(item, "DataSourceUri") or link_in(item) or ""))
            duplicate = self._at.get(place.address) or (pointed if pointed and pointed.name == name else None)
            if duplicate is None and times[name] == 1:
                near = own_by_name.get(name, set())
                if not near and resources.get(name) == 1:
                    near = {self._called[name][0]}
                duplicate = next(iter(near)) if len(near) == 1 else None
            sensor = self._add(name, place, item, duplicate)
            if item.get("FanName") and not item.get("Name") and duplicate is None:
                self._also_called.setdefault(str(item.get("MemberId") or place.position), {})[sensor] = None
            yield sensor

    def _legacy(self, chassis: Document) -> Iterator[tuple[Element, Document]]:
        for resource, arrays in _LEGACY_ARRAYS.items():
            link = link_in(chassis.get(resource))
            document = self._region(link)
            for array in arrays:
                for position, item in enumerate(one_or_more(document, array)):
                    # A `PowerControl` that measures nothing is only a limit.
                    if isinstance(item, Mapping) and (
                        array != "PowerControl" or reading_of(item) is not None
                    ):
                        yield Element(local(link or ""), array, position, label_of(item), link_in(item)), item

    def _add(self, name: str, place: Place, document: Document, sensor: Sensor | None) -> Sensor:
        if sensor is None:
            sensor = Sensor(name, [], document=document)
            self.sensors.append(sensor)
            self._called.setdefault(name, []).append(sensor)
        if place not in sensor.places:
            sensor.places.append(place)
        sensor.aliases.add(alias := address_of(link_in(document) or place.address))
        self._also_called.setdefault(alias, {})[sensor] = None
        self._at[place.address] = sensor
        self.documents.setdefault(place.address, document)
        return sensor


def firmware_of(source: Source) -> str | None:
    """The first `FirmwareVersion` among the managers. None if there is none, or they cannot be read."""
    with suppress(Unreadable):
        managers = link_in((read(source, ROOT) or {}).get("Managers")) or f"{ROOT}/Managers"
        for link in filter(None, map(link_in, all_members(source, read(source, managers)))):
            version = (read(source, link) or {}).get("FirmwareVersion")
            if version and isinstance(version, str):
                return version
    return None
