"""Four CPUs in two packages: their time, their load, and how long tasks wait."""

from faultwright.vertical import Entity
from faultwright_host.kernel.capacity import MEMORY
from faultwright_host.kernel.disks import stalls
from faultwright_host.kernel.hwmon import PACKAGES
from faultwright_host.kernel.state import UPTIME, Fault, Part, State
from faultwright_host.kernel.tree import Files, Tree, attributes

CPUS = range(4)
_LOADAVG = "proc/loadavg"
_BOOTED = 1_700_000_000
_BUSY = 0.35
_QUEUED = 3
"""Tasks for each busy CPU, when they are saturated."""


class Processors(Part):
    kind = "processor"
    takes = (Fault.SATURATE,)

    def entity(self, tree: Tree) -> Entity:
        return self._entity("reading" if tree.row("proc/stat", "cpu") else "absent")

    def shows(self, tree: Tree, fault: Fault, amount: float) -> bool:
        return float((tree.read(_LOADAVG) or "0").split()[0]) > len(CPUS)


_PROCESSORS = Processors("processors")
PARTS = (_PROCESSORS,)


def idle_seconds(state: State) -> float:
    """How far each CPU's idle time is past step 0, at which it is the same under every fault."""
    return _shares(state)[3] * state.seconds * state.step


def files(state: State) -> Files:
    saturated = state.of(_PROCESSORS).get(Fault.SATURATE)
    load = len(CPUS) * (saturated * _QUEUED if saturated else _BUSY)
    averages = " ".join(f"{load + state.wobble * unit:.2f}" for unit in (0.1, 0.03, 0.01))
    waiting = 0.7 if saturated else 0.01
    times = f"{state.steady(_BUSY * 1e9)} {state.count(waiting * 1e9, 1e7)} {state.steady(900)}"
    scheduled = "".join(f"cpu{each} 0 0 0 0 0 0 {times}\n" for each in CPUS)
    shown: Files = {
        "proc/stat": _stat(state, running=round(load)),
        _LOADAVG: f"{averages} {round(load)}/412 31250\n",
        "proc/uptime": f"{UPTIME + state.elapsed:.2f} {UPTIME * len(CPUS) * (1 - _BUSY):.2f}\n",
        "proc/schedstat": f"version 15\ntimestamp 4544967296\n{scheduled}",
        "proc/pressure/cpu": _pressure(state, waiting, 0.01, full=0),
        "proc/pressure/io": _pressure(state, 0.6 if stalls(state) else 0.01, 0.01),
        "proc/pressure/memory": _pressure(state, 0.4 if Fault.THRASH in state.of(MEMORY) else 0, 0),
    }
    for cpu in CPUS:
        package, core = divmod(cpu, len(CPUS) // len(PACKAGES))
        throttles = state.count(10 if Fault.TRIP in state.of(PACKAGES[package]) else 0)
        folder = f"sys/devices/system/cpu/cpu{cpu}"
        shown |= attributes(f"{folder}/topology", physical_package_id=package, core_id=core)
        shown |= attributes(
            f"{folder}/thermal_throttle", core_throttle_count=throttles, package_throttle_count=throttles
        )
    return shown


def _shares(state: State) -> tuple[float, ...]:
    """A CPU's time, in the order of `/proc/stat`: user, nice, system, idle, iowait, irq and softirq."""
    busy = state.of(_PROCESSORS).get(Fault.SATURATE, _BUSY)
    iowait = (1 - busy) * (0.4 if stalls(state) else 0.02)
    return (busy - 0.09, 0, 0.07, 1 - busy - iowait, iowait, 0, 0.02)


def _stat(state: State, running: int) -> str:
    shares = zip(_shares(State()), _shares(state), strict=True)
    jiffies = [round(100 * (usual * UPTIME + now * state.seconds * state.step)) for usual, now in shares]
    lines = [
        f"cpu  {' '.join(str(each * len(CPUS)) for each in jiffies)} 0 0 0",
        *(f"cpu{each} {' '.join(map(str, jiffies))} 0 0 0" for each in CPUS),
        f"intr {state.steady(4000)} 0",
        f"ctxt {state.steady(7000)}",
        f"btime {_BOOTED}",
        f"processes {state.steady(3)}",
        f"procs_running {running}",
        f"procs_blocked {6 if stalls(state) else 0}",
        f"softirq {state.steady(2000)} 0 {state.steady(2000)} 0 0 0 0 0 0 0 0",
    ]
    return "\n".join(lines) + "\n"


def _pressure(state: State, share: float, usual: float, full: float = 0.5) -> str:
    """`share` of the time some tasks wait, and `full` of that time all of them do."""

    def line(name: str, part: float) -> str:
        averages = " ".join(f"avg{window}={100 * share * part:.2f}" for window in (10, 60, 300))
        return f"{name} {averages} total={state.count(share * part * 1e6, usual * part * 1e6)}\n"

    return line("some", 1) + line("full", full)
