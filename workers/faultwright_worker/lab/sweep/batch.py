"""Runs a batch of a sweep's cases on a session of its own, which lives for one attempt."""

import os

from faultwright.errors import Unavailable, explain
from faultwright.protocol.workflow import StepRequest, StepResult
from faultwright.system import files
from faultwright.wording import clip
from faultwright_worker.lab.run_context import JournalLost, RunContext
from faultwright_worker.lab.step_errors import Blocked, Stopped
from faultwright_worker.lab.steps.blocked import check_protocol
from faultwright_worker.lab.sweep import steps


def run_batch(run: RunContext, call: StepRequest) -> StepResult:
    """Its journal keeps finished cases across a crash.

    Losing it costs only time: the substrate is a throwaway.
    """
    while (lock := files.wait_lock(run.folder.with_suffix(".lock"), 0.2)) is None:
        if run.stopping.is_set():
            raise Stopped
    try:
        check_protocol(call)
        if not (run.plan.tier.self_contained or run.recording) or run.job.rig:
            raise Blocked("a batch needs a throwaway tier")
        _open(run)
        steps.batch(run, call)
        if not run.station.shares_evidence:
            for event in run.events:
                run.station.send(list(event.evidence.values()))
        return StepResult(events=run.events)
    except (Stopped, Unavailable, OSError):
        raise
    except Exception as error:
        return StepResult(events=run.events, incomplete=clip(run.redact.text(explain(error)), 2000))
    finally:
        run.tidy()
        os.close(lock)


def _open(run: RunContext) -> None:
    try:
        ledger = run.find_ledger(None)
    except JournalLost:
        ledger = None
    if ledger is None:
        run.open_ledger({arm.name: run.referee(arm).executable().fingerprint for arm in run.plan.arms})
    elif not run.recording:
        run.injector.replay()
    run.guard()
