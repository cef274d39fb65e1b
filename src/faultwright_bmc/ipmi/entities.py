"""The entities, as the simulator shows them."""

from dataclasses import replace

from faultwright.vertical import Entity
from faultwright_bmc.ipmi.bmc import Bmc, Reading
from faultwright_bmc.ipmi.machine import BMC, HOST, SENSORS, Limit, Sensor, Supply
from faultwright_bmc.redfish.parts.states import Level


def _listed(sensor: Sensor) -> Entity:
    low, high = sensor.limit(Limit.LOWER_CRITICAL), sensor.limit(Limit.UPPER_CRITICAL)
    return Entity(sensor.name, "reading", low=low, high=high, kind=sensor.kind.name, part=sensor.is_supply)


LISTED = {
    **{name: _listed(sensor) for name, sensor in SENSORS.items()},
    HOST: Entity(HOST, "reading", kind="system", part=True, removable=False),
    BMC: Entity(BMC, "reading", kind="manager", part=True, removable=False),
}
"""What no fault changes of each entity."""


def observed(bmc: Bmc, name: str) -> Entity:
    entity = LISTED[name]
    if (sensor := SENSORS.get(name)) is None:
        reports = bmc.is_powered() is not None if name == HOST else bmc.is_on_network() and bmc.logs_events()
        return entity if reports else replace(entity, presence="disabled")
    reading = bmc.reading(sensor)
    if sensor.is_supply and not reading.status & Supply.PRESENT:
        return replace(entity, presence="absent")
    if not reading.scanning:
        return replace(entity, presence="disabled")
    value = None if sensor.is_supply else sensor.value(reading.counts)
    return replace(entity, value=value, health=_health(sensor, reading))


def _health(sensor: Sensor, reading: Reading) -> Level:
    critical: int = Limit.LOWER_CRITICAL | Limit.UPPER_CRITICAL
    warning: int = Limit.LOWER_WARNING | Limit.UPPER_WARNING
    if sensor.is_supply:
        critical, warning = Supply.FAILED | Supply.INPUT_LOST, Supply.FAILURE_PREDICTED
    return "Critical" if reading.status & critical else "Warning" if reading.status & warning else "OK"
