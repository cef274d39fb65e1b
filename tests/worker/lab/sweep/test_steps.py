"""Whole sweeps through the lab host's steps. tests/system/test_sweeps.py runs a few as a user would."""

import json

import pytest

from faultwright.plugins.builtin.memory_tier import MemorySession
from faultwright.vertical import Entity
from support.roll_call import FILES, scenario
from support.walker import Walk

BLIND, DECLINES = {"blind": ["b"]}, {"declines": ["b"]}


def sweep(host, sweep=None, flaws=None, **keys):
    files = {"roll.json": json.dumps({"declared": [*"abc"], **(flaws or {})})}
    return Walk.of(host, scenario(sweep={"faults": "remove", **(sweep or {})}, **keys), files)


def results(run):
    return " ".join(f"{each.entity}:{each.result}" for each in run.scorecard.results)


@pytest.mark.parametrize(
    ("keys", "outcome", "words", "expected"),
    [
        ({"sweep": {"entities": "[ab]", "exclude": "a*"}}, "passed", "1 of 1", "b:caught"),
        (
            {"sweep": {"minimum": "60%"}, "flaws": BLIND},
            "passed",
            "2 of 3 cases caught, with no false alarm; passed by its minimum of 60%, with 1 missed",
            "a:caught b:missed c:caught",
        ),
        (
            {"sweep": {"minimum": 0.7}, "flaws": BLIND},
            "failed",
            "less than the",
            "a:caught b:missed c:caught",
        ),
        ({"flaws": DECLINES}, "passed", "2 of 3", "a:caught b:declined c:caught"),
        ({"sweep": {"entities": "b"}, "flaws": DECLINES}, "incomplete", "caught nothing", "b:declined"),
        ({"sweep": {"entities": "link"}}, "incomplete", "no case. link: undeclared", ""),
        ({"flaws": BLIND, "on_mismatch": "stop"}, "failed", "missed: remove b", "a:caught b:missed"),
        (
            {"sweep": {"faults": "disable", "entities": "a"}, "arms": ["health", "presence"]},
            "failed",
            "[presence]",
            "a:caught a:missed",
        ),
    ],
    ids=["globs", "minimum", "below", "decline", "declines all", "no case", "stop", "arms"],
)
def test_the_outcome_and_each_case(host, keys, outcome, words, expected):
    run = sweep(host, **keys).finish()
    assert (run.outcome, words in run.reason, results(run)) == (outcome, True, expected), run.reason
    assert run.scorecard.false_alarms == 0


def test_a_sampled_entity_gets_every_fault(host):
    run = sweep(host, {"sample": 1, "faults": ["remove", "disable"]}).finish()
    first, second = run.scorecard.results
    assert (run.outcome, first.entity, first.fault, second.fault) == (
        "passed",
        second.entity,
        "remove",
        "disable",
    )


@pytest.mark.parametrize(
    ("answer", "expected"), [("continue", "a:caught b:missed c:caught"), ("abort", "a:caught b:missed")]
)
def test_a_person_is_asked_about_a_miss_with_its_fault_in_place_even_after_a_restart(host, answer, expected):
    walk = sweep(host, flaws=BLIND, on_mismatch="ask").until()
    assert (walk.last.question.key, walk.last.question.text[:16]) == ("case-2/ask", "remove b: missed")
    assert [each.path for each in walk.context.journal.standing()] == ["case-2/inject"]
    run = walk.restart().answer(answer).finish()
    assert (run.outcome, results(run)) == ("failed", expected)


def test_each_case_is_judged_on_the_baseline_and_its_own_captures_alone(host):
    run = sweep(host, {"entities": "[ab]", "captures": 2, "baseline_captures": 2}).finish()
    for case in run.scorecard.results:
        assert [each.number for each in case.captures] == [3, 4]
        assert json.loads(host.evidence.get(case.report))["checked"] == 4


def test_a_rejudged_sweep_gets_the_same_cases_and_injects_nothing(host):
    first = sweep(host, {"captures": 2}, BLIND)
    before = first.finish()
    again = Walk.of(host, scenario(sweep={"faults": "remove", "captures": 2}), FILES, rejudges=first).finish()
    assert (results(before), results(again)) == ("a:caught b:missed c:caught", "a:caught b:caught c:caught")
    assert [each.captures for each in again.scorecard.results] == [
        each.captures for each in before.scorecard.results
    ]
    assert again.injections == []


def test_an_entity_whose_name_is_not_unicode_is_left_out_and_named(host, monkeypatch):
    entities = MemorySession.entities
    monkeypatch.setattr(
        MemorySession, "entities", lambda self: [*entities(self), Entity("d\ud800", "reading")]
    )
    run = sweep(host, {"entities": "[ad]*"}).finish()
    assert (run.outcome, results(run)) == ("passed", "a:caught"), run.reason
    [skip] = run.scorecard.skipped
    assert skip.entity == "d\\ud800" and "not valid Unicode" in skip.reason
