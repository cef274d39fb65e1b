"""The server's parts, their faults, and the moment at which its files are shown."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import ClassVar

from faultwright.vertical import Entity, Presence
from faultwright_host.kernel.tree import Tree

UPTIME = 1_000_000
"""Seconds from the boot to the start of every capture."""
_WOBBLE = (0, 2, -1, 1, -2)


class Fault(StrEnum):
    """Each is named after its verb."""

    REMOVE = auto()
    SET = auto()
    TRIP = auto()
    OVERHEAT = auto()
    UNREADABLE = auto()
    CORRECTABLE_ERRORS = auto()
    UNCORRECTABLE_ERRORS = auto()
    TAKE_DOWN = auto()
    REBUILD = auto()
    BOUNCE = auto()
    RECEIVE_ERRORS = auto()
    TRANSMIT_ERRORS = auto()
    SATURATE = auto()
    SLOW_DOWN = auto()
    EXHAUST = auto()
    THRASH = auto()
    OOM_KILL = auto()


Standing = Mapping[Fault, float]
"""One part's faults, each with its amount."""


@dataclass(frozen=True)
class State:
    """The files depend on nothing else."""

    step: int = 0
    seconds: float = 15
    faults: Mapping[str, Standing] = field(default_factory=dict)

    @property
    def elapsed(self) -> float:
        return self.seconds * (self.step + 1)

    @property
    def wobble(self) -> int:
        """How many units a moving reading is from its level."""
        return _WOBBLE[self.step % len(_WOBBLE)]

    def of(self, part: "Part") -> Standing:
        return self.faults.get(part.name, {})

    def count(self, rate: float, usual: float = 0) -> int:
        """A counter that rose by `usual` a second since the boot, and by `rate` in this capture."""
        return round(usual * UPTIME) + math.ceil(round(rate * self.elapsed, 6))

    def steady(self, rate: float) -> int:
        return self.count(rate, rate)


@dataclass(frozen=True)
class Part(ABC):
    """Something that can be faulted. What it says of itself is read from the files."""

    name: str
    kind: ClassVar[str]
    takes: ClassVar[tuple[Fault, ...]]

    @abstractmethod
    def entity(self, tree: Tree) -> Entity: ...

    @abstractmethod
    def shows(self, tree: Tree, fault: Fault, amount: float) -> bool:
        """Asked only of a part that is present, and never for `remove`."""

    def faulted(self, state: State, fault: Fault, amount: float) -> Standing:
        """Its faults after this one. Raises `Refusal` if those that stand rule it out."""
        standing = state.of(self)
        earlier = standing.get(fault, 0) if fault in (Fault.OOM_KILL, Fault.UNCORRECTABLE_ERRORS) else 0
        return {**standing, fault: earlier + amount}

    def _entity(self, presence: Presence, health: str | None = None, *aliases: str) -> Entity:
        removable = Fault.REMOVE in self.takes
        return Entity(
            self.name,
            presence,
            kind=self.kind,
            part=True,
            removable=removable,
            health=health,
            aliases=aliases,
        )


def elapsed(tree: Tree) -> float:
    """`State.elapsed`, as the files show it."""
    return float((tree.read("proc/uptime") or str(UPTIME)).split()[0]) - UPTIME
