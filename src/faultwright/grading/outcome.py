"""A run's outcome, from how its plan and its restore ended."""

from faultwright.grading.images import tested_image
from faultwright.protocol.step_outcome import Complete, Incomplete, StepOutcome
from faultwright.protocol.workflow import RunResult, RunWorkflowInput
from faultwright.records.events import Cleanup, Outcome
from faultwright.records.run import RunSummary
from faultwright.records.wire import updated

_RESTORE_FAILED = "the restore failed after the last phase"


def conclude(
    progress: RunWorkflowInput, last: StepOutcome | None, cleanup: Cleanup, stop: str | None = None
) -> RunResult:
    """`last` is None if the run was stopped before its plan ended. `stop` is why it was told to stop."""
    if isinstance(last, Incomplete) and last.unfit_rig and not cleanup.quarantined:
        cleanup = updated(cleanup, quarantined=True, detail=last.unfit_rig.detail)
    outcome, reason = _of_plan(progress, last, stop)
    return withhold_pass(RunResult(run=progress.run, outcome=outcome, reason=reason, cleanup=cleanup), stop)


def withhold_pass(result: RunResult, stop: str | None) -> RunResult:
    """A run does not pass if it was told to stop, however late, or if its restore failed."""
    if result.outcome != "passed":
        return result
    if stop:
        return updated(result, outcome="incomplete", reason=stop)
    if result.cleanup.state == "failed":
        reason = f"{_RESTORE_FAILED}: {result.cleanup.detail or 'it gave no cause'}"
        return updated(result, outcome="incomplete", reason=reason)
    return result


def restore_failed(run: RunSummary) -> bool:
    """Whether a fault may be left, whatever the outcome. A run that never got its image injected none."""
    return bool(run.cleanup and run.cleanup.state == "failed" and (not run.image or tested_image(run)))


def only_the_restore_failed(run: RunSummary) -> bool:
    """Whether the run would otherwise have passed."""
    return run.outcome == "incomplete" and (run.reason or "").startswith(_RESTORE_FAILED)


def _of_plan(progress: RunWorkflowInput, last: StepOutcome | None, stop: str | None) -> tuple[Outcome, str]:
    """Only a plan that was walked to its end can pass or fail."""
    mismatch, more = progress.mismatch, progress.mismatches - 1
    match last:
        case Complete() if mismatch:
            return "failed", mismatch + (f" (and {more} more)" if more else "")
        case Complete():
            return "passed", last.reason or "every expectation held"
        case Incomplete():
            return "incomplete", last.reason
    return "incomplete", stop or "the run had already finished"
