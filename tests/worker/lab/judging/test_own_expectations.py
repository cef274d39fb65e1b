"""Runs with no referee, and what the substrate's silence is worth if a fault is not confirmed."""

import json
from xml.etree import ElementTree

import pytest

from faultwright.protocol.stored import BaselineRun
from faultwright.records.wire import updated
from faultwright.reports import html, junit
from support.logbook import Machine, entry
from support.roll_call import CLEAN, FILES, scenario
from support.walker import Walk

SEEN = {"cause": "a"}
NONE, HAS = {"log": {"none": {"severity": "Critical"}}}, {"log": {"has": {"id": "Lost"}}}
BOTH = {"log": NONE["log"] | HAS["log"]}
CONTROL, GONE = {"substrate": {"b": {"health": "OK"}}}, {"substrate": {"a": "absent"}}


def unrefereed(*phases, **keys):
    return scenario(*phases, **{"referee": None, **keys})


@pytest.fixture
def machine():
    return Machine(writes={"a": [(0, entry("Lost"))], "hidden": [(0, entry("Lost"))]})


@pytest.mark.parametrize(
    ("expect", "outcome"),
    [(NONE, "incomplete"), (CONTROL, "incomplete"), (HAS, "passed"), (BOTH, "passed"), (GONE, "failed")],
)
def test_silence_under_a_fault_that_nothing_shows_proves_nothing(host, machine, expect, outcome):
    run = machine.walk(
        host, {"action": {"cause": {"name": "hidden", "blind": True}}, "expect": expect}
    ).finish()
    assert run.outcome == outcome
    assert ("nothing could read the fault back" in run.reason) == (outcome == "incomplete")


@pytest.mark.parametrize(
    ("name", "expect", "outcome"),
    [
        ("dud", GONE, "incomplete"),
        ("dud", GONE | NONE, "incomplete"),
        ("b", {"substrate": {"a": "absent", "b": "absent"}} | NONE, "passed"),
    ],
)
def test_a_change_that_an_earlier_fault_made_vouches_for_no_later_one(host, machine, name, expect, outcome):
    blind = {"action": {"cause": {"name": name, "blind": True}}}
    for phases in ([blind | {"expect": expect}], [blind, {"expect": expect}]):
        walk = machine.walk(host, {"action": SEEN}, *phases).until("phase-2/judge")
        assert walk.restart().finish().outcome == outcome


def test_an_effect_vouches_for_its_own_injection_alone(host, machine):
    hidden = {"action": {"cause": {"name": "hidden", "blind": True}}}
    later = [{"expect": NONE}, {"action": {"reboot": None}, "expect": NONE}, {"action": {"undo": "last"}}]
    run = machine.walk(host, hidden | {"expect": HAS}, *later, hidden | {"expect": NONE}).finish()
    assert [each.outcome for each in run.phases] == ["passed", "passed", "passed", None, "incomplete"]
    again = [hidden | {"expect": HAS}, later[-1], hidden]
    run = machine.walk(host, *again, {"action": SEEN, "expect": BOTH}).finish()
    assert run.outcome == "incomplete" and "`cause hidden`" in run.reason


@pytest.mark.parametrize("expect", [NONE, CONTROL, GONE, BOTH, {"log": {"has": {"id": "Never"}}}])
def test_a_fault_that_has_gone_neither_passes_nor_fails_the_substrate(host, machine, expect):
    walk = machine.walk(host, {"action": SEEN, "expect": expect}).until("phase-1/judge")
    machine.faults.clear()
    run = walk.finish()
    assert run.outcome == "incomplete" and "the fault was not on the substrate" in run.reason


def test_a_forbidden_entry_fails_even_if_the_fault_has_gone(host, machine):
    walk = machine.walk(host, {"action": SEEN, "expect": {"log": {"none": {"id": "Lost"}}}})
    walk.until("phase-1/judge")
    machine.faults.clear()
    assert walk.finish().outcome == "failed"


def test_a_reset_that_left_no_sign_does_not_pass_none(host, machine):
    run = machine.walk(host, {"action": {"reboot": {"blind": True}}, "expect": NONE}).finish()
    assert run.outcome == "incomplete" and "`reboot boot`" in run.reason


def test_a_run_with_no_referee_captures_nothing_and_says_so(host):
    ramp = {"action": {"drive": {"entity": "a", "values": [2, 3, 12]}}, "interval": "1ms", "wait": "1ms"}
    walk = Walk.of(host, unrefereed(ramp | {"expect": {"substrate": {"a": {"max": 9}}}}), FILES)
    run = walk.until("phase-1/series-3").restart().finish()
    assert walk.paths == ["prepare", "open", *(f"phase-1/series-{n}" for n in (1, 2, 3)), "phase-1/judge"]
    assert run.reason == "phase 1: substrate a: expected at most 9; observed reading 12"
    assert (run.provenance.referee, run.provenance.captures, run.gate, run.evidence) == ("", 0, None, {})
    assert (len(run.injections), run.phases[0].captures, run.phases[0].substrate) == (3, [], "failed")
    assert "reading 12" in ElementTree.fromstring(junit.render([run])).find(".//failure").text


def test_the_page_shows_entries_as_text_and_nothing_of_a_referee(host, machine):
    machine.writes["a"] = [(0, entry("Lost", "Critical", "<script>alert(1)</script>"))]
    page = html.render([machine.walk(host, {"action": SEEN, "expect": NONE}).finish()]).decode()
    assert "<td>&lt;script&gt;alert(1)" in page and "<script>alert" not in page
    assert "Captures" not in page and "s version" not in page


def test_a_rejudge_and_a_baseline_need_a_referee(host):
    present = {"expect": {"substrate": {"a": "reading"}}}
    with_one, without = (Walk.of(host, each, FILES) for each in (scenario(CLEAN), unrefereed(present)))
    assert with_one.finish().outcome == without.finish().outcome == "passed"
    for text, recorded in ((unrefereed(present), with_one), (scenario(CLEAN), without)):
        assert "no referee" in Walk.of(host, text, FILES, rejudges=recorded).finish().reason
    job = updated(Walk.of(host, unrefereed(present), FILES).job, baseline=BaselineRun(missing="none passed"))
    assert "--baseline compares a referee's findings" in Walk(host, job).finish().reason


def test_beside_a_referee_the_log_is_graded_too_and_a_rejudge_leaves_it_out(host):
    phases = [CLEAN, {"action": {"remove": "a"}, "expect": {"referee": {"exit": 1}, **HAS}}]
    keys = {key: json.loads(scenario())[key] for key in ("referee", "config", "setup")}
    machine = Machine()
    live = machine.walk(host, *phases, files=FILES, substrate="notebook", **keys)
    run = live.finish()
    assert [each.what for each in run.phases[1].mismatches] == ["log.has"] and machine.clock.elapsed == 0
    assert live.paths[-4:] == ["phase-2/inject", "phase-2/capture-1", "phase-2/log", "phase-2/judge"]
    text = host.evidence_cache.bundle(live.job.manifest).files["s.yaml"].decode()
    again = Walk.of(live.host, text, FILES, rejudges=live).finish()
    assert (again.outcome, again.phases[1].not_evaluated) == ("passed", ["log"])
