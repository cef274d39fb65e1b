"""The steps that carry out a phase's action, and wait for the substrate after one that interrupts it."""

from faultwright.errors import Unproved
from faultwright.grading.substrate import grade_ready_within
from faultwright.protocol.step_outcome import Complete, Proceed
from faultwright.protocol.workflow import StepRequest
from faultwright.records.event_types import PhaseJudged, SubstrateReady
from faultwright.records.events import PhaseResult
from faultwright.records.wire import updated
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.syntax.fields import show_duration
from faultwright.wording import listing
from faultwright_worker.lab.sources.base import NotBack
from faultwright_worker.lab.steps.context import PhaseContext


def inject(context: PhaseContext, request: StepRequest) -> Proceed:
    delay = context.source.act(context.plan.phase(request.step.phase), request.decision)
    following = context.order.after(request.step)
    assert following
    return Proceed(updated(following, wait=following.wait + delay))


def series(context: PhaseContext, request: StepRequest) -> Proceed:
    """With no referee: inject what a series injects before a capture, and take none."""
    step, phase = request.step, context.plan.phase(request.step.phase)
    if later := context.await_due(step):
        return later
    context.source.prepare_capture(phase, step.number, request.decision)
    following = context.order.after(step)
    assert following
    return Proceed(updated(following, wait=phase.interval) if following.number else following)


def recover(context: PhaseContext, request: StepRequest) -> Proceed | Complete:
    step, phase = request.step, context.plan.phase(request.step.phase)
    found = context.source.await_recovery(phase)
    if isinstance(found, NotBack):
        return (
            Proceed(step) if found.gave_up_after is None else _never_back(context, phase, found.gave_up_after)
        )
    message = "back" if found.ready_after is None else f"back after {show_duration(found.ready_after)}"
    if found.lost:
        message = f"back without {listing(found.lost)}"
        if phase.listed_number is None:  # A case or an anchor grades only the referee.
            raise Unproved(f"the substrate came {message}")
    context.emit(SubstrateReady(key=step.path, message=message, phase=phase.listed_number, injection=found))
    context.source.report_facts(f"{step.path}/facts", phase.listed_number)
    return context.go_on_after(step)


def _never_back(context: PhaseContext, phase: PlannedPhase, waited: float) -> Complete:
    """It is a mismatch if the phase expects `ready_within`. Either way, no later phase can run."""
    if not phase.expect or phase.expect.ready_within is None:
        raise Unproved(f"the substrate was still not back after {show_duration(waited)}")
    [late] = grade_ready_within(phase.expect.ready_within, waited, back=False)
    result = PhaseResult(outcome="failed", mismatches=[late])
    context.emit(PhaseJudged(key=f"{phase.path}/judge", message=str(late), phase=phase.number, result=result))
    return Complete(mismatch=f"phase {phase.number}: {late}")
