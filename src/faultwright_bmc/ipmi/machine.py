"""The made-up server: its sensors, and the state that the simulator is told to show."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntFlag

BMC, HOST = "BMC", "Host System"
MOST_COUNTS = 255
_WOBBLE = (0, 2, -1, 1, -2)
_GOOD_STEP = 4


class Limit(IntFlag):
    """The bits of a threshold sensor's status."""

    LOWER_WARNING = 0x01
    LOWER_CRITICAL = 0x02
    UPPER_WARNING = 0x08
    UPPER_CRITICAL = 0x10


class Supply(IntFlag):
    """The bits of a power supply's status."""

    PRESENT = 0x01
    FAILED = 0x02
    FAILURE_PREDICTED = 0x04
    INPUT_LOST = 0x08


@dataclass(frozen=True)
class Kind:
    """The numbers are the IPMI specification's codes."""

    name: str
    sensor_type: int
    unit_code: int = 0
    unit: str = ""


TEMPERATURE = Kind("temperature", 0x01, 1, "degrees C")
VOLTAGE = Kind("voltage", 0x02, 4, "V")
CURRENT = Kind("current", 0x03, 5, "A")
FAN = Kind("fan", 0x04, 18, "RPM")
POWER = Kind("power", 0x0B, 6, "W")
SUPPLY = Kind("power supply", 0x08)


@dataclass(frozen=True)
class Sensor:
    """A reading is one byte. One count of it is `factor` times ten to the power of `exponent`."""

    number: int
    name: str
    kind: Kind
    part: tuple[int, int]
    """IPMI's entity id and instance of what it measures."""
    healthy: int
    """In counts, as the limits are. For a supply, the bits of its status."""
    limits: Mapping[Limit, int] = field(default_factory=dict)
    factor: int = 1
    exponent: int = 0

    @property
    def is_supply(self) -> bool:
        return self.kind is SUPPLY

    def value(self, counts: int) -> float:
        return round(counts * self.factor * 10.0**self.exponent, 6)

    def counts(self, value: float) -> int:
        return math.floor(round(value / self.value(1), 6) + 0.5)

    def limit(self, which: Limit) -> float | None:
        return self.value(self.limits[which]) if which in self.limits else None

    def past_warning(self) -> int | None:
        """Half-way from a warning limit to the critical one. The lower side comes first."""
        for side in (_LOWER, _UPPER):
            if side[0] in self.limits:
                return sum(self.limits[each] for each in side) // 2
        return None

    def past_critical(self) -> int | None:
        """A fan stops. Anything else goes a tenth past a limit, and the lower side comes first."""
        if (lower := self.limits.get(Limit.LOWER_CRITICAL)) is not None:
            return 0 if self.kind is FAN else lower - lower // 10
        upper = self.limits.get(Limit.UPPER_CRITICAL)
        return None if upper is None else upper + upper // 10


_LOWER = (Limit.LOWER_WARNING, Limit.LOWER_CRITICAL)
_UPPER = (Limit.UPPER_WARNING, Limit.UPPER_CRITICAL)


def _below(warning: int, critical: int) -> dict[Limit, int]:
    return dict(zip(_LOWER, (warning, critical), strict=True))


def _above(warning: int, critical: int) -> dict[Limit, int]:
    return dict(zip(_UPPER, (warning, critical), strict=True))


# Two limits are at least six counts apart, so that a reading can wobble between them.
SENSORS = {
    each.name: each
    for each in (
        Sensor(1, "Inlet Temp", TEMPERATURE, (0x37, 1), 24, _above(40, 47)),
        Sensor(2, "CPU Temp", TEMPERATURE, (0x03, 1), 52, _above(85, 95)),
        Sensor(3, "Exhaust Temp", TEMPERATURE, (0x07, 1), 36),
        Sensor(4, "Fan 1", FAN, (0x1D, 1), 60, _below(16, 10), factor=100),
        Sensor(5, "Fan 2", FAN, (0x1D, 2), 63, _below(16, 10), factor=100),
        Sensor(6, "12V Rail", VOLTAGE, (0x07, 1), 200, _below(190, 180) | _above(210, 220), 6, -2),
        Sensor(7, "Input Current", CURRENT, (0x13, 1), 60, _above(180, 200), 2, -2),
        Sensor(8, "Total Power", POWER, (0x13, 1), 70, _above(200, 220), factor=4),
        Sensor(9, "PS1 Status", SUPPLY, (0x0A, 1), Supply.PRESENT.value),
        Sensor(10, "PS2 Status", SUPPLY, (0x0A, 2), Supply.PRESENT.value),
    )
}


@dataclass
class SensorState:
    counts: int
    """For a supply, the bits of its status."""
    moves: bool = False
    """A reading wobbles. A failed supply recovers at one step in five."""
    scanning: bool = True

    def at(self, sensor: Sensor, step: int, *, recovered: bool) -> int:
        if not self.moves:
            return self.counts
        if sensor.is_supply:
            return self.counts & ~Supply.FAILED.value if recovered else self.counts
        return self.counts + _WOBBLE[step % len(_WOBBLE)]


def _healthy() -> dict[str, SensorState]:
    return {name: SensorState(each.healthy, moves=not each.is_supply) for name, each in SENSORS.items()}


@dataclass
class Machine:
    """A new one is healthy."""

    sensors: dict[str, SensorState] = field(default_factory=_healthy)
    powered: bool = True
    reports_power: bool = True
    logs_events: bool = True
    on_network: bool = True
    step: int = 0
    recovered: bool = False
    """Whether this is the moment at which a flapping supply is good."""

    def tick(self, step: int) -> None:
        self.step, self.recovered = step, step % len(_WOBBLE) == _GOOD_STEP

    def shown(self, sensor: Sensor) -> int:
        return self.sensors[sensor.name].at(sensor, self.step, recovered=self.recovered)
