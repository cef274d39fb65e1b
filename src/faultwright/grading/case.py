"""Classifies one case of a sweep: what the referee made of one fault on one entity."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from faultwright.grading.phase import Grade
from faultwright.grading.verdict import Verdict, rename_subjects
from faultwright.plugins.referee import Finding
from faultwright.records.events import CaseOutcome, MissCause, Stimulus
from faultwright.scenario.expectations import Findings, RefereeExpectation
from faultwright.syntax.fields import show_duration
from faultwright.wording import clip

_LISTED_FALSE_ALARMS = 5
_LISTED_CHANGES = 3


@dataclass(frozen=True)
class CaseResult:
    result: CaseOutcome
    detail: str | None = None
    false_alarms: Sequence[str] = ()
    false_alarm_count: int = 0
    why: MissCause | None = None
    after: float | None = None
    detectors: Sequence[str] = ()
    inferred: bool = False


@dataclass(frozen=True, kw_only=True)
class Shown:
    """What one arm was shown in a case."""

    entity: str
    action: str
    """The fault, with the value that was set."""
    stimulus: Stimulus
    related: Collection[str] = ()
    not_judged: str | None = None
    """Why the arm's mode does not judge this fault, if it does not."""
    infers_names: bool = False
    """The profile works out what an alarm names, which may then be wrong."""
    within: float | None = None
    selective: bool = False
    """The referee reads only what it chooses to. Any other is expected to have fetched every entity."""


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


def classify(grade: Grade, verdict: Verdict, shown: Shown) -> CaseResult:
    """A case's result, from its grade against `case_expectation` and the verdict that was graded.

    `noticed` holds only once `confirm_noticed` agrees, and on equipment so does a catch that is `inferred`.
    """
    if grade.unproved:
        gave_up = f"the referee could not complete (exit 2): {verdict.trouble or 'it gave no cause'}"
        return CaseResult("incomplete", gave_up if verdict.exit_code == 2 else grade.unproved)
    flagged = sorted((each for each in verdict.report.findings if not each.note), key=lambda f: f.after or 0)
    own = [each for each in flagged if each.subject == shown.entity and not each.unnamed]
    vague = [each for each in flagged if each.unnamed or each.subject in shown.related]
    excused = {shown.entity, *(each.subject for each in vague)}
    others = list(dict.fromkeys(each.subject for each in flagged if each.subject not in excused))
    listed = [clip(name, 200) for name in others[:_LISTED_FALSE_ALARMS]]
    result = _result(grade, verdict, shown, own[0] if own else None, vague[0] if vague else None)
    if result.result in ("caught", "noticed"):
        result = _timed(result, own or vague, shown)
        result = replace(result, inferred=bool(own) and all(each.inferred for each in own))
    return replace(result, false_alarms=listed, false_alarm_count=len(others))


def confirm_noticed(noticed: CaseResult, after_undo: Verdict | str) -> CaseResult:
    """`after_undo` is the verdict on the substrate without the fault, or why there is none."""
    if isinstance(after_undo, str):
        doubt = f"it is not known whether that clears on undo: {after_undo}"
    elif after_undo.exit_code:
        doubt = "the referee was not quiet after the undo either, so it may just be broken"
    else:
        return noticed
    return replace(noticed, result="incomplete", detail=f"{_vague_alarm(noticed.detail or '')}, and {doubt}")


def _timed(result: CaseResult, findings: Sequence[Finding], shown: Shown) -> CaseResult:
    """`findings` are those that detected the fault, earliest first."""
    if (after := findings[0].after) is None:
        return result
    if shown.within is not None and after > shown.within:
        late = f"{result.detail}, and the sweep allows {show_duration(shown.within)}"
        result = _miss(shown, "late", late)
    return replace(result, after=after, detectors=list(dict.fromkeys(f.kind for f in findings if f.kind)))


def _result(
    grade: Grade, verdict: Verdict, shown: Shown, own: Finding | None, vague: Finding | None
) -> CaseResult:
    stimulus, changes = shown.stimulus, verdict.report.changes
    if own and verdict.exit_code == 1:
        if shown.infers_names and stimulus.fetched is False:
            # A monitor's lines are searched for names, and an error message may hold one too.
            said = clip(own.text, 200)
            return CaseResult("incomplete", f"an alarm names it ({said}), but the referee never fetched it")
        return CaseResult("caught", clip(own.text, 200))
    if own:
        return _miss(shown, "exit_0", f"a finding names it, but the referee exited {verdict.exit_code}")
    if vague and verdict.exit_code == 1:
        seen = bool(changes) if stimulus.fetched is None else stimulus.fetched
        unseen = None if seen else "it is not known whether the referee fetched what was faulted"
        if doubt := stimulus.doubt or unseen:
            return CaseResult("incomplete", f"{_vague_alarm(vague.text)}, and is untrusted: {doubt}")
        return CaseResult("noticed", clip(vague.text, 200))
    passed_over = shown.selective and stimulus.read_back and stimulus.fetched is False
    if grade.untrusted and not passed_over:
        return CaseResult("incomplete", f"the silence is untrusted: {grade.untrusted}")
    if decline := next((each for each in verdict.report.declines if each.subject == shown.entity), None):
        return CaseResult("declined", clip(decline.reason, 200))
    if passed_over or stimulus.indirectly:
        rest = ", only a summary above it" if stimulus.indirectly else ""
        return _miss(shown, "never_fetched", f"the referee never fetched it{rest}")
    if changes == ():
        return _miss(shown, "not_shown", "that changed nothing in what the referee is shown")
    said = "fetched it, and said nothing of it" if stimulus.fetched else "said nothing of it"
    if changes:
        said += f". It was shown: {', '.join(clip(each, 200) for each in changes[:_LISTED_CHANGES])}"
        said += ", and more" * (len(changes) > _LISTED_CHANGES)
    return _miss(shown, "not_judged" if shown.not_judged else "silent", f"the referee {said}")


def _miss(shown: Shown, why: MissCause, words: str) -> CaseResult:
    return CaseResult("missed", "; ".join(filter(None, [shown.action, words, shown.not_judged])), why=why)


def _vague_alarm(text: str) -> str:
    return f"an alarm does not name it ({clip(text, 200)})"
