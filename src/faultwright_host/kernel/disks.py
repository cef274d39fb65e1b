"""Block devices and their I/O: a system disk, and the array with the two disks under it."""

from dataclasses import dataclass, replace

from faultwright.vertical import Entity
from faultwright_host.kernel.raid import ARRAY, MEMBERS
from faultwright_host.kernel.state import UPTIME, Fault, Part, State, elapsed
from faultwright_host.kernel.tree import Files, Folder, Tree

_DISKSTATS = "proc/diskstats"
_UDEV = "run/udev/data"
_SECTORS = 64
"""Of each request."""
_SLOW = 250


@dataclass(frozen=True)
class Load:
    """Requests a second, and the milliseconds that each takes."""

    reads: float
    writes: float
    latency: float

    @property
    def busy(self) -> float:
        return min(1, (self.reads + self.writes) * self.latency / 1000)

    def rates(self) -> tuple[float, ...]:
        """The first eleven columns of `diskstats`, as they rise in a second."""
        read, write = ((each, 0, each * _SECTORS, each * self.latency) for each in (self.reads, self.writes))
        return (*read, *write, 0, self.busy * 1000, (self.reads + self.writes) * self.latency)


_SYSTEM, _ARRAY, _MEMBER = Load(80, 120, 0.25), Load(16, 12, 4), Load(8, 12, 4)
_IDLE, _COPIED = Load(0, 0, 0), 200


class Disk(Part):
    kind = "disk"
    takes = (Fault.SLOW_DOWN, Fault.SATURATE, Fault.REMOVE)

    def load(self, state: State) -> Load:
        standing, load = state.of(self), _SYSTEM
        if Fault.SATURATE in standing:
            more = standing[Fault.SATURATE] / load.busy
            load = Load(load.reads * more, load.writes * more, load.latency)
        return replace(load, latency=_SLOW) if Fault.SLOW_DOWN in standing else load

    def entity(self, tree: Tree) -> Entity:
        return self._entity("reading" if tree.row(_DISKSTATS, self.name) else "absent")

    def shows(self, tree: Tree, fault: Fault, amount: float) -> bool:
        columns = zip(tree.row(_DISKSTATS, self.name), _SYSTEM.rates(), strict=False)
        risen = [int(count) - usual * UPTIME for count, usual in columns]
        if fault is Fault.SLOW_DOWN:
            return risen[3] > risen[0] * _SLOW / 2
        return risen[9] > elapsed(tree) * amount * 900


DISK = Disk("nvme0n1")
PARTS = (DISK,)


def stalls(state: State) -> bool:
    """Whether tasks spend much of their time waiting for I/O."""
    return bool(state.of(DISK)) and Fault.REMOVE not in state.of(DISK)


def files(state: State) -> Files:
    devices = [] if Fault.REMOVE in state.of(DISK) else [(259, 0, DISK.name, _SYSTEM, DISK.load(state))]
    devices += [
        (8, 16 * each.slot, each.name.rstrip("1"), _MEMBER, load)
        for each, load in zip(MEMBERS, _member_loads(state), strict=True)
        if Fault.REMOVE not in state.of(each)
    ]
    if Fault.REMOVE not in state.of(ARRAY):
        devices.append((9, 0, ARRAY.name, _ARRAY, _IDLE if state.of(ARRAY) else _ARRAY))
    lines, shown = [], dict[str, str]()
    for major, minor, name, usual, load in devices:
        counts = " ".join(str(state.count(*each)) for each in zip(load.rates(), usual.rates(), strict=True))
        lines.append(f"{major:4} {minor:7} {name} {counts} 0 0 0 0 0 0\n")
        shown[f"sys/block/{name}/queue/rotational"] = f"{int(name != DISK.name)}\n"
        shown[f"{_UDEV}/b{major}:{minor}"] = (
            "" if name == ARRAY.name else f"E:ID_SERIAL_SHORT=FW{major}{minor}\n"
        )
    return {_DISKSTATS: "".join(lines), _UDEV: Folder(), **shown}


def _member_loads(state: State) -> list[Load]:
    """A member that works alone takes all reads. In a rebuild, it is also copied to the other."""
    if state.of(ARRAY):
        return [_IDLE] * len(MEMBERS)
    if not any(state.of(each) for each in MEMBERS):
        return [_MEMBER] * len(MEMBERS)
    if not any(Fault.REBUILD in state.of(each) for each in MEMBERS):
        return [_IDLE if state.of(each) else _ARRAY for each in MEMBERS]
    source = replace(_ARRAY, reads=_ARRAY.reads + _COPIED)
    target = replace(_ARRAY, reads=0, writes=_ARRAY.writes + _COPIED)
    return [target if state.of(each) else source for each in MEMBERS]
