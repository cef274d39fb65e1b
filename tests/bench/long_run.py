"""One long run, each of whose captures is judged: does its end cost more than its start?"""

import asyncio
import bisect
import time
from datetime import datetime

import psutil
from temporalio.client import Client

from bench import cheap
from bench.measuring import Row
from support.processes import Faultwright


def long_run(folder, captures=10_000):
    with Faultwright(folder) as faultwright:
        service = faultwright.up("--no-worker", plugins=[cheap.PLUGIN])
        worker = psutil.Process(faultwright.worker(service, plugins=[cheap.PLUGIN]).pid)
        run, clock, memory = (
            service.submit(cheap.scenario(20, {"throughout": True}, captures=captures)),
            [],
            [],
        )
        while not service.http.get("/v1/runs", params={"state": "finished"}).json()["runs"]:
            clock.append(time.time())
            memory.append(worker.memory_info().rss / 2**20)
            time.sleep(0.5)
        document = service.get(run)
        histories = asyncio.run(_histories(service.temporal, service.workflow_id(run)))
    assert document["outcome"] == "passed", document["reason"]
    began = [datetime.fromisoformat(each["at"]).timestamp() for each in document["phases"][0]["captures"]]
    tenth = captures // 10
    first, last = (began[tenth] - began[0]) / tenth * 1000, (began[-1] - began[-1 - tenth]) / tenth * 1000
    events, size = map(max, zip(*histories, strict=True))
    note = (
        f"{len(histories)} histories, the largest of {events:,} events and {size / 2**20:.1f} MiB; "
        "Temporal's limits are 51,200 and 50 MiB"
    )
    yield Row(
        f"{captures:,} captures: each of the last {tenth:,}", last, f"first {tenth:,}", first, 1.2, "ms", note
    )
    early, late = (
        memory[: bisect.bisect(clock, began[tenth])],
        memory[bisect.bisect(clock, began[-1 - tenth]) - 1 :],
    )
    yield Row("  the worker's peak memory", max(late), f"first {tenth:,}", max(early), 1.2, "MiB")


async def _histories(address, workflow):
    client = await Client.connect(address)
    found = client.list_workflows(f"WorkflowId = '{workflow}'")
    return [(each.history_length, each.raw_info.history_size_bytes) async for each in found]
