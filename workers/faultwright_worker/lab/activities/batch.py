"""Runs a batch of a sweep's cases on a session of its own, which lives for one attempt."""

import os
from contextlib import suppress

from faultwright.errors import Unavailable, explain
from faultwright.protocol.step_outcome import Done, Incomplete, result_of
from faultwright.protocol.workflow import StepRequest, StepResult
from faultwright.system import files
from faultwright.wording import clip
from faultwright_worker.lab.activities.blocked import check_protocol
from faultwright_worker.lab.journal.state import Journal
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import Blocked, JournalLost, Stopped
from faultwright_worker.lab.sweep import steps as sweep


def run_batch(run: RunContext, request: StepRequest) -> StepResult:
    """An earlier attempt may still be running, and is waited for."""
    while (lock := files.wait_lock(run.folder.path.with_suffix(".lock"), 0.2)) is None:
        run.clock.raise_if_stopping()
    try:
        run.transcript.step = request.step.path
        check_protocol(request.job)
        if not run.substrate.throwaway:
            raise Blocked("a batch needs a throwaway tier")
        run.substrate.check_installed()
        context = run.step_context(_journal(run))
        sweep.batch(context, request, on_own_host=run.host.name == run.job.host)
        return _result(run, Done())
    except (Stopped, Unavailable, OSError):
        raise
    except Exception as error:
        return _result(run, Incomplete(clip(run.redact.text(explain(error)), 2000)))
    finally:
        run.close()
        os.close(lock)


def _result(run: RunContext, outcome: Done | Incomplete) -> StepResult:
    """The batch's evidence is sent at once: the run's own host, which uploads the rest, may be another."""
    run.command_log.keep()
    events = [*run.events.drain(), *run.ledger.events()]
    if not run.host.shares_evidence:
        for event in events:
            run.host.evidence_cache.send(list(event.evidence.values()))
    return result_of(outcome, events)


def _journal(run: RunContext) -> Journal:
    """It keeps finished cases across a crash. On a throwaway substrate, losing it costs only time."""
    with suppress(JournalLost):
        if journal := run.find_journal(None):
            run.substrate.rebuild(journal)
            return journal
    # The run's own host has asked for the versions when it prepared the run.
    referees, recent = run.setup_context().referees, run.host.name != run.job.host
    return run.create_journal(
        {arm.name: referees.of(arm).executable(recent=recent).fingerprint for arm in run.substrate.plan.arms}
    )
