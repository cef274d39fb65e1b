"""The parts of a machine. Those beyond its sensors are read only when they are needed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property

from faultwright.vertical import Entity, Presence
from faultwright_bmc.redfish.index import Element, Index, Part, Sensor, label_of
from faultwright_bmc.redfish.links import address_of
from faultwright_bmc.redfish.parts.containment import Containment
from faultwright_bmc.redfish.parts.kinds import kind_of_sensor
from faultwright_bmc.redfish.parts.names import is_distinctive, printed_names, unique_models, unique_names
from faultwright_bmc.redfish.parts.rollups import Rollup
from faultwright_bmc.redfish.parts.states import health_of, is_in_service, is_pulled
from faultwright_bmc.redfish.parts.views import View, details_of, tied, views_in, views_of
from faultwright_bmc.redfish.parts.walk import Resource, Walk
from faultwright_bmc.redfish.readings import is_reporting, measures, reading_of, thresholds_of
from faultwright_bmc.redfish.source import Document, Source, Unreadable, within

OpenSource = Callable[[str | None], AbstractContextManager[Source]]
"""Gives the source for one walk: of the chassis at this path or, with None, of the whole machine."""
_WHOLE_MACHINES = ("Rack", "RackMount", "StandAlone", "Blade", "Sled")
"""The types of chassis that cannot be pulled while their own BMC answers."""


class Machine:
    """All the parts, from one walk of the whole tree. A sensor is the same object as in the index."""

    def __init__(self, index: Index, walk: Walk) -> None:
        self.gaps = walk.gaps
        found = list(views_in(walk.resources.values(), index))
        sensors = [
            view
            for sensor in index.sensors
            for path in index.chassis_of[sensor]
            for view in views_of(sensor, walk.resources.get(path) or _chassis(path, index), index)
        ]
        groups = tied([*sensors, *(each for each in found if not each.is_derived)])
        others = [group[0] for group in groups if not group[0].sensor]
        names = dict(zip(others, unique_names(others, {each.name for each in index.sensors}), strict=True))
        views: dict[Part, list[View]] = {}
        for group in groups:
            first = group[0]
            part = first.sensor or Part(names[first], [first.place], document=first.document)
            _add_views(part, group)
            views[part] = group
        self.parts = list(views)
        self.kinds = {part: _kind(group) for part, group in views.items()}
        self._containment = Containment(walk.resources, views, self.kinds, (v for v in found if v.is_derived))
        self._named = {part.name: part for part in reversed(self.parts)}
        self._at = {view.place.address: part for part, group in views.items() for view in group}
        self._also_called: dict[str, list[Part]] = {}
        self.aliases: dict[Part, tuple[str, ...]] = {}
        models = unique_models(others)
        for part, group in views.items():
            kind = self.kinds[part]
            shown = [*printed_names(group, kind), models.get(group[0], "")]
            printed = [each for each in dict.fromkeys(shown) if self._may_share(part, each)]
            self.aliases[part] = tuple(each for each in printed if is_distinctive(each, kind))
            for alias in printed:
                if any(map(str.isalpha, alias)):
                    self._also_called.setdefault(alias, []).append(part)

    def _may_share(self, part: Part, name: str) -> bool:
        """Some firmware names a sensor after its part, as in `DIMM 1`. That is still an alias of the part."""
        owner = self._named.get(name)
        return owner is None or (isinstance(owner, Sensor) and not isinstance(part, Sensor))

    def called(self, name: str) -> list[Part]:
        """The part with this name or at this URI, or else those that have it as an alias."""
        part = self._named.get(name) or self._at.get(address_of(name))
        return [part] if part else self._also_called.get(name, [])

    def above(self, part: Part) -> list[Rollup]:
        return self._containment.above(part)


class Inventory:
    def __init__(self, index: Index, open_source: OpenSource) -> None:
        self.index, self._open_source = index, open_source
        self.walked: Machine | None = None
        """The whole machine, once something has needed it."""
        self._unexplored: dict[str, list[Sensor]] = {}
        for sensor, paths in index.chassis_of.items():
            for path in paths:
                self._unexplored.setdefault(path, []).append(sensor)

    @property
    def machine(self) -> Machine:
        """Raises `Unreadable` if the service stops answering."""
        if self.walked is None:
            with self._open_source(None) as source:
                walk = Walk(source, self.index.documents)
                walk.everything()
            self.walked = Machine(self.index, walk)
        return self.walked

    @cached_property
    def at_first(self) -> Sequence[Entity]:
        """Every part, as the walk found it."""
        return tuple(self.entity(part, part.document) for part in self.machine.parts)

    def find_views(self, sensor: Sensor) -> None:
        """Add the sensor's views in its chassis' subsystems, as far as they can be read."""
        for path in () if self.walked else self.index.chassis_of[sensor]:
            has_subsystems = any(key.endswith("Subsystem") for key in self.index.documents[path])
            if has_subsystems and (sensors := self._unexplored.pop(path, None)):
                with self._open_source(path) as source, suppress(Unreadable):
                    walk = Walk(source, self.index.documents)
                    walk.subsystems(path)
                own = (view for each in sensors for view in views_of(each, walk.resources[path], self.index))
                for group in tied([*own, *views_in(walk.resources.values(), self.index)]):
                    if group[0].sensor:
                        _add_views(group[0].sensor, group)

    def entity(self, part: Part, shown: Document | None, names: Mapping[Part, str] = {}) -> Entity:
        """The part as its first place shows it. `names` are those that faults have given to parts."""
        entity = _entity(part, shown, names.get(part))
        if (machine := self.walked) is None:
            return replace(entity, kind=kind_of_sensor(part) if isinstance(part, Sensor) else None)
        owners = filter(None, (each.owner for each in machine.above(part)))
        related = tuple(dict.fromkeys(names.get(each, each.name) for each in owners))
        kind, aliases = machine.kinds[part], machine.aliases[part]
        is_whole = kind in ("system", "manager") or part.document.get("ChassisType") in _WHOLE_MACHINES
        return replace(entity, kind=kind, aliases=aliases, related=related, removable=not is_whole)


def has_no_reading(part: Part) -> bool:
    """Whether it has only a state. A sensor whose reading is null just now is not meant."""
    place, document = part.places[0], part.document
    if not isinstance(part, Sensor):
        return True
    if not (isinstance(place, Element) and within(document, "Status")):
        return False
    if place.array == "PowerSupplies":
        return reading_of(document) is None
    return not (measures(document) or thresholds_of(document))


def _entity(part: Part, shown: Document | None, given: str | None) -> Entity:
    stateful = has_no_reading(part)
    if shown is None:
        return Entity(part.name, "absent", address=part.address, part=stateful)
    label = label_of(shown)
    name = label if label and (label == given or label != label_of(part.document)) else part.name
    if stateful:
        presence: Presence = "reading" if is_in_service(shown) else "disabled"
        presence = "absent" if is_pulled(shown) else presence
        return Entity(name, presence, address=part.address, part=True, health=health_of(shown))
    limits = thresholds_of(shown).items()
    return Entity(
        name,
        "reading" if is_reporting(shown) else "disabled",
        reading_of(shown),
        part.address,
        low=min((value for which, value in limits if which.startswith("lower")), default=None),
        high=max((value for which, value in limits if which.startswith("upper")), default=None),
        health=health_of(shown),
    )


def _chassis(path: str, index: Index) -> Resource:
    return Resource(path, index.documents[path], "Chassis", "", 0, None)


def _kind(group: Sequence[View]) -> str:
    """A sensor that is tied to a fan or a leak detector is of that kind."""
    return next((each.kind for each in group if not each.sensor), group[0].kind)


def _add_views(part: Part, views: Iterable[View]) -> None:
    for view in views:
        if view.place not in part.everywhere:
            part.copies.append(view.place)
        part.details += [each for each in dict.fromkeys(details_of(view)) if each not in part.details]
