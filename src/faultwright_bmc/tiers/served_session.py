"""A session that serves a source of Redfish replies, with faults."""

import json
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property, partial
from typing import Any, TypeVar

from pydantic import JsonValue

from faultwright.vertical import (
    Applied,
    Context,
    Disable,
    Disables,
    Endpoint,
    Entity,
    Fail,
    Model,
    Needs,
    Refusal,
    Remove,
    Removes,
    Session,
    Set,
    Sets,
    UnknownName,
    Verb,
    savepoint,
)
from faultwright_bmc.redfish.index import Index, Member, Sensor, firmware_of, label_of
from faultwright_bmc.redfish.overlay import Overlay, Shown
from faultwright_bmc.redfish.readings import (
    as_reading,
    is_reporting,
    reading_of,
    switched_off,
    thresholds_of,
    with_name,
    with_reading,
    with_threshold,
)
from faultwright_bmc.redfish.service import Damage, Service, key_of
from faultwright_bmc.redfish.serving.endpoints import Endpoints
from faultwright_bmc.redfish.source import (
    NEXT_PAGE,
    ROOT,
    Reply,
    Snapshot,
    Source,
    Unreadable,
    all_members,
    listed,
    read,
)
from faultwright_bmc.verbs.sensor import Freeze, Freezes, MovesThresholds, Rename, Renames, Threshold
from faultwright_bmc.verbs.service import Damaging, Delay, Malformed, Paginate, Truncate

SetupT = TypeVar("SetupT", bound=Model)
_SENSOR_PROTOCOLS: tuple[object, ...] = (Removes, Disables, Sets, Freezes, Renames, MovesThresholds)
_OWN_VERBS = (Remove, Disable, Set, Freeze, Rename, Threshold, Fail, Delay, Paginate, Malformed, Truncate)
_WRITES = (
    *("restore", "remove", "disable", "set_value", "freeze", "rename", "set_threshold"),
    *("fail", "delay", "paginate", "damage"),
)


class RedfishSession(Session[SetupT]):
    """Indexes the source's sensors when one is first named, and starts its server at the first `endpoint`.

    After indexing, an injection makes no request to the source, so faults can be replayed while it is down.
    If the source cannot be read, observing raises `Unreadable` and never reports a sensor as `absent`.
    """

    def __init__(self, setup: SetupT, context: Context, source: Source) -> None:
        super().__init__(setup, context)
        self._source = source
        self._overlay = Overlay(source)
        self._service = Service(self._overlay)
        self._endpoints = Endpoints(self._answer, context.folder)
        self._walked: Index | None = None
        self._names: dict[Sensor, str] = {}
        """The latest name of each sensor that was renamed."""
        self._given: dict[str, tuple[Sensor, ...]] = {}
        """The sensors that were ever renamed to each name."""

    def endpoint(self, capture: int) -> Endpoint:
        return self._endpoints.for_capture(Needs())

    def endpoint_for(self, capture: int, needs: Needs) -> Endpoint:
        # A subclass may learn of the capture, and give its options, in `endpoint`.
        options = self.endpoint(capture).options
        return replace(self._endpoints.for_capture(needs), options=options)

    def close(self) -> None:
        self._endpoints.close()

    def restore(self, faults: Sequence[Applied]) -> None:
        self._overlay.clear()
        self._service.clear()
        self._names, self._given = {}, {}

    def savepoints_for(self, fault: Verb[Any]) -> Mapping[Hashable, Callable[[], None]] | None:
        if self._has_own_ways or type(fault) not in _OWN_VERBS:
            return None
        if isinstance(fault, Fail | Delay | Paginate | Damaging):
            return {key_of(fault.verb, fault.region): self._service.savepoint(fault.verb, fault.region)}
        parts: dict[Hashable, Callable[[], None]] = {}
        # Which sensor a name means depends on every sensor that has ever had it.
        for name in (*fault.targets(), *fault.introduces()):
            parts[name] = savepoint(self._given, name)
            for sensor in self._ever_called(name):
                parts[sensor] = self._overlay.savepoint(sensor)
                parts["name of", sensor] = savepoint(self._names, sensor)
        return parts

    def facts(self) -> Mapping[str, str]:
        with self._walking():
            return {"firmware": version} if (version := firmware_of(self._source)) else {}

    def fetched(self, fault: Verb[Any]) -> bool | None:
        if (shown := self._endpoints.shown) is None:
            return None
        if isinstance(fault, Fail | Delay | Paginate | Damaging):
            return key_of(fault.verb, fault.region) in shown
        if fault.needs not in _SENSOR_PROTOCOLS:
            return None
        return all(not shown.isdisjoint(self._ever_called(name)) for name in fault.targets())

    def entities(self) -> Sequence[Entity]:
        source = Snapshot(self._source)
        every = (self._entity(sensor, source) for sensor in self._index.sensors)
        with self._walking():
            return [entity for entity in every if entity.presence != "absent"]

    def observe(self, name: str) -> Entity:
        if sensor := self._find(name):
            return self._entity(sensor, self._source)
        if self._index.gaps and not self._ever_called(name):
            raise Unreadable(f"no sensor named {name!r} was found, but {self._index.gaps[0]}")
        return Entity(name, "absent")

    def require(self, name: str) -> Entity:
        entity = self._entity(self._sensor(name), self._source)
        if entity.presence == "absent":
            raise Refusal(f"{name!r} is no longer served")
        return entity

    def remove(self, entity: str) -> None:
        self._overlay.remove(self._sensor(entity))

    def disable(self, entity: str) -> None:
        self._overlay.edit(self._sensor(entity), "state", switched_off)

    def check_value(self, entity: str, value: JsonValue) -> None:
        as_reading(entity, value)

    def set_value(self, entity: str, value: JsonValue) -> None:
        edit = partial(with_reading, value=as_reading(entity, value))
        self._overlay.edit(self._sensor(entity), "reading", edit)

    def freeze(self, entity: str, reading: JsonValue) -> None:
        self.set_value(entity, reading)

    def holds(self, entity: str, value: JsonValue) -> bool:
        shown, wanted = self.observe(entity).value, as_reading(entity, value)
        return shown == wanted or (isinstance(shown, float) and math.isnan(shown) and math.isnan(wanted))

    def has_name(self, name: str) -> bool:
        return any(not self._overlay.is_removed(sensor) for sensor in self._called(name))

    def rename(self, entity: str, name: str) -> None:
        sensor = self._sensor(entity)
        self._overlay.edit(sensor, "name", partial(with_name, name=name))
        self._names[sensor] = name
        self._given[name] = tuple(dict.fromkeys([*self._given.get(name, ()), sensor]))

    def thresholds(self, entity: str) -> Mapping[str, float]:
        return thresholds_of(self._overlay.show(self._sensor(entity)) or {})

    def set_threshold(self, entity: str, which: str, value: float | None) -> None:
        self._overlay.edit(self._sensor(entity), which, partial(with_threshold, which=which, value=value))

    def check_region(self, region: str) -> None:
        is_uri = region.lower().startswith(("/", "http://", "https://"))
        if is_uri and "#" not in region and "?" not in region and read(self._overlay, region) is not None:
            return
        if self.has_name(region):
            path = self._called(region)[0].places[0].path
            raise Refusal(f"{region!r} is a sensor, and a region is a resource's URI. It is served at {path}")
        wide = sorted(self._index.regions)
        sensors = (each for each in self._index.sensors if not self._overlay.is_removed(each))
        nearest = get_close_matches(region[:200], [*wide, *(each.places[0].path for each in sensors)], n=1)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        raise Refusal(f"nothing is served at {region!r}. {hint}Regions include {', '.join(wide[:8])}")

    def check_failure(self, region: str, status: JsonValue) -> None:
        _error_status(status)
        self.check_region(region)

    def fail(self, region: str, status: JsonValue) -> None:
        self._service.add("fail", region, _error_status(status))

    def failing(self, region: str, status: JsonValue) -> bool:
        return self._read_back(region).status == _error_status(status)

    def delay(self, region: str | None, seconds: float) -> None:
        self._service.add("delay", region, seconds)

    def delayed_by(self, region: str | None) -> float:
        # `/` can have no delay of its own, so reading it shows the delay that applies to every reply.
        return self._read_back(region or "/").delay

    def check_paging(self, region: str | None, size: int) -> None:
        if region:
            self.check_region(region)
        with self._walking():
            sizes = [
                sum(1 for _ in all_members(self._overlay, first))
                for link in self._collections(region)
                if "Members" in (first := read(self._overlay, link) or {})
            ]
        if not sizes:
            raise Refusal(
                f"{region!r} is not a collection. These are: {', '.join(self._collections(None)[:8])}"
            )
        if max(sizes) <= size:
            what = repr(region) if region else "the largest collection"
            raise Refusal(f"pages of {size} would change nothing: {what} has only {max(sizes)}")

    def paginate(self, region: str | None, size: int) -> None:
        self._service.add("paginate", region, size)

    def paged(self, region: str | None, size: int) -> bool | None:
        with self._walking():
            pages = [self._read_back(link).resource for link in self._collections(region)]
        if any(page and NEXT_PAGE in page and len(listed(page, "Members")) == size for page in pages):
            return True
        return None if None in pages else False

    def damage(self, region: str, how: Damage) -> None:
        self._service.add(how, region)

    def damaged(self, region: str, how: Damage) -> bool:
        reply = self._read_back(region)
        return reply.cut_off if how == "truncate" else reply.document is None

    @property
    def _index(self) -> Index:
        if self._walked is None:
            self._walked = Index(self._source)
        return self._walked

    @cached_property
    def _has_own_ways(self) -> bool:
        """A subclass that replaces one of these methods may keep state that no savepoint covers."""
        return any(getattr(type(self), name) is not getattr(RedfishSession, name) for name in _WRITES)

    def _walking(self) -> AbstractContextManager[None]:
        """Surrounds what may take many requests, so that a remote source can bound their time."""
        return nullcontext()

    def _answer(self, link: str, shown: Shown) -> Reply:
        with self._walking():
            return self._service.reply(link, shown)

    def _read_back(self, link: str) -> Reply:
        """The reply that the referee would get. Reading it here does not mark its faults as fetched."""
        with self._walking():
            return self._service.reply(link, set())

    def _collections(self, region: str | None) -> list[str]:
        if region:
            return [region]
        places = (place for sensor in self._index.sensors for place in sensor.places)
        return sorted({f"{ROOT}/Chassis", *(each.collection for each in places if isinstance(each, Member))})

    def _ever_called(self, name: str) -> list[Sensor]:
        return list(dict.fromkeys([*self._index.called(name), *self._given.get(name, ())]))

    def _called(self, name: str) -> list[Sensor]:
        """The sensors that `name` refers to now. A URI always works. An old name stops at a `rename`."""
        return [
            sensor
            for sensor in self._ever_called(name)
            if name == self._names.get(sensor, sensor.name)
            or not (name == sensor.name or sensor in self._given.get(name, ()))
        ]

    def _find(self, name: str) -> Sensor | None:
        sensors = self._called(name)
        if any(sensor.name != name for sensor in sensors):
            # A `rename` may take the name of a sensor that was removed.
            sensors = [each for each in sensors if not self._overlay.is_removed(each)] or sensors[:1]
        if len(sensors) > 1:
            places = ", ".join(sensor.address for sensor in sensors)
            raise Refusal(f"{name!r} names {len(sensors)} sensors. Use one of: {places}")
        return sensors[0] if sensors else None

    def _sensor(self, name: str) -> Sensor:
        if (sensor := self._find(name)) is None:
            if former := self._ever_called(name):
                raise Refusal(f"{name!r} has been renamed. Call it {self._names[former[0]]!r}")
            self.observe(name)
            known = (self._names.get(each, each.name) for each in self._index.sensors)
            raise UnknownName("entity", name, known, "on this substrate")
        if self._overlay.is_removed(sensor):
            raise Refusal(f"{name!r} has been removed, so no later action can use it")
        return sensor

    def _entity(self, sensor: Sensor, source: Source) -> Entity:
        shown = self._overlay.show(sensor, source)
        if shown is None:
            return Entity(sensor.name, "absent", address=sensor.address)
        limits = thresholds_of(shown).items()
        return Entity(
            label_of(shown) or sensor.name,
            "reading" if is_reporting(shown) else "disabled",
            reading_of(shown),
            sensor.address,
            low=min((value for which, value in limits if which.startswith("lower")), default=None),
            high=max((value for which, value in limits if which.startswith("upper")), default=None),
        )


def _error_status(status: JsonValue) -> int:
    text = str(status)
    if len(text) == 3 and text.isascii() and text.isdigit() and 400 <= int(text) <= 599:
        return int(text)
    raise Refusal(
        f"the status must be an HTTP error from 400 to 599, such as 503, not {json.dumps(status)[:60]}"
    )
