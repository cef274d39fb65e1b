"""The `qemu` tier: the emulated sensors of a running QEMU, whose firmware serves the referee."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field, JsonValue, StringConstraints, TypeAdapter

from faultwright.vertical import (
    HOST_ONLY,
    Applied,
    Context,
    Endpoint,
    Entity,
    HostPath,
    LogReading,
    Model,
    Name,
    Needs,
    Refusal,
    Session,
    Tier,
    UnknownName,
    show_number,
)
from faultwright_bmc.redfish.index import firmware_of
from faultwright_bmc.redfish.logs.reader import LogReader
from faultwright_bmc.redfish.parts.states import LEVELS
from faultwright_bmc.redfish.readings import as_reading
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.referee_access import RefereeAccess
from faultwright_bmc.redfish.remote.sensor_health import SensorHealth

_ROUNDING = 5
"""The largest rounding error of a property. The sensors store 1/256 of a degree, and report in 1/1000."""
_TMP42X = ("tmp421", "tmp422", "tmp423")
_RANGES = {"tmp105": range(-128_000, 128_000), **dict.fromkeys(_TMP42X, range(-40_000, 127_000))}
"""The values that each device type can hold. QEMU cannot be asked: it only refuses a write out of range."""
_EXTENDED_RANGES = dict.fromkeys(_TMP42X, range(-55_000, 150_000))
_LOWEST_EXTENDED, _WRAP = -64_000, 256_000
"""In the extended mode, QEMU reports 64 degrees and above as 256 degrees less. The guest reads them right."""
_ANY = range(-(2**63), 2**63)

_Tcp = Annotated[str, StringConstraints(pattern=r"^[^/]+:\d{1,5}$")]


class Device(Model):
    """The QOM property behind a sensor."""

    path: Name
    property: Name
    scale: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1
    """The property's value for a reading of 1."""
    precision: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """How far off a reading may read back."""
    extended: bool = False
    """The firmware puts the device in its extended mode, which QMP does not show."""


class QemuSetup(Access):
    spellings: ClassVar[Mapping[str, str]] = {"sensor_paths": "entity_paths"}

    qmp: Annotated[Annotated[_Tcp | HostPath, Field(union_mode="left_to_right")] | None, HOST_ONLY] = None
    entity_paths: Annotated[dict[Name, Device] | None, HOST_ONLY] = None

    def equipment(self) -> str | None:
        if isinstance(self.qmp, str):
            return re.sub(r"^localhost:", "127.0.0.1:", self.qmp.lower())
        return None if self.qmp is None else str(self.qmp.resolve())


class QemuSession(Session[QemuSetup]):
    def __init__(self, setup: QemuSetup, context: Context) -> None:
        from faultwright_bmc.tiers.qmp import Monitor

        super().__init__(setup, context)
        if not (setup.qmp and setup.target):
            raise Refusal(
                "the qemu tier attaches to a running QEMU. Give its `qmp` socket and its Redfish `target`, "
                "in the rig's inventory or, in a local run, under `setup`"
            )
        self._bmc = Client(setup, context.access_notes, resumed=context.resumed)
        self._referee_access = RefereeAccess(setup, self._bmc, context.folder)
        self._logs = LogReader.of(self._bmc, setup, context.notes)
        self._health = SensorHealth(self._bmc)
        self._devices = setup.entity_paths or {}
        self._monitor = Monitor(setup.qmp, setup.timeout or 10)

    def endpoint(self, capture: int) -> Endpoint:
        return self._referee_access.endpoint()

    def endpoint_for(self, capture: int, needs: Needs) -> Endpoint:
        return self._referee_access.relay(needs)

    def check_access(self, partial: bool) -> None:
        self._referee_access.check(partial)

    def close(self) -> None:
        self._referee_access.close()
        self._bmc.close()

    def facts(self) -> Mapping[str, str]:
        version = "{major}.{minor}.{micro}".format(**self._monitor.execute("query-version")["qemu"])
        with self._bmc.walking():
            firmware = firmware_of(self._bmc)
        return {**({"firmware": firmware} if firmware else {}), "qemu": version}

    def read_log(self, cursor: JsonValue) -> LogReading:
        return self._logs.read(cursor)

    def entities(self) -> Sequence[Entity]:
        return [self.observe(name) for name in self._devices]

    def observe(self, name: str) -> Entity:
        """A name that is not in `entity_paths` is refused, since it may still exist."""
        return Entity(name, "reading", self._read(name) / self._device(name).scale)

    def observe_with_health(self, name: str) -> Entity:
        return replace(self.observe(name), health=self._health.of(name))

    def check_value(self, entity: str, value: JsonValue) -> None:
        device, raw = self._device(entity), self._raw(entity, value)
        kind = self._monitor.execute("qom-get", path=device.path, property="type")
        if raw not in (held := (_EXTENDED_RANGES if device.extended else _RANGES).get(kind, _ANY)):
            span = " to below ".join(show_number(each / device.scale, 6) for each in (held.start, held.stop))
            if raw in _EXTENDED_RANGES.get(kind, ()):
                span += ". If the firmware sets its extended mode, write `extended: true` in `entity_paths`"
            raise Refusal(f"{value} is out of range for {entity!r}: a {kind} holds {span}")

    def set_value(self, entity: str, value: JsonValue) -> None:
        raw, originals = self._raw(entity, value), self._original_values()
        if entity not in dict(originals):
            self.context.notes["first"] = [list(each) for each in (*originals, (entity, self._read(entity)))]
        if raw == dict(originals).get(entity):
            self._put_back(entity, raw)
        else:
            self._write(entity, raw)

    def holds(self, entity: str, value: JsonValue) -> bool:
        return self._near(entity, self._raw(entity, value))

    def restore(self, faults: Sequence[Applied]) -> None:
        """Restore the newest change first, because two names may share a device. Go on after a failure."""
        problems = []
        for entity, raw in reversed(self._original_values()):
            try:
                self._put_back(entity, raw)
                if not self._near(entity, raw):
                    problems.append(f"{entity!r} does not read its first value again")
            except (Refusal, ConnectionError) as error:
                problems.append(str(error))
        if problems:
            raise Refusal("; ".join(problems))

    def _original_values(self) -> list[tuple[str, int]]:
        """What each property held before this run first wrote it."""
        return TypeAdapter(list[tuple[str, int]]).validate_python(self.context.notes.get("first", []))

    def _put_back(self, entity: str, raw: int) -> None:
        """Write slightly more until `raw` reads back, because a device rounds each write down."""
        for nudge in range(_ROUNDING + 1):
            self._write(entity, raw + nudge)
            if self._read(entity) >= raw:
                return

    def _device(self, entity: str) -> Device:
        if entity not in self._devices:
            raise UnknownName("entity", entity, self._devices, "in `entity_paths`")
        return self._devices[entity]

    def _raw(self, entity: str, value: JsonValue) -> int:
        if not math.isfinite(raw := as_reading(entity, value) * self._device(entity).scale):
            raise Refusal(f"{value} is out of range for {entity!r}: a device holds a finite number")
        return round(raw)

    def _near(self, entity: str, raw: int) -> bool:
        device = self._device(entity)
        allowed = _ROUNDING if device.precision is None else device.precision * device.scale
        return abs(self._read(entity) - raw) <= allowed

    def _read(self, entity: str) -> int:
        raw = self._ask("qom-get", entity)
        if not isinstance(raw, int) or isinstance(raw, bool):
            raise Refusal(
                f"{entity!r}: the property {self._device(entity).property!r} does not hold a number"
            )
        return raw + _WRAP if self._device(entity).extended and raw < _LOWEST_EXTENDED else raw

    def _write(self, entity: str, raw: int) -> None:
        self._ask("qom-set", entity, value=raw)

    def _ask(self, command: str, entity: str, **arguments: int) -> object:
        device = self._device(entity)
        try:
            return self._monitor.execute(command, path=device.path, property=device.property, **arguments)
        except Refusal as refusal:
            raise Refusal(f"{entity!r}: {refusal}") from refusal


QEMU = Tier(
    name="qemu",
    summary="The emulated sensors of a running QEMU, set over QMP",
    setup=QemuSetup,
    session=QemuSession,
    state="external",
    equipment=QemuSetup.equipment,
    severities=LEVELS,
)
