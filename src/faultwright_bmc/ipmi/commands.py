"""Writes the machine in the command language of `ipmi_sim`, which its manual page ipmi_sim_cmd describes."""

import struct
from collections.abc import Iterator

from faultwright_bmc.ipmi.machine import SENSORS, Limit, Sensor, Supply

SEL_CAPACITY = 1024
MARKER = 0xF0
"""A sensor with no record, which no monitor therefore reads. Its value says how far the console has got."""

_BMC = 0x20
_THRESHOLD, _SENSOR_SPECIFIC = 0x01, 0x6F


def definition() -> Iterator[str]:
    yield f"mc_setbmc {_BMC}"
    yield f"mc_add {_BMC} 0 no-device-sdrs 1 1 0 0x87 0 1"  # It has sensors, an SDR, a SEL and a chassis.
    yield f"sel_enable {_BMC} {SEL_CAPACITY} 0x0a"
    yield f"sensor_add {_BMC} 0 {MARKER} 0xc0 {_THRESHOLD}"
    for sensor in SENSORS.values():
        yield f"sensor_add {_at(sensor)} {sensor.kind.sensor_type} {_reading_type(sensor)}"
        if not sensor.is_supply:
            limits = " ".join(map(str, _limits_downwards(sensor)))
            yield f"sensor_set_threshold {_at(sensor)} readable {sum(sensor.limits):06b} {limits}"
        yield f"main_sdr_add {_BMC} {' '.join(map(str, _record(sensor)))}"
    yield f"mc_enable {_BMC}"


def set_marker(value: int) -> str:
    return f"sensor_set_value {_BMC} 0 {MARKER} {value} 0"


def set_scanning(sensor: Sensor, *, on: bool) -> str:
    switches = "enable scanning" if on else "disable no-scanning"
    return f"sensor_set_event_support {_at(sensor)} {switches} per-state" + f" {_events(sensor):015b}" * 4


def set_counts(sensor: Sensor, counts: int, *, log: bool = False) -> list[str]:
    """With `log`, the simulator writes an entry for each limit or bit that this changes."""
    if not sensor.is_supply:
        return [f"sensor_set_value {_at(sensor)} {counts} {log:d}"]
    return [f"sensor_set_bit {_at(sensor)} {_bit(each)} {bool(counts & each):d} {log:d}" for each in Supply]


def _at(sensor: Sensor) -> str:
    return f"{_BMC} 0 {sensor.number}"


def _bit(flag: int) -> int:
    return flag.bit_length() - 1


def _reading_type(sensor: Sensor) -> int:
    return _SENSOR_SPECIFIC if sensor.is_supply else _THRESHOLD


def _limits_downwards(sensor: Sensor) -> list[int]:
    """All six, in the order of their bits from the highest. One that the sensor lacks is 0."""
    by_bit = {_bit(which): counts for which, counts in sensor.limits.items()}
    return [by_bit.get(bit, 0) for bit in reversed(range(6))]


def _events(sensor: Sensor) -> int:
    """Each limit has two events: going low and going high. Only the one that leads outward is used."""
    if sensor.is_supply:
        return sum(Supply)
    return sum(1 << 2 * _bit(each) + (each >= Limit.UPPER_WARNING) for each in sensor.limits)


def _record(sensor: Sensor) -> bytes:
    """Its sensor data record: compact for a supply, and otherwise full. See chapter 43 of IPMI 2.0."""
    events, limits = _events(sensor), sum(sensor.limits)
    body = bytes([_BMC, 0, sensor.number, *sensor.part, 0x67, 0x44 if limits else 0x40])
    body += bytes([sensor.kind.sensor_type, _reading_type(sensor)])
    if sensor.is_supply:
        body += struct.pack("<3HB10x", events, events, events, 0xC0)
    else:
        compared = (events | (limits & 0o07) << 12, events | (limits & 0o70) << 9)
        body += struct.pack("<3HxB2x", *compared, limits, sensor.kind.unit_code)
        body += struct.pack("<B4xB4xBx", sensor.factor, sensor.exponent % 16 << 4, 0xFF)
        body += bytes(_limits_downwards(sensor)) + bytes(5)
    body += bytes([0xC0 | len(sensor.name)]) + sensor.name.encode("ascii")
    return bytes([0, 0, 0x51, 2 if sensor.is_supply else 1, len(body)]) + body
