"""A lab host's work on a step does not depend on how many steps came before it."""

import json

import pytest

from faultwright.grading.verdict import Verdict
from faultwright.plugins.referee import Report
from faultwright_worker.lab.referee.commands import RefereeCalls
from faultwright_worker.lab.referee.verdicts import Judged
from support.counting import lines_run
from support.growth import ON_FEW_ENTITIES, doing, setting, sized
from support.roll_call import CLEAN, FILES, scenario
from support.walker import Walk


@pytest.fixture
def no_referee(monkeypatch):
    """Its calls take most of a run's time, and have tests of their own."""
    monkeypatch.setattr(RefereeCalls, "capture", lambda *_: ("0" * 64, False))
    monkeypatch.setattr(RefereeCalls, "validate", lambda *_: None)
    monkeypatch.setattr(
        RefereeCalls, "judge", lambda *_, **__: Judged(Verdict(0, Report(checked=1)), "0" * 64, 1, 1)
    )


@pytest.mark.parametrize("shape", ON_FEW_ENTITIES)
def test_each_further_phase_costs_the_same(host, no_referee, shape):
    def cost(size):
        walk = Walk.of(host, sized(shape, size), FILES)
        lines = lines_run(walk.finish)
        assert walk.document().outcome == "passed", walk.document().reason
        return lines

    _, small, middle, large = map(cost, (2, 4, 16, 28))
    assert large - middle < 1.01 * (middle - small)


def test_an_undo_after_a_restart_leaves_the_other_faults_and_the_order_of_the_entities(host):
    phases = [setting("b", 5), doing(remove="a"), setting("b", 6), setting("c", 7), doing(undo="a")]
    walk = Walk.of(host, scenario(*phases, doing(undo="last"), doing(undo="last") | CLEAN), FILES)
    run = walk.until("phase-5/inject").restart().finish()
    shown = json.loads(host.evidence.get(run.phases[-1].captures[0].digest))["entities"]
    assert [(name, each["value"]) for name, each in shown.items()] == [
        ("a", 1),
        ("b", 5),
        ("c", 1),
        ("link", 1),
    ]
