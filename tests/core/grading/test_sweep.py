import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultwright.errors import Unproved
from faultwright.grading.phase import Grade, Naming, grade_capture
from faultwright.grading.sweep import (
    CaseResult,
    case_expectation,
    classify,
    credit_other_names,
    is_mismatch,
    shortfall,
    without_notes,
)
from faultwright.grading.verdict import Verdict
from faultwright.plugins.referee import Decline, Finding, Report
from faultwright.records.events import Case

OWN, OTHER, NOTE = Finding("fan", "is absent"), Finding("pump", "is hot"), Finding("fan", "is odd", note=True)
DECLINED = (Decline("fan", "too few samples"),)
QUIET = "a finding names it, but the referee exited 0"


def classified(verdict, untrusted=None):
    verdict = without_notes(credit_other_names(verdict, "fan", ["/fans/0"], str.casefold))
    graded = grade_capture(case_expectation("fan"), verdict, Naming(faulted=["fan"]))
    grade = Grade(graded.mismatches, graded.unproved, untrusted if graded.silent else None)
    return classify(grade, graded.verdict, "fan")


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
        (saying(exit_code=0), CaseResult("missed", None, [])),
        (saying(OWN, exit_code=0), CaseResult("missed", QUIET, [])),
        (saying(OWN, OTHER, declines=DECLINED, exit_code=0), CaseResult("missed", QUIET, ["pump"], 1)),
        (saying(NOTE), CaseResult("missed", None, [])),
        (saying(NOTE, OTHER), CaseResult("missed", None, ["pump"], 1)),
        (saying(declines=DECLINED), CaseResult("declined", "too few samples", [])),
        (saying(declines=(Decline("pump", "later"),)), CaseResult("missed", None, [])),
    ],
)
def test_a_case_is_classified_by_what_was_said_of_its_entity(verdict, expected):
    assert classified(verdict) == expected


@pytest.mark.parametrize(
    ("verdict", "untrusted", "cause"),
    [
        (saying(OWN, exit_code=2, partial=True), None, "(exit 2): its capture is partial"),
        (saying(OWN, exit_code=2, said="no config"), None, "(exit 2): no config"),
        (saying(exit_code=0), "it was never fetched", "untrusted: it was never fetched"),
        (saying(NOTE), "it was never fetched", "untrusted: it was never fetched"),
        (saying(OTHER, declines=DECLINED), "it was never fetched", "untrusted: it was never fetched"),
    ],
)
def test_a_case_that_proves_nothing_says_why(verdict, untrusted, cause):
    result = classified(verdict, untrusted)
    assert result.result == "incomplete" and result.detail.endswith(cause)


def test_a_finding_needs_no_trusted_stimulus():
    assert classified(saying(OWN), untrusted="it was never fetched").result == "caught"


def test_false_alarms_are_all_counted_and_only_the_first_are_listed():
    result = classified(saying(*(Finding(f"pump {number}", "is hot") for number in range(9))))
    assert (len(result.false_alarms), result.false_alarm_count) == (5, 9)


def cases(words, arm=None):
    """From words such as `caught`, `missed?` for a known miss and `caught!` for one with a false alarm."""
    return [
        Case(
            number=number,
            entity=f"e{number}",
            fault="remove",
            arm=arm,
            result=word.strip("?!"),
            known="?" in word,
            false_alarms=["pump"] * ("!" in word),
            false_alarm_count=int("!" in word),
        )
        for number, word in enumerate(words.split(), 1)
    ]


@pytest.mark.parametrize(
    ("words", "minimum", "problem"),
    [
        ("caught caught", None, None),
        ("caught declined", None, None),
        ("caught missed?", None, None),
        ("caught missed caught", None, "1 of 3 cases missed: remove e2"),
        ("missed", None, "1 of 1 case missed: remove e1"),
        ("caught missed caught", 0.6, None),
        ("caught missed caught", 2 / 3, None),
        ("caught missed caught", 0.7, "caught 2 of 3 cases, less than the minimum of 0.7"),
        ("caught declined", 0.9, "caught 1 of 2 cases, less than the minimum of 0.9"),
        ("caught missed? declined?", 1, None),
        ("caught! caught", 0.1, "1 false alarm, on pump"),
        ("missed?! caught", None, "1 false alarm, on pump"),
    ],
)
def test_why_a_sweep_fails(words, minimum, problem):
    assert shortfall(cases(words), minimum) == problem


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("caught incomplete missed", "1 of 3 cases proved nothing. remove e2"),
        ("declined", "caught nothing"),
        ("missed? declined", "caught nothing"),
    ],
)
def test_a_sweep_that_proves_nothing_neither_passes_nor_fails(words, cause):
    with pytest.raises(Unproved, match=cause):
        shortfall(cases(words), None)


def test_each_arm_must_pass_by_itself():
    both = [*cases("caught caught", "new"), *cases("caught missed", "old")]
    assert shortfall(both, 0.75) == "[old] caught 1 of 2 cases, less than the minimum of 0.75"
    with pytest.raises(Unproved, match="caught nothing"):
        shortfall([*cases("caught", "new"), *cases("declined", "old")], None)


WORDS = ["caught", "caught", "caught?", "caught!", "missed", "missed?", "declined", "incomplete"]
sweeps = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6)
minimums = st.none() | st.floats(0.01, 1)


def passes(words, minimum):
    try:
        return shortfall(cases(" ".join(words)), minimum) is None
    except Unproved:
        return False


@given(sweeps, minimums)
def test_a_pass_needs_a_catch_and_allows_no_false_alarm_or_incomplete_case(words, minimum):
    spoilt = "incomplete" in words or "caught!" in words or not any("caught" in word for word in words)
    if spoilt:
        assert not passes(words, minimum)
    elif minimum is None:
        assert passes(words, minimum) == (not any(map(is_mismatch, cases(" ".join(words)))))


@given(sweeps, minimums, st.data())
def test_neither_the_order_of_cases_nor_one_more_catch_makes_a_sweep_fail(words, minimum, data):
    assert passes(data.draw(st.permutations(words)), minimum) == passes(words, minimum)
    assert passes([*words, "caught"], minimum) >= passes(words, minimum)
