"""Read and change one sensor's JSON, in whichever schema it is written."""

from collections.abc import Mapping

from faultwright_bmc.redfish.source import Document

_READING_KEYS = (
    "Reading",
    "ReadingCelsius",
    "ReadingVolts",
    "ReadingRPM",
    "ReadingWatts",
    "PowerConsumedWatts",
)


def reading_of(sensor: Document) -> float | None:
    for key in _READING_KEYS:
        value = sensor.get(key)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return value
    return None


def is_reporting(sensor: Document) -> bool:
    """It has a reading, and does not say that it is anything but enabled."""
    return reading_of(sensor) is not None and _status(sensor).get("State") in ("Enabled", None)


def with_reading(sensor: Document, value: float | None) -> Document:
    keys = [key for key in _READING_KEYS if key in sensor] or ["Reading"]
    return {**sensor, **dict.fromkeys(keys, value)}


def switched_off(sensor: Document) -> Document:
    return {**with_reading(sensor, None), "Status": {**_status(sensor), "State": "Disabled"}}


def _status(sensor: Document) -> Document:
    status = sensor.get("Status")
    return status if isinstance(status, Mapping) else {}
