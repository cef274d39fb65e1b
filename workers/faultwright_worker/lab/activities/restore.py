"""The last step of every run: back to the healthy state, or into quarantine."""

import threading
from contextlib import suppress

from faultwright.errors import FaultwrightError, explain
from faultwright.protocol.step_outcome import Closed, result_of
from faultwright.protocol.workflow import StepRequest, StepResult
from faultwright.records.events import Cleanup
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.journal.file import Damaged
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.sources.base import owns_equipment
from faultwright_worker.lab.step_errors import Blocked, JournalLost

_COLLECTING_AFTER_STOP = 10
"""Seconds. Someone may be waiting for the cancel, or for the rig."""


def restore(run: RunContext, request: StepRequest, *, collects: bool = True) -> StepResult:
    """Each call restores again, until the run is recorded as closed. From then on it gives that result.

    It always ends the run. What it cannot read or write is a reason to quarantine, never to wait.
    """
    run.stop()
    with run.mutex:
        run.transcript.step = request.step.path
        if collects and not run.folder.cleanup():
            _gather_evidence(run, request.token)
        cleanup = run.folder.cleanup() or _restore(run, request)
        run.collector.store_all()
        run.command_log.keep()
        last = _last_result(run, request.token)
        cleanup = _close(run, cleanup, unfit=last.cleanup if last else None)
        events = [*(last.events if last else ()), *run.events.events, *run.ledger.events()]
    return result_of(Closed(cleanup), events, upload=not run.host.shares_evidence)


def _gather_evidence(run: RunContext, token: str | None) -> None:
    """At an incomplete ending, and for a mismatch that no `collect` step has followed."""
    if not run.collector.has_commands:
        return
    last, owed = None, None
    with suppress(FaultwrightError, OSError, Damaged):
        if journal := run.find_journal(token):
            last, owed = journal.last_result(), journal.recall(memos.OWED)
    unstoppable = threading.Event()
    if last and last.complete:
        if owed:
            run.collector.gather(owed.place, unstoppable)
    elif last and last.incomplete:
        run.collector.gather("ending", unstoppable)
    elif not run.collector.was_stopped:
        run.collector.gather("ending", unstoppable, _COLLECTING_AFTER_STOP)


def _restore(run: RunContext, request: StepRequest) -> Cleanup:
    try:
        if (journal := run.find_journal(request.token)) is None:
            raise JournalLost("its file is gone")
    except (JournalLost, Blocked, OSError) as error:
        if not (request.token or run.last_seen):
            return Cleanup(state="not_needed")  # Nothing is injected before the service has the token.
        run.journal = None
        lost = error if isinstance(error, JournalLost) else JournalLost(explain(error))
        return run.substrate.restore(run.last_seen and run.last_seen.detach(), lost)
    reached = request.reached
    known = reached is None or reached in ("gate", "fetch", journal.expected) or journal.has_finished(reached)
    if not known or journal.steps_missing:
        return run.substrate.restore(journal, JournalLost("its end is missing"))
    torn = (
        JournalLost("a record is torn, and may have been a fault's") if journal.may_lack_an_intent else None
    )
    return run.substrate.restore(journal, torn)


def _last_result(run: RunContext, token: str | None) -> StepResult | None:
    """That of the last finished step, which the workflow may have stopped waiting for.

    The faults of a step that was cut short are emitted too.
    """
    last = None
    with suppress(FaultwrightError, OSError, Damaged):
        if journal := run.find_journal(token):
            last = journal.last_result()
            run.substrate.report_interrupted(journal)
    return last


def _close(run: RunContext, cleanup: Cleanup, unfit: Cleanup | None) -> Cleanup:
    """The run's own record comes first: once the owner record is closed, another run may have the rig.

    `unfit` is from a step that found the rig unfit, however its restore would go.
    """
    state = cleanup if cleanup.quarantined else unfit or cleanup
    with suppress(OSError):  # The owner record then stands in for it.
        if not run.folder.cleanup():
            run.folder.record_cleanup(cleanup)
    try:
        if owns_equipment(run.substrate):
            run.substrate.lock.mark("quarantined" if state.quarantined else "closed", state.detail)
    except OSError as error:
        if not cleanup.quarantined:
            detail = f"the restore could not be recorded: {error}"
            cleanup = Cleanup(state="failed", detail=detail, quarantined=True)
    run.close()
    return cleanup
