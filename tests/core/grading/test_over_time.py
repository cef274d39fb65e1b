"""`within`, `throughout` and `outages`.

A phase is written as one mark for each capture, ten seconds apart. At `+` the expectation holds, at `-` it
does not, and `o` is an outage.
"""

import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultwright.errors import Unproved
from faultwright.grading.over_time import CaptureVerdict, PhaseTally, last_to_judge
from faultwright.records.events import Judgement, Mismatch
from faultwright.scenario.expectations import RefereeExpectation

START = datetime(2026, 1, 1, tzinfo=UTC)
JUDGEMENT = Judgement(referee="eye", mode="look", exit_code=0, first_capture=1, last_capture=1, report="0")
STEADY = {"throughout": True}


def expecting(keys):
    return RefereeExpectation.model_validate({"exit": 0, **keys})


def captures_of(marks):
    return [(START + timedelta(seconds=10 * index), mark == "o") for index, mark in enumerate(marks)]


def tally_of(expected, marks, silent_at=()):
    """Judge the captures that the module asks for, as a lab host does. Returns their positions too."""
    tally, judged = PhaseTally(), []

    def judge(position):
        nonlocal tally
        mark = marks[position - 1]
        if mark == "o" and expected.exit != 2:
            raise Unproved("the referee was handed a partial capture")
        held = mark == ("o" if expected.exit == 2 else "+")
        mismatches = [] if held else [Mismatch(what="exit", expected="right", observed=f"capture {position}")]
        verdict = CaptureVerdict(
            position=position, judgement=JUDGEMENT, mismatches=mismatches, silent=position in silent_at
        )
        # The tally goes through the journal between two captures.
        tally = PhaseTally.model_validate_json(tally.after(expected, verdict).model_dump_json())
        judged.append(position)

    for position, mark in enumerate(marks, 1):
        if tally.wants(expected, position) and (mark != "o" or expected.exit == 2):
            judge(position)
    if (last := last_to_judge(expected, captures_of(marks))) not in judged:
        judge(last)
    return tally, judged


def mismatches_of(keys, marks):
    expected = expecting(keys)
    return tally_of(expected, marks)[0].conclude(expected, captures_of(marks))


def outcome_of(keys, marks):
    try:
        return "failed" if mismatches_of(keys, marks) else "passed"
    except Unproved:
        return "incomplete"


@pytest.mark.parametrize(
    ("keys", "marks"),
    [
        ({}, "--+"),
        ({}, "o+"),
        ({"within": 2}, "+++"),
        ({"within": 2}, "-++"),
        ({"within": 2}, "o++"),
        ({"within": 1}, "+-+"),
        (STEADY, "+++"),
        ({"within": 2, **STEADY}, "-++"),
        ({"within": 2, **STEADY}, "o++"),
        ({"outages": 2, **STEADY}, "+oo+"),
        ({"outages": 1, **STEADY}, "++o"),
        ({"outages": 0}, "-+"),
        ({"outages": {"longest": "20s"}, **STEADY}, "oo+oo+"),
        ({"exit": 2, **STEADY}, "ooo"),
        ({"exit": 2, "within": 2}, "+o"),
    ],
    ids=str,
)
def test_an_expectation_holds(keys, marks):
    assert mismatches_of(keys, marks) == []


@pytest.mark.parametrize(
    ("keys", "marks", "what", "observed"),
    [
        ({}, "++-", "exit", "capture 3"),
        ({"outages": 1}, "+-o", "exit", "capture 2"),
        ({"within": 1}, "-+", "exit within 1 capture", "capture 1"),
        ({"within": 2}, "--+", "exit within 2 captures", "capture 2"),
        ({"within": 2}, "--o+", "exit within 2 captures", "capture 2"),
        ({"within": 2}, "+-", "exit at capture 2 of the phase", "capture 2"),
        (STEADY, "+-+", "exit at capture 2 of the phase", "capture 2"),
        (STEADY, "--+", "exit at capture 1 of the phase, and 1 more", "capture 1"),
        (STEADY, "+-+--", "exit at capture 2 of the phase, and 2 more", "capture 2"),
        ({"within": 2, **STEADY}, "-+-+", "exit at capture 3 of the phase", "capture 3"),
        ({"exit": 2, **STEADY}, "o+o", "exit at capture 2 of the phase", "capture 2"),
        ({"exit": 2, "within": 2}, "++o", "exit within 2 captures", "capture 2"),
    ],
    ids=str,
)
def test_a_mismatch_names_the_capture_that_decided(keys, marks, what, observed):
    assert [(each.what, each.observed) for each in mismatches_of(keys, marks)] == [(what, observed)]


@pytest.mark.parametrize(
    ("outages", "marks", "words"),
    [
        (0, "o+", [("at most 0 partial captures", "1 of 2")]),
        (1, "o+o", [("at most 1 partial capture", "2 of 3")]),
        ({"longest": "9s"}, "o+", [("none longer than 9s", "one of 10s")]),
        ({"longest": "15s"}, "oo+o+", [("none longer than 15s", "one of 20s")]),
        ({"longest": "15s"}, "+ooo", [("none longer than 15s", "one of 20s")]),
        (
            {"at_most": 1, "longest": "15s"},
            "oo+",
            [("at most 1 partial capture", "2 of 3"), ("none longer than 15s", "one of 20s")],
        ),
    ],
    ids=str,
)
def test_too_many_or_too_long_outages_are_a_mismatch(outages, marks, words):
    found = mismatches_of({"outages": outages, **STEADY}, marks)
    assert [(each.what, each.expected, each.observed) for each in found] == [
        ("outages", *two) for two in words
    ]


@pytest.mark.parametrize(
    ("keys", "marks", "whats"),
    [
        ({"within": 1}, "-o+", ["outages", "exit within 1 capture"]),
        (STEADY, "-o+", ["outages", "exit at capture 1 of the phase"]),
    ],
    ids=str,
)
def test_an_outage_and_a_wrong_verdict_are_both_reported(keys, marks, whats):
    assert [each.what for each in mismatches_of({"outages": 0, **keys}, marks)] == whats


@pytest.mark.parametrize(
    ("keys", "marks", "reason"),
    [
        ({"within": 2}, "o-", "an outage took some of the 2 captures"),
        ({"within": 2}, "-o+", "an outage took some of the 2 captures"),
        ({"within": 2}, "oo+", "an outage took some of the 2 captures"),
        (STEADY, "o+", "state 'outages'"),
        (STEADY, "-o+o+", "2 of 5 captures found an outage, the first at capture 2"),
        ({"within": 2, **STEADY}, "o+o+", "1 of 4 captures found an outage, the first at capture 3"),
        ({"outages": {"longest": "1h"}, **STEADY}, "+o", "ended during an outage"),
        ({"outages": 5, **STEADY}, "o", "every capture"),
        ({"outages": 5}, "oo", "every capture"),
    ],
    ids=str,
)
def test_an_outage_that_may_explain_the_result_proves_nothing(keys, marks, reason):
    with pytest.raises(Unproved, match=reason):
        mismatches_of(keys, marks)


@pytest.mark.parametrize(
    ("keys", "marks", "judged", "first_held"),
    [
        ({}, "++++", [4], None),
        ({"outages": 2}, "++oo", [2], None),
        ({"within": 3}, "-++++", [1, 2, 5], 2),
        ({"within": 2}, "----+", [1, 2, 5], None),
        ({"within": 2, **STEADY}, "+++", [1, 2, 3], 1),
        ({"outages": 2, **STEADY}, "+o+o", [1, 3], None),
    ],
    ids=str,
)
def test_only_the_captures_that_can_decide_are_judged(keys, marks, judged, first_held):
    tally, positions = tally_of(expecting(keys), marks)
    assert (positions, tally.first_held) == (judged, first_held)


@pytest.mark.parametrize(
    ("keys", "marks", "deciding"),
    [
        ({}, "+++", 3),
        ({}, "++-", 3),
        ({"within": 2}, "-++", 3),
        ({"within": 2}, "---", 2),
        ({"within": 2, **STEADY}, "-+-+", 3),
        (STEADY, "+--+", 2),
        ({"outages": 0, **STEADY}, "+o+", 3),
    ],
    ids=str,
)
def test_a_result_rests_on_silence_only_if_the_deciding_verdict_was_silent(keys, marks, deciding):
    def rests_on_silence(position):
        tally, _ = tally_of(expecting(keys), marks, silent_at=[position])
        return tally.silent(mismatches_of(keys, marks))

    assert [position for position in range(1, len(marks) + 1) if rests_on_silence(position)] == [deciding]


@st.composite
def phases(draw, marks="++-o"):
    """An expectation's keys, and a phase's marks."""
    phase = "".join(draw(st.lists(st.sampled_from(marks), min_size=1, max_size=7)))
    limits = {"at_most": st.integers(0, 3), "longest": st.sampled_from([5, 10, 20, 3600])}
    optional = {
        "within": st.integers(1, len(phase)),
        "throughout": st.just(True),
        "outages": st.fixed_dictionaries({}, optional=limits).filter(bool),
    }
    return draw(st.fixed_dictionaries({}, optional=optional)), phase


def model(keys, marks):
    """The outcome, worked out from the whole phase at once and with no tally."""
    within, throughout, limits = keys.get("within"), keys.get("throughout"), keys.get("outages", {})
    whole = marks.replace("o", "")
    if not whole or (marks.endswith("o") and not (throughout or limits)):
        return "incomplete"
    if within and "+" not in marks[:within]:
        return "incomplete" if "o" in marks[:within] else "failed"
    rest = marks[marks.index("+") :] if within else marks
    if throughout and "o" in rest and not limits:
        return "incomplete"
    # An outage lasts until the next whole capture, or else until the last capture.
    lengths = [10 * (len(outage) - (not after)) for outage, after in re.findall("(o+)(.?)", marks)]
    if (
        ("-" in rest if throughout else whole.endswith("-"))
        or marks.count("o") > limits.get("at_most", len(marks))
        or any(length > limits.get("longest", length) for length in lengths)
    ):
        return "failed"
    return "incomplete" if "longest" in limits and marks.endswith("o") else "passed"


@settings(max_examples=400)
@given(phases())
def test_the_tally_agrees_with_a_model_that_sees_the_whole_phase(phase):
    assert outcome_of(*phase) == model(*phase)


@given(phases(marks="+o"))
def test_an_outage_is_never_blamed_on_the_referee(phase):
    try:
        mismatches = mismatches_of(*phase)
    except Unproved:
        assert "o" in phase[1]
    else:
        assert {each.what for each in mismatches} <= {"outages"}


@given(phases(marks="+-"))
def test_a_phase_without_an_outage_always_gets_a_verdict(phase):
    assert outcome_of(*phase) != "incomplete"


@given(phases(marks="-o"))
def test_a_referee_that_was_never_right_never_passes(phase):
    assert outcome_of(*phase) != "passed"


@pytest.mark.parametrize(
    ("marks", "late", "expected"),
    [
        ("+o+", {3: 60}, "unknown"),
        ("+++", {2: 60}, "unknown"),
        ("+++", {2: 5}, "held"),
        ("+o++", {4: 2}, "held"),
        ("+oo+", {4: 60}, "exceeded"),
    ],
)
def test_the_longest_outage_is_not_judged_by_time_in_which_nobody_watched(marks, late, expected):
    wanted = expecting({"outages": {"longest": "15s"}})
    captures = [
        (at + timedelta(seconds=sum(seconds for n, seconds in late.items() if n <= position)), partial)
        for position, (at, partial) in enumerate(captures_of(marks), 1)
    ]
    try:
        found = "exceeded" if tally_of(wanted, marks)[0].conclude(wanted, captures, late) else "held"
    except Unproved:
        found = "unknown"
    assert found == expected
