"""A service whose runs all wait on timers: does it cost more with many of them than with a few?"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from bench import cheap
from bench.counts import COUNTING, counts_of
from bench.cpu import Cpu
from bench.measuring import Row
from support.processes import Faultwright, Service

_CHEAP = f"--plugin={cheap.PLUGIN}"
_SETTLE = 20
"""Seconds in which Temporal's timeouts for the last steps run out."""


def _waiting(faultwright, runs):
    service = Service(faultwright, [_CHEAP, COUNTING, "up"], None)
    with ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(lambda _: service.submit(cheap.scenario(wait="10h")), range(runs)))
    for run in ids:
        while not service.get(run).get("resumes_at"):
            time.sleep(0.5)
    return service.process


def idle(folder, sizes=(1_000, 10), seconds=60):
    """Both services are watched during the same minute."""
    with ExitStack() as stack:
        homes = [Faultwright(folder / str(runs), SLOTS=runs, RATE_LIMIT=100_000) for runs in sizes]
        services = list(map(_waiting, map(stack.enter_context, homes), sizes))

        def work_so_far():
            return [(Cpu.of(each), counts_of(each)["queries"]) for each in services]

        time.sleep(_SETTLE)
        before = work_so_far()
        time.sleep(seconds)
        many, few = (
            ((cpu - cpu_before) / seconds, (queries - queries_before) / seconds)
            for (cpu, queries), (cpu_before, queries_before) in zip(work_so_far(), before, strict=True)
        )
    work, beside = f"idle with {sizes[0]:,} timers, each second", f"with {sizes[1]}"
    note = f"Temporal's part is {many[0].temporal * 1000:.3g} ms and {few[0].temporal * 1000:.3g} ms"
    yield Row(f"{work}: CPU", many[0].ours * 1000, beside, few[0].ours * 1000, 2, "ms", note)
    yield Row(f"{work}: database", many[1], beside, few[1], 2, "queries")
