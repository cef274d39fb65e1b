"""The steps that capture the substrate and judge a phase."""

from functools import partial

from faultwright.contracts import Call, StepResult
from faultwright.errors import count
from faultwright.fields import show_duration
from faultwright.grading import grade, grade_substrate
from faultwright.record import Capture, Event, Mismatch, PhaseResult, now
from faultwright.scenario.plan import PlannedPhase
from faultwright_worker.lab.faulting import unsettled
from faultwright_worker.lab.interruptions import Stopped
from faultwright_worker.lab.itinerary import injection_path
from faultwright_worker.lab.referee_calls import together
from faultwright_worker.lab.run import LabRun


def capture(run: LabRun, call: Call) -> StepResult:
    """Each capture is validated beside the step that follows it."""
    step, ledger, referee = call.step, run.ledger, run.referee(run.plan.arm)
    phase = run.plan.phase(step.phase)
    number = phase.captures_before + step.number
    for position, fault in enumerate(phase.series[step.number - 1] if phase.series else (), 1):
        intent = run.injector.inject(f"{step.path}/fault-{position}", phase.number, fault, call.decision)
        if run.stopping.wait(unsettled(run, intent)):
            raise Stopped

    def take() -> None:
        # The first finished capture is the sample. No later attempt replaces it or adds one.
        if len(ledger.samples) < number:
            at = now()
            digest, is_partial = referee.capture(run.session.endpoint(number))
            taken = Capture(number=number, digest=digest, at=at, partial=is_partial)
            ledger.write("sample", capture=taken.model_dump(mode="json"))
        _tell_capture(run, step.path, phase)

    together(take, *([partial(referee.validate, ledger.samples[number - 2])] if step.number > 1 else []))
    return StepResult()


def _tell_capture(run: LabRun, path: str, phase: PlannedPhase) -> None:
    taken = run.ledger.last_capture
    assert taken
    message = f"capture {taken.number}" + (" is partial" if taken.partial else "")
    evidence = {f"capture_{taken.number:03}.json": taken.digest}
    run.tell(
        Event(
            key=path, type="captured", message=message, phase=phase.number, capture=taken, evidence=evidence
        )
    )


def judge(run: LabRun, call: Call) -> StepResult:
    phase, referee = run.plan.phase(call.step.phase), run.referee(run.plan.arm)
    expect, samples = phase.expect, run.ledger.samples
    mismatches: list[Mismatch] = []
    validate = partial(referee.validate, samples[-1])
    if expect and expect.referee:
        verdict, judgement = together(partial(referee.judge, samples), validate)
        message = f"the referee exited {judgement.exit_code} with {count(judgement.finding_count, 'finding')}"
        evidence = {f"report_phase_{phase.number}.json": judgement.report}
        key = f"{call.step.path}/verdict"
        run.tell(
            Event(
                key=key,
                type="verdict",
                message=message,
                phase=phase.number,
                judgement=judgement,
                evidence=evidence,
            )
        )
        mismatches += grade(expect.referee, verdict)
    else:
        validate()
    wanted = expect.substrate if expect and expect.substrate else {}
    observed: dict[str, str] = {name: run.session.observe(name).presence for name in wanted}
    mismatches += [*grade_substrate(wanted, observed), *_late(run, phase)]
    outcome = None if expect is None else "failed" if mismatches else "passed"
    result = PhaseResult(outcome=outcome, mismatches=mismatches, observed=observed)
    message = "; ".join(map(str, mismatches)) or ("held" if expect else "expects nothing")
    run.tell(Event(key=call.step.path, type="judged", message=message, phase=phase.number, result=result))
    return StepResult(mismatch=f"phase {phase.number}: {mismatches[0]}" if mismatches else None)


def _late(run: LabRun, phase: PlannedPhase) -> list[Mismatch]:
    if not phase.expect or (within := phase.expect.ready_within) is None:
        return []
    done = run.ledger.intents[injection_path(phase)].done
    assert done and done.ready_after is not None
    if done.ready_after <= within:
        return []
    observed = f"back after {show_duration(done.ready_after)}"
    return [Mismatch(what="ready_within", expected=f"back within {show_duration(within)}", observed=observed)]
