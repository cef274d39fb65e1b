"""A phase whose `action` is a list."""

import pytest

from faultwright.grading.phase import Naming, grade_capture
from faultwright.grading.verdict import Verdict
from faultwright.plugins.referee import Finding, Report
from faultwright.scenario.expectations import RefereeExpectation
from faultwright_worker.lab.journal.injector import Injector
from support import lab, roll_call
from support.walker import Walk

PLAIN, BLIND, NOISY = ({"inject": {"fault": name, "affects": [name]}} for name in ("plain", "blind", "noisy"))


def sees(action, *names, not_names=()):
    findings = {"findings": {"names": names, "not_names": not_names}} if names else {}
    return {"action": action, "expect": {"referee": {"exit": int(bool(names)), **findings}}}


def changes(rigs):
    return [f"{event} {part}" for _, event, part, _ in rigs.devices["a"].log() if event in ("inject", "undo")]


def on_rig(host, *phases):
    return Walk.of(host, lab.scenario(*phases), lab.FILES, rig="a")


@pytest.fixture
def in_memory(host):
    return lambda *phases: Walk.of(host, roll_call.scenario(*phases), roll_call.FILES)


def test_faults_land_in_order_and_undo_last_takes_back_all_of_them(rigs, rig_host):
    run = on_rig(rig_host, sees([PLAIN, BLIND], "plain", "blind"), lab.UNDO).finish()
    assert run.outcome == "passed"
    assert changes(rigs) == ["inject plain", "inject blind", "undo blind", "undo plain"]
    assert run.phases[0].title == "inject plain, then inject blind"
    assert [(each.phase, bool(each.undone_at)) for each in run.injections] == [(1, True), (1, True)]


def test_undo_by_name_takes_back_one_fault_of_a_list_and_last_what_is_left(rigs, rig_host):
    swap = sees([{"undo": "plain"}, NOISY], "blind", "noisy", not_names=["plain"])
    phases = sees([PLAIN, BLIND], "plain", "blind"), swap, sees([{"undo": "last"}, {"undo": "last"}])
    assert on_rig(rig_host, *phases).finish().outcome == "passed"
    assert changes(rigs)[2:] == ["undo plain", "inject noisy", "undo noisy", "undo blind"]


def test_worker_that_dies_between_two_faults_injects_each_once(rigs, rig_host, monkeypatch):
    walk, inject = on_rig(rig_host, sees([BLIND, PLAIN], "plain", "blind")), Injector.inject

    def die_afterwards(*arguments):
        inject(*arguments)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Injector, "inject", die_afterwards)
        walk.until()
    assert changes(rigs) == ["inject blind"]
    assert walk.restart().finish().outcome == "passed"
    assert changes(rigs)[:2] == ["inject blind", "inject plain"] and rigs.devices["a"].count("inject") == 2


def test_fault_that_fails_stops_the_list_and_the_earlier_ones_are_restored(rigs, rig_host):
    run = on_rig(rig_host, sees([PLAIN, {"inject": "dud"}, BLIND], "plain")).finish()
    assert (run.outcome, run.cleanup.state) == ("incomplete", "restored")
    assert changes(rigs) == ["inject plain", "undo plain"]


def test_each_manual_step_of_a_list_is_asked_for(rig_host):
    walk = on_rig(rig_host, sees([{"manual": "pull PSU 1"}, {"manual": "pull PSU 2"}]))
    asked = [walk.until().last.question.text, walk.answer("continue").until().last.question.text]
    assert asked == ["pull PSU 1", "pull PSU 2"]
    assert walk.answer("continue").finish().outcome == "passed"


@pytest.mark.parametrize(("gone", "left"), [("plain", "noisy"), ("noisy", "plain")])
def test_finding_on_one_fault_does_not_excuse_silence_on_another_that_vanished(rigs, rig_host, gone, left):
    walk = on_rig(rig_host, sees([PLAIN, NOISY], left, not_names=[gone])).until("phase-1/capture-1")
    rigs.devices["a"].note("undo", gone)
    run = walk.finish()
    assert run.outcome == "incomplete" and f"`inject {gone}" in run.reason


def test_silence_is_told_for_each_fault_apart():
    expected = RefereeExpectation.model_validate({"findings": {"names": ["a"], "not_names": ["b"]}})
    verdict = Verdict(1, Report((Finding("a", "a is gone"),)))
    assert not grade_capture(expected, verdict, Naming(faulted=["a"], by_fault=[["a"]])).silent
    assert grade_capture(expected, verdict, Naming(faulted=["a", "b"], by_fault=[["a"], ["b"]])).silent


def test_list_on_a_tier_in_the_process_is_rebuilt_after_a_crash_and_undone_in_part(in_memory):
    both = sees([{"remove": "a"}, {"remove": "b"}], "a", "b")
    walk = in_memory(both, sees({"undo": "a"}, "b", not_names=["a"]), sees({"undo": "last"}))
    assert (
        walk.until("phase-1/capture-1").restart().until("phase-2/judge").restart().finish().outcome
        == "passed"
    )


def test_fault_that_a_later_one_of_its_list_covers_is_not_missed(in_memory):
    run = in_memory(sees([{"set": {"entity": "a", "to": 5}}, {"set": {"entity": "a", "to": 6}}])).finish()
    assert (run.outcome, run.phases[0].stimulus.read_back) == ("passed", True)
