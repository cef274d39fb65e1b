"""What can run out: memory, swap, the table of connections and the table of open files."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from faultwright.vertical import Entity
from faultwright_host.kernel.state import UPTIME, Fault, Part, State, elapsed
from faultwright_host.kernel.tree import Files, Tree, attributes

_MEMINFO, _VMSTAT, _FILE_NR = "proc/meminfo", "proc/vmstat", "proc/sys/fs/file-nr"
_NETFILTER = "proc/sys/net/netfilter"
_MAJOR_FAULTS = 2
"""In a second, on the healthy server."""


@dataclass(frozen=True)
class Pool(Part):
    size: int
    usual: float
    """The share that is in use on the healthy server."""

    takes: ClassVar[tuple[Fault, ...]] = (Fault.EXHAUST,)

    def free(self, state: State) -> int:
        used = state.of(self).get(Fault.EXHAUST, self.usual)
        return round(self.size * (1 - used) * (1 + state.wobble / 200))

    def entity(self, tree: Tree) -> Entity:
        return self._entity("absent" if self._read_free(tree) is None else "reading")

    def shows(self, tree: Tree, fault: Fault, amount: float) -> bool:
        free = self._read_free(tree)
        return free is not None and abs(1 - free / self.size - amount) < 0.01

    @abstractmethod
    def _read_free(self, tree: Tree) -> int | None: ...


class Memory(Pool):
    kind = "memory"
    takes = (Fault.EXHAUST, Fault.THRASH, Fault.OOM_KILL)

    def shows(self, tree: Tree, fault: Fault, amount: float) -> bool:
        if fault is Fault.OOM_KILL:
            return bool(_first(tree.row(_VMSTAT, "oom_kill")))
        if fault is Fault.THRASH:
            risen = (_first(tree.row(_VMSTAT, "pgmajfault")) or 0) - _MAJOR_FAULTS * UPTIME
            return risen > 0.9 * amount * elapsed(tree)
        return super().shows(tree, fault, amount)

    def _read_free(self, tree: Tree) -> int | None:
        return _first(tree.row(_MEMINFO, "MemAvailable:"))


class Swap(Pool):
    kind = "swap"

    def _read_free(self, tree: Tree) -> int | None:
        return _first(tree.row(_MEMINFO, "SwapFree:"))


class Connections(Pool):
    kind = "kernel table"

    def _read_free(self, tree: Tree) -> int | None:
        used = tree.number(f"{_NETFILTER}/nf_conntrack_count")
        return None if used is None else self.size - used


class OpenFiles(Pool):
    kind = "kernel table"

    def _read_free(self, tree: Tree) -> int | None:
        used = _first((tree.read(_FILE_NR) or "").split())
        return None if used is None else self.size - used


MEMORY = Memory("memory", 65_536_000, 0.45)
_SWAP = Swap("swap", 8_388_604, 0.05)
_CONNECTIONS = Connections("conntrack table", 262_144, 0.1)
_OPEN_FILES = OpenFiles("file table", 1_048_576, 0.05)
PARTS = (MEMORY, _SWAP, _CONNECTIONS, _OPEN_FILES)


def files(state: State) -> Files:
    return {
        _MEMINFO: _meminfo(state),
        _VMSTAT: _vmstat(state),
        _FILE_NR: f"{_OPEN_FILES.size - _OPEN_FILES.free(state)}\t0\t{_OPEN_FILES.size}\n",
        **_conntrack(state),
    }


def _first(words: list[str]) -> int | None:
    return int(words[0]) if words else None


def _meminfo(state: State) -> str:
    available, slab, kernel = MEMORY.free(state), 420_000, 700_000
    free, buffers, reclaimable = available * 3 // 10, available // 50, available // 25
    cached = available - free - buffers - reclaimable
    anonymous = MEMORY.size - available - kernel
    sizes = {
        "MemTotal": MEMORY.size,
        "MemFree": free,
        "MemAvailable": available,
        "Buffers": buffers,
        "Cached": cached,
        "SwapCached": 0,
        "Active": anonymous,
        "Inactive": cached + buffers,
        "SwapTotal": _SWAP.size,
        "SwapFree": _SWAP.free(state),
        "Dirty": 2400 + 200 * state.wobble,
        "Writeback": 0,
        "AnonPages": anonymous,
        "Shmem": 0,
        "Slab": reclaimable + slab,
        "SReclaimable": reclaimable,
        "SUnreclaim": slab,
        "PageTables": 96_000,
        "CommitLimit": MEMORY.size // 2 + _SWAP.size,
        "Committed_AS": anonymous,
        "HardwareCorrupted": 0,
    }
    lines = "".join(f"{name + ':':<16}{size:8} kB\n" for name, size in sizes.items())
    return lines + "HugePages_Total:       0\nHugePages_Free:        0\nHugepagesize:       2048 kB\n"


def _vmstat(state: State) -> str:
    standing = state.of(MEMORY)
    paging = standing.get(Fault.THRASH, 0)
    counts = {
        "pgpgin": state.count(3000 + 4 * paging, 3000),
        "pgpgout": state.count(4500 + 4 * paging, 4500),
        "pswpin": state.count(paging),
        "pswpout": state.count(paging, 0.1),
        "pgfault": state.count(9000 + paging, 9000),
        "pgmajfault": state.count(paging or _MAJOR_FAULTS, _MAJOR_FAULTS),
        "oom_kill": round(standing.get(Fault.OOM_KILL, 0)),
    }
    return "".join(f"{name} {count}\n" for name, count in counts.items())


def _conntrack(state: State) -> Files:
    """A table with no free entry drops new connections."""
    free = _CONNECTIONS.free(state)
    used, dropped = _CONNECTIONS.size - free, state.count(0 if free else 50)
    heading = (
        "entries  clashres found new invalid ignore delete chainlength insert insert_failed drop early_drop "
        "icmp_error  expect_new expect_create expect_delete search_restart"
    )
    row = " ".join(f"{ {'entries': used, 'drop': dropped}.get(name, 0):08x}" for name in heading.split())
    return {
        **attributes(_NETFILTER, nf_conntrack_count=used, nf_conntrack_max=_CONNECTIONS.size),
        "proc/net/stat/nf_conntrack": f"{heading}\n{row}\n",
    }
