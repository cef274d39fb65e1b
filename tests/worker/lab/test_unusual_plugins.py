"""Verbs and tiers that keep to the plug-in API in ways that ours never do."""

from dataclasses import replace

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.vertical import Entity, MemorySession, MemorySetup, Name, Tier, Verb, Vertical
from faultwright_worker.lab.step_order import StepOrder
from support import roll_call
from support.roll_call import CLEAN, FILES, expecting, scenario
from support.walker import Walk


class Dud(Verb):
    """It has no effect and no probe."""

    verb = "dud"
    shorthand = "entity"
    entity: Name

    def targets(self):
        return (self.entity,)

    def apply(self, session, before):
        pass


class Off(Dud):
    verb = "off"
    first: int = 0
    second: int = 0

    def apply(self, session, before):
        session.disable(self.entity)


class Bounce(Off):
    """The entity is away until someone waits for it. `b` ignores it, and there is no probe."""

    verb = "bounce"
    interrupts = True

    def apply(self, session, before):
        if self.entity != "b":
            super().apply(session, before)

    def recovered(self, session, before):
        session.set_value(self.entity, 1)
        return True


class Spike(Dud):
    verb = "spike"

    def series(self):
        return [[Dud(entity=self.entity)], []]


class Flap(Dud):
    verb = "flap"

    def series(self):
        return [[Off(entity=self.entity)]]


class Several(Verb):
    verb = "several"
    entities: list[Name]

    def targets(self):
        return dict.fromkeys(self.entities).keys()

    def apply(self, session, before):
        pass


class Numbered(MemorySession):
    """Its addresses and the keys of its notes are numbers."""

    def endpoint(self, capture):
        self.context.notes[capture] = "taken"
        return super().endpoint(capture)

    def entities(self):
        return [Entity(each.name, each.presence, address=n) for n, each in enumerate(super().entities(), 1)]


UNUSUAL = Vertical(
    name="unusual",
    version="1",
    verbs=[Dud, Off, Bounce, Spike, Flap, Several],
    tiers=[Tier("numbered", "It numbers things", MemorySetup, Numbered, "process")],
)


@pytest.fixture(scope="module")
def walk(host):
    unusual = replace(host, catalog=Catalog.of(roll_call.vertical, UNUSUAL))
    return lambda *phases, rejudges=None, **keys: Walk.of(
        unusual, scenario(*phases, **keys), FILES, rejudges=rejudges
    )


def results(run):
    return [each.result for each in run.scorecard.results]


def test_a_swept_interruption_is_captured_at_once_and_its_silence_needs_a_stimulus(walk):
    run = walk(sweep={"faults": "bounce", "minimum": 0.6}).finish()
    assert (run.outcome, results(run)) == ("incomplete", ["caught", "incomplete", "caught"])


def test_a_case_leaves_no_fault_of_a_series_for_the_next_to_be_credited_with(walk):
    run = walk(sweep={"faults": ["flap", "dud"], "entities": "a"}, on_mismatch="stop").finish()
    assert (run.outcome, results(run)) == ("incomplete", ["incomplete", "incomplete"])


@pytest.mark.parametrize("judged_later", [False, True])
def test_silence_needs_a_stimulus_even_if_the_last_capture_of_a_series_has_no_fault(walk, judged_later):
    spike = {"action": {"spike": "a"}, "captures": 2}
    run = walk(*([spike, CLEAN] if judged_later else [spike | CLEAN])).finish()
    assert run.outcome == "incomplete" and "untrusted" in run.reason


def test_a_sweep_is_rejudged_whatever_the_order_of_a_faults_parameters(walk):
    first = walk(sweep={"faults": {"off": {"first": 1, "second": 2}}, "entities": "a"})
    first.finish()
    again = walk(
        sweep={"faults": {"off": {"second": 2, "first": 1}}, "entities": "a"}, rejudges=first
    ).finish()
    assert (again.outcome, results(again)) == ("passed", ["caught"]), again.reason


def test_the_digest_of_the_steps_ignores_the_type_and_order_of_a_verbs_targets(walk):
    def digest(*entities):
        walked = walk(expecting({"several": {"entities": entities}}, exit=1))
        return StepOrder(walked.context.substrate.plan).digest()

    assert digest("a", "b") == digest("b", "a") != digest("a", "c")


def test_numbers_as_addresses_and_note_keys_outlast_a_restart(walk):
    walked = walk(expecting({"remove": "a"}, exit=1), substrate="numbered").until("phase-1/judge")
    run = walked.restart().finish()
    assert (run.outcome, run.cleanup.state) == ("passed", "restored"), run.reason
    assert walked.context.journal.notes == {1: "taken"}


def test_a_case_whose_capture_fails_keeps_the_earlier_ones_as_evidence(walk, monkeypatch):
    capture = roll_call.RollCall.capture
    calls = iter([capture, capture, lambda *_: ["-c", "exit(1)"]])
    monkeypatch.setattr(roll_call.RollCall, "capture", lambda *given: next(calls)(*given))
    run = walk(sweep={"faults": "off", "entities": "a", "captures": 2, "baseline_captures": 1}).finish()
    assert (results(run), run.scorecard.results[0].captures) == (["incomplete"], [])
    assert [name for name in run.evidence if name.startswith("cases/")] == ["cases/1/capture_002.json"]
