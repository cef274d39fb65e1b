"""The step that collects evidence from the rig after a mismatch, while the fault still stands.

It is in no layout, because the inventory decides whether there is one. It comes between two of the layout's
steps, after the mismatch has been recorded, so that nothing in it can change a verdict.
"""

from dataclasses import replace

from faultwright.protocol.step_outcome import Complete, Proceed, StepOutcome
from faultwright.protocol.workflow import Step, StepRequest
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.steps.context import StepContext


def collect(context: StepContext, request: StepRequest) -> Proceed:
    owed = context.journal.recall(memos.OWED)
    assert owed and owed.then
    context.collect(owed.place)
    return Proceed(owed.then)


def with_collection(context: StepContext, step: Step, outcome: StepOutcome) -> StepOutcome:
    """The step's outcome, led through `collect` if that is due. At the plan's end, the restore collects."""
    journal, collector = context.journal, context.collector
    if not (step.phase and isinstance(outcome, Proceed | Complete) and collector.has_commands):
        return outcome
    phase = context.plan.phase(step.phase)
    if outcome.mismatch and (isinstance(outcome, Complete) or collector.takes_more):
        journal.remember(memos.OWED, memos.OwedCollection(place=phase.path))
    if isinstance(outcome, Complete) or not (owed := journal.recall(memos.OWED)):
        return outcome
    path, following = f"{owed.place}/collect", outcome.next
    between_phases = following.phase != step.phase
    if step.activity == "collect" or journal.has_finished(path) or not (between_phases or outcome.mismatch):
        return outcome
    if between_phases and _watches_passing_fault(context, following):
        return outcome
    journal.remember(memos.OWED, memos.OwedCollection(place=owed.place, then=following))
    context.announce_collection(owed.place, phase.number)
    words = f"phase {phase.number}: collect evidence"
    return replace(outcome, next=Step(activity="collect", path=path, words=words, phase=step.phase))


def _watches_passing_fault(context: StepContext, following: Step) -> bool:
    """Whether the next phase goes on watching a fault that goes by itself, and so could miss it."""
    phase = context.plan.phase(following.phase) if following.phase else None
    if phase is None or phase.actions or phase.stimulus is None:
        return False
    for each in context.journal.of_phase(phase.stimulus):
        if commands := each.record.commands:
            # The probe of an event cannot say when it is over, so only the phase after it is spared.
            is_event = commands.mark and (commands.wears_off or not commands.undo)
            if phase.number == phase.stimulus + 1 if is_event else commands.wears_off and not each.recovered:
                return True
    return False
