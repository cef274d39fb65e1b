import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultwright.errors import Unproved
from faultwright.grading.sweep import (
    is_mismatch,
    shortfall,
)
from faultwright.records.events import Case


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
