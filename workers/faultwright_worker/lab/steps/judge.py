"""Holds a phase's captures against what it expects, for each arm."""

from functools import partial

from faultwright.errors import Unproved
from faultwright.grading import over_time, verdict
from faultwright.grading.over_time import CaptureVerdict, PhaseTally
from faultwright.protocol.workflow import Step, StepRequest, StepResult
from faultwright.records.events import Detection, Event, Mismatch, Outcome, PhaseResult, Question, Stimulus
from faultwright.scenario.expectations import RefereeExpectation
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.syntax.fields import show_duration
from faultwright.system.clock import now
from faultwright.wording import count
from faultwright_worker.lab.referee.commands import together
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import NeedsDecision
from faultwright_worker.lab.step_order import injection_path, step_of
from faultwright_worker.lab.steps import baseline, read_back


def judge_as_it_comes(run: RunContext, phase: PlannedPhase, step: Step) -> None:
    """For `within` and `throughout`: judge the capture that was just taken."""
    for arm, expected in _expectations(run, phase):
        streak, sample = _streak(run, phase, arm), run.ledger.samples[-1]
        if streak.last and streak.last.position == step.number:
            _tell(run, phase, arm, streak.last)
        elif streak.wants(expected, step.number) and (expected.exit == 2 or not sample.partial):
            _look(run, phase, arm, expected, step.number)


def judge(run: RunContext, call: StepRequest) -> StepResult:
    plan, phase = run.plan, run.plan.phase(call.step.phase)
    validate = partial(run.referee(plan.arm).validate, run.ledger.samples[-1])
    result = together(partial(_result, run, phase), validate)
    message = "; ".join(map(str, result.mismatches)) or _WORDS[result.outcome]
    run.tell(Event(key=call.step.path, type="judged", message=message, phase=phase.number, result=result))
    if not result.mismatches:
        last = phase is plan.phases[-1] and not plan.faults
        return StepResult(reason=_what_was_proved(run) if last else None)
    mismatch, then = f"phase {phase.number}: {result.mismatches[0]}", plan.scenario.on_mismatch
    if then == "ask" and not run.recording:
        run.ledger.write("memo", key="mismatch", value=mismatch)
        return StepResult(mismatch=mismatch, next=step_of(phase, "ask", "ask whether to go on"))
    return StepResult(mismatch=mismatch, complete=then == "stop")


_WORDS: dict[Outcome | None, str] = {"passed": "held", None: "nothing to evaluate"}


def ask(run: RunContext, call: StepRequest) -> StepResult:
    return StepResult(complete=not goes_on(call, call.step.path, run.ledger.memos["mismatch"]))


def goes_on(call: StepRequest, key: str, mismatch: str) -> bool:
    """Pause with the fault in place, until a person has looked."""
    if call.decision and call.decision.question == key:
        return call.decision.decision == "continue"
    text = f"{mismatch}. The fault is still in place"
    raise NeedsDecision(Question(key=key, kind="mismatch", text=text, answers=["continue", "abort"]))


def _result(run: RunContext, phase: PlannedPhase) -> PhaseResult:
    stimulus, expect = read_back.of_phase(run, phase), phase.expect
    mismatches: list[Mismatch] = []
    detections: list[Detection] = []
    arms: dict[str, Outcome] = {}
    try:
        for arm, expected in _expectations(run, phase):
            streak, own = _of_arm(run, phase, arm, expected, stimulus)
            mismatches += [each.model_copy(update={"arm": arm.label}) for each in own]
            arms[arm.name] = "failed" if own else "passed"
            if expected.within and streak.first_held:
                detections.append(_detection(run, phase, arm, streak.first_held))
        if phase is run.plan.healthy:
            baseline.check_before_faults(run)
            baseline.close_healthy_phase(run)
    except Unproved as unproved:
        result = PhaseResult(outcome="incomplete", reason=str(unproved), stimulus=stimulus)
        run.tell(
            Event(
                key=f"phase-{phase.number}/judge",
                type="judged",
                message="unproved",
                phase=phase.number,
                result=result,
            )
        )
        raise
    live = expect.live_only() if expect else []
    observed: dict[str, str] = {}
    if expect and not run.recording:
        observed = {name: run.session.observe(name).presence for name in expect.substrate or ()}
        mismatches += [*verdict.grade_substrate(expect.substrate or {}, observed), *_late(run, phase)]
    evaluated = arms or (live and not run.recording)
    return PhaseResult(
        outcome=None if not evaluated else "failed" if mismatches else "passed",
        expected=expect.in_words() if expect else [],
        mismatches=mismatches,
        observed=observed,
        stimulus=stimulus,
        detections=detections,
        not_evaluated=live if run.recording else [],
        arms=arms if len(run.plan.arms) > 1 else {},
    )


def _of_arm(
    run: RunContext, phase: PlannedPhase, arm: Arm, expected: RefereeExpectation, stimulus: Stimulus | None
) -> tuple[PhaseTally, list[Mismatch]]:
    captures = [(each.at, each.partial) for each in run.ledger.samples[phase.captures_before :]]
    position = over_time.last_to_judge(expected, captures)
    streak = _streak(run, phase, arm)
    if not (streak.last and streak.last.position == position):
        streak = _look(run, phase, arm, expected, position)
    elif not streak.wants(expected, position):
        _tell(run, phase, arm, streak.last)
    mismatches = streak.conclude(expected, captures)
    source = run.plan.phase(phase.stimulus).action if phase.stimulus else None
    # After an interruption the substrate is meant to be healthy, so silence is not about the fault.
    if stimulus and stimulus.doubt and streak.silent(mismatches) and source and not source.interrupts:
        raise Unproved(f"the referee stayed silent, and that is untrusted: {stimulus.doubt}")
    return streak, mismatches


def _look(
    run: RunContext, phase: PlannedPhase, arm: Arm, expected: RefereeExpectation, position: int
) -> PhaseTally:
    began = now()
    found, counted = baseline.measure(run, arm, phase, expected, phase.captures_before + position)
    judgement = found.describe(arm, counted).model_copy(update={"at": began})
    source = run.plan.phase(phase.stimulus).action if phase.stimulus else None
    targets = (*source.targets(), *source.introduces()) if source else ()
    if run.plan.scenario.native:
        counted = verdict.map_subjects_to_entities(
            counted, expected, baseline.paired(run, arm, phase, expected, found)
        )
    counted = verdict.normalise_subjects(counted, [*targets, *expected.names_used()], arm.key)
    try:
        mismatches = verdict.grade(expected, counted)
    except Unproved:
        _tell(run, phase, arm, CaptureVerdict(position=position, judgement=judgement))
        raise
    silent = verdict.is_silent(expected, counted, mismatches, targets)
    before = _streak(run, phase, arm)
    # A long phase lists findings only where they change something.
    routine = before.last and bool(before.last.mismatches) == bool(mismatches) and position < phase.captures
    judgement = judgement.model_copy(update={"held": not mismatches, **({"findings": []} if routine else {})})
    look = CaptureVerdict(position=position, judgement=judgement, mismatches=mismatches, silent=silent)
    streak = before.after(expected, look)
    run.ledger.write(
        "memo", key=f"streak/{arm.name}", value={"phase": phase.number, **streak.model_dump(mode="json")}
    )
    _tell(run, phase, arm, look)
    return streak


def _streak(run: RunContext, phase: PlannedPhase, arm: Arm) -> PhaseTally:
    kept = dict(run.ledger.memos.get(f"streak/{arm.name}", {}))
    return PhaseTally(**kept) if kept.pop("phase", None) == phase.number else PhaseTally()


def _tell(run: RunContext, phase: PlannedPhase, arm: Arm, look: CaptureVerdict) -> None:
    judgement, last = look.judgement, look.position == phase.captures
    message = f"{arm.label or 'the referee'} exited {judgement.exit_code} with {judgement.in_words()}"
    name = f"report_phase_{phase.number}" + ("" if last else f"_capture_{judgement.last_capture}")
    run.tell(
        Event(
            key=f"phase-{phase.number}/verdict-{look.position}{baseline.suffix(run, arm)}",
            type="verdict" if last else "looked",
            message=message,
            phase=phase.number,
            judgement=judgement,
            evidence={f"{name}{baseline.suffix(run, arm)}.json": judgement.report},
        )
    )


def _detection(run: RunContext, phase: PlannedPhase, arm: Arm, position: int) -> Detection:
    sample = run.ledger.samples[phase.captures_before + position - 1]
    source = phase.stimulus or phase.number
    if run.recording:
        acted = [each.at for each in run.recording.run.injections if each.phase == source]
    else:
        acted = [each.at for each in run.ledger.intents.values() if each.phase == source]
    since = min(acted, default=run.ledger.samples[phase.captures_before].at)
    seconds = round(max(0, (sample.at - since).total_seconds()), 3)
    return Detection(captures=position, capture=sample.number, seconds=seconds, arm=arm.label)


def _expectations(run: RunContext, phase: PlannedPhase) -> list[tuple[Arm, RefereeExpectation]]:
    return [(arm, each) for arm in run.plan.arms if phase.expect and (each := phase.expect.of(arm.name))]


def _late(run: RunContext, phase: PlannedPhase) -> list[Mismatch]:
    if not phase.expect or (within := phase.expect.ready_within) is None:
        return []
    done = run.ledger.intents[injection_path(phase)].done
    assert done and done.ready_after is not None
    if done.ready_after <= within:
        return []
    observed = f"back after {show_duration(done.ready_after)}"
    return [Mismatch(what="ready_within", expected=f"back within {show_duration(within)}", observed=observed)]


def _what_was_proved(run: RunContext) -> str | None:
    """What to say of a pass, if not the usual. Raises `Unproved` if no expectation could have failed."""
    phases = run.plan.phases
    live = sum(len(phase.expect.live_only()) for phase in phases if phase.expect)
    judged = [
        baseline.is_own_measure(run, phase, *each) for phase in phases for each in _expectations(run, phase)
    ]
    if all(judged) and (run.recording or not live):
        raise Unproved(
            "its only verdict is its own baseline, which cannot fail. Judge a later run with "
            f"--baseline {run.job.run}"
            if judged
            else "every expectation needs the live substrate, so none was evaluated"
        )
    if run.recording and live:
        return f"the referee's verdicts held; {count(live, 'live expectation')} not evaluated"
    return None
