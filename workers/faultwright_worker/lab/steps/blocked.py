"""A step that this worker cannot run yet is left untouched, and the workflow asks for it again."""

from faultwright.protocol.hosts import PROTOCOL
from faultwright.protocol.workflow import Step, StepRequest, StepResult
from faultwright.records.events import Event
from faultwright.system.evidence import digest_of
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import Blocked


def check_protocol(call: StepRequest) -> None:
    if call.job.protocol > PROTOCOL:
        raise Blocked(
            f"the run needs worker protocol {call.job.protocol}, not {PROTOCOL}. Upgrade the worker"
        )


def come_back(run: RunContext, step: Step, blocked: Blocked) -> StepResult:
    why = run.redact.text(f"host {run.job.host}, where {blocked}")
    message = f"waiting for {why}"
    run.tell(Event(key=f"blocked/{digest_of(message.encode())[:16]}", type="blocked", message=message))
    return with_events(run, StepResult(next=step.model_copy(update={"wait": 1}), blocked=why))


def with_events(run: RunContext, result: StepResult) -> StepResult:
    events, run.events = run.events, []
    return result.model_copy(update={"events": events})
