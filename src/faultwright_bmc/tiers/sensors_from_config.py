"""The sensors of a healthy board, from the referee's entity-manager configs."""

import re
from collections.abc import Sequence
from pathlib import Path

from faultwright.vertical import Refusal
from faultwright_bmc.audit.entity_manager import Declared, read_board
from faultwright_bmc.redfish.generated.sensors import MockSensor
from faultwright_bmc.redfish.readings import THRESHOLDS

_NO_READING = re.compile(
    r"^(Pid|Stepwise|EEPROM|MCTP|MultiNode|BMC$|IBMCompatible|PowerMode|Satellite|NvidiaMctp)|(?i:gpio)"
    r"|(Mux|Firmware|Flash|Device|Port|Connector|Valve|Unit|Shelf|Module|Redundancy|Presence)$"
)
"""The families of `Type` that measure nothing. All others are served: an extra sensor is only a note."""
_VARIABLE = re.compile(r"\$(ipmbindex|address|index|bus|name)", re.IGNORECASE)
_QUANTITIES = (
    (r"temp|^tmp\d", "Cel", 35.0),
    (r"fan|tach", "RPM", 6000.0),
    (r"curr|i(in|out)put|(\b|_)i(in|out)", "A", 10.0),
    (r"power|pwr|p(in|out)put|(\b|_)p(in|out)", "W", 200.0),
    (r"^adc|volt|v(in|out)|p\d+v", "V", 12.0),
    (r"", "Cel", 35.0),
)
"""Patterns for a label, a type or a name, each with the units and the usual reading that it implies."""


def healthy_sensors(configs: Sequence[Path]) -> list[MockSensor]:
    sensors: dict[str, MockSensor] = {}
    for declared in read_board(configs):
        if not (declared.disabled or _NO_READING.search(declared.type)):
            name = _served_name(declared, sensors)
            if name not in sensors:
                sensors[name] = _sensor(name, declared)
    if not sensors:
        raise Refusal("'from_config' found no enabled sensor in the scenario's 'config'")
    return list(sensors.values())


def _served_name(declared: Declared, taken: dict[str, MockSensor]) -> str:
    """The declared name, with any `$bus` left in, so that findings and scenarios use the same name."""
    if declared.name not in taken:
        return declared.name
    if not _VARIABLE.search(declared.name):
        return declared.subject
    names = (_VARIABLE.sub(str(number), declared.name) for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


def _sensor(name: str, declared: Declared) -> MockSensor:
    units, usual = next(
        (units, usual)
        for clue, rules in (
            (declared.label, _QUANTITIES[:-1]),
            (declared.type, _QUANTITIES[:-1]),
            (declared.name, _QUANTITIES),
        )
        for pattern, units, usual in rules
        if re.search(pattern, clue.lower())
    )
    named = {f"{limit.side}_{limit.level}": limit.value for limit in declared.limits}
    limits = {which: value for which, value in named.items() if which in THRESHOLDS}
    return MockSensor.model_validate(
        {"name": name, "units": units, "reading": _inside(declared, usual), **limits}
    )


def _inside(declared: Declared, usual: float) -> float:
    low = max((each.value for each in declared.limits if each.side == "lower"), default=None)
    high = min((each.value for each in declared.limits if each.side == "upper"), default=None)
    if low is not None and high is not None:
        reading = (low + high) / 2
    elif high is not None:
        reading = min(usual, high - (abs(high) / 2 or 1))
    elif low is not None:
        reading = max(usual, low + (abs(low) / 2 or 1))
    else:
        reading = usual
    return float(f"{reading:.12g}")
