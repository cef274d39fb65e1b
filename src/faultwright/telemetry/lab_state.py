"""What the gauges say of the lab. All of it comes from the database, so every replica has the same."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from faultwright.records.hosts import Host


@dataclass(frozen=True)
class QueueState:
    depth: int
    oldest: float
    """Seconds since its oldest run was submitted."""
    stuck: int
    """How many of its runs would not start even if every run and hold ahead of them ended."""


@dataclass(frozen=True, kw_only=True)
class LabState:
    hosts: Sequence[Host]
    rigs: Mapping[str, str]
    """Each rig's state."""
    queues: Mapping[str, QueueState]
    """By what their runs ask for, such as `rig sled-7`."""
    questions: Sequence[float]
    """For each open question, the seconds since it was asked."""
    pauses: Sequence[float]
    """For each paused run, the seconds since the pause was asked for."""
