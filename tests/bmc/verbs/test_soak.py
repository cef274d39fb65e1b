"""Whole runs of repeated resets, in which a sensor or the password does not come back. Time is simulated."""

import json
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

import pytest

from faultwright_bmc.redfish.remote import moment
from faultwright_bmc.redfish.remote.accounts import password
from faultwright_bmc.redfish.remote.http import busy
from faultwright_bmc.verbs.resets import attempt
from support.bmc import HANG_UP, NAMES, PASSWORD, SENSORS, board
from support.clocks import START, SimulatedClock
from support.openbmc import MANAGER, OpenBmc, Timings
from support.walker import Walk, open_host

FAN = f"{SENSORS}/FAN0"
TIMED = {"ready_within": "4s", "referee": {"exit": 0}}


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setenv("SLED_PASSWORD", PASSWORD)
    simulated = SimulatedClock()
    for module in (attempt, busy, moment, password):
        monkeypatch.setattr(module, "time", simulated)
    return simulated


@pytest.fixture
def bmc(clock):
    with OpenBmc(Timings(bmc_lingers=0, bmc_away=2), clock=clock.monotonic, auth="basic") as serving:
        yield serving


@pytest.fixture
def soak(bmc, clock, tmp_path):
    def start(expect, cycles=3, **more):
        cycle = {"repeat": cycles, "action": {"manager_reset": {}}, **({"expect": expect} if expect else {})}
        scenario = {
            "format": "faultwright/1",
            "substrate": "testbed",
            "referee": "bmc-sensor-audit",
            "mode": "coverage",
            "config": "board.json",
            "gate": False,
            "phases": [cycle, *([] if expect else [{"expect": {"substrate": {"INLET": "reading"}}}])],
        }
        return Walk.of(host, json.dumps(scenario | more), {"board.json": board()}, rig="sled")

    lab = bmc.inventory(tmp_path, 'ready_timeout = "8s"\nrestore_within = "1s"\n')
    with ExitStack() as stack:
        host = replace(stack.enter_context(open_host(tmp_path, inventory=lab, installed=True)), clock=clock)
        yield start


def lose_the_fan(bmc, in_cycles, how="unlisted"):
    def on_reset(_):
        bmc.readings, bmc.replies = dict.fromkeys(NAMES, 20.0), {}
        if len(bmc.log) in in_cycles and how == "unlisted":
            del bmc.readings["FAN0"]
        elif len(bmc.log) in in_cycles:
            bmc.replies[FAN] = how

    bmc.on_reset = on_reset


def lost(run):
    return [any("back without FAN0" in each.observed for each in phase.mismatches) for phase in run.phases]


@pytest.mark.parametrize(
    ("how", "expect"),
    [
        ("unlisted", TIMED),
        ("unlisted", None),
        ({"Name": "FAN0", "Reading": None}, {"ready_within": "4s"}),
        ((500, {}, {}), TIMED),
        (HANG_UP, {"referee": {"exit": 0}, "substrate": {"FAN0": "reading"}}),
    ],
)
def test_the_cycle_that_loses_a_sensor_fails_with_its_capture_and_the_soak_goes_on(bmc, soak, how, expect):
    lose_the_fan(bmc, {2}, how)
    run = soak(expect).finish()
    assert (run.outcome, run.cleanup.state, len(bmc.log)) == ("failed", "restored", 3), run.reason
    assert lost(run)[:3] == [False, True, False]
    assert [phase.outcome == "failed" for phase in run.phases[:3]] == [False, True, False]
    assert run.phases[1].captures[0].digest in run.evidence.values()
    assert [each.lost for each in run.injections] == [[], ["FAN0"], []]


def test_a_sensor_that_stays_lost_fails_each_later_cycle_and_the_restore(bmc, soak):
    lose_the_fan(bmc, {2, 3})
    run = soak({"ready_within": "4s"}).finish()
    assert (run.outcome, lost(run), run.cleanup.quarantined) == ("failed", [False, True, True], True)
    assert run.cleanup.detail == "not reading again after the restore: FAN0"


def test_the_soak_can_stop_there(bmc, soak):
    lose_the_fan(bmc, {1})
    run = soak(TIMED, on_mismatch="stop").finish()
    assert (run.outcome, lost(run), len(bmc.log)) == ("failed", [True], 1)
    assert run.phases[0].captures and "FAN0" in run.reason


def test_a_person_can_be_asked_and_a_crash_does_not_forget_the_loss(bmc, soak):
    lose_the_fan(bmc, {1})
    walk = soak({"ready_within": "4s"}, cycles=2, on_mismatch="ask")
    walk.until(f"{walk.context.substrate.plan.phases[0].path}/capture-1")
    bmc.readings["FAN0"] = 20.0
    assert "back without FAN0" in walk.restart().until().last.question.text
    run = walk.answer("continue").finish()
    assert (run.outcome, lost(run), len(bmc.log)) == ("failed", [True, False], 2)


@pytest.mark.parametrize(
    ("hours", "goes_down", "outcome"), [(1, False, "passed"), (1, True, "failed"), (-1, False, "incomplete")]
)
def test_a_reset_time_that_only_advances_counts_if_nothing_else_follows(
    bmc, soak, clock, hours, goes_down, outcome
):
    def show_the_manager(*_):
        moved = START + timedelta(hours=hours * len(bmc.log) - 9)
        times = {"DateTime": clock.now().isoformat(), "LastResetTime": moved.isoformat()}
        bmc.replies[MANAGER] = bmc.documents()[MANAGER] | times

    bmc.timings, bmc.on_request = Timings(bmc_lingers=5 if goes_down else 10_000), show_the_manager
    run = soak(None, phases=[{"action": {"manager_reset": {"starts_within": 6}}, "expect": TIMED}]).finish()
    assert (run.outcome, len(bmc.log)) == (outcome, 1), run.reason


def test_a_bmc_that_never_comes_back_ends_the_soak(bmc, soak):
    bmc.timings = Timings(bmc_lingers=0, bmc_away=10_000)
    run = soak(TIMED).finish()
    assert (run.outcome, len(bmc.log), run.cleanup.quarantined) == ("failed", 1, True)
    assert "still not back" in run.reason


@pytest.mark.parametrize("auth", ["basic", "login"])
def test_a_password_that_a_reset_changes_ends_the_run_and_is_named(bmc, soak, auth):
    bmc.auth, bmc.on_reset = auth, lambda _: setattr(bmc, "password", "changed")
    run = soak(TIMED).finish()
    assert (run.outcome, bmc.refusals, len(bmc.log)) == ("incomplete", 2, 1)
    assert "refused the password of 'qa' twice" in run.reason


@pytest.mark.parametrize(("within", "outcome"), [("20s", "passed"), ("8s", "incomplete")])
def test_the_pause_after_a_refusal_is_not_blamed_on_the_bmc(bmc, soak, clock, monkeypatch, within, outcome):
    def sleep(seconds, unless=None):
        bmc.password = PASSWORD if seconds > 5 else bmc.password
        return SimulatedClock.sleep(clock, seconds, unless)

    monkeypatch.setattr(clock, "sleep", sleep)
    bmc.on_reset = lambda _: setattr(bmc, "password", "not loaded yet")
    run = soak({"ready_within": within}, cycles=1).finish()
    assert (run.outcome, run.cleanup.state, bmc.refusals) == (outcome, "restored", 1), run.reason


@pytest.mark.parametrize("tier", ["testbed", "proxy"])
def test_a_password_that_changes_between_captures_is_never_taken_for_an_outage(bmc, soak, tier):
    walk = soak(None, substrate=tier, phases=[{"captures": 3, "expect": {"referee": {"exit": 2}}}])
    walk.until(f"{walk.context.substrate.plan.phases[0].path}/capture-3")
    bmc.password = "changed"
    run = walk.finish()
    assert (run.outcome, bmc.refusals) == ("incomplete", 2)
    assert "refused the password of 'qa' twice" in run.reason


@pytest.mark.parametrize(("seconds", "outcome"), [(0.5, "passed"), (600, "incomplete")])
def test_a_pause_during_a_reset_can_only_leave_ready_within_unjudged(soak, seconds, outcome):
    run = soak(TIMED, cycles=1).until("phase-1/recover").pause(seconds).finish()
    assert run.outcome == outcome and (outcome == "passed" or "the run was paused" in run.reason)


def test_a_pause_is_not_reported_as_the_time_of_a_reset(soak):
    run = soak({"referee": {"exit": 0}}, cycles=1).until("phase-1/recover").pause(600).finish()
    assert (run.outcome, run.injections[0].ready_after) == ("passed", None)


def test_a_bmc_that_is_away_after_a_pause_is_not_blamed(bmc, soak):
    bmc.timings = Timings(bmc_lingers=0, bmc_away=10**6)
    assert soak(TIMED).until("phase-1/recover").pause(600).finish().outcome == "incomplete"


def test_a_bmc_that_never_comes_back_is_kept_for_a_person_who_asked_for_that(bmc, soak):
    bmc.timings = Timings(bmc_lingers=0, bmc_away=10**6)
    walk = soak(TIMED, on_mismatch="ask").until()
    assert walk.last.question.kind == "mismatch"
    assert (walk.answer("continue").finish().outcome, len(bmc.log)) == ("failed", 1)
