"""Reads and changes the state of a part, in `Status` and in the properties that repeat it."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from faultwright_bmc.redfish.readings import thresholds_of, without_reading
from faultwright_bmc.redfish.source import Document, within

Level = Literal["OK", "Warning", "Critical"]
LEVELS = ("OK", "Warning", "Critical")
_OUT_OF_SERVICE = ("Disabled", "StandbyOffline", "UnavailableOffline", "Quiesced")

_STATES = (*LEVELS, "Disabled", "Absent")
_PLAIN = ("OK", "Warning", "Critical", None, "Unknown")
_WORDS: Mapping[str, tuple[str | None, ...]] = {
    "DetectorState": ("OK", "Warning", "Critical", "Unavailable", "Absent"),
    "StatusIndicator": ("OK", "PredictiveFailureAnalysis", "Fail", None, "Fail"),
    "CurrentState": ("Normal", "{side} Non-Critical", "{side} Critical", "Unknown", "Unknown"),
    "OperationalStatus": ("OK", "Degraded", "Error", "Stopped", "No Contact"),
    "DetailedState": ("Presence Detected", None, "Presence Detected, Failure detected", None, "Absent"),
    "CPUStatus": ("CPUEnabled", None, None, "CPUDisabledByUserViaBIOSSetup", "Unknown"),
    "DriveState": (None, None, "Failed", "Offline", "Unknown"),
    "RaidStatus": (None, "Degraded", "Failed", "Offline", "Unknown"),
    "DIMMStatus": ("GoodInUse", "Degraded", "MapOutError", "PresentUnused", "NotPresent"),
    "SignalStatus": (None, "Prefailure", "Failed", "Disabled", "NotPresent"),
    **dict.fromkeys(("PrimaryStatus", "RollupStatus", "LegacyStatus", "Health"), _PLAIN),
}
"""What each property says in each of `_STATES`, in a view or in its `Oem`. None leaves it alone."""
_OF_SOMETHING_ELSE = re.compile("^Aggregate|Battery|TemperatureStatus")
"""The objects in an `Oem` whose state is not the part's own."""
_LEAVES_WITH_THE_PART = (
    *("PowerInputWatts", "PowerOutputWatts", "LastPowerOutputWatts", "LineInputVoltage"),
    *("SerialNumber", "CapacityMiB"),
)


def health_of(view: Document) -> str | None:
    return health if isinstance(health := within(view, "Status").get("Health"), str) else None


def is_pulled(view: Document) -> bool:
    return within(view, "Status").get("State") == "Absent"


def is_in_service(view: Document) -> bool:
    return within(view, "Status").get("State") not in ("Absent", *_OUT_OF_SERVICE)


def worst(level: Level, other: object) -> str:
    """Null, or any word that is no level, counts as better than `OK`."""
    return str(other) if other in LEVELS[LEVELS.index(level) :] else level


def with_health(view: Document, level: Level, side: int = 0) -> Document:
    """`side` is 1 if the cause is a high reading, and -1 if it is a low one."""
    status = dict(within(view, "Status"))
    if "HealthRollup" in status:
        is_own = status["HealthRollup"] == status.get("Health")
        status["HealthRollup"] = level if is_own else worst(level, status["HealthRollup"])
    if isinstance(conditions := status.get("Conditions"), list):
        raised = {"MessageId": f"ResourceEvent.1.2.ResourceStatusChanged{level}", "Severity": level}
        name = str(view.get("Name", ""))
        status["Conditions"] = (
            [] if level == "OK" else [*conditions, {**raised, "MessageArgs": [name, level]}]
        )
    limits = "".join(thresholds_of(view))
    is_low = side < 0 if side else "lower" in limits and "upper" not in limits
    return {**_saying(view, level, "Lower" if is_low else "Upper"), "Status": {**status, "Health": level}}


def switched_off(view: Document) -> Document:
    status = {**within(view, "Status"), "State": "Disabled"}
    return {**_saying(without_reading(view), "Disabled"), "Status": status}


def pulled(view: Document) -> Document:
    """An empty slot has no health, and nothing to measure."""
    status = {key: None if key.startswith("Health") else each for key, each in within(view, "Status").items()}
    emptied = {key: None for key in _LEAVES_WITH_THE_PART if key in view}
    return {**_saying(without_reading(view), "Absent"), **emptied, "Status": {**status, "State": "Absent"}}


def _saying(node: Document, state: str, side: str = "", *, in_oem: bool = False) -> Document:
    changed: dict[str, Any] = {}
    for key, value in node.items():
        if isinstance(value, dict):
            if (in_oem or key == "Oem") and not _OF_SOMETHING_ELSE.search(key):
                changed[key] = _saying(value, state, side, in_oem=True)
        elif value and key in _WORDS and (word := _WORDS[key][_STATES.index(state)]):
            changed[key] = [word] if isinstance(value, list) else word.format(side=side)
    return {**node, **changed}
