"""Finds the documents that have a `Status`, and ties together those that show the same part."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from faultwright_bmc.redfish.index import Element, Index, Member, Place, Sensor, label_of
from faultwright_bmc.redfish.links import address_of, link_in, links_in, local, path_of
from faultwright_bmc.redfish.parts.kinds import kind_of_schema, kind_of_sensor, schema_of
from faultwright_bmc.redfish.parts.walk import Resource
from faultwright_bmc.redfish.source import Document, listed, within

_FAMILIES = {
    "fan": "sensor",
    "pump": "sensor",
    "leak detector": "sensor",
    "storage": "storage controller",
    "volume": "drive",
}
"""Views of two kinds can show one part only if they are of one family."""
_SECOND_BEST = ("Storage", "Volume", "SimpleStorage")
"""Where one of these shows the same part as another schema, that one says what the part is."""
_RANKS = ("link", "serial", "id", "name")
"""The strongest evidence comes first."""


@dataclass(eq=False)
class View:
    place: Place
    document: Document
    schema: str
    kind: str
    holder: Resource
    """The resource that it is or is in. For a sensor, its chassis."""
    position: int = 0
    sensor: Sensor | None = None

    @property
    def is_derived(self) -> bool:
        """It only sums up others, as a subsystem or a redundancy group does."""
        summing = ("Subsystem", "Redundancy", "Group", "Detection", "Equipment")
        return self.schema.endswith(summing) or self.schema in ("Thermal", "Power")


def views_in(resources: Iterable[Resource], index: Index) -> Iterator[View]:
    """Each resource and each element of its arrays that has a `Status`, and that the index lacks."""
    for resource in resources:
        document = resource.document
        schema = schema_of(document, resource.key)
        if within(document, "Status") and schema != "Sensor":
            place = Member(resource.link, resource.listing)
            yield View(place, document, schema, kind_of_schema(schema), resource, resource.position)
        for array in document:
            for position, item in enumerate(listed(document, array)):
                if not (isinstance(item, Mapping) and within(item, "Status")):
                    continue
                element = Element(resource.link, array, position, label_of(item), link_in(item))
                is_expanded = "#" not in (element.own_link or "#")
                if not (is_expanded or "DataSourceUri" in item or element.address in index.documents):
                    schema = schema_of({}, array)
                    yield View(element, item, schema, kind_of_schema(schema), resource, position)


def views_of(sensor: Sensor, chassis: Resource, index: Index) -> Iterator[View]:
    kind = kind_of_sensor(sensor)
    for place in sensor.places:
        position = place.position if isinstance(place, Element) else 0
        yield View(place, index.documents[place.address], "Sensor", kind, chassis, position, sensor)


def tied(views: Sequence[View]) -> list[list[View]]:
    """The views of each part, with a sensor's or else the best one first.

    Evidence that fits two views of one schema, such as a name that two fans share, ties nothing.
    """
    by_part: dict[Sensor | View, list[View]] = {}
    for view in views:
        by_part.setdefault(view.sensor or view, []).append(view)
    group_of = {view: group for group in by_part.values() for view in group}
    sharing: dict[tuple[Hashable, ...], list[View]] = {}
    for view in views:
        for key in _evidence(view):
            sharing.setdefault(key, []).append(view)
    for key in sorted(sharing, key=lambda each: _RANKS.index(str(each[0]))):
        groups = list({id(group_of[view]): group_of[view] for view in sharing[key]}.values())
        forms = [form for group in groups for form in {_form(view, key[0] == "serial") for view in group}]
        if len(groups) > 1 and len(forms) == len(set(forms)):
            merged = [view for group in groups for view in group]
            group_of.update(dict.fromkeys(merged, merged))
    distinct = {id(group_of[view]): group_of[view] for view in views}
    return [sorted(group, key=_rank) for group in distinct.values()]


def details_of(view: View) -> Iterator[Member]:
    """The resources that repeat its state: its metrics, its pending settings and its vendor's copies."""
    document = view.document
    copies = (each for vendor in _mappings(within(document, "Oem")) for each in _mappings(vendor))
    settings = within(document, "@Redfish.Settings").get("SettingsObject")
    for link in map(
        link_in, [document.get("Metrics"), settings, *(each for each in copies if len(each) > 1)]
    ):
        if link and "#" not in link and path_of(link) != view.place.path:
            yield Member(local(link), "")


def label_on(document: Document) -> str | None:
    """What is printed beside the part."""
    for key in ("Location", "PhysicalLocation"):
        if label := within(within(document, key), "PartLocation").get("ServiceLabel"):
            return str(label)
    return None


def _mappings(node: Document) -> Iterator[Document]:
    """A battery is a part of its own, and no copy of its controller."""
    return (each for key, each in node.items() if isinstance(each, Mapping) and "Battery" not in key)


def _form(view: View, by_serial: bool) -> Hashable:
    """No part has two views of one form. Only a serial number shows that two collections list one part."""
    if view.sensor:
        return "sensor"
    if isinstance(view.place, Element):
        return view.place.array
    return (view.schema, view.place.collection) if by_serial else (view.schema,)


def _rank(view: View) -> tuple[bool, int, bool]:
    place = _SECOND_BEST.index(view.schema) if view.schema in _SECOND_BEST else -1
    return view.sensor is None, place, view.sensor is None and isinstance(view.place, Element)


def _evidence(view: View) -> Iterator[tuple[Hashable, ...]]:
    document, top = view.document, view.holder.top.path
    family = "sensor" if view.sensor and view.kind != "power supply" else _FAMILIES.get(view.kind, view.kind)
    if view.schema == "Volume" and document.get("VolumeType") != "RawDevice":
        return
    for link in (view.place.address, *_same_as(view)):
        yield "link", family, top, address_of(link)
    if view.schema == "Volume":
        return
    identity, serial = str(document.get("Id") or document.get("MemberId") or ""), document.get("SerialNumber")
    if isinstance(serial, str) and serial.strip("0 ") and any(map(str.isdigit, serial)):
        # A sensor is tied within its chassis alone, so that it needs no walk of the whole machine.
        yield "serial", family, serial.strip(), top if family in ("sensor", "power supply") else identity
    # `SimpleStorage` lists a backplane among its drives.
    if view.schema in ("Device", "Chassis") and (label := label_of(document)):
        yield "name", "enclosure", label
    # Two alike controllers in one system are told apart by the `Storage` that each is in.
    near = view.holder if view.schema == "Storage" or isinstance(view.place, Element) else view.holder.parent
    for scope in dict.fromkeys([top, near.path if near else top]):
        if identity and not identity.isdigit():
            yield "id", family, scope, identity
        for name in dict.fromkeys(filter(None, [label_of(document), label_on(document)])):
            if not name.isdigit():
                yield "name", family, scope, name


def _same_as(view: View) -> list[str]:
    document, links = view.document, within(view.document, "Links")
    if view.schema == "Volume":
        return drives if len(drives := links_in(links.get("Drives"))) == 1 else []
    if view.schema == "SimpleStorage":
        return links_in(links.get("Storage"))
    excerpts = (document.get(key) for key in ("SpeedPercent", "PumpSpeedPercent"))
    return [link for each in excerpts if (link := link_in(each, "DataSourceUri"))]
