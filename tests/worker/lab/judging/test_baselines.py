"""Which baseline a phase is judged against. `present` are the entities that the substrate starts with."""

from dataclasses import replace

import pytest

from faultwright.plugins.builtin.memory_tier import MEMORY
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.definition import Vertical
from faultwright.records.wire import updated
from faultwright.reports import junit
from support import roll_call
from support.roll_call import CLEAN, FILES, expecting, scenario
from support.walker import Walk


def removing(name, **more):
    return expecting({"remove": name}, exit=1, findings={"names": [name], "only": True}, **more)


def walk(host, *phases, earlier=None, **keys):
    walked = Walk.of(host, scenario(*phases, **keys), FILES, baseline=earlier)
    walked.finish()
    return walked


@pytest.fixture(scope="module")
def without_a(host):
    return walk(host, CLEAN, removing("b"), present="bc", baseline=True)


def test_the_healthy_phase_hides_what_was_wrong_at_the_start(without_a):
    run = without_a.document()
    assert (run.outcome, [each.judgements[0].hidden for each in run.phases]) == ("passed", [1, 1])


def test_an_expectation_can_opt_out_of_the_baseline(host):
    run = walk(host, CLEAN, removing("b", baseline=False), present="bc", baseline=True).document()
    assert [each.what for each in run.phases[1].mismatches] == ["findings.only"]


def test_a_run_whose_only_verdict_is_its_own_baseline_proves_nothing(host):
    run = walk(host, CLEAN, baseline=True).document()
    assert run.outcome == "incomplete" and "its own baseline" in run.reason


@pytest.mark.parametrize(
    ("present", "outcome", "new", "fixed"),
    [("bc", "passed", [], []), ("c", "failed", ["b"], []), ("abc", "passed", [], ["a"])],
)
def test_only_what_is_new_since_an_earlier_run_counts(host, without_a, present, outcome, new, fixed):
    run = walk(host, CLEAN, present=present, earlier=without_a).document()
    subjects = [[each.subject for each in flags] for flags in (run.baseline.new, run.baseline.fixed)]
    assert (run.outcome, subjects) == (outcome, [new, fixed])


def test_a_fault_that_brings_back_a_fixed_finding_is_seen(host, without_a):
    run = walk(host, CLEAN, removing("a"), earlier=without_a).document()
    assert (run.outcome, run.phases[1].judgements[0].hidden) == ("passed", 0)


def test_an_arm_that_only_compared_the_baseline_with_itself_leaves_the_run_incomplete(host):
    first = walk(host, CLEAN, arms=["health", "changes"])
    assert first.document().outcome == "incomplete" and "the arm 'changes'" in first.document().reason
    assert walk(host, CLEAN, arms=["health", "changes"], earlier=first).document().outcome == "passed"


def against(host, earlier, made, differences=(), **keys):
    """A run whose baseline is said to have been made with these things."""
    provenance = updated(earlier.document().provenance, **made)
    job = Walk.of(host, scenario(CLEAN, **keys), FILES, baseline=earlier).job
    baseline = updated(job.baseline, provenance=provenance, differences=list(differences))
    return Walk(host, updated(job, baseline=baseline)).finish()


def test_the_result_states_how_the_earlier_run_differs(host, without_a):
    assert against(host, without_a, {}).baseline.differences == []
    run = against(host, without_a, {"referee_version": "0.1"}, ["its rig was sled"])
    words = "its rig was sled; its captures were taken by roll-call, version 0.1"
    assert words.encode() in junit.render([run]) and words in run.baseline.in_words()


@pytest.mark.parametrize(("tier", "words"), [("memory", "is simulated"), ("unheard-of", "may be simulated")])
def test_the_host_refuses_a_simulated_baseline_for_equipment(host, without_a, tier, words):
    bench = Vertical(name="bench", version="1", tiers=[replace(MEMORY, name="bench", self_contained=False)])
    equipped = replace(host, catalog=Catalog.of(roll_call.vertical, bench))
    run = against(equipped, without_a, {"tier": tier}, substrate="bench")
    assert (run.outcome, run.phases) == ("incomplete", []) and words in run.reason
