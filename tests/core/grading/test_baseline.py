"""What counts of a verdict once the healthy captures' findings are taken out."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultwright.errors import Unproved
from faultwright.grading.baseline import beyond, check_usable, since
from faultwright.grading.verdict import Verdict, grade
from faultwright.plugins.referee import Decline, Finding, Report
from faultwright.scenario.expectations import RefereeExpectation

ABSENT, OTHER = Finding("a", "is absent", "absent"), Finding("b", "is absent", "absent")
HOT, HOTTER = Finding("a", "reads 71", "high"), Finding("a", "reads 74", "high")
NOTE = Finding("a", "is absent", "absent", note=True)


def verdict(*findings, exit_code=None):
    """It exits as an honest referee would, unless `exit_code` is given."""
    honest = int(any(not each.note for each in findings))
    return Verdict(honest if exit_code is None else exit_code, Report(findings, checked=3))


@pytest.mark.parametrize(
    ("findings", "known", "new"),
    [
        pytest.param([ABSENT], [], [ABSENT], id="a clean baseline hides nothing"),
        pytest.param([ABSENT], [ABSENT], [], id="the same finding"),
        pytest.param([], [ABSENT], [], id="a finding that was fixed"),
        pytest.param([ABSENT, OTHER], [ABSENT], [OTHER], id="another subject"),
        pytest.param([HOT], [ABSENT], [HOT], id="another kind on the same subject"),
        pytest.param([HOTTER], [HOT], [], id="a reading that moved"),
        pytest.param([ABSENT], [NOTE], [ABSENT], id="a note that became a finding"),
        pytest.param([ABSENT, ABSENT], [ABSENT], [ABSENT], id="a second of the same"),
        pytest.param([HOTTER, HOT], [HOT], [HOTTER], id="the same text is matched first"),
    ],
)
def test_a_known_finding_accounts_for_one_of_its_subject_and_kind(findings, known, new):
    assert beyond(findings, known) == new


@pytest.mark.parametrize(
    ("now", "healthy", "exit_code", "hidden"),
    [
        pytest.param(verdict(), verdict(ABSENT), 0, 0, id="fixed"),
        pytest.param(verdict(ABSENT), verdict(), 1, 0, id="new"),
        pytest.param(verdict(ABSENT), verdict(ABSENT), 0, 1, id="known"),
        pytest.param(verdict(ABSENT, OTHER), verdict(ABSENT), 1, 1, id="known and new"),
        pytest.param(verdict(OTHER, NOTE), verdict(OTHER), 0, 1, id="only a note is new"),
        pytest.param(verdict(NOTE), verdict(NOTE), 0, 0, id="a known note is not counted"),
        pytest.param(verdict(exit_code=1), verdict(exit_code=1), 1, 0, id="exit 1 without a finding"),
        pytest.param(verdict(ABSENT, exit_code=2), verdict(ABSENT), 2, 1, id="could not complete"),
        pytest.param(verdict(OTHER, exit_code=0), verdict(ABSENT), 0, 0, id="a wrong exit 0"),
    ],
)
def test_exit_1_becomes_0_only_if_the_baseline_hid_every_finding(now, healthy, exit_code, hidden):
    counted = since(now, healthy)
    assert (counted.exit_code, counted.hidden) == (exit_code, hidden)


def test_the_rest_of_the_verdict_is_kept():
    report = Report((ABSENT, OTHER), (Decline("c", "too hard"),), checked=2, declared=3, matched=1)
    now = Verdict(1, report, partial=True, said="slow")
    assert since(now, verdict(ABSENT)) == replace(now, report=replace(report, findings=(OTHER,)), hidden=1)


@pytest.mark.parametrize(
    ("findings", "wrong"), [({"names": "b", "only": True}, []), ({"names": "a"}, ["findings.names"])]
)
def test_a_hidden_finding_neither_breaks_nor_meets_an_expectation(findings, wrong):
    counted = since(verdict(ABSENT, OTHER), verdict(ABSENT))
    mismatches = grade(RefereeExpectation.model_validate({"findings": findings}), counted)
    assert [each.what for each in mismatches] == wrong


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"exit_code": 2}, "the referee exited 2"),
        ({"exit_code": 2, "said": "no such file"}, "no such file"),
        ({"partial": True}, "its capture is partial"),
        ({"exit_code": 2, "partial": True, "said": "no such file"}, "its capture is partial"),
        ({"report": Report(declared=3, matched=0)}, "none of the 3 declared subjects .* wrong config"),
        ({"report": Report(matched=0)}, "none of the declared subjects"),
    ],
)
@pytest.mark.parametrize("matched", [1, None])
def test_a_baseline_may_have_findings_but_must_leave_room_for_a_new_one(change, reason, matched):
    usable = Verdict(1, Report((ABSENT,), matched=matched))
    check_usable(usable)
    with pytest.raises(Unproved, match=reason):
        check_usable(replace(usable, **change))


some_findings = st.lists(
    st.builds(
        Finding,
        subject=st.sampled_from("ab"),
        text=st.sampled_from(["reads 1", "reads 2"]),
        kind=st.sampled_from([None, "high"]),
        note=st.booleans(),
    ),
    max_size=8,
)


def without_text(findings):
    return Counter(replace(each, text="") for each in findings)


@given(some_findings, some_findings)
def test_the_new_findings_are_the_surplus_of_each_subject_and_kind(findings, known):
    new = beyond(findings, known)
    assert without_text(new) == without_text(findings) - without_text(known)
    assert Counter(new) <= Counter(findings) - Counter(known)


@given(some_findings, some_findings)
def test_new_findings_keep_the_referees_order(findings, known):
    remaining = iter(findings)
    assert all(each in remaining for each in beyond(findings, known))


@given(some_findings, some_findings, st.randoms())
def test_a_baseline_never_hides_what_a_fault_added(known, added, random):
    findings = random.sample(known + added, len(known + added))
    counted = since(verdict(*findings), verdict(*known))
    assert Counter(counted.report.findings) == Counter(added)
    assert counted.exit_code == verdict(*added).exit_code
    assert counted.hidden == sum(not each.note for each in known)


def test_exit_1_with_a_new_traceback_and_only_known_findings_is_not_made_clean():
    logged = replace(verdict(ABSENT), tracebacks=frozenset({"no cache"}))
    assert since(logged, logged).exit_code == 0
    with pytest.raises(Unproved, match="may have crashed"):
        since(logged, verdict(ABSENT))
