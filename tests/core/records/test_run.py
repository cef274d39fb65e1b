"""Folding a run's events into its document."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultwright.records.events import (
    Capture,
    Case,
    Comparison,
    Decision,
    Event,
    Gate,
    Injection,
    Judgement,
    Mismatch,
    PhaseResult,
    Provenance,
    Ruling,
    Score,
    Skip,
)
from faultwright.records.run import Run, RunSummary, fold


def at(second):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=second)


RUNNING = RunSummary(id="0123", name="trial", state="running", created_at=at(0), labels={"build": "7"})
CANCELLED = RUNNING.model_copy(
    update={"state": "finished", "outcome": "incomplete", "reason": "cancelled", "finished_at": at(99)}
)
JUDGEMENT = Judgement(referee="eye", mode="look", exit_code=1, first_capture=1, last_capture=1, report="0")
FAILED = PhaseResult(outcome="failed", mismatches=[Mismatch(what="exit", expected="0", observed="1")])


def event(type, second=0, message="", **parts):
    """The types are spelt out, because stored events have these strings."""
    return Event(key=f"{type}-{second}", type=type, message=message, at=at(second), **parts)


def captured(number, phase=1, partial=False):
    capture = Capture(number=number, digest=str(number), at=at(number), partial=partial)
    return event("outage" if partial else "captured", number, phase=phase, capture=capture)


def injection(path, **fields):
    return Injection(path=path, verb="remove", description="remove a", at=at(1), **fields)


def case(number, result="caught", **fields):
    return Case(number=number, entity=f"e{number}", fault="remove", result=result, **fields)


def test_a_run_without_events_is_its_summary():
    assert fold(RUNNING, []) == Run(**dict(RUNNING))


def test_a_phase_gathers_its_own_captures_judgements_and_result():
    events = [
        event("phase", 1, "remove a", phase=1),
        captured(2),
        event("verdict", 3, phase=1, judgement=JUDGEMENT),
        event("judged", 4, phase=1, result=FAILED),
        event("phase", 5, "undo", phase=2),
        captured(6, phase=2),
        captured(7, phase=2),
    ]
    first, second = fold(RUNNING, events).phases
    assert (first.number, first.title, first.started_at, first.finished_at) == (1, "remove a", at(1), at(4))
    assert (first.outcome, first.mismatches, first.judgements) == ("failed", FAILED.mismatches, [JUDGEMENT])
    assert [[each.number for each in phase.captures] for phase in (first, second)] == [[2], [6, 7]]
    assert (second.outcome, second.finished_at, second.judgements) == (None, None, [])


@pytest.mark.parametrize("phase", [None, 2])
def test_an_event_outside_the_started_phases_joins_none(phase):
    [only] = fold(RUNNING, [event("phase", phase=1), captured(1, phase=phase)]).phases
    assert only.captures == []


def test_the_end_of_a_run_cuts_short_only_the_phase_that_had_no_result():
    events = [
        event("phase", 1, phase=1),
        event("judged", 2, phase=1, result=PhaseResult()),
        event("phase", 3, phase=2),
    ]
    assert [(each.outcome, each.reason, each.finished_at) for each in fold(CANCELLED, events).phases] == [
        (None, None, at(2)),
        ("incomplete", "cancelled", at(99)),
    ]


def test_an_injection_is_listed_once_in_its_first_place_and_latest_state():
    undone, second = injection("phase-1/inject", undone_at=at(9)), injection("phase-2/inject")
    events = [
        event("in_doubt", injection=injection("phase-1/inject", state="in_doubt")),
        event("injected", injection=second),
        event("undone", injection=undone),
    ]
    assert fold(RUNNING, events).injections == [undone, second]


@pytest.mark.parametrize(
    ("part", "field", "values"),
    [
        ("gate", "gate", [Gate(state="no_anchors"), Gate(state="passed")]),
        ("comparison", "baseline", [Comparison(missing="none passed"), Comparison(run="4567")]),
        (
            "provenance",
            "provenance",
            [Provenance(tier="memory", referee="eye", mode="look", referee_path=path) for path in "ab"],
        ),
    ],
)
def test_the_latest_of_a_part_that_a_run_has_once_is_kept(part, field, values):
    events = [*(event("output", **{part: value}) for value in values), event("finished")]
    assert getattr(fold(RUNNING, events), field) == values[-1]


def test_decisions_rulings_facts_and_evidence_add_up():
    decisions = [Decision(question=key, decision="landed", by="ann", at=at(1)) for key in "ab"]
    rulings = [Ruling(ruling="real", reason=reason, by="ann", at=at(2)) for reason in "ab"]
    events = [
        event("facts", 1, facts={"version": "1"}, evidence={"a.json": "1", "b.json": "2"}),
        *(event("decision", decision=each) for each in decisions),
        *(event("ruling", ruling=each) for each in rulings),
        event("facts", 2, phase=3, facts={"version": "2"}, evidence={"b.json": "3"}),
    ]
    run = fold(RUNNING, events)
    assert (run.decisions, run.rulings, run.evidence) == (decisions, rulings, {"a.json": "1", "b.json": "3"})
    assert [(each.at, each.phase, each.values) for each in run.facts] == [
        (at(1), None, {"version": "1"}),
        (at(2), 3, {"version": "2"}),
    ]


@pytest.mark.parametrize("type", ["recovered", "retried", "gap", "stopping", "waiting"])
def test_trouble_of_the_run_itself_is_an_incident(type):
    others = [event(each) for each in ("started", "outage", "in_doubt", "blocked", "finished")]
    [incident] = fold(RUNNING, [*others, event(type, 5, "why", phase=2)]).incidents
    assert dict(incident) == {"type": type, "at": at(5), "message": "why", "phase": 2}


def test_an_event_of_a_later_release_adds_only_the_parts_that_are_known():
    started = event("phase", phase=1)
    later = event("teleported", phase=1, evidence={"a.json": "1"}, destination="far")
    expected = fold(RUNNING, [started]).model_copy(update={"evidence": {"a.json": "1"}})
    assert fold(RUNNING, [started, later]) == expected


def test_an_outage_goes_on_across_phases_until_a_whole_capture():
    events = [captured(1), captured(2, partial=True), captured(3, 2, partial=True), captured(4, 2)]
    ended, still_open = fold(RUNNING, [*events, captured(5, 2, partial=True)]).outages
    assert (ended.phase, ended.in_words()) == (1, "captures 2 to 3, for 2s")
    assert (still_open.phase, still_open.in_words()) == (2, "capture 5, to the end")


def test_the_scorecard_comes_from_the_events_and_not_from_the_summary():
    summary = RUNNING.model_copy(update={"scorecard": Score(cases=9)})
    assert fold(summary, []).scorecard is None
    skip = Skip(entity="c", reason="absent")
    events = [event("chosen", planned=3, skipped=[skip]), event("case", cases=[case(1)])]
    card = fold(summary, events).scorecard
    assert (card.planned, card.cases, card.caught, card.skipped, card.arms) == (3, 1, 1, [skip], {})


@pytest.mark.parametrize(("unknown", "outages"), [(True, 0), (False, 1)])
def test_a_monitor_that_can_never_tell_is_no_outage_of_the_substrate(unknown, outages):
    chosen = event("chosen", planned=1, never_quiet=[{"referee": "eye", "unknown": unknown}])
    assert len(fold(RUNNING, [captured(1, partial=True), chosen]).outages) == outages


def test_a_sweep_with_no_case_has_an_empty_scorecard():
    card = fold(RUNNING, [event("chosen", planned=0)]).scorecard
    assert (card.planned, card.cases, card.results) == (0, 0, [])


@given(st.text("+o", max_size=12))
def test_the_outages_are_the_stretches_of_partial_captures(marks):
    events = [captured(number, partial=mark == "o") for number, mark in enumerate(marks, 1)]
    stretches = [(each.start() + 1, each.end()) for each in re.finditer("o+", marks)]
    found = fold(RUNNING, events).outages
    assert [(each.first_capture, each.last_capture, each.started_at, each.ended_at) for each in found] == [
        (first, last, at(first), at(last + 1) if last < len(marks) else None) for first, last in stretches
    ]


RESULTS = ("caught", "noticed", "missed", "declined", "incomplete")
graded = st.tuples(st.sampled_from(RESULTS), st.integers(0, 2))


@given(st.lists(st.tuples(graded, graded), min_size=1, max_size=6), st.randoms())
def test_the_scorecard_counts_each_arm_in_whatever_order_the_cases_finish(grades, random):
    judged = [
        [
            case(number, result, arm=arm, false_alarm_count=alarms)
            for arm, (result, alarms) in zip(("old", "new"), both, strict=True)
        ]
        for number, both in enumerate(grades, 1)
    ]
    events = [event("case", cases=cases) for cases in random.sample(judged, len(judged))]
    card = fold(RUNNING, [event("chosen", planned=2 * len(grades)), *events]).scorecard

    def counts(grades):
        results = {name: [result for result, _ in grades].count(name) for name in RESULTS}
        return {"cases": len(grades), "false_alarms": sum(alarms for _, alarms in grades), **results}

    old, new = zip(*grades, strict=True)
    assert card.results == [each for cases in judged for each in cases]
    assert {arm: dict(score) for arm, score in card.arms.items()} == {"old": counts(old), "new": counts(new)}
    assert card.model_dump(include=set(Score.model_fields)) == counts(old + new)


@st.composite
def unfinished_runs(draw):
    """The events of some phases, up to any point."""
    events = []
    for phase in range(1, draw(st.integers(1, 3)) + 1):
        events.append(event("phase", phase=phase))
        events.append(event("injected", phase=phase, injection=injection(f"phase-{phase}/inject")))
        for partial in draw(st.lists(st.booleans(), min_size=1, max_size=3)):
            events.append(captured(len(events), phase, partial))
        events.append(event("verdict", phase=phase, judgement=JUDGEMENT))
        events.append(event("judged", phase=phase, result=FAILED))
    return events[: draw(st.integers(1, len(events)))]


@given(unfinished_runs())
def test_a_run_that_ends_at_any_point_keeps_all_it_had_and_leaves_no_phase_open(events):
    run = fold(CANCELLED, events)
    results = ["failed" for each in events if each.result]
    started = [each.phase for each in events if each.type == "phase"]
    assert [each.outcome for each in run.phases] == results + ["incomplete"] * (len(started) - len(results))
    assert all(each.finished_at for each in run.phases)
    assert [(phase.number, each) for phase in run.phases for each in phase.captures] == [
        (each.phase, each.capture) for each in events if each.capture
    ]
    assert run.injections == [each.injection for each in events if each.injection]


@given(unfinished_runs())
def test_stored_events_fold_to_the_same_document_every_time(events):
    stored = [each.model_dump_json(exclude_defaults=True) for each in events]
    first = fold(RUNNING, events).model_dump_json()
    assert fold(RUNNING, events).model_dump_json() == first
    assert fold(RUNNING, map(Event.model_validate_json, stored)).model_dump_json() == first
