"""Records the histories that test_replay.py replays: `make histories`, or `make histories RELEASE=COMMIT`.

Only missing files are recorded. A file that exists stands for the live runs of a release, and never changes.
"""

import base64
import json
import re
import socket
import sys
import tempfile
from pathlib import Path

from support import lab, releases, roll_call
from support.histories import RECORDED, forgetful_world, histories_of
from support.lab import HEALTHY, MANUAL, fault
from support.processes import wait_for
from support.webhooks import Receiver


def passing(world):
    return histories_of(world, world.submit(fault("late")))[0]


def question(world):
    run = world.submit(fault("murky"))
    world.question(run)
    world.post(f"runs/{run}/decision", decision="landed")
    return histories_of(world, run)[0]


def cancel(world):
    run, held = world.caught_at("in-capture", HEALTHY, MANUAL)
    world.post(f"runs/{run}/cancel")
    [history] = histories_of(world, run)
    held.release()
    return history


def paused(world):
    """It is paused in a step that a wait follows."""
    run, held = world.caught_at("in-capture", {**HEALTHY, "captures": 2, "interval": "2s"})
    world.post(f"runs/{run}/pause")
    held.release()
    world.until(run, lambda found: found["paused"]["held"])
    world.post(f"runs/{run}/unpause")
    return histories_of(world, run)[0]


def moved(world):
    with world.lab.broken("a", "health"):
        run = world.submit(HEALTHY, rig={"tags": ["pair"]})
        assert world.service.finished(run)["rig"] == "b"
    world.post("rigs/a/release")
    return histories_of(world, run)[0]


def long_run(world):
    return histories_of(world, world.submit({**HEALTHY, "captures": 14}))


def sweep(world):
    run = world.service.submit(roll_call.scenario(sweep={"faults": ["remove"]}), roll_call.FILES)
    assert world.service.finished(run)["outcome"] == "passed"
    return histories_of(world, run)[0]


def webhook(world):
    """Its first attempt is refused, and its second is delivered."""
    with Receiver() as receiver:
        receiver.replies.append((503, {}))
        world.submit(HEALTHY, options={"callback_url": receiver.url})
        history = first_completed(world, "Webhook")
    assert len(receiver.received) == 2
    return history


def schedule(world):
    """Only the first release starts this workflow."""
    run = {"scenario": lab.scenario(HEALTHY), "files": lab.FILES}
    world.post("schedules", name="often", every="1s", run=run)
    history = first_completed(world, "Scheduled")
    world.service.http.delete("/v1/schedules/often").raise_for_status()
    assert world.service.http.get("/v1/runs", params={"label": "schedule=often"}).json()["runs"]
    return history


def first_completed(world, workflow):
    async def fetch(client):
        query = f"WorkflowType = '{workflow}' AND ExecutionStatus = 'Completed'"
        if found := [each async for each in client.list_workflows(query)]:
            first = min(found, key=lambda each: each.start_time)
            return await client.get_workflow_handle(first.id, run_id=first.run_id).fetch_history()
        return None

    return wait_for(lambda: world.temporal(fetch), f"a {workflow} workflow to complete")


RECORDERS = {
    "pass": passing,
    "question": question,
    "cancel": cancel,
    "paused": paused,
    "moved": moved,
    "continue-as-new": lambda world: long_run(world)[0],
    "continued": lambda world: long_run(world)[-1],
    "sweep": sweep,
    "webhook": webhook,
    "scheduled": schedule,
}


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


def main(release=None):
    if not (missing := [name for name in RECORDERS if not (RECORDED / f"{name}.json").exists()]):
        print("Every history is recorded already")
        return
    with tempfile.TemporaryDirectory() as folder:
        build = releases.install(release, Path(folder)) if release else releases.CHECKOUT
        program = (*build.program, f"--plugin={roll_call.PLUGIN}")
        with forgetful_world(Path(folder), program=program) as world:
            build.check_runs_in(world.service.process, world.worker)
            for name in missing:
                history = RECORDERS[name](world)
                events = ",\n".join(json.dumps(each) for each in anonymous(history.to_json_dict())["events"])
                (RECORDED / f"{name}.json").write_text(f'{{"events": [\n{events}\n]}}\n')
                print(f"{name}: {len(history.events)} events")


if __name__ == "__main__":
    main(*sys.argv[1:])
