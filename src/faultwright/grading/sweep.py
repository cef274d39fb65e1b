"""Scores a sweep: each case by its verdict, and the whole by its cases. It is pure."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from faultwright.errors import Unproved
from faultwright.grading.verdict import Verdict
from faultwright.records.events import Case, Stimulus
from faultwright.records.run import tally
from faultwright.wording import clip, count, listing


def classify(
    verdict: Verdict, entity: str, touched: Collection[str], stimulus: Stimulus, key: Callable[[str], str]
) -> dict[str, Any]:
    """A case's result, from a verdict without the baseline's findings.

    `touched` are the entity's other names.
    """
    if verdict.exit_code == 2:
        cause = "its capture is partial" if verdict.partial else verdict.said or "it gave no cause"
        return {"result": "incomplete", "detail": f"the referee could not complete (exit 2): {cause}"}
    own = {key(name) for name in (entity, *touched)}
    flagged = [finding for finding in verdict.report.findings if not finding.note]
    others = list(dict.fromkeys(each.subject for each in flagged if key(each.subject) not in own))
    alarms = {"false_alarms": [clip(name, 200) for name in others[:5]], "false_alarm_count": len(others)}
    if finding := next((each for each in flagged if key(each.subject) in own), None):
        return {"result": "caught", "detail": clip(finding.text, 200), **alarms}
    if stimulus.doubt:
        return {"result": "incomplete", "detail": f"the silence is untrusted: {stimulus.doubt}", **alarms}
    if decline := next((each for each in verdict.report.declines if key(each.subject) in own), None):
        return {"result": "declined", "detail": clip(decline.reason, 200), **alarms}
    return {"result": "missed", **alarms}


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
    if score.false_alarms:
        blamed = dict.fromkeys(name for case in cases for name in case.false_alarms)
        problems.append(f"{count(score.false_alarms, 'false alarm')}, on {listing(blamed, 5)}")
    return problems
