"""The steps that read the substrate's event log."""

from collections.abc import Callable

from faultwright.protocol.step_outcome import Complete, Proceed, StepOutcome
from faultwright.protocol.workflow import StepRequest
from faultwright.records.wire import updated
from faultwright_worker.lab.judging.own_expectations import note_before_faults
from faultwright_worker.lab.steps.context import StepContext

Handler = Callable[[StepContext, StepRequest], StepOutcome]


def marking(handler: Handler) -> Handler:
    """For a step that may be the first of its phase.

    The entities and the log's end are noted in the very step that acts, so that no queue or restart lies
    between the two.
    """

    def mark_first(context: StepContext, request: StepRequest) -> StepOutcome:
        phase = context.plan.phase(request.step.phase)
        if request.step.path == context.order.first(phase).path:
            # A timer may end early, and what is logged during the rest of the wait is not this phase's.
            if later := context.await_due(request.step):
                return later
            if not request.job.recording:
                note_before_faults(context.plan, phase, context.journal, context.source.observe)
            context.log_watcher.mark(phase)
        return handler(context, request)

    return mark_first


def go_on(context: StepContext, request: StepRequest) -> Proceed | Complete:
    """The first step of a phase with no action has nothing to do but the mark."""
    return context.go_on_after(request.step)


def read_log(context: StepContext, request: StepRequest) -> Proceed | Complete:
    """The workflow does the waiting between two readings."""
    step = request.step
    assert step.due
    if later := context.await_due(step):
        return later
    pause = context.log_watcher.conclude(context.plan.phase(step.phase), step.due)
    return context.go_on_after(step) if pause is None else Proceed(updated(step, wait=pause))
