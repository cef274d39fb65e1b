"""What a step costs each part of a shared lab, and what a thousand rigs cost the service, on PostgreSQL."""

import statistics
from collections import Counter
from contextlib import ExitStack, suppress

import psutil

from bench import cheap
from bench.measuring import Row
from bench.placing import BusyLab
from support.cluster import Api, Replica, Temporal
from support.postgres import Postgres
from support.processes import Faultwright
from support.services import open_in

_CHEAP = f"--plugin={cheap.PLUGIN}"
_OTHER_STEPS = ("prepare", "open", "judge", "restore")


def _cpu(pid):
    """With its children, whether they have ended or not."""
    total, root = 0, psutil.Process(pid)
    for each in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


def step_cost(folder, runs=16, captures=76):
    """The runs go side by side. Each capture is new evidence, which the lab host uploads."""
    with ExitStack() as stack:
        faultwright = stack.enter_context(Faultwright(folder))
        postgres, temporal = map(stack.enter_context, (Postgres(), Temporal(folder / "temporal")))
        replica = Replica(faultwright, postgres.new_database(), temporal.address, _CHEAP).ready()
        api = Api(replica.url)
        host = api.worker(faultwright, "host", plugins=[_CHEAP]).ready()
        parts = {"replica": replica.process, "PostgreSQL": postgres._process, "Temporal": temporal._process}
        parts["lab host"] = host.process

        def cpu_after(runs):
            ids = [api.submit(cheap.scenario(captures=captures)) for _ in range(runs)]
            assert {api.finished(run)["outcome"] for run in ids} == {"passed"}
            return Counter({name: _cpu(process.pid) for name, process in parts.items()})

        before = cpu_after(1)
        used = cpu_after(runs) - before
    steps = runs * (captures + len(_OTHER_STEPS))
    for name in parts:
        yield Row(
            f"CPU for each step: {name}",
            used[name] / steps * 1000,
            "all parts",
            used.total() / steps * 1000,
            None,
            "ms",
        )


def large_lab(folder, sizes=(1_000, 100), turns=31):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        labs = [
            BusyLab(stack.enter_context(open_in(folder, postgres.new_database())), rigs) for rigs in sizes
        ]
        passes = zip(*([lab.turn() for lab in labs] for _ in range(turns)), strict=True)
        times = {"placing a run": passes, "a host's report": [lab.registering for lab in labs]}
    for work, pair in times.items():
        large, small = (statistics.median(each) * 1000 for each in pair)
        yield Row(
            f"{work} among {sizes[0]:,} rigs, on PostgreSQL", large, f"among {sizes[1]}", small, None, "ms"
        )
