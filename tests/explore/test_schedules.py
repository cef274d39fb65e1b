"""The part of `make explore` that CI runs, and tests of the search itself."""

import pytest

from explore import stand_ins
from explore.search import Exhaustive, Failure, Strike, play, seeded, shortened
from explore.setups import SETUPS
from faultwright_worker.lab.processes.command_status import CommandStatus


@pytest.fixture(autouse=True)
def _simulated():
    with stand_ins.installed():
        yield


@pytest.mark.parametrize("setup", SETUPS)
def test_no_single_trouble_breaks_a_promise_and_most_cost_no_verdict(setup):
    outcomes = Exhaustive(setup).up_to(1)
    assert outcomes.total() > 250 and outcomes["incomplete"] < outcomes.total() / 3


def test_no_two_troubles_break_a_promise():
    assert Exhaustive("resets with no trace").up_to(2).total() > 50_000


def test_seeded_schedules_break_no_promise_and_can_be_repeated():
    tried = [seeded("ci", number) for number in range(500)]
    assert [str(failure) for _, _, failure in tried if failure] == []
    assert {outcome for _, outcome, _ in tried} == {"passed", "failed", "incomplete"}
    assert [seeded("ci", number) for number in range(20)] == tried[:20]


def test_merging_equal_states_changes_no_outcome(monkeypatch):
    merged = Exhaustive("heals itself").up_to(1)
    numbers = iter(range(10**9))
    monkeypatch.setattr("explore.search.fingerprint", lambda run: next(numbers))
    assert Exhaustive("heals itself").up_to(1) == merged


def test_a_failure_is_shortened_to_the_troubles_that_cause_it(monkeypatch):
    monkeypatch.setattr(CommandStatus, "ending", "failed")
    cause = Strike("phase-2/inject", "starting `inject b`", 0, "loses its connection, and acts later")
    harmless = [
        Strike("phase-1/inject", "writing `done`", 0, "torn write"),
        Strike("phase-1/judge", "before the attempt", 0, "stale attempts"),
    ]
    run, struck = play("acts late", (*harmless, cause))
    assert len(struck) == 3
    assert str(shortened(Failure("acts late", struck, run.world.violations))) == (
        "On a device that acts late, the run injected a fault twice:\n"
        "  1. loses its connection, and acts later: in phase-2/inject, starting `inject b`"
    )


def test_an_unfinished_install_quarantines_a_rig_that_another_run_took_after_a_reboot():
    schedule = (
        Strike("install", "starting `install image`", 0, "dies with the worker"),
        Strike("install", "writing `install`", 0, "reboot"),
        Strike("install", "before the attempt", 0, "rival"),
    )
    run, struck = play("needs the image", schedule)
    assert (struck, run.world.violations, run.world.closed.quarantined) == (schedule, (), True)
