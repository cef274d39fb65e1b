"""One RAID1 array of two partitions."""

import re
from dataclasses import dataclass

from faultwright.vertical import Entity, Refusal
from faultwright_host.kernel.state import Fault, Part, Standing, State
from faultwright_host.kernel.tree import Files, Tree, attributes

MDSTAT = "proc/mdstat"
_BLOCKS = 976_629_760
_REBUILT = _BLOCKS // 8


class Array(Part):
    kind = "RAID array"
    takes = (Fault.TAKE_DOWN, Fault.REMOVE)

    def entity(self, tree: Tree) -> Entity:
        if not tree.opens(MDSTAT):
            return self._entity("disabled")
        if not (row := tree.row(MDSTAT, self.name)):
            return self._entity("absent")
        return self._entity("reading" if row[1] == "active" else "disabled", row[1])

    def shows(self, tree: Tree, fault: Fault, amount: float) -> bool:
        return self.entity(tree).health == "inactive"


@dataclass(frozen=True)
class Member(Part):
    slot: int

    kind = "RAID member"
    takes = (Fault.TAKE_DOWN, Fault.REBUILD, Fault.REMOVE)

    def faulted(self, state: State, fault: Fault, amount: float) -> Standing:
        if state.of(ARRAY):
            raise Refusal(f"{ARRAY.name} is not running, so {self.name} cannot be faulted in it")
        if all(state.of(each) for each in MEMBERS if each != self):
            raise Refusal(f"{self.name} is the last working member. Take down {ARRAY.name} instead")
        return {fault: amount}

    def entity(self, tree: Tree) -> Entity:
        if (text := tree.read(MDSTAT)) is None:
            return self._entity("disabled")
        if not (listed := re.search(rf" {self.name}\[\d\](\S*)", text)):
            return self._entity("absent")
        if (slots := re.search(r"\[([U_]+)\]", text)) and slots[1][self.slot] == "U":
            return self._entity("reading", "in_sync")
        return self._entity("disabled", "faulty" if listed[1] == "(F)" else "spare")

    def shows(self, tree: Tree, fault: Fault, amount: float) -> bool:
        health = self.entity(tree).health
        if fault is Fault.REBUILD:
            return health == "spare" and bool(tree.row(MDSTAT, "recovery"))
        return health == "faulty"


ARRAY = Array("md0")
MEMBERS = (Member("sda1", 0), Member("sdb1", 1))
PARTS = (ARRAY, *MEMBERS)


def files(state: State) -> Files:
    listed = [each for each in reversed(MEMBERS) if Fault.REMOVE not in state.of(each)]
    if Fault.REMOVE in state.of(ARRAY):
        return _mdstat()
    return _inactive(listed) if state.of(ARRAY) else _active(state, listed)


def _active(state: State, listed: list[Member]) -> Files:
    failed = [each for each in listed if Fault.TAKE_DOWN in state.of(each)]
    rebuilding = any(Fault.REBUILD in state.of(each) for each in listed)
    names = " ".join(f"{each.name}[{each.slot}]" + "(F)" * (each in failed) for each in listed)
    slots = "".join("_" if state.of(each) else "U" for each in MEMBERS)
    lines = [
        f"{ARRAY.name} : active raid1 {names}",
        f"      {_BLOCKS} blocks super 1.2 [{len(slots)}/{slots.count('U')}] [{slots}]",
    ]
    if rebuilding:
        progress = f"12.5% ({_REBUILT}/{_BLOCKS}) finish=94.9min speed=150000K/sec"
        lines.append(f"      [==>..................]  recovery = {progress}")
    states = {
        each.name: "faulty" if each in failed else "spare" if state.of(each) else "in_sync" for each in listed
    }
    return _mdstat(*lines, "      ") | _sysfs(
        states,
        level="raid1",
        array_state="clean",
        raid_disks=len(slots),
        degraded=slots.count("_"),
        sync_action="recover" if rebuilding else "idle",
        sync_completed=f"{2 * _REBUILT} / {2 * _BLOCKS}" if rebuilding else "none",
    )


def _inactive(listed: list[Member]) -> Files:
    """An array that could not be started has no level, and lists its members as spares."""
    names = " ".join(f"{each.name}[{each.slot}](S)" for each in listed)
    lines = (f"{ARRAY.name} : inactive {names}", f"      {_BLOCKS * len(listed)} blocks super 1.2", "       ")
    states = {each.name: "spare" for each in listed}
    return _mdstat(*lines) | _sysfs(states, level="", array_state="inactive", raid_disks="")


def _mdstat(*lines: str) -> Files:
    return {MDSTAT: "\n".join(["Personalities : [raid1] ", *lines, "unused devices: <none>\n"])}


def _sysfs(states: dict[str, str], **values: str | int) -> Files:
    """Newer exporters read this as well as `mdstat`."""
    folder = f"sys/block/{ARRAY.name}/md"
    shown = attributes(folder, metadata_version="1.2", uuid="6f1d0c52-8a3e-47b9-9c10-2d5e7a4b3f80", **values)
    return shown | {f"{folder}/dev-{name}/state": f"{each}\n" for name, each in states.items()}
