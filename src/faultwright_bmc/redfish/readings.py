"""Read and change one sensor's JSON, in whichever schema it is written."""

import json
import math
from contextlib import suppress
from typing import Any

from pydantic import JsonValue

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.source import Document, within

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
_SPEED = "SpeedRPM"
_SPEED_EXCERPT = "SpeedPercent"
_LARGEST_INTEGER = 2**53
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


def measures(document: Document) -> bool:
    """Whether it has a property for a reading, even if that is null now."""
    return any(key in document for key in _READING_KEYS)


def is_reporting(sensor: Document) -> bool:
    """Whether the sensor has a reading, and its `State` is `Enabled` or not given."""
    return reading_of(sensor) is not None and within(sensor, "Status").get("State") in ("Enabled", None)


def with_reading(view: Document, value: float, sensor: Document, *, exact: bool = False) -> Document:
    """One of a sensor's views with a new reading, which is in the units of the sensor's own document.

    Text stays text. An integer stays an integer too, unless the value must be `exact`.
    """
    reading, speed = _in_units_of(view, value, sensor)
    values = dict.fromkeys([key for key in _READING_KEYS if key in view] or ["Reading"], reading)
    if _SPEED in view:
        values[_SPEED] = speed
    changed: dict[str, Any] = {
        key: each if exact and isinstance(view.get(key), int) else _typed_like(view.get(key), each, view)
        for key, each in values.items()
    }
    if excerpt := _own_excerpt(view):
        edited = with_reading(excerpt, value, sensor, exact=exact)
        changed[_SPEED_EXCERPT] = {key: edited[key] for key in excerpt}
    return {**view, **changed}


def without_reading(view: Document) -> Document:
    emptied: dict[str, Any] = {key: None for key in (*_READING_KEYS, _SPEED) if key in view}
    if excerpt := _own_excerpt(view):
        emptied[_SPEED_EXCERPT] = without_reading(excerpt)
    return {**view, **emptied}


def shows_reading(view: Document) -> bool:
    return measures(view) or _SPEED in view or _SPEED_EXCERPT in view


def with_name(view: Document, name: str, was: str) -> Document:
    keys = [key for key in NAME_KEYS if key in view] or ["Name"]
    if view.get("DeviceName") == was:
        keys.append("DeviceName")
    return {**view, **dict.fromkeys(keys, name)}


def beyond(limit: float, side: int) -> float:
    """A tenth above the limit if `side` is 1, or below it if it is -1."""
    return round(limit + side * (abs(limit) / 10 or 1), 6)


def thresholds_of(sensor: Document) -> dict[str, float]:
    found, nested = {}, within(sensor, "Thresholds")
    for which, (flat, keys) in _THRESHOLD_KEYS.items():
        for value in (
            *(within(nested, key).get("Reading") for key in keys if key in nested),
            sensor.get(flat),
        ):
            if (number := _number(value)) is not None and math.isfinite(number):
                found[which] = number
                break
    return found


def with_threshold(sensor: Document, which: str, value: float | None) -> Document:
    """A copy with the threshold set to `value`, or removed if that is None."""
    flat, keys = _THRESHOLD_KEYS[which]
    nested = dict(within(sensor, "Thresholds"))
    served = [key for key in keys if key in nested]
    if flat in sensor or ("MemberId" in sensor and not nested):
        sensor = {**sensor, flat: None if value is None else _typed_like(sensor.get(flat), value)}
        if not served:
            return sensor
    for key in served or keys[:1]:
        if value is None:
            nested.pop(key, None)
        else:
            limit = within(nested, key)
            nested[key] = {**limit, "Reading": _typed_like(limit.get("Reading"), value)}
    return {**sensor, "Thresholds": nested}


def _own_excerpt(view: Document) -> Document:
    """A fan's speed, unless it names the sensor that it is copied from."""
    excerpt = within(view, _SPEED_EXCERPT)
    return {} if excerpt.get("DataSourceUri") else excerpt


def _in_units_of(view: Document, value: float, sensor: Document) -> tuple[float, float]:
    """The view's reading and its `SpeedRPM`. A fan may be given in percent and in RPM, which keep in step."""
    if sensor.get("ReadingUnits") == "RPM":
        in_percent = view.get("ReadingUnits") in ("%", "Percent")
        ratio = _ratio(reading_of(view), view.get(_SPEED, reading_of(sensor) if in_percent else None))
        return value / ratio, value
    own = _ratio(reading_of(sensor), sensor.get(_SPEED))
    if view.get("ReadingUnits") == "RPM" and own != 1:
        return value * own, value * own
    return value, value * (
        _ratio(reading_of(view), view[_SPEED]) if measures(view) and _SPEED in view else own
    )


def _ratio(percent: float | None, speed: object) -> float:
    """RPM for each percent. It is 1 where the two are the same measure, taken at slightly different times."""
    rpm = _number(speed)
    return rpm / percent if rpm and percent and math.inf > rpm / percent > 2 else 1


def _typed_like(old: object, value: float, view: Document | None = None) -> float | str:
    """Rounding goes to the nearest integer that is on the value's own side of each of the view's limits."""
    if not abs(value) < _LARGEST_INTEGER:
        return value
    if isinstance(old, str):
        return repr(float(value)).removesuffix(".0")
    if not isinstance(old, int) or isinstance(old, bool):
        return value
    limits = thresholds_of(view or {}).values()

    def crossings(whole: int) -> int:
        return sum((whole < each, whole > each) != (value < each, value > each) for each in limits)

    return min(round(value), math.floor(value), math.ceil(value), key=crossings)


def _number(value: object) -> float | None:
    """Some Dell and Cisco firmware writes numbers as text."""
    if isinstance(value, str):
        with suppress(ValueError):
            return number if math.isfinite(number := float(value)) else None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def critical_limit(view: Document, *, is_fan: bool) -> tuple[float, int] | None:
    """With its side. A fan fails by slowing down. Anything else passes its upper limit, if it has one."""
    limits = thresholds_of(view)
    for side in (-1, 1) if is_fan else (1, -1):
        word = "upper" if side > 0 else "lower"
        limit = limits.get(f"{word}_critical", limits.get(f"{word}_fatal"))
        if limit is not None and not (is_fan and limit <= 0):
            return limit, side
    return None
