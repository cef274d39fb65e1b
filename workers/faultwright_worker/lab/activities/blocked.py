"""A step that this worker cannot run yet is left untouched, and the workflow asks for it again."""

from faultwright.protocol.hosts import PROTOCOL
from faultwright.protocol.step_outcome import RetryLater, result_of
from faultwright.protocol.workflow import Job, Step, StepResult
from faultwright.records.event_types import RunBlocked
from faultwright.records.wire import updated
from faultwright.system.evidence import digest_of
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import Blocked


def check_protocol(job: Job) -> None:
    if job.protocol > PROTOCOL:
        raise Blocked(f"the run needs worker protocol {job.protocol}, not {PROTOCOL}. Upgrade the worker")


def retry_later(run: RunContext, step: Step, blocked: Blocked) -> StepResult:
    why = run.redact.text(f"host {run.job.host}, where {blocked}")
    message = f"waiting for {why}"
    run.events.emit(RunBlocked(key=f"blocked/{digest_of(message.encode())[:16]}", message=message))
    return result_of(RetryLater(updated(step, wait=1), why), run.events.drain())
