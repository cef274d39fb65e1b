"""The step that grades a phase, and the one that asks a person whether to go on after a mismatch."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from faultwright.errors import Unproved
from faultwright.grading.phase import Grade
from faultwright.protocol.step_outcome import Complete, Proceed, StepOutcome
from faultwright.protocol.workflow import Step, StepRequest
from faultwright.records.event_types import PhaseJudged
from faultwright.records.events import Decision, Detection, Outcome, PhaseResult, Question, Stimulus
from faultwright.records.wire import updated
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.wording import count
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.judging.grader import ArmGrade, expectations
from faultwright_worker.lab.judging.healthy_phase import close_healthy_phase
from faultwright_worker.lab.judging.own_expectations import doubted, needs_confirming
from faultwright_worker.lab.processes.together import together
from faultwright_worker.lab.step_errors import NeedsDecision
from faultwright_worker.lab.steps.context import PhaseContext, StepContext

T = TypeVar("T")

_WITHOUT_MISMATCH: dict[Outcome | None, str] = {"passed": "held", None: "nothing to evaluate"}


def judge(context: StepContext, request: StepRequest) -> Proceed | Complete:
    plan, step = context.plan, request.step
    phase = plan.phase(step.phase)
    if later := context.await_due(step):
        return later
    result = while_validating(context, partial(_result, context, phase))
    message = "; ".join(map(str, result.mismatches)) or _WITHOUT_MISMATCH[result.outcome]
    context.emit(PhaseJudged(key=step.path, message=message, phase=phase.number, result=result))
    if not result.mismatches:
        last = phase is plan.phases[-1] and not plan.faults
        return context.go_on_after(step, reason=_what_was_proved(context, request.job.run) if last else None)
    mismatch = f"phase {phase.number}: {result.mismatches[0]}"
    if (following := context.order.after_mismatch(step)) is None:
        return Complete(mismatch)
    if following.activity == "ask":
        context.journal.remember(memos.MISMATCH, mismatch)
    return Proceed(following, mismatch)


def keep_for_a_person(context: StepContext, step: Step, outcome: StepOutcome) -> StepOutcome:
    """With `on_mismatch: ask`, a substrate that never came back is kept too, though no phase can follow."""
    mismatch = outcome.mismatch if isinstance(outcome, Complete) else None
    if not (mismatch and step.activity == "recover" and context.plan.scenario.on_mismatch == "ask"):
        return outcome
    context.journal.remember(memos.NEVER_BACK, True)
    context.journal.remember(memos.MISMATCH, mismatch)
    return Proceed(context.order.ask(context.plan.phase(step.phase)), mismatch)


def ask(context: StepContext, request: StepRequest) -> Proceed | Complete:
    mismatch = context.journal.recall(memos.MISMATCH)
    assert mismatch
    onward = goes_on(request.decision, request.step.path, mismatch)
    can_go_on = not context.journal.recall(memos.NEVER_BACK)
    return context.go_on_after(request.step) if onward and can_go_on else Complete()


def goes_on(decision: Decision | None, key: str, mismatch: str) -> bool:
    """Raises `NeedsDecision` until a person has looked at the fault, which stays in place."""
    if decision and decision.question == key:
        return decision.decision == "continue"
    raise NeedsDecision(Question(key=key, kind="mismatch", text=mismatch, answers=["continue", "abort"]))


def while_validating(context: PhaseContext, grade: Callable[[], T]) -> T:
    """Grade a phase and, at the same time, validate its last capture."""
    return together(grade, *(partial(each.validate, context.log.samples[-1]) for each in context.capturing))


def stimulus_of(context: PhaseContext, phase: PlannedPhase) -> Stimulus | None:
    last = context.log.recall(phase.captures_before + phase.captures)
    assert last
    return context.source.stimulus(phase, context.log.of_phase(phase), last)


def _result(context: StepContext, phase: PlannedPhase) -> PhaseResult:
    plan = context.plan
    stimulus, arms = stimulus_of(context, phase) if plan.arms else None, []
    # An entity that was lost may leave the referee unable to judge. The phase has failed without its verdict.
    lost = context.source.lost_entities(phase)
    spoilt = lost and plan.arms and context.log.of_phase(phase)[-1].partial
    try:
        for each in context.grader.grade_arms(phase, stimulus):
            if not (problem := each.grade.problem):
                arms.append(each)
            elif not spoilt:
                raise Unproved(problem)
        if phase is context.plan.baseline_of(phase):
            close_healthy_phase(context.baselines, phase)
        if phase is context.plan.phases[-1]:
            context.referees.folders.check_all()
        substrate = context.source.grade_substrate(phase)
        log = context.log_watcher.grade(phase)
        own = Grade([*substrate.mismatches, *log.mismatches], log.unproved)
        if substrate.evaluated and phase.expect and needs_confirming(plan, phase.expect):
            read_back, unconfirmed = context.source.confirm_faults(phase)
            stimulus, own = stimulus or read_back, doubted(plan, phase, own, unconfirmed, context.journal)
        mismatches = [updated(wrong, arm=each.arm.label) for each in arms for wrong in each.grade.mismatches]
        mismatches = [*own.mismatches, *mismatches] if lost else [*mismatches, *own.mismatches]
        if own.unproved and not mismatches:
            raise Unproved(own.unproved)
    except Unproved as unproved:
        result = PhaseResult(outcome="incomplete", reason=str(unproved), stimulus=stimulus)
        context.emit(
            PhaseJudged(key=f"{phase.path}/judge", message="unproved", phase=phase.number, result=result)
        )
        raise
    by_arm = {each.arm.name: _outcome_of(each.grade) for each in arms}
    return PhaseResult(
        outcome=None if not (arms or substrate.evaluated) else "failed" if mismatches else "passed",
        expected=phase.expect.in_words() if phase.expect else [],
        mismatches=mismatches,
        observed=dict(substrate.observed),
        stimulus=stimulus,
        detections=[_detection(context, phase, each, each.first_held) for each in arms if each.first_held],
        not_evaluated=context.source.not_evaluated(phase),
        substrate=_outcome_of(own) if substrate.evaluated else None,
        arms=by_arm if len(context.plan.arms) > 1 else {},
    )


def _outcome_of(grade: Grade) -> Outcome:
    return "failed" if grade.mismatches else "incomplete" if grade.unproved else "passed"


def _detection(context: StepContext, phase: PlannedPhase, graded: ArmGrade, position: int) -> Detection:
    samples = context.log.of_phase(phase)
    sample, since = samples[position - 1], context.source.injected_at(phase.stimulus or phase.number)
    seconds = round(max(0, (sample.at - (since or samples[0].at)).total_seconds()), 3)
    seconds = seconds if graded.after is None else graded.after
    return Detection(
        captures=position, capture=sample.number, seconds=seconds, arm=graded.arm.label, alarm=graded.alarm
    )


def _what_was_proved(context: StepContext, run: str) -> str | None:
    """What to say of a pass, if not the usual. Raises `Unproved` if no expectation could have failed."""
    plan = context.plan
    live = sum(len(phase.expect.live_only()) for phase in plan.phases if phase.expect)
    skipped = sum(len(context.source.not_evaluated(phase)) for phase in plan.phases)
    circular = [
        context.baselines.compares_with_itself(phase, *each)
        for phase in plan.phases
        for each in expectations(plan, phase)
    ]
    if all(circular) and live <= skipped:
        own_baseline = "its only verdict is its own baseline, which cannot fail"
        raise Unproved(
            f"{own_baseline}. Judge a later run with --baseline {run}"
            if circular
            else "every expectation needs the live substrate, so none was evaluated"
        )
    return (
        f"the referee's verdicts held; {count(skipped, 'live expectation')} not evaluated"
        if skipped
        else None
    )
