"""The first step with a journal. It checks the substrate and any earlier baseline, and injects nothing."""

from faultwright.protocol.step_outcome import StepOutcome
from faultwright.protocol.workflow import Step, StepRequest
from faultwright.records.event_types import BaselineCompared
from faultwright.records.events import Comparison
from faultwright_worker.lab.judging.own_expectations import note_healthy
from faultwright_worker.lab.sources.base import Substrate
from faultwright_worker.lab.steps.context import StepContext


def opening_step(substrate: Substrate, referees: dict[str, str]) -> Step:
    return Step(activity="open", path="open", words=f"open {substrate.name}", referees=referees)


def open_run(context: StepContext, request: StepRequest) -> StepOutcome:
    baselines = context.baselines
    if earlier := baselines.earlier():
        for arm in context.plan.arms:
            baselines.judged(earlier, arm)
    elif wanted := baselines.earlier_run:
        comparison = Comparison(run=wanted.run, missing=wanted.missing)
        context.emit(BaselineCompared(key="comparison", message=comparison.in_words(), comparison=comparison))
    context.source.open()
    if not request.job.recording:
        note_healthy(context.plan, context.journal, context.source.observe)
    return context.go_on_after(request.step)
