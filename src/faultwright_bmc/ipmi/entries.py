"""Puts a record of the system event log into words."""

from datetime import UTC, datetime

from faultwright.vertical import LogEntry, show_number
from faultwright_bmc.ipmi.machine import SENSORS, Sensor

_SYSTEM_EVENT = 0x02
_BY_NUMBER = {each.number: each for each in SENSORS.values()}

_Wording = tuple[str, str, str]
"""An entry's id, severity and text."""

# By the event's offset: when it is asserted, and when it is deasserted.
_OF_SUPPLY: dict[int, tuple[_Wording, _Wording]] = {
    0: (
        ("PowerSupplyInserted", "OK", "the supply was put in"),
        ("PowerSupplyRemoved", "Warning", "the supply was pulled"),
    ),
    1: (
        ("PowerSupplyFailed", "Critical", "the supply has failed"),
        ("PowerSupplyFailedCleared", "OK", "the supply no longer reports a failure"),
    ),
    2: (
        ("PowerSupplyFailurePredicted", "Warning", "the supply expects to fail"),
        ("PowerSupplyFailurePredictedCleared", "OK", "the supply no longer expects to fail"),
    ),
    3: (
        ("PowerSupplyInputLost", "Critical", "the supply has lost its input"),
        ("PowerSupplyInputLostCleared", "OK", "the supply no longer reports a lost input"),
    ),
}
_OF_LIMIT = {
    0: ("Lower", "Warning"),
    2: ("Lower", "Critical"),
    7: ("Upper", "Warning"),
    9: ("Upper", "Critical"),
}


def entry_of(record: bytes) -> LogEntry:
    """A record that another program has added may be of any form. It then has no id and no severity."""
    address = f"SEL record {int.from_bytes(record[:2], 'little')}"
    sensor = _BY_NUMBER.get(record[11]) if record[2] == _SYSTEM_EVENT else None
    if not (sensor and sensor.kind.sensor_type == record[10] and (wording := _wording(sensor, record))):
        return LogEntry(address=address, text=f"a record with the bytes {record[2:].hex(' ')}")
    kind, severity, text = wording
    time = datetime.fromtimestamp(int.from_bytes(record[3:7], "little"), UTC).isoformat()
    return LogEntry(address=address, id=kind, severity=severity, text=f"{sensor.name}: {text}", time=time)


def _wording(sensor: Sensor, record: bytes) -> _Wording | None:
    ended, offset = record[12] >> 7, record[13] & 0x0F
    if sensor.is_supply:
        return _OF_SUPPLY[offset][ended] if offset in _OF_SUPPLY else None
    if offset not in _OF_LIMIT:
        return None
    side, level = _OF_LIMIT[offset]
    reading, limit = (f"{show_number(sensor.value(each), 6)} {sensor.kind.unit}" for each in record[14:16])
    which = f"its {side.lower()} {level.lower()} limit of {limit}"
    if ended:
        return f"{side}{level}Cleared", "OK", f"{reading} is back within {which}"
    return f"{side}{level}Crossed", level, f"{reading} has reached {which}"
