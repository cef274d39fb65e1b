"""A typed view of `StepResult`: one class for each way in which a step can end.

`StepResult` is flat because workflow histories and journals store it so. Only some combinations of its
fields mean anything, and these classes are those combinations.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import assert_never

from faultwright.protocol.workflow import Step, StepResult
from faultwright.records.events import Cleanup, Event, Question
from faultwright.records.wire import updated


@dataclass(frozen=True)
class Proceed:
    """The run goes on. `next` is the same step again if that has more to do."""

    next: Step
    mismatch: str | None = None
    batches: Sequence[Step] = ()
    """To be run side by side, on any of the job's hosts, before `next`."""


@dataclass(frozen=True)
class AskPerson:
    """The step is run again once the question has an answer."""

    again: Step
    question: Question


@dataclass(frozen=True)
class RetryLater:
    """The step touched nothing, and cannot be run yet."""

    again: Step
    waiting_for: str


@dataclass(frozen=True)
class Complete:
    """The plan has ended. The run passed unless this step or an earlier one had a mismatch."""

    mismatch: str | None = None
    reason: str | None = None
    """What to say of a pass, if not the usual."""


@dataclass(frozen=True)
class Incomplete:
    """Nothing more can be proved."""

    reason: str
    unfit_rig: Cleanup | None = None
    """The rig is to be quarantined, however its restore goes."""
    may_move: bool = False
    """The rig was found sick before the run had changed anything on it, so another rig would do."""


@dataclass(frozen=True)
class Closed:
    """The restore is over."""

    cleanup: Cleanup


@dataclass(frozen=True)
class Done:
    """An upload or a batch has ended. They run beside the plan, and have no say in what comes next."""


StepOutcome = Proceed | AskPerson | RetryLater | Complete | Incomplete | Closed | Done


def outcome_of(result: StepResult) -> StepOutcome:
    if result.next and result.blocked:
        return RetryLater(result.next, result.blocked)
    if result.next and result.question:
        return AskPerson(result.next, result.question)
    if result.next:
        return Proceed(result.next, result.mismatch, tuple(result.batches))
    if result.incomplete:
        return Incomplete(result.incomplete, result.cleanup, result.may_move)
    if result.complete:
        return Complete(result.mismatch, result.reason)
    return Closed(result.cleanup) if result.cleanup else Done()


def result_of(
    outcome: StepOutcome, events: Sequence[Event] = (), *, token: str | None = None, upload: bool = False
) -> StepResult:
    """`token` is that of a journal that the step created. `upload` says that the service lacks evidence."""
    result = StepResult(events=list(events), token=token, upload=upload)
    match outcome:
        case Proceed(step, mismatch, batches):
            return updated(result, next=step, mismatch=mismatch, batches=list(batches))
        case AskPerson(step, question):
            return updated(result, next=step, question=question)
        case RetryLater(step, waiting_for):
            return updated(result, next=step, blocked=waiting_for)
        case Complete(mismatch, reason):
            return updated(result, complete=True, mismatch=mismatch, reason=reason)
        case Incomplete(reason, unfit_rig, may_move):
            return updated(result, incomplete=reason, cleanup=unfit_rig, may_move=may_move)
        case Closed(cleanup):
            return updated(result, cleanup=cleanup)
        case Done():
            return result
    assert_never(outcome)
