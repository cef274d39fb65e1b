"""A made-up sensor, as a resource of its own and as an element of `Thermal` or `Power`."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from faultwright.vertical import Model, Name, Number, Value
from faultwright_bmc.redfish.generated.resources import CHASSIS_1, element, resource
from faultwright_bmc.redfish.source import Document

Shape = Literal["sensors", "legacy", "both"]
SENSORS, THERMAL, POWER = (f"{CHASSIS_1}/{name}" for name in ("Sensors", "Thermal", "Power"))
_READING_TYPES = {
    "Cel": "Temperature",
    "RPM": "Rotational",
    "V": "Voltage",
    "A": "Current",
    "W": "Power",
    "%": "Percent",
}


class MockSensor(Model):
    shorthand = "name"

    name: Name
    reading: Number | None = 20.0
    units: str = "Cel"
    state: str = "Enabled"
    health: str = "OK"
    upper_fatal: Number | None = None
    upper_critical: Number | None = None
    upper_warning: Number | None = None
    lower_critical: Number | None = None
    lower_warning: Number | None = None
    lower_fatal: Number | None = None
    extra: dict[str, Value] = Field(default_factory=dict)
    """Properties that are merged into the sensor's JSON, over the standard ones."""


def sensor_resource(path: str, sensor: MockSensor, **more: Any) -> Document:
    document = {"Reading": sensor.reading, "ReadingUnits": sensor.units, "Status": _status(sensor), **more}
    if sensor.units in _READING_TYPES:
        document["ReadingType"] = _READING_TYPES[sensor.units]
    if thresholds := {
        side + level: {"Reading": at} for (side, level), at in _limits(sensor, "Caution").items()
    }:
        document["Thresholds"] = thresholds
    return resource(path, "Sensor.v1_2_0", sensor.name, **document | sensor.extra)


def legacy_elements(array: str, sensors: Sequence[MockSensor]) -> list[Document]:
    """`array` is `Fans`, `Temperatures` or `Voltages`."""
    pointer = f"{POWER if array == 'Voltages' else THERMAL}#/{array}"
    return [
        element(pointer, position, sensor.name, **_legacy(array, sensor) | sensor.extra)
        for position, sensor in enumerate(sensors)
    ]


def _legacy(array: str, sensor: MockSensor) -> dict[str, Any]:
    limits = {f"{side}Threshold{level}": at for (side, level), at in _limits(sensor, "NonCritical").items()}
    if array != "Fans":
        reading = "ReadingVolts" if array == "Voltages" else "ReadingCelsius"
        return {reading: sensor.reading, "Status": _status(sensor), **limits}
    # The schema has integers here, and typed clients refuse `6400.0`.
    numbers = {"Reading": sensor.reading, **limits}
    whole = {key: int(each) if each is not None and each % 1 == 0 else each for key, each in numbers.items()}
    return {**whole, "ReadingUnits": sensor.units, "Status": _status(sensor)}


def _status(sensor: MockSensor) -> Document:
    return {"State": sensor.state, "Health": sensor.health}


def _limits(sensor: MockSensor, warning: str) -> dict[tuple[str, str], float]:
    """By side and level. The two schemas have different words for a warning."""
    limits = {
        ("Upper", "Fatal"): sensor.upper_fatal,
        ("Lower", "Fatal"): sensor.lower_fatal,
        ("Upper", "Critical"): sensor.upper_critical,
        ("Upper", warning): sensor.upper_warning,
        ("Lower", "Critical"): sensor.lower_critical,
        ("Lower", warning): sensor.lower_warning,
    }
    return {key: limit for key, limit in limits.items() if limit is not None}
