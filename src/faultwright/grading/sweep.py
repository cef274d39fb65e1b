"""Scores a sweep: each case by its grade, and the whole by its cases."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from faultwright.errors import Unproved
from faultwright.grading.phase import Grade
from faultwright.grading.verdict import Verdict, rename_subjects
from faultwright.records.events import Case, CaseOutcome
from faultwright.records.run import tally
from faultwright.scenario.expectations import Findings, RefereeExpectation
from faultwright.wording import clip, count, listing

_LISTED_FALSE_ALARMS = 5


@dataclass(frozen=True)
class CaseResult:
    result: CaseOutcome
    detail: str | None = None
    false_alarms: Sequence[str] = ()
    false_alarm_count: int = 0


def case_expectation(entity: str) -> RefereeExpectation:
    """What every case expects: the referee exits 1, and flags this entity and no other."""
    # The name is the substrate's, so the limits on what a scenario may write do not apply to it.
    findings = Findings.model_construct(names=(entity,), only=True)
    return RefereeExpectation.model_construct(exit=1, findings=findings)


def credit_other_names(
    verdict: Verdict, entity: str, others: Collection[str], key: Callable[[str], str]
) -> Verdict:
    """The verdict with the entity's other names, such as its address, replaced by `entity`."""
    own = {key(name) for name in (entity, *others)}
    return rename_subjects(verdict, lambda subject: entity if key(subject) in own else subject)


def without_notes(verdict: Verdict) -> Verdict:
    """A note is only for information, so it cannot catch a fault."""
    findings = tuple(each for each in verdict.report.findings if not each.note)
    return replace(verdict, report=replace(verdict.report, findings=findings))


def classify(grade: Grade, verdict: Verdict, entity: str) -> CaseResult:
    """A case's result, from its grade against `case_expectation` and the verdict that was graded."""
    if grade.unproved:
        cause = "its capture is partial" if verdict.partial else verdict.said or "it gave no cause"
        gave_up = f"the referee could not complete (exit 2): {cause}"
        return CaseResult("incomplete", gave_up if verdict.exit_code == 2 else grade.unproved)
    flagged = [finding for finding in verdict.report.findings if not finding.note]
    others = list(dict.fromkeys(each.subject for each in flagged if each.subject != entity))
    missed = CaseResult(
        "missed", None, [clip(name, 200) for name in others[:_LISTED_FALSE_ALARMS]], len(others)
    )
    finding = next((each for each in flagged if each.subject == entity), None)
    if finding and all(each.what == "findings.only" for each in grade.mismatches):
        return replace(missed, result="caught", detail=clip(finding.text, 200))
    if finding:
        return replace(missed, detail=f"a finding names it, but the referee exited {verdict.exit_code}")
    if grade.untrusted:
        return replace(missed, result="incomplete", detail=f"the silence is untrusted: {grade.untrusted}")
    if decline := next((each for each in verdict.report.declines if each.subject == entity), None):
        return replace(missed, result="declined", detail=clip(decline.reason, 200))
    return missed


def is_mismatch(case: Case) -> bool:
    return bool(case.false_alarm_count) or (case.result == "missed" and not case.known)


def shortfall(cases: Sequence[Case], minimum: float | None) -> str | None:
    """Why the sweep fails, or None. Each arm must pass. Raises `Unproved` where a pass would mean nothing."""
    if unproved := [case for case in cases if case.result == "incomplete"]:
        first = unproved[0]
        raise Unproved(
            f"{len(unproved)} of {count(len(cases), 'case')} proved nothing. {first.title}: {first.detail}"
        )
    arms = {
        case.arm: [each for each in cases if each.arm == case.arm]
        for case in {c.arm: c for c in cases}.values()
    }
    problems = [
        f"[{arm}] {problem}" if arm else problem
        for arm, own in arms.items()
        for problem in _problems(own, minimum)
    ]
    if not problems and not all(tally(own).caught for own in arms.values()):
        raise Unproved("the referee caught nothing: every case was declined or is a known miss")
    return "; ".join(problems) or None


def _problems(cases: Sequence[Case], minimum: float | None) -> list[str]:
    score, problems = tally(cases), []
    counted = [case for case in cases if not (case.known and case.result != "caught")]
    missed = [f"{case.fault} {case.entity}" for case in counted if case.result == "missed"]
    if minimum is None and missed:
        problems.append(f"{len(missed)} of {count(score.cases, 'case')} missed: {listing(missed, 5)}")
    if minimum is not None and score.caught < minimum * len(counted) - 1e-9:
        problems.append(
            f"caught {score.caught} of {count(len(counted), 'case')}, less than the minimum of {minimum:.4g}"
        )
    if problems and (quiet := sum(bool(case.result == "missed" and case.detail) for case in counted)):
        problems.append(f"in {count(quiet, 'case')} a finding named the entity, but the referee exited 0")
    if score.false_alarms:
        blamed = dict.fromkeys(name for case in cases for name in case.false_alarms)
        problems.append(f"{count(score.false_alarms, 'false alarm')}, on {listing(blamed, 5)}")
    return problems
