"""The steps that read the substrate's event log."""

from collections.abc import Callable

from faultwright.protocol.step_outcome import Complete, Proceed, StepOutcome
from faultwright.protocol.workflow import StepRequest
from faultwright.records.wire import updated
from faultwright_worker.lab.steps.context import StepContext

Handler = Callable[[StepContext, StepRequest], StepOutcome]


def marking_log(handler: Handler) -> Handler:
    """For a step that may be the first of its phase.

    The mark is made in the very step that acts, so that no queue or restart lies between the two.
    """

    def mark_first(context: StepContext, request: StepRequest) -> StepOutcome:
        phase = context.plan.phase(request.step.phase)
        if phase.number in context.plan.log_watches and request.step.path == context.order.first(phase).path:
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
