from dataclasses import replace

import pytest

from faultwright.grading.baseline import since
from faultwright.grading.case import (
    CaseResult,
    Shown,
    case_expectation,
    classify,
    confirm_noticed,
    credit_other_names,
    without_notes,
)
from faultwright.grading.phase import Grade, Naming, grade_capture
from faultwright.grading.verdict import Verdict
from faultwright.plugins.referee import UNKNOWN, UNNAMED, Decline, Finding, Report
from faultwright.records.events import Stimulus

OWN, OTHER, NOTE = Finding("fan", "is absent"), Finding("pump", "is hot"), Finding("fan", "is odd", note=True)
ROLLUP = Finding(UNNAMED, "health is Critical", "CRITICAL", unnamed=True)
ABOVE = Finding("tray", "is degraded")
CANNOT_TELL = Finding(UNNAMED, "no data", UNKNOWN, unnamed=True)
DECLINED = (Decline("fan", "too few samples"),)
SEEN, UNFETCHED = Stimulus(read_back=True, fetched=True), Stimulus(read_back=True, fetched=False)
SILENT = CaseResult(
    "missed", "set fan to 0; the referee fetched it, and said nothing of it", [], why="silent"
)
QUIET = CaseResult("missed", "set fan to 0; a finding names it, but the referee exited 0", [], why="exit_0")
ON_PUMP = {"false_alarms": ["pump"], "false_alarm_count": 1}


def classified(verdict, stimulus=SEEN, **shown):
    verdict = without_notes(credit_other_names(verdict, "fan", ["/fans/0"], str.casefold))
    graded = grade_capture(case_expectation("fan"), verdict, Naming(faulted=["fan"]))
    grade = Grade(graded.mismatches, graded.unproved, stimulus.doubt if graded.silent else None)
    shown = Shown(entity="fan", action="set fan to 0", stimulus=stimulus, related=["tray"], **shown)
    return classify(grade, graded.verdict, shown)


def saying(*findings, declines=(), exit_code=1, **more):
    return Verdict(exit_code, Report(findings, declines), **more)


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        (saying(OWN), CaseResult("caught", "is absent", [])),
        (saying(Finding("FAN", "is gone")), CaseResult("caught", "is gone", [])),
        (saying(Finding("/fans/0", "is gone")), CaseResult("caught", "is gone", [])),
        (saying(OWN, declines=DECLINED), CaseResult("caught", "is absent", [])),
        (saying(OWN, OTHER, OTHER), CaseResult("caught", "is absent", ["pump"], 1)),
        (saying(ROLLUP, ABOVE, OWN), CaseResult("caught", "is absent", [])),
        (saying(ROLLUP), CaseResult("noticed", "health is Critical", [])),
        (saying(ABOVE), CaseResult("noticed", "is degraded", [])),
        (saying(ROLLUP, OTHER), CaseResult("noticed", "health is Critical", ["pump"], 1)),
        (saying(ROLLUP, exit_code=0), SILENT),
        (saying(exit_code=0), SILENT),
        (saying(OWN, exit_code=0), QUIET),
        (saying(OWN, OTHER, declines=DECLINED, exit_code=0), replace(QUIET, **ON_PUMP)),
        (saying(NOTE), SILENT),
        (saying(NOTE, OTHER), replace(SILENT, **ON_PUMP)),
        (saying(declines=DECLINED), CaseResult("declined", "too few samples", [])),
        (saying(declines=(Decline("pump", "later"),)), SILENT),
    ],
)
def test_a_case_is_classified_by_what_was_said_of_its_entity(verdict, expected):
    assert classified(verdict) == expected


@pytest.mark.parametrize(
    ("verdict", "stimulus", "cause"),
    [
        (saying(OWN, exit_code=2, partial=True), SEEN, "(exit 2): its capture is partial"),
        (saying(OWN, exit_code=2, said="no config"), SEEN, "(exit 2): no config"),
        (saying(OWN, CANNOT_TELL, exit_code=2, partial=True), SEEN, "(exit 2): it said UNKNOWN: no data"),
        (saying(exit_code=0), UNFETCHED, "untrusted: the referee never fetched what was faulted"),
        (saying(NOTE), UNFETCHED, "untrusted: the referee never fetched what was faulted"),
        (
            saying(OTHER, declines=DECLINED),
            UNFETCHED,
            "untrusted: the referee never fetched what was faulted",
        ),
        (saying(ROLLUP), UNFETCHED, "untrusted: the referee never fetched what was faulted"),
        (saying(ABOVE), Stimulus(read_back=True), "not known whether the referee fetched what was faulted"),
        (saying(ROLLUP), Stimulus(read_back=False, fetched=True), "the fault was not on the substrate"),
    ],
)
def test_a_case_that_proves_nothing_says_why(verdict, stimulus, cause):
    result = classified(verdict, stimulus)
    assert result.result == "incomplete" and result.detail.endswith(cause)


def test_a_finding_needs_no_trusted_stimulus():
    assert classified(saying(OWN), UNFETCHED).result == "caught"


def test_a_monitor_gets_no_credit_for_naming_what_it_never_fetched():
    assert classified(saying(OWN), UNFETCHED, infers_names=True, selective=True).result == "incomplete"


@pytest.mark.parametrize(
    ("stimulus", "shown", "why", "words"),
    [
        (UNFETCHED, {"selective": True}, "never_fetched", "the referee never fetched it"),
        (
            Stimulus(read_back=True, fetched=True, indirectly=True),
            {},
            "never_fetched",
            "the referee never fetched it, only a summary above it",
        ),
        (Stimulus(read_back=True), {}, "silent", "the referee said nothing of it"),
        (
            SEEN,
            {"not_judged": "count mode does not judge 'set'"},
            "not_judged",
            "the referee fetched it, and said nothing of it; count mode does not judge 'set'",
        ),
    ],
)
def test_a_miss_says_what_was_set_and_why_it_was_missed(stimulus, shown, why, words):
    result = classified(saying(exit_code=0), stimulus, **shown)
    assert result == CaseResult("missed", f"set fan to 0; {words}", [], why=why)


@pytest.mark.parametrize("read_back", [None, False])
def test_a_monitor_is_not_blamed_for_a_fault_that_may_not_have_been_there(read_back):
    stimulus = Stimulus(read_back=read_back, fetched=False)
    assert classified(saying(exit_code=0), stimulus, selective=True).result == "incomplete"


@pytest.mark.parametrize(
    ("after_undo", "result"),
    [
        (saying(exit_code=0), "noticed"),
        (saying(ROLLUP), "incomplete"),
        (saying(OTHER), "incomplete"),
        (saying(CANNOT_TELL, exit_code=2), "incomplete"),
        ("it hung", "incomplete"),
    ],
)
def test_an_alarm_that_names_nothing_counts_only_if_it_clears_on_undo(after_undo, result):
    assert confirm_noticed(classified(saying(ROLLUP)), after_undo).result == result


@pytest.mark.parametrize(
    ("added", "result"),
    [
        ((), "missed"),
        ((OWN,), "caught"),
        ((ROLLUP,), "noticed"),
        ((Finding("fan", "timed out", UNKNOWN),), "incomplete"),
    ],
)
def test_only_what_it_adds_counts_for_a_monitor_that_can_never_tell(added, result):
    healthy = saying(CANNOT_TELL, exit_code=2, partial=True)
    assert classified(since(saying(CANNOT_TELL, *added, exit_code=2, partial=True), healthy)).result == result


def test_false_alarms_are_all_counted_and_only_the_first_are_listed():
    result = classified(saying(*(Finding(f"pump {number}", "is hot") for number in range(9))))
    assert (len(result.false_alarms), result.false_alarm_count) == (5, 9)
