"""Which baseline a phase is judged against. `present` are the entities that the substrate starts with."""

import json
from dataclasses import replace

import pytest

from faultwright.plugins.builtin.memory_tier import MEMORY
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.definition import Vertical
from faultwright.records.wire import updated
from faultwright.reports import html, junit
from faultwright_worker.lab.journal.file import JournalFile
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


def wearing_out():
    """Each pass takes a baseline, is judged against it, and then leaves `a` bad."""
    spoil = {"action": {"set": {"entity": "a", "to": "bad"}}}
    return {"repeat": 3, "phases": [{"baseline": True}, CLEAN, spoil]}


def verdicts(run):
    return [(each.outcome, each.judgements[0].hidden) for each in run.phases[1::3]]


RENEWED = [("passed", 0), ("passed", 1), ("passed", 1)]


def test_each_pass_of_a_repeat_takes_a_new_baseline(host):
    walked = walk(host, wearing_out())
    assert verdicts(walked.document()) == RENEWED
    assert {"report_baseline.json", "report_baseline_phase_4.json"} <= set(walked.document().evidence)
    again = Walk.of(host, scenario(wearing_out()), FILES, rejudges=walked)
    assert verdicts(again.finish()) == RENEWED


def test_a_restart_keeps_the_baseline_of_the_pass(host):
    walked = Walk.of(host, scenario(wearing_out()), FILES)
    for path in ("phase-4/judge", "phase-5/judge", "phase-8/capture-1"):
        walked.until(path).restart()
    assert verdicts(walked.finish()) == RENEWED


def test_a_mode_that_compares_gets_the_healthy_capture_of_its_pass(host):
    group = {
        "repeat": 2,
        "phases": [{"baseline": True}, CLEAN, {"action": {"set": {"entity": "a", "to": 2}}}],
    }
    handed = []

    class Noting(roll_call.RollCall):
        def judge(self, case):
            handed.append((case.baseline.name, case.captures[-1].name))
            return super().judge(case)

    noting = replace(roll_call.vertical, referees=[Noting(**vars(roll_call.vertical.referees[0]))])
    walk(replace(host, catalog=Catalog.of(noting)), group, mode="changes")
    assert handed[-1] == ("capture_004.json", "capture_005.json")


def test_a_later_baseline_that_is_of_no_use_stops_the_run_before_the_next_fault(host):
    cut = {"action": {"set": {"entity": "link", "to": "down"}}}
    run = walk(
        host, {"repeat": 2, "phases": [{"baseline": True}, removing("a"), {"action": {"undo": "a"}}, cut]}
    )
    assert "the baseline could not be judged" in run.document().reason and run.paths[-1] == "phase-5/judge"


def test_a_run_of_nothing_but_baselines_proves_nothing(host):
    run = walk(host, {**CLEAN, "baseline": True, "repeat": 2}).document()
    assert run.outcome == "incomplete" and "its own baseline" in run.reason


def test_a_run_that_the_first_release_opened_keeps_its_one_baseline(host):
    walked = Walk.of(host, scenario(wearing_out()), FILES).until("phase-2/judge")
    first, *others = (line for _, line in JournalFile(walked.journal).read())
    del first["renews_baseline"]
    released = JournalFile(walked.journal)
    released.create(first)
    list(released.read())
    for line in others:
        released.append(line)
    assert verdicts(walked.restart().finish()) == [("passed", 0), ("failed", 0), ("failed", 0)]


def test_a_finding_that_an_outage_hid_for_a_while_is_not_new(host):
    spoilt = expecting({"set": {"entity": "a", "to": "bad"}}, exit=1)
    down, up = (
        expecting({"set": {"entity": "link", "to": to}}, exit=code) for to, code in (("down", 2), ("up", 1))
    )
    up["action"] = [up["action"], {"disable": "a"}]
    run = walk(host, CLEAN, spoilt, down, up).document()
    named = [[each.entity for each in phase.judgements[-1].named or ()] for phase in run.phases]
    assert (run.outcome, named) == ("passed", [[], ["a"], [], []])


def test_a_comparison_that_is_cut_short_names_the_evidence_with_all_of_it(host):
    names = [f"e{n}" for n in range(60)]
    files = {"roll.json": json.dumps({"declared": ["a", *names]})}
    (earlier := Walk.of(host, scenario(expecting(exit=1), present="a"), files)).finish()
    run = Walk.of(host, scenario(CLEAN, present=["a", *names]), files, baseline=earlier).finish()
    whole = json.loads(host.evidence.get(run.baseline.all_findings))
    assert (len(run.baseline.fixed), [each["subject"] for each in whole["fixed"]]) == (50, names)
    assert f"faultwright evidence {run.id} findings_comparison.json" in html.render([run]).decode()
