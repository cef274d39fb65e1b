"""What firmware derives from the state of parts: rollups, summaries and redundancy."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from faultwright_bmc.redfish.index import Part, Place
from faultwright_bmc.redfish.parts.states import Level, worst
from faultwright_bmc.redfish.source import Document, within

_SUMMARIES = {
    "memory": ("MemorySummary", "SysMemPrimaryStatus", "Memory"),
    "processor": ("ProcessorSummary", "CPURollupStatus", "Processors"),
    "fan": ("FanRollupStatus", "Fans"),
    "power supply": ("PSRollupStatus", "PowerSupplies"),
    "temperature": ("TempRollupStatus", "Temperatures"),
    "voltage": ("VoltRollupStatus",),
    "current": ("CurrentRollupStatus",),
    "battery": ("BatteryRollupStatus",),
    "network adapter": ("Network",),
    **dict.fromkeys(("drive", "volume", "storage", "storage controller"), ("StorageRollupStatus", "Storage")),
}
"""The properties, of a system or in its `Oem`, that sum up each kind of part."""


@dataclass(frozen=True)
class Harm:
    """What a fault of one part means for whatever is above it."""

    part: Part
    kind: str
    level: Level = "OK"
    failed: bool = False
    """It no longer counts toward a redundancy."""
    missing: bool = False
    """It no longer counts toward a total."""


@dataclass(frozen=True, eq=False)
class Rollup:
    """Something whose state follows from that of parts. A harm never makes it better than it was."""

    places: Sequence[Place]
    keys: tuple[str, ...]
    """The properties of its `Status` that follow."""
    spare: int | None = None
    """For a redundant group: how many of its members may fail before it does."""
    owner: Part | None = None

    def shows(self, view: Document, harm: Harm) -> bool:
        """Whether this harm alone would change the view."""
        return self.showing(view, [harm]) != view

    def showing(self, view: Document, harms: Collection[Harm]) -> Document:
        levels = {each.level for each in harms} - {"OK"}
        if self.spare is not None:
            level: Level = "Critical" if sum(each.failed for each in harms) > self.spare else "Warning"
            return _worsened(view, level, self.keys) if levels else view
        for level in levels:
            view = _worsened(view, level, self.keys)
        for kind, level in {(each.kind, each.level) for each in harms if each.level != "OK"}:
            view = _summed_up(view, level, (*_SUMMARIES.get(kind, ()), "AggregateServerHealth"))
        for harm in harms:
            view = _without(view, harm) if harm.missing else view
        return view


def _worsened(view: Document, level: Level, keys: Collection[str]) -> Document:
    status = within(view, "Status")
    # Some firmware writes `HealthRollUp`.
    worse = {key: worst(level, each) for key, each in status.items() if key.replace("Up", "up") in keys}
    return {**view, "Status": {**status, **worse}} if worse else view


def _summed_up(node: Document, level: Level, keys: Collection[str], *, in_oem: bool = False) -> Document:
    changed: dict[str, Any] = {}
    for key, value in node.items():
        if key in keys and isinstance(value, dict) and (in_oem or key.endswith("Summary")):
            changed[key] = _worsened(value, level, ("Health", "HealthRollup"))
        elif key in keys and isinstance(value, str):
            changed[key] = worst(level, value)
        elif isinstance(value, dict) and (in_oem or key == "Oem"):
            changed[key] = _summed_up(value, level, keys, in_oem=True)
    return {**node, **changed}


def _without(system: Document, harm: Harm) -> Document:
    part = harm.part.document
    if harm.kind == "memory" and isinstance(size := part.get("CapacityMiB"), int):
        return _lowered(system, "MemorySummary", {"TotalSystemMemoryGiB": size / 1024})
    if harm.kind == "processor" and part.get("ProcessorType") in ("CPU", None):
        threads, cores = part.get("TotalThreads"), part.get("TotalCores")
        return _lowered(
            system, "ProcessorSummary", {"Count": 1, "LogicalProcessorCount": threads, "CoreCount": cores}
        )
    return system


def _lowered(system: Document, key: str, amounts: Mapping[str, object]) -> Document:
    summary = within(system, key)
    lower = {
        name: type(total)(max(total - amount, 0))
        for name, amount in amounts.items()
        if isinstance(total := summary.get(name), int | float) and isinstance(amount, int | float)
    }
    return {**system, key: {**summary, **lower}} if lower else system
