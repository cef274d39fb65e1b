"""A queue of runs for one rig, from the first POST to the last verdict, at one size and at ten times that."""

from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

from bench.counts import COUNTING, counts_of
from bench.cpu import Cpu
from bench.measuring import Row
from support.lab import FILES, HEALTHY, OURS, Lab, scenario
from support.processes import Faultwright, Service


def _work_so_far(process):
    cpu, counts = Cpu.of(process), counts_of(process)
    return {"CPU of all processes": cpu.ours + cpu.referees, "CPU of the service": cpu.service, **counts}


def _work_of(folder, runs):
    with Faultwright(folder, RATE_LIMIT=100_000) as faultwright:
        lab, text = Lab(folder / "lab", ["bare"]), scenario(HEALTHY, rig="bare")
        service = Service(faultwright, [*OURS, COUNTING, "up", "--lab", lab.inventory], None)
        # The start-up and the first run's imports would make the short queue look dearer than it is.
        service.finished(service.submit(text, FILES))
        before = _work_so_far(service.process)
        service.http.post("/v1/rigs/bare/quarantine", json={"reason": "queue up"}).raise_for_status()
        ids = [service.submit(text, FILES) for _ in range(runs)]
        service.http.post("/v1/rigs/bare/release").raise_for_status()
        assert {service.finished(run)["outcome"] for run in ids} == {"passed"}
        return {name: total - before[name] for name, total in _work_so_far(service.process).items()}


def long_queue(folder, runs=80):
    # CPU time varies with the machine's load, so short queues are repeated for as long as the long one runs.
    with ThreadPoolExecutor(1) as pool:
        long, short = pool.submit(_work_of, folder / "long", runs * 10), []
        while not long.done():
            short.append(_work_of(folder / f"short-{len(short)}", runs))
    for name, total in long.result().items():
        unit, scale = (
            ("s", 1) if name.startswith("CPU") else ("million", 1e6) if total >= 1e6 else ("thousand", 1e3)
        )
        each = [work[name] / scale for work in short]
        note = f"the mean of {len(each)} short queues, from {min(each):.3g} to {max(each):.3g}"
        yield Row(
            f"{runs * 10} queued runs: {name}", total / scale, f"for {runs}", fmean(each), 12, unit, note
        )
