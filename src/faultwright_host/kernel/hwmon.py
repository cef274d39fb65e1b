"""Temperatures, fans and rails. Limits and readings are in the kernel's units: thousandths, or RPM."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from faultwright.vertical import Entity, Presence
from faultwright_host.kernel.state import Fault, Part, Standing, State
from faultwright_host.kernel.tree import Files, Folder, Link, Tree, attributes, unreadable

CLASS = "sys/class/hwmon"
_READINGS = (Fault.SET, Fault.TRIP, Fault.OVERHEAT)


@dataclass(frozen=True)
class Chip:
    number: int
    driver: str
    device: str
    label: str
    """The exporter's `chip` label, which it derives from the device's path."""

    @property
    def folder(self) -> str:
        return f"sys/devices/{self.device}/hwmon/hwmon{self.number}"

    def files(self) -> Files:
        return {
            f"{CLASS}/hwmon{self.number}": Link(f"../../{self.folder.removeprefix('sys/')}"),
            f"{self.folder}/device": Link(f"../../../{self.device.rpartition('/')[2]}"),
            f"{self.folder}/name": f"{self.driver}\n",
        }


@dataclass(frozen=True)
class Sensor(Part):
    chip: Chip
    channel: str
    usual: int
    limits: Mapping[str, int]
    levels: Mapping[Fault, int]
    """The reading around which it moves under `trip` and `overheat`."""
    label: str | None = None

    takes: ClassVar[tuple[Fault, ...]] = (Fault.SET, Fault.TRIP, Fault.UNREADABLE, Fault.REMOVE)
    scale: ClassVar[int] = 1000
    unit: ClassVar[int]
    """The step by which its reading moves."""
    alarm: ClassVar[str] = "alarm"

    def reading(self, state: State) -> int:
        standing = state.of(self)
        if Fault.SET in standing:
            return round(standing[Fault.SET] * self.scale)
        moved = [self.levels[each] for each in standing if each in self.levels]
        level = moved[-1] if moved else self.usual
        return level and level + self.unit * state.wobble

    def files(self, state: State) -> Files:
        values: dict[str, int | str] = {"input": self.reading(state), **self.limits}
        if self.limits:
            values[self.alarm] = int(Fault.TRIP in state.of(self))
        if self.label:
            values["label"] = self.label
        files: Files = {self._path(item): f"{value}\n" for item, value in values.items()}
        return files | unreadable(self._path("input")) if Fault.UNREADABLE in state.of(self) else files

    def faulted(self, state: State, fault: Fault, amount: float) -> Standing:
        """The newest fault gives the reading. An alarm stays raised."""
        replaced = (Fault.SET, fault) if fault in _READINGS else ()
        return {**{key: each for key, each in state.of(self).items() if key not in replaced}, fault: amount}

    def entity(self, tree: Tree) -> Entity:
        value = self._read(tree, "input")
        listed: Presence = "disabled" if tree.lists(self._path("input")) else "absent"
        highest = "crit" if "crit" in self.limits else "max"
        return Entity(
            self.name,
            listed if value is None else "reading",
            value,
            low=self._read(tree, "min"),
            high=self._read(tree, highest),
            kind=self.kind,
            aliases=self._aliases(),
        )

    def shows(self, tree: Tree, fault: Fault, amount: float) -> bool:
        reading = tree.number(self._path("input"))
        if fault is Fault.UNREADABLE or reading is None:
            return fault is Fault.UNREADABLE and reading is None
        if fault is Fault.SET:
            return reading == round(amount * self.scale)
        alarmed = fault is not Fault.TRIP or tree.number(self._path(self.alarm)) == 1
        return alarmed and abs(reading - self.levels[fault]) <= 2 * self.unit

    def _aliases(self) -> tuple[str, ...]:
        return (self.channel,)

    def _path(self, item: str) -> str:
        return f"{self.chip.folder}/{self.channel}_{item}"

    def _read(self, tree: Tree, item: str) -> float | None:
        number = tree.number(self._path(item))
        return number if number is None or self.scale == 1 else number / self.scale


class Temperature(Sensor):
    kind = "temperature"
    takes = (*Sensor.takes, Fault.OVERHEAT)
    unit = 1000
    alarm = "crit_alarm"

    def _aliases(self) -> tuple[str, ...]:
        """`temp1` would name several, but each is the only sensor of its chip."""
        return (self.chip.label, self.label or self.chip.driver)


class Fan(Sensor):
    kind = "fan"
    scale = 1
    unit = 19


class Rail(Sensor):
    kind = "voltage"
    unit = 8


def _package(number: int, usual: int) -> Temperature:
    chip = Chip(number, "coretemp", f"platform/coretemp.{number}", f"platform_coretemp_{number}")
    limits, levels = {"max": 84_000, "crit": 100_000}, {Fault.OVERHEAT: 92_000, Fault.TRIP: 103_000}
    return Temperature(f"CPU{number} temp", chip, "temp1", usual, limits, levels, f"Package id {number}")


_PCH = Chip(2, "pch_lewisburg", "virtual/thermal/thermal_zone0", "thermal_thermal_zone0")
_BOARD = Chip(3, "adt7476", "pci0000:00/0000:00:1f.4/i2c-0/0-002e", "i2c_0_0_002e")
_CHIPSET = Temperature("chipset temp", _PCH, "temp1", 44_000, {}, {Fault.OVERHEAT: 110_000})
PACKAGES = (_package(0, 52_000), _package(1, 49_000))
PARTS = (
    *PACKAGES,
    _CHIPSET,
    Fan("front fan", _BOARD, "fan1", 5400, {"min": 1000}, {Fault.TRIP: 0}),
    Fan("rear fan", _BOARD, "fan2", 4800, {"min": 1000}, {Fault.TRIP: 0}),
    Rail("3.3V rail", _BOARD, "in2", 3310, {"min": 2970, "max": 3630}, {Fault.TRIP: 2500}),
    Rail("12V rail", _BOARD, "in4", 12_060, {"min": 10_800, "max": 13_200}, {Fault.TRIP: 9000}),
)


def files(state: State) -> Files:
    present = [each for each in PARTS if Fault.REMOVE not in state.of(each)]
    shown: Files = {CLASS: Folder()}
    for chip in dict.fromkeys(each.chip for each in present):
        shown |= chip.files()
    for sensor in present:
        shown |= sensor.files(state)
    return shown | _thermal_zone(state) if _CHIPSET in present else shown


def _thermal_zone(state: State) -> Files:
    """The chipset's driver registers a thermal zone, of which its hwmon chip is a second view."""
    zone = f"sys/devices/{_PCH.device}"
    shown = attributes(
        zone, type=_PCH.driver, policy="step_wise", mode="enabled", temp=_CHIPSET.reading(state)
    )
    shown["sys/class/thermal/thermal_zone0"] = Link(f"../../devices/{_PCH.device}")
    return shown | unreadable(f"{zone}/temp") if Fault.UNREADABLE in state.of(_CHIPSET) else shown
