"""The first step with a journal. It checks the substrate and any earlier baseline, and injects nothing.

A run with an image has `fetch` before it, and `install` after it. They are in no layout.
"""

from faultwright.protocol.step_outcome import Proceed, StepOutcome
from faultwright.protocol.workflow import Step, StepRequest
from faultwright.records.event_types import BaselineCompared, FetchUnderWay, ImageFetched
from faultwright.records.events import Comparison
from faultwright.records.wire import updated
from faultwright_worker.lab.judging.own_expectations import note_healthy
from faultwright_worker.lab.sources.base import Substrate
from faultwright_worker.lab.steps.context import SetupContext, StepContext

_LONGEST_SILENCE = 30
"""Seconds between two reports of a fetch. The first come sooner."""


def opening_step(substrate: Substrate, referees: dict[str, str]) -> Step:
    """The step that follows `prepare` and `gate`."""
    if provisioner := substrate.provisioner:
        return Step(
            activity="fetch", path="fetch", words=f"fetch image {provisioner.image.name}", referees=referees
        )
    return _open(substrate, referees)


def _open(substrate: Substrate, referees: dict[str, str]) -> Step:
    return Step(activity="open", path="open", words=f"open {substrate.name}", referees=referees)


def fetch(context: SetupContext, request: StepRequest) -> Proceed:
    """It touches no rig. Its time is added to the run's timeout, since the fetch has a limit of its own."""
    step, provisioner = request.step, context.substrate.provisioner
    assert provisioner
    download, name = provisioner.download(), provisioner.image.name
    seconds = min(2 * (step.number + 1), _LONGEST_SILENCE)
    if not download.ends_within(seconds):
        words = f"fetch image {name}: {download.in_words()}"
        message = f"fetching image {name}: {download.in_words()}"
        context.emit(FetchUnderWay(key=f"fetch/{step.number}", message=message, grace=seconds))
        return Proceed(updated(step, words=words, number=step.number + 1))
    download.result()
    context.emit(ImageFetched(key="fetch", message=f"fetched image {name}, and its digest is right"))
    return Proceed(_open(context.substrate, step.referees))


def open_run(context: StepContext, request: StepRequest) -> StepOutcome:
    baselines = context.baselines
    if earlier := baselines.earlier():
        for arm in context.plan.arms:
            baselines.judged(earlier, arm)
    elif wanted := baselines.earlier_run:
        comparison = Comparison(run=wanted.run, missing=wanted.missing)
        context.emit(BaselineCompared(key="comparison", message=comparison.in_words(), comparison=comparison))
    if provisioner := context.provisioner:
        provisioner.check_rig(context.journal)
        return Proceed(
            Step(activity="install", path="install", words=f"install image {provisioner.image.name}")
        )
    return _inspect(context, request)


def install(context: StepContext, request: StepRequest) -> StepOutcome:
    """It is asked for again until the rig holds the image and is ready."""
    step = request.step
    assert context.provisioner
    granted = context.provisioner.advance(context.journal, request.decision, step.number)
    return _inspect(context, request) if granted is None else Proceed(updated(step, number=granted))


def _inspect(context: StepContext, request: StepRequest) -> StepOutcome:
    context.source.open()
    if not request.job.recording:
        note_healthy(context.plan, context.journal, context.source.observe)
    return context.go_on_after(request.step)
