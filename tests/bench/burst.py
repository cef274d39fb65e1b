"""Many runs posted at once, while another client keeps asking for one run."""

import os
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from bench.cpu import Cpu, python_processes
from bench.measuring import Row, seconds
from support.processes import ROOT, Faultwright

_SCENARIOS = ROOT / "src/faultwright_bmc/scenarios"
_CLIENTS = 50
_SCENARIO = """\
format: qa-scenario/2
substrate: mock
referee: bmc-sensor-audit
mode: coverage
config: board.json
setup: {entities: [INLET_TEMP, FAN0, P12V]}
phases:
  - action: {remove: FAN0}
    expect: {referee: {exit: 1, findings: {text: not present, names: [FAN0], not_names: [P12V]}}}
"""


def burst(folder, runs=500):
    files = {"board.json": (_SCENARIOS / "board.json").read_text()}
    with Faultwright(folder) as faultwright:
        service = faultwright.up()
        first = service.finished(service.submit(_SCENARIO, files))["id"]
        service_processes, over = python_processes(service.process), threading.Event()
        prober = httpx.Client(base_url=service.url, headers=service.http.headers, timeout=120, verify=False)

        def probe():
            time.sleep(0.02)
            return seconds(lambda: prober.get(f"/v1/runs/{first}").raise_for_status())

        def keep_probing():
            while not over.is_set():
                loaded.append(probe())
                memory.append(sum(each.memory_info().rss for each in service_processes) / 2**20)

        idle, loaded, memory = [probe() for _ in range(200)], [], []
        with ThreadPoolExecutor(_CLIENTS + 1) as pool:
            before = Cpu.of(service.process)
            probing, began = pool.submit(keep_probing), time.perf_counter()
            try:
                ids = list(pool.map(lambda _: service.submit(_SCENARIO, files), range(runs)))
                posted = time.perf_counter() - began
                reasons = Counter(service.finished(run)["reason"] for run in ids)
            finally:
                over.set()
            probing.result()
        took, used = time.perf_counter() - began, Cpu.of(service.process) - before
    assert reasons == {"every expectation held": runs}, reasons
    note = (
        f"{_CLIENTS} clients posted them in {posted:.3g} s, and all passed in {took:.3g} s; "
        f"median under load {statistics.median(loaded) * 1000:.3g} ms"
    )
    p99 = statistics.quantiles(loaded, n=100)[98] * 1000
    yield Row(
        f"{runs} runs at once: p99 of a GET",
        p99,
        "idle median",
        statistics.median(idle) * 1000,
        8,
        "ms",
        note,
    )
    machine, each = took * os.cpu_count(), f"for each run: {used / runs}"
    yield Row("  CPU of the service and Temporal", used.ours, "the machine's", machine, 0.25, note=each)
    half = len(memory) // 2
    yield Row(
        "  the service's peak memory, second half",
        max(memory[half:]),
        "first half",
        max(memory[:half]),
        1.2,
        "MiB",
    )
