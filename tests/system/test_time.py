"""Timers, windows and outages. Times are only ever bounded from below."""

import json
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from support import lab
from support.bmc import Bmc, board
from support.histories import forgetful_world
from support.processes import documents, wait_for
from support.roll_call import CLEAN, expecting, run_all, write

pytestmark = [pytest.mark.needs_server, pytest.mark.xdist_group(__name__)]


def moment(event):
    return datetime.fromisoformat(event["at"]).timestamp()


def captures(run):
    return [capture for phase in run["phases"] for capture in phase["captures"]]


def spacing(run):
    return [moment(later) - moment(first) for first, later in pairwise(captures(run))]


def restart_worker_after(world, seconds):
    """Keep the worker dead until a capture is overdue. Returns the time at which that pause ended."""
    world.worker.sigkill()
    world.lab.disarm()
    overdue = datetime.now(UTC).timestamp() + seconds
    wait_for(lambda: datetime.now(UTC).timestamp() > overdue, "a capture to be overdue")
    world.start_worker()
    return overdue


@pytest.fixture(scope="module")
def shared_world(tmp_path_factory):
    with forgetful_world(tmp_path_factory.mktemp("time")) as world:
        yield world


def test_waits_durations_repeats_and_windows(faultwright, tmp_path):
    flap = [expecting({"remove": "b"}, exit=1), expecting({"undo": "last"}, exit=0)]
    handed = [expecting(checked=2, phase={"captures": 3}), expecting(checked=4, phase={"window": "all"})]
    files = [
        write(tmp_path, "wait", CLEAN, {"wait": "700ms", **CLEAN}, {"action": {"wait": "700ms"}}),
        write(tmp_path, "duration", {"duration": "1s", "interval": "500ms", **CLEAN}),
        write(tmp_path, "repeat", {"repeat": 2, "phases": flap}),
        write(tmp_path, "window", *handed, window=2),
    ]
    runs = run_all(faultwright, files)
    assert {run["reason"] for run in runs.values()} == {"every expectation held"}
    assert [seconds >= 0.7 for seconds in spacing(runs["wait"])] == [True, True]
    assert [seconds >= 0.49 for seconds in spacing(runs["duration"])] == [True, True]
    assert [phase["title"] for phase in runs["repeat"]["phases"]][::2] == [
        "remove b (1 of 2)",
        "remove b (2 of 2)",
    ]
    assert [bool(each["undone_at"]) for each in runs["repeat"]["injections"]] == [True, True]


@pytest.mark.parametrize("trap", [None, "after-sample"], ids=["between captures", "after a sample"])
def test_a_restart_neither_skips_nor_bunches_and_leaves_a_gap(world, trap):
    phase = {**lab.HEALTHY, "captures": 3 if trap else 5, "interval": "1500ms"}
    if trap:
        run, _ = world.caught_at(trap, phase)
    else:
        world.until(run := world.submit(phase), captures)
    overdue = restart_worker_after(world, seconds=3)
    ended = world.service.finished(run)
    assert ended["outcome"] == "passed", ended["reason"]
    assert [each["number"] for each in captures(ended)] == list(range(1, phase["captures"] + 1))
    assert min(spacing(ended)) >= 1.49
    assert next(each for each in captures(ended) if moment(each) > overdue)["late_by"] > 1
    assert "gap" in [each["type"] for each in ended["incidents"]] and ended["outages"] == []


def test_a_wait_that_a_restart_outlasts_leaves_a_gap(world):
    run, _ = world.caught_at("after-step-open", {**lab.HEALTHY, "wait": "100ms"})
    restart_worker_after(world, seconds=1.2)
    ended = world.service.finished(run)
    assert captures(ended)[0]["late_by"] > 1 and "gap" in [each["type"] for each in ended["incidents"]]


@pytest.mark.parametrize(("answer", "phases"), [("continue", 2), ("abort", 1)])
def test_a_mismatch_asks_with_the_fault_in_place_across_continuing_as_new(world, answer, phases):
    async def nudge(handle):
        await handle.signal("wake")
        return (await handle.describe()).run_id

    run = world.submit({**lab.fault("plain"), **lab.HEALTHY}, lab.UNDO, on_mismatch="ask")
    question = world.question(run)
    first = world.workflow(run, nudge)
    wait_for(lambda: world.workflow(run, nudge) != first, "the workflow to continue as new")
    assert world.question(run) == question and world.lab.devices["a"].faults() == {"plain"}
    world.post(f"runs/{run}/decision", decision=answer)
    ended = world.service.finished(run)
    assert (ended["outcome"], len(ended["phases"])) == ("failed", phases)
    assert world.lab.devices["a"].count("inject", run) == 1 and not world.lab.devices["a"].faults()


def test_a_retry_does_not_erase_an_outage(faultwright, tmp_path):
    traps = lab.Lab(tmp_path)
    (tmp_path / "board.json").write_text(board())
    steady = {"captures": 2, "expect": {"referee": {"exit": 0, "throughout": True, "outages": 1}}}
    with Bmc() as bmc:
        head = {"format": "faultwright/1", "substrate": "proxy", "setup": {"target": bmc.url}}
        judged = {"referee": "bmc-sensor-audit", "mode": "coverage", "config": "board.json"}
        (tmp_path / "soak.yaml").write_text(json.dumps({**head, **judged, "phases": [steady]}))
        traps.arm("after-step-open")
        arguments = (f"--plugin={lab.SABOTEUR}", "run", tmp_path / "soak.yaml")
        first = faultwright.start(*arguments, env={"BREADBOARD_TRAPS": traps.traps})
        opened = traps.caught()
        bmc.down = True
        traps.arm("after-sample")
        opened.release()
        traps.caught()
        first.sigkill()
        bmc.down = False
        [ended] = documents(faultwright("resume", "--json", env={"BREADBOARD_TRAPS": traps.traps}).out)
    assert ended["outcome"] == "passed", ended["reason"]
    assert [each["partial"] for each in captures(ended)] == [True, False]
    assert [each["first_capture"] for each in ended["outages"]] == [1]
