"""A live run must be walked in the layout that it was opened with, or its faults would be injected again."""

import json
from dataclasses import replace

import pytest

from faultwright.protocol.step_outcome import RetryLater
from faultwright.records.wire import updated
from faultwright.vertical import Verb, Vertical
from faultwright_worker.lab import run_context
from faultwright_worker.lab.step_order import LAYOUTS, PLAN_VERSION, StepOrder
from support import lab
from support.roll_call import CLEAN, FILES, driving, expecting, scenario
from support.walker import Walk


class Bounce(Verb):
    verb = "bounce"
    interrupts = True

    def apply(self, session, before):
        pass


vertical = Vertical(name="bouncing", version="1", verbs=[Bounce])

EVERY_KIND_OF_PHASE = scenario(
    {"captures": 2, **CLEAN},
    expecting({"remove": "a"}, exit=0),
    {"action": {"undo": "last"}},
    driving("b", 1, 2, exit=0),
    {"repeat": 2, "action": {"bounce": None}},
    on_mismatch="ask",
)
LAYOUT_1 = """
    prepare open phase-1/capture-1 phase-1/capture-2 phase-1/judge
    phase-2/inject phase-2/capture-1 phase-2/judge phase-2/ask phase-2/ask
    phase-3/inject phase-3/capture-1 phase-3/judge phase-4/capture-1 phase-4/capture-2 phase-4/judge
    phase-5/inject phase-5/recover phase-5/capture-1 phase-5/judge
    phase-6/inject phase-6/recover phase-6/capture-1 phase-6/judge
"""


DIGEST_1 = "89e227ac86505140e0b1b8d6edfe4bc4894bd3149f20528d29905ed5987a6c58"
"""Live runs have it in their journals, so a change would end them `incomplete`."""


def stored(walk, kind):
    records = (json.loads(line[9:]) for line in walk.journal.read_text().splitlines())
    return [record for record in records if record["kind"] == kind]


def paths(walk, kind):
    return [record["path"] for record in stored(walk, kind)]


@pytest.fixture
def layout_1(monkeypatch):
    """New runs get it, whichever is the newest."""
    monkeypatch.setattr(run_context, "PLAN_VERSION", 1)


@pytest.mark.usefixtures("layout_1")
def test_layout_1_of_phases_is_as_released(host):
    catalog = host.catalog.of(*host.catalog.verticals[1:], vertical)
    walk = Walk.of(replace(host, catalog=catalog), EVERY_KIND_OF_PHASE, FILES)
    walk.until().answer("continue").finish()
    assert walk.paths == LAYOUT_1.split()
    series = ["phase-4/capture-1/fault-1", "phase-4/capture-2/fault-1"]
    assert paths(walk, "intent") == ["phase-2/inject", *series, "phase-5/inject", "phase-6/inject"]
    assert stored(walk, "open")[0]["layout"] == DIGEST_1


@pytest.mark.usefixtures("layout_1")
def test_layout_1_of_a_sweep_is_as_released(host, rig_host):
    head = ["prepare", "open", "phase-1/capture-1", "phase-1/judge", "sweep/choose"]
    in_batches = Walk.of(host, scenario(sweep={"faults": "remove"}), FILES).until()
    assert in_batches.paths == [*head, "sweep/gather-3", "sweep/score"]
    on_a_rig = Walk.of(rig_host, lab.scenario(sweep={"faults": "remove"}), lab.FILES, rig="a").until()
    assert on_a_rig.paths == [*head, "case-1", "case-2", "sweep/score"]
    assert paths(on_a_rig, "intent")[:3] == ["case-1/inject", "case-1/undo/case-1/inject", "case-2/inject"]
    keys = [record["key"] for record in stored(on_a_rig, "memo")]
    assert keys[:5] == ["baseline/eye", "sweep", "case-1/capture-2", "case-1", "case-1/undone"]


class InjectsAgain(StepOrder):
    """A later layout, in which a run that was opened under layout 1 would repeat its faults."""

    def after(self, step):
        if step.path == f"phase-{step.phase}/capture-1":
            return updated(self.first(self.plan.phase(step.phase)), path=f"phase-{step.phase}/more", number=1)
        return super().after(step)

    def action_path(self, phase):
        return f"{phase.path}/fault"


def release_next_layout(monkeypatch):
    monkeypatch.setitem(LAYOUTS, PLAN_VERSION + 1, InjectsAgain)
    monkeypatch.setattr(run_context, "PLAN_VERSION", PLAN_VERSION + 1)


def test_a_live_run_keeps_its_layout_and_a_new_run_gets_the_next(rigs, rig_host, monkeypatch):
    text = lab.scenario(lab.fault("blind"))
    live = Walk.of(rig_host, text, lab.FILES, rig="a").until("phase-1/capture-1")
    release_next_layout(monkeypatch)
    assert live.restart().finish().outcome == "passed"
    assert (paths(live, "intent"), rigs.devices["a"].count("inject")) == (["phase-1/inject"], 1)

    new = Walk.of(rig_host, text, lab.FILES, rig="a")
    assert new.finish().outcome == "passed"
    assert (paths(new, "intent"), "phase-1/more" in new.paths) == (["phase-1/fault"], True)


def test_a_worker_that_lacks_the_layout_touches_nothing(rig_host, monkeypatch):
    with monkeypatch.context() as patch:
        release_next_layout(patch)
        walk = Walk.of(rig_host, lab.scenario(lab.fault("blind")), lab.FILES, rig="a").until("phase-1/inject")
    before = walk.journal.read_bytes()
    outcome = walk.restart().until().last
    assert isinstance(outcome, RetryLater) and "Upgrade the worker" in outcome.waiting_for
    assert walk.journal.read_bytes() == before


def test_a_scenario_that_compiles_to_other_phases_is_restored_and_not_walked(rigs, rig_host, monkeypatch):
    walk = Walk.of(rig_host, lab.scenario(lab.fault("blind")), lab.FILES, rig="a").until("phase-1/judge")
    plan = walk.context.substrate.plan
    warm_up = replace(plan.phases[0], actions=(), expect=None, stimulus=None)
    shifted = replace(
        plan, phases=(warm_up, replace(plan.phases[0], number=2, stimulus=2, captures_before=1))
    )
    monkeypatch.setattr("faultwright_worker.lab.run_inputs.compile_plan", lambda *_, **__: shifted)

    ended = walk.restart().finish()
    assert ended.outcome == "incomplete" and "now compiles to other steps" in ended.reason
    assert (rigs.devices["a"].count("inject"), rigs.devices["a"].faults()) == (1, set())
    assert ended.cleanup.state == "restored"
