"""Records the histories that test_replay.py replays: `make histories`."""

import asyncio
import base64
import json
import re
import shlex
import socket
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from temporalio.client import Client

from faultwright.config.settings import Settings
from faultwright_cli.temporal.binary import find_temporal
from support import roll_call
from support.lab import HEALTHY, MANUAL, fault, new_world
from support.processes import Faultwright

FOLDER = Path(__file__).with_name("histories")


@contextmanager
def forgetful_world(folder):
    """Its Temporal server suggests continuing as new after 150 events, and not 4,096."""
    server = shlex.quote(str(find_temporal(Settings.load().temporal_bin)))
    limit = "--dynamic-config-value=limit.historyCount.suggestContinueAsNew=150"
    wrapper = folder / "temporal"
    wrapper.write_text(f'#!/bin/sh\n[ "$1" = server ] && set -- "$@" {limit}\nexec {server} "$@"\n')
    wrapper.chmod(0o755)
    with new_world(folder / "world", TEMPORAL_BIN=wrapper) as world:
        yield world


def histories_of(world, run):
    """One for each time that the workflow began, oldest first."""

    async def fetch(client):
        await client.get_workflow_handle(run).result()
        found, execution = [], None
        while execution != "":
            found.insert(0, await client.get_workflow_handle(run, run_id=execution).fetch_history())
            execution = (
                found[0].events[0].workflow_execution_started_event_attributes.continued_execution_run_id
            )
        return found

    world.service.finished(run)
    return world.temporal(fetch)


def record(world):
    passing = world.submit(fault("late"))
    yield "pass", *histories_of(world, passing)
    asking = world.submit(fault("murky"))
    world.question(asking)
    world.post(f"runs/{asking}/decision", decision="landed")
    yield "question", *histories_of(world, asking)
    cancelled, held = world.caught_at("in-capture", HEALTHY, MANUAL)
    world.post(f"runs/{cancelled}/cancel")
    yield "cancel", *histories_of(world, cancelled)
    held.release()
    first, *_, last = histories_of(world, world.submit({**HEALTHY, "captures": 14}))
    yield "continue-as-new", first
    yield "continued", last


def record_sweep(folder):
    async def fetch():
        return await (await Client.connect(service.temporal)).get_workflow_handle(run).fetch_history()

    with Faultwright(folder) as faultwright:
        service = faultwright.up(plugins=[roll_call.PLUGIN])
        run = service.submit(roll_call.scenario(sweep={"faults": ["remove"]}), roll_call.FILES)
        assert service.finished(run)["outcome"] == "passed"
        return "sweep", asyncio.run(fetch())


def anonymous(value):
    """Without the name and paths of the machine that recorded it."""
    if isinstance(value, list):
        return [anonymous(each) for each in value]
    if isinstance(value, dict):
        if isinstance(value.get("data"), str):
            text = anonymous(base64.b64decode(value["data"]).decode())
            return {**value, "data": base64.b64encode(text.encode()).decode()}
        return {key: anonymous(each) for key, each in value.items() if key != "stackTrace"}
    if isinstance(value, str):
        for path in (sys.executable, str(Path(sys.executable).resolve())):
            value = value.replace(path, "python")
        return re.sub(rf"\b{re.escape(socket.gethostname())}\b", "host", value)
    return value


def main():
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, forgetful_world(Path(folder)) as world:
        for name, history in (*record(world), record_sweep(Path(folder) / "sweep")):
            events = ",\n".join(json.dumps(each) for each in anonymous(history.to_json_dict())["events"])
            (FOLDER / f"{name}.json").write_text(f'{{"events": [\n{events}\n]}}\n')
            print(f"{name}: {len(history.events)} events")


if __name__ == "__main__":
    main()
