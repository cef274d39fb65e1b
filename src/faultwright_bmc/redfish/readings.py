"""Read and change one sensor's JSON, in whichever schema it is written."""

import json
import math
from contextlib import suppress

from pydantic import JsonValue

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.source import Document

NAME_KEYS = ("Name", "FanName")
_READING_KEYS = (
    "Reading",
    "ReadingCelsius",
    "ReadingVolts",
    "ReadingRPM",
    "ReadingWatts",
    "PowerConsumedWatts",
    "CurrentReading",
)
_THRESHOLD_KEYS = {
    f"{side.lower()}_{level}": (f"{side}Threshold{flat}", tuple(side + each for each in nested))
    for side in ("Upper", "Lower")
    for level, flat, nested in (
        ("warning", "NonCritical", ("Caution", "CautionUser")),
        ("critical", "Critical", ("Critical",)),
        ("fatal", "Fatal", ("Fatal",)),
    )
}
"""Each threshold's property in `Thermal` and `Power`, and its properties under a sensor's `Thresholds`."""

THRESHOLDS = tuple(_THRESHOLD_KEYS)


def reading_of(sensor: Document) -> float | None:
    for key in _READING_KEYS:
        if (value := _number(sensor.get(key))) is not None:
            return value
    return None


def as_reading(entity: str, value: JsonValue) -> float:
    """What a scenario wrote, as a number."""
    # Text counts, because YAML 1.1 reads `1e3` as text.
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return float(value)
    raise Refusal(f"the reading of {entity!r} must be a number, not {json.dumps(value)[:60]}")


def is_reporting(sensor: Document) -> bool:
    """Whether the sensor has a reading, and its `State` is `Enabled` or not given."""
    return reading_of(sensor) is not None and _part(sensor, "Status").get("State") in ("Enabled", None)


def with_reading(sensor: Document, value: float | None) -> Document:
    keys = [key for key in _READING_KEYS if key in sensor] or ["Reading"]
    return {**sensor, **dict.fromkeys(keys, value)}


def switched_off(sensor: Document) -> Document:
    return {**with_reading(sensor, None), "Status": {**_part(sensor, "Status"), "State": "Disabled"}}


def with_name(sensor: Document, name: str) -> Document:
    keys = [key for key in NAME_KEYS if key in sensor] or ["Name"]
    return {**sensor, **dict.fromkeys(keys, name)}


def thresholds_of(sensor: Document) -> dict[str, float]:
    found, nested = {}, _part(sensor, "Thresholds")
    for which, (flat, keys) in _THRESHOLD_KEYS.items():
        for value in (
            *(_part(nested, key).get("Reading") for key in keys if key in nested),
            sensor.get(flat),
        ):
            if (number := _number(value)) is not None and math.isfinite(number):
                found[which] = number
                break
    return found


def with_threshold(sensor: Document, which: str, value: float | None) -> Document:
    """A copy with the threshold set to `value`, or removed if that is None."""
    flat, keys = _THRESHOLD_KEYS[which]
    nested = dict(_part(sensor, "Thresholds"))
    served = [key for key in keys if key in nested]
    if flat in sensor or ("MemberId" in sensor and not nested):
        sensor = {**sensor, flat: value}
        if not served:
            return sensor
    for key in served or keys[:1]:
        if value is None:
            nested.pop(key, None)
        else:
            nested[key] = {**_part(nested, key), "Reading": value}
    return {**sensor, "Thresholds": nested}


def _number(value: object) -> float | None:
    """Some Dell and Cisco firmware writes numbers as text."""
    if isinstance(value, str):
        with suppress(ValueError):
            return number if math.isfinite(number := float(value)) else None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _part(document: Document, key: str) -> Document:
    part = document.get(key)
    return part if isinstance(part, dict) else {}
