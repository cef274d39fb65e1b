import pytest

from faultwright.errors import Unproved
from faultwright.grading.verdict import Verdict, grade
from faultwright.plugins.referee import Decline, Finding, Report
from faultwright.scenario.expectations import RefereeExpectation

FINDINGS = (
    Finding("Fan10", "is absent", "absent"),
    Finding("Inlet", "is stuck", "stuck"),
    Finding("Spare", "is undeclared", note=True),
)
FLAGGED = Verdict(1, Report(FINDINGS, (Decline("Fan2", "too_few_samples"),), checked=3))
CLEAN = Verdict(0, Report(checked=3))
IDLE = Verdict(0, Report(declines=(Decline("Fan2", "no_answer"),), checked=0, matched=0))
PARTIAL = Verdict(2, Report((Finding("(walk)", "verdict withheld"),)), partial=True)


def graded(expected, verdict):
    return grade(RefereeExpectation.model_validate(expected), verdict)


@pytest.mark.parametrize(
    ("verdict", "expected", "wrong"),
    [
        (CLEAN, {"exit": 0}, []),
        (CLEAN, {"exit": 1, "names": ["Fan1"]}, ["exit", "findings.names"]),
        (CLEAN, {"exit": 2}, ["exit"]),
        (CLEAN, {"not_names": ["Fan1"], "declines": {"not_names": ["Fan1"]}}, []),
        (FLAGGED, {"exit": 0}, ["exit"]),
        (FLAGGED, {"names": ["Fan10"], "not_names": ["Fan1", "Fan2"]}, []),
        (FLAGGED, {"names": ["Fan1", "fan10", "Fan2"]}, ["findings.names"] * 3),
        (FLAGGED, {"not_names": ["Fan10"]}, ["findings.not_names"]),
        (FLAGGED, {"finding": "absent", "names": ["Fan10"], "not_names": ["Inlet"]}, []),
        (FLAGGED, {"finding": "absent", "names": ["Inlet"]}, ["findings.names"]),
        (FLAGGED, {"finding": "absnet", "not_names": ["Inlet"]}, ["findings"]),
        (FLAGGED, {"findings": {"kind": "stuck", "names": ["Inlet"]}}, []),
        (FLAGGED, {"findings": {"kind": "stu"}}, ["findings"]),
        (FLAGGED, {"findings": {"names": ["Fan10", "Inlet"], "only": True}}, []),
        (FLAGGED, {"findings": {"names": ["Fan10"], "only": True}}, ["findings.only"]),
        (FLAGGED, {"declines": {"reason": "too_few_samples", "names": ["Fan2"]}}, []),
        (FLAGGED, {"declines": {"reason": "too_few"}}, ["declines"]),
        (FLAGGED, {"declines": {"names": ["Fan10"]}}, ["declines.names"]),
        (FLAGGED, {"declines": {"not_names": ["Fan2"]}}, ["declines.not_names"]),
        (FLAGGED, {"checked": 3}, []),
        (FLAGGED, {"checked": 0}, ["checked"]),
        (FLAGGED, {"checked": {"at_least": 3}}, []),
        (FLAGGED, {"checked": {"at_least": 4}}, ["checked"]),
        (IDLE, {"exit": 0, "checked": 0}, []),
        (IDLE, {"declines": {"names": ["Fan2"]}}, []),
        (IDLE, {"exit": 1}, ["exit"]),
        (PARTIAL, {"exit": 2}, []),
        (PARTIAL, {"exit": 2, "not_names": ["Fan1"]}, []),
        (PARTIAL, {"finding": "withheld", "not_names": ["Fan1"]}, []),
        (PARTIAL, {"exit": 2, "names": ["Fan1"]}, ["findings.names"]),
        (PARTIAL, {"exit": 2, "declines": {"names": ["Fan1"]}}, ["declines.names"]),
        (Verdict(2, Report(checked=2), partial=True), {"exit": 2, "declines": {"not_names": ["Fan1"]}}, []),
    ],
)
def test_mismatches_are_exactly_what_did_not_hold(verdict, expected, wrong):
    assert [mismatch.what for mismatch in graded(expected, verdict)] == wrong


@pytest.mark.parametrize(
    ("verdict", "expected", "cause"),
    [
        (IDLE, {"exit": 0}, "judged nothing"),
        (IDLE, {"not_names": ["Fan1"]}, "judged nothing"),
        (IDLE, {"declines": {"not_names": ["Fan1"]}}, "judged nothing"),
        (Verdict(1, Report(checked=0)), {"exit": 1}, "judged nothing"),
        (Verdict(0, Report()), {"checked": 0}, "how much it checked"),
        (Verdict(2, Report(), said="no config"), {"exit": 2}, "no fault explains.*no config"),
        (Verdict(3, Report(checked=3)), {"not_names": ["Fan1"]}, "exited 3"),
        (PARTIAL, {"exit": 0}, "does not expect exit 2"),
        (PARTIAL, {"not_names": ["Fan1"]}, "does not expect exit 2"),
        (PARTIAL, {"exit": 2, "declines": {"not_names": ["Fan1"]}}, "'declines' proves nothing"),
        (PARTIAL, {"finding": "withheld", "declines": {"not_names": ["Fan1"]}}, "'declines' proves nothing"),
        (PARTIAL, {"exit": 2, "checked": 0}, "how much it checked"),
    ],
)
def test_what_would_mean_nothing_is_unproved(verdict, expected, cause):
    with pytest.raises(Unproved, match=cause):
        graded(expected, verdict)


def test_missing_finding_says_that_its_subject_was_declined():
    [mismatch] = graded({"names": ["Fan2"]}, FLAGGED)
    assert mismatch.expected == "a finding on Fan2"
    assert mismatch.observed.endswith("Fan2 was not checked (too_few_samples)")
