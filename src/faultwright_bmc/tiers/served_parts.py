"""The half of a Redfish session that observes and faults parts. `served_session` adds the service."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

from pydantic import JsonValue

from faultwright.vertical import Context, Entity, Model, Refusal, Session, UnknownName
from faultwright_bmc.redfish.index import Index, Part, Sensor
from faultwright_bmc.redfish.overlay import Edit, Overlay
from faultwright_bmc.redfish.parts.inventory import Inventory, has_no_reading
from faultwright_bmc.redfish.parts.rollups import Harm
from faultwright_bmc.redfish.parts.states import (
    Level,
    health_of,
    is_pulled,
    pulled,
    switched_off,
    with_health,
)
from faultwright_bmc.redfish.readings import (
    as_reading,
    beyond,
    critical_limit,
    is_reporting,
    reading_of,
    thresholds_of,
    with_name,
    with_reading,
    with_threshold,
)
from faultwright_bmc.redfish.source import Document, Snapshot, Source, Unreadable, within
from faultwright_bmc.tiers.part_names import PartNames

SetupT = TypeVar("SetupT", bound=Model)


class ServedParts(Session[SetupT]):
    def __init__(self, setup: SetupT, context: Context, source: Source) -> None:
        super().__init__(setup, context)
        self._source = source
        self._overlay = Overlay(source)
        self._names = PartNames(lambda: self._inventory, self._overlay.is_removed)

    def entities(self) -> Sequence[Entity]:
        return self._present(self._inventory.machine.parts)

    def main_entities(self) -> Sequence[Entity]:
        return self._present(self._inventory.index.sensors)

    def nameable(self) -> Sequence[Entity]:
        inventory, renamed = self._inventory, self._names.latest
        if not renamed:
            return inventory.at_first
        every = {part: inventory.entity(part, part.document, renamed) for part in inventory.machine.parts}
        return [
            replace(each, aliases=(*each.aliases, renamed[part])) if part in renamed else each
            for part, each in every.items()
        ]

    def observe(self, name: str) -> Entity:
        if part := self._names.find(name):
            return self._entity(part, self._source)
        if (gaps := self._inventory.index.gaps) and not self._names.ever_called(name, walk=False):
            raise Unreadable(f"no sensor named {name!r} was found, but {gaps[0]}")
        return Entity(name, "absent")

    def require(self, name: str) -> Entity:
        entity = self._entity(self._part(name), self._source)
        if entity.presence == "absent":
            raise Refusal(f"{name!r} is no longer served, or its slot is empty")
        return entity

    def view(self, entity: str) -> Document:
        """The part's JSON, as it is served now. It is empty if the part is gone."""
        return (self._overlay.show(part) if (part := self._names.find(entity)) else None) or {}

    def remove(self, entity: str) -> None:
        part = self._part(entity)
        self._overlay.remove(part)
        if not isinstance(part, Sensor) or self._overlay.has_edit(part, "health"):
            self._roll_up(part, missing=True)

    def disable(self, entity: str) -> None:
        self._edit(entity, "state", switched_off)

    def check_value(self, entity: str, value: JsonValue) -> None:
        as_reading(entity, value)
        self._measuring(entity)

    def set_value(self, entity: str, value: JsonValue) -> None:
        reading, sensor = as_reading(entity, value), self._measuring(entity)
        self._overlay.edit(sensor, "reading", partial(with_reading, value=reading, sensor=sensor.document))

    def freeze(self, entity: str, reading: JsonValue) -> None:
        self.set_value(entity, reading)

    def holds(self, entity: str, value: JsonValue) -> bool:
        view, wanted = self.view(entity), as_reading(entity, value)
        if (shown := reading_of(view)) is not None and math.isnan(shown):
            return math.isnan(wanted)
        # An integer holds the value as it was rounded.
        return shown == reading_of(with_reading(view, wanted, view))

    def has_name(self, name: str) -> bool:
        return not all(map(self._overlay.is_removed, self._names.called(name, walk=False)))

    def rename(self, entity: str, name: str) -> None:
        part = self._part(entity)
        self._overlay.edit(part, "name", partial(with_name, name=name, was=part.name))
        self._names.rename(part, name)

    def thresholds(self, entity: str) -> Mapping[str, float]:
        return thresholds_of(self._overlay.show(self._measuring(entity)) or {})

    def set_threshold(self, entity: str, which: str, value: float | None) -> None:
        self._overlay.edit(self._measuring(entity), which, partial(with_threshold, which=which, value=value))

    def find_rollups(self, entity: str) -> None:
        """Read what is above the part, so that injecting needs no request."""
        self._inventory.machine.above(self._part(entity))

    def require_status(self, entity: str) -> None:
        self.require(entity)
        if not within(self.view(entity), "Status"):
            raise Refusal(f"{entity!r} has no Status")
        self.find_rollups(entity)

    def health(self, entity: str) -> str | None:
        return health_of(self.view(entity))

    def set_health(self, entity: str, level: Level, side: int = 0) -> None:
        """`side` is 1 if the cause is a high reading, and -1 if it is a low one."""
        part = self._edit(entity, "health", partial(with_health, level=level, side=side))
        self._roll_up(part, level, failed=level == "Critical")

    def plan_trip(self, entity: str) -> JsonValue:
        """The new reading, and the side of its limit."""
        self.check_value(entity, 0)
        self.find_rollups(entity)
        found, view = self.require(entity), self.view(entity)
        if (critical := critical_limit(view, is_fan=found.kind == "fan")) is None:
            raise Refusal(f"{entity!r} has no critical limit to pass. Use set and health")
        if not (is_reporting(view) and isinstance(reading := found.value, int | float)):
            raise Refusal(f"{entity!r} is disabled, and has no reading")
        limit, side = critical
        if (reading - limit) * side > 0 and health_of(view) == "Critical":
            raise Refusal(f"{entity!r} is past its limit already, so nothing would change")
        return {"to": beyond(limit, side), "side": side}

    def apply_trip(self, entity: str, plan: JsonValue) -> None:
        assert isinstance(plan, dict)
        self.set_value(entity, plan["to"])
        self.set_health(entity, "Critical", -1 if plan["side"] == -1 else 1)

    def shows_trip(self, entity: str, plan: JsonValue) -> bool:
        assert isinstance(plan, dict)
        return self.holds(entity, plan["to"]) and health_of(self.view(entity)) == "Critical"

    def is_pulled(self, entity: str) -> bool:
        return is_pulled(self.view(entity))

    def pull(self, entity: str) -> None:
        part = self._edit(entity, "pulled", pulled)
        # An empty slot is no fault in itself. It shows above only as a loss of redundancy.
        spares = [each.spare for each in self._inventory.machine.above(part) if each.spare is not None]
        level: Level = "Critical" if 0 in spares else "Warning" if spares else "OK"
        self._roll_up(part, level, failed=True, missing=True)

    @cached_property
    def _inventory(self) -> Inventory:
        return Inventory(self._index(), self._open_source)

    def _index(self) -> Index:
        return Index(self._source)

    def _open_source(self, chassis: str | None) -> AbstractContextManager[Source]:
        """The source for a walk of one chassis' subsystems or, with None, of the whole machine."""
        return nullcontext(self._source)

    def _walking(self) -> AbstractContextManager[None]:
        """Surrounds what may take many requests, so that a remote source can bound their time."""
        return nullcontext()

    def _part(self, name: str) -> Part:
        """A part that can take a fault, with all its views."""
        if (part := self._names.find(name)) is None:
            if former := self._names.ever_called(name):
                raise Refusal(f"{name!r} has been renamed. Call it {self._names.latest[former[0]]!r}")
            self.observe(name)
            raise self._unknown(name)
        if self._overlay.is_removed(part):
            raise Refusal(f"{name!r} has been removed, so no later action can use it")
        if isinstance(part, Sensor):
            self._inventory.find_views(part)
        return part

    def _unknown(self, name: str) -> Refusal:
        machine = self._inventory.machine
        names = [self._names.latest.get(each, each.name) for each in machine.parts]
        aliases = {alias: part.name for part, each in machine.aliases.items() for alias in each}
        gap = next(iter(machine.gaps.values()), None)
        where = f"on what could be read of this substrate ({gap})" if gap else "on this substrate"
        return UnknownName("entity", name, names, where, aliases=aliases)

    def _measuring(self, name: str) -> Part:
        if has_no_reading(part := self._part(name)):
            raise Refusal(f"{name!r} has a state, and no reading. Use health, absent, disable or remove")
        return part

    def _edit(self, name: str, kind: str, edit: Edit) -> Part:
        self._overlay.edit(part := self._part(name), kind, edit)
        return part

    def _roll_up(
        self, part: Part, level: Level = "OK", *, failed: bool = False, missing: bool = False
    ) -> None:
        machine = self._inventory.machine
        self._overlay.roll_up(Harm(part, machine.kinds[part], level, failed, missing), machine.above(part))

    def _present(self, parts: Iterable[Part]) -> list[Entity]:
        source = Snapshot(self._source)
        with self._walking():
            return [each for part in parts if (each := self._entity(part, source)).presence != "absent"]

    def _entity(self, part: Part, source: Source) -> Entity:
        entity = self._inventory.entity(part, self._overlay.show(part, source), self._names.latest)
        return replace(entity, presence="absent") if self._overlay.has_edit(part, "pulled") else entity
