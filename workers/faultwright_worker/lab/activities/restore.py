"""The last step of every run: back to the healthy state, or into quarantine."""

from contextlib import suppress

from faultwright.errors import FaultwrightError
from faultwright.protocol.step_outcome import Closed, result_of
from faultwright.protocol.workflow import StepRequest, StepResult
from faultwright.records.events import Cleanup, Event
from faultwright_worker.lab.activities.blocked import check_protocol, retry_later
from faultwright_worker.lab.journal.state import Journal
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.sources.base import owns_equipment
from faultwright_worker.lab.step_errors import Blocked, JournalLost


def restore(run: RunContext, request: StepRequest) -> StepResult:
    """Each call restores again, until the run is recorded as closed. From then on it gives that result."""
    try:
        check_protocol(request.job)
        run.stop()
        with run.mutex:
            cleanup = run.folder.cleanup() or _restore(run, request)
            unreported = _unreported(run, request.token)
            cleanup = _close(run, cleanup)
            events = [*unreported, *run.events.events]
    except Blocked as blocked:
        return retry_later(run, request.step, blocked)
    return result_of(Closed(cleanup), events, upload=not run.host.shares_evidence)


def _restore(run: RunContext, request: StepRequest) -> Cleanup:
    journal: Journal | JournalLost | None
    try:
        if (journal := run.find_journal(request.token)) is None:
            return Cleanup(state="not_needed")
        reached = request.reached
        known = reached is None or reached in ("gate", journal.expected) or journal.has_finished(reached)
        if journal.steps_missing or not known:
            raise JournalLost("its end is missing")
    except JournalLost as lost:
        journal = lost
    run.check_readable()
    return run.substrate.restore(journal)


def _unreported(run: RunContext, token: str | None) -> list[Event]:
    """The events of the last finished step, whose result the workflow may have stopped waiting for.

    The faults of a step that was cut short are emitted too.
    """
    events: list[Event] = []
    with suppress(FaultwrightError, OSError):
        if journal := run.find_journal(token):
            events = last.events if (last := journal.last_result()) else []
            run.substrate.report_interrupted(journal)
    return events


def _close(run: RunContext, cleanup: Cleanup) -> Cleanup:
    """The run's own record comes first: once the owner record is closed, another run may have the rig."""
    try:
        if not run.folder.cleanup():
            run.folder.record_cleanup(cleanup)
        if owns_equipment(run.substrate):
            run.substrate.lock.mark("quarantined" if cleanup.quarantined else "closed", cleanup.detail)
    except OSError as error:
        if owns_equipment(run.substrate) and not cleanup.quarantined:
            cleanup = Cleanup(
                state="failed", detail=f"the restore could not be recorded: {error}", quarantined=True
            )
    run.close()
    return cleanup
