"""Runs the steps of one phase inside a single activity. That is how a case and an anchor are run."""

from collections.abc import Callable, Mapping

from faultwright.protocol.step_outcome import Complete, Proceed
from faultwright.protocol.workflow import StepRequest
from faultwright.records.wire import updated
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright_worker.lab.steps.capture import capture
from faultwright_worker.lab.steps.context import PhaseContext
from faultwright_worker.lab.steps.inject import inject, recover

STEPS_BEFORE_JUDGING: Mapping[str, Callable[[PhaseContext, StepRequest], Proceed | Complete]] = {
    "inject": inject,
    "recover": recover,
    "capture": capture,
}


def run_until_judging(context: PhaseContext, request: StepRequest, phase: PlannedPhase) -> None:
    """Carry out the phase's action and take its captures, as the workflow would have it done step by step."""
    step = context.order.first(phase)
    while step.activity != "judge":
        context.clock.sleep(step.wait)
        outcome = STEPS_BEFORE_JUDGING[step.activity](context, updated(request, step=step))
        assert isinstance(outcome, Proceed), "only `ready_within` ends a phase early"
        step = outcome.next
