"""After a pause the faults are probed again, and a time that it spoilt is not judged."""

import pytest

from faultwright.protocol.step_outcome import AskPerson
from support.lab import FILES, HEALTHY, scenario
from support.walker import Walk

SEEN = {"exit": 1, "findings": {"names": ["plain"]}}
PULL = {"action": {"inject": "plain"}}


@pytest.fixture(autouse=True)
def _fault(rig):
    rig.define({"plain": rig.visible("plain")})


def injections(rig):
    return (rig.device / "log").read_text().count("inject")


def test_a_pause_before_every_step_changes_no_verdict(rig):
    soak = {**PULL, "captures": 2, "interval": "1m", "expect": {"referee": {**SEEN, "throughout": True}}}
    (undisturbed := rig.walk(HEALTHY, soak, {"action": {"undo": "last"}, **HEALTHY})).finish()
    walk = rig.walk(HEALTHY, soak, {"action": {"undo": "last"}, **HEALTHY})
    for path in undisturbed.paths:
        walk.until(path).pause(3600)
    assert (walk.finish().outcome, injections(rig)) == ("passed", 2)
    assert sum(each.type == "probed" for each in walk.events.values()) == len(undisturbed.paths) - 2


@pytest.mark.parametrize("restarted", [False, True])
def test_a_fault_that_a_person_took_back_is_neither_judged_nor_injected_again(rig, restarted):
    walk = rig.walk({**PULL, **HEALTHY}).until("phase-1/capture-1").pause(60)
    (rig.device / "plain").unlink()
    run = (walk.restart() if restarted else walk).finish()
    assert (run.outcome, injections(rig), run.phases[0].captures) == ("incomplete", 1, [])
    assert f"vanished while {'the worker was down' if restarted else 'the run was paused'}" in run.reason


@pytest.mark.parametrize(
    ("before", "outcome"),
    [("phase-2/inject", "passed"), ("phase-2/capture-1", "incomplete"), ("phase-2/capture-2", "passed")],
)
def test_within_is_not_judged_if_a_pause_gave_the_referee_more_time(rig, before, outcome):
    phases = HEALTHY, {**PULL, "captures": 3, "expect": {"referee": {**SEEN, "within": 2}}}
    run = (walk := rig.walk(*phases).until(before).pause(600)).finish()
    again = Walk.of(rig.host, scenario(*phases), FILES, rejudges=walk).finish()
    assert (run.outcome, again.outcome) == (outcome, outcome)
    assert outcome == "passed" or "a pause gave the referee more time" in run.reason


def test_a_miss_stays_a_miss_after_more_time(rig):
    rig.define({"plain": rig.relay("plain")})
    walk = rig.walk({**PULL, "captures": 2, "expect": {"referee": {**SEEN, "within": 2}}})
    assert walk.until("phase-1/capture-2").pause(600).finish().outcome == "failed"


def test_the_job_may_ask_for_a_failed_board_to_be_kept(rig):
    walk = rig.walk({**PULL, **HEALTHY}, on_mismatch="ask").until()
    assert isinstance(walk.last, AskPerson) and rig.has("plain")
    run = walk.answer("abort").finish()
    assert (run.outcome, rig.has("plain")) == ("failed", False) and "in place" not in run.reason
