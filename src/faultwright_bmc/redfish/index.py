"""Find the sensors of any Redfish tree, and every place where each one appears."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from faultwright_bmc.redfish.source import ROOT, Document, Source, link_in, path_of

_LEGACY_ARRAYS = {
    "Thermal": ("Temperatures", "Fans"),
    "Power": ("Voltages", "PowerSupplies", "PowerControl"),
}


@dataclass(frozen=True)
class Member:
    """A sensor that is a resource of its own, listed in a collection."""

    path: str
    collection: str

    @property
    def address(self) -> str:
        return self.path


@dataclass(frozen=True)
class Element:
    """A sensor in an array of `Thermal` or `Power`, at its position before any fault."""

    path: str
    array: str
    position: int

    @property
    def address(self) -> str:
        return f"{self.path}#/{self.array}/{self.position}"


Place = Member | Element


@dataclass(frozen=True)
class Sensor:
    name: str
    places: tuple[Place, ...]

    @property
    def address(self) -> str:
        return self.places[0].address


def find_sensors(source: Source) -> list[Sensor]:
    """Every sensor of every chassis, in the order served. Names may repeat; addresses do not."""
    sensors: dict[str, Sensor] = {}
    for link in _members(source, f"{ROOT}/Chassis"):
        chassis = source.get(link) or {}
        for sensor in _joined(list(_modern(source, chassis)), list(_legacy(source, chassis))):
            sensors.setdefault(sensor.address, sensor)
    return list(sensors.values())


def _members(source: Source, collection: str) -> Iterator[str]:
    """The links on all of a collection's pages. A page may name itself as the next one."""
    pages: set[str] = set()
    seen: set[str] = set()
    page: object = collection
    while isinstance(page, str) and page not in pages:
        pages.add(page)
        document = source.get(page) or {}
        for member in document.get("Members") or ():
            if (link := link_in(member)) and path_of(link) not in seen:
                seen.add(path_of(link))
                yield link
        page = document.get("Members@odata.nextLink")


def _name(document: Document, place: Place) -> str:
    return str(document.get("Name") or document.get("MemberId") or document.get("Id") or place.address)


def _modern(source: Source, chassis: Document) -> Iterator[Sensor]:
    if collection := link_in(chassis.get("Sensors")):
        for link in _members(source, collection):
            if (document := source.get(link)) is not None:
                place = Member(path_of(link), path_of(collection))
                yield Sensor(_name(document, place), (place,))


def _legacy(source: Source, chassis: Document) -> Iterator[Sensor]:
    for resource, arrays in _LEGACY_ARRAYS.items():
        if (link := link_in(chassis.get(resource))) and (document := source.get(link)):
            for array in arrays:
                for position, item in enumerate(document.get(array) or ()):
                    if isinstance(item, Mapping):
                        place = Element(path_of(link), array, position)
                        yield Sensor(_name(item, place), (place,))


def _joined(modern: list[Sensor], legacy: list[Sensor]) -> list[Sensor]:
    """Within a chassis, a name that each shape uses exactly once is one sensor in two places."""
    in_modern, in_legacy = (Counter(sensor.name for sensor in shape) for shape in (modern, legacy))
    twins = {each.name: each.places for each in legacy if in_modern[each.name] == in_legacy[each.name] == 1}
    return [
        *(Sensor(each.name, each.places + twins.get(each.name, ())) for each in modern),
        *(each for each in legacy if each.name not in twins),
    ]
