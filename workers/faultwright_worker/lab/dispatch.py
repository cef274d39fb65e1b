"""What every step goes through: the journal, the fences, and the turning of trouble into a result."""

import logging
import traceback
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from faultwright.errors import FaultwrightError, Unavailable, explain
from faultwright.protocol.workflow import Step, StepRequest, StepResult
from faultwright.records.events import Cleanup, Event
from faultwright.syntax.encoding import ScenarioError
from faultwright.system.clock import now
from faultwright.wording import clip
from faultwright_worker.lab.run_context import JournalLost, RunContext
from faultwright_worker.lab.step_errors import Blocked, Fenced, NeedsDecision, RigUnfit, Stopped
from faultwright_worker.lab.steps import capture, gate, inject, judge, prepare
from faultwright_worker.lab.steps.blocked import check_protocol, come_back, with_events
from faultwright_worker.lab.sweep import steps

_log = logging.getLogger(__name__)

STEPS: dict[str, Callable[[RunContext, StepRequest], StepResult]] = {
    "prepare": prepare.prepare,
    "gate": gate.gate,
    "open": prepare.open_session,
    "inject": inject.inject,
    "recover": inject.recover,
    "capture": capture.capture,
    "judge": judge.judge,
    "ask": judge.ask,
    "choose": steps.choose,
    "case": steps.case,
    "gather": steps.gather,
    "score": steps.score,
}
_MOST_TROUBLES = 30


def perform(run: RunContext, call: StepRequest) -> StepResult:
    """Raises only for trouble of our own, which Temporal retries. A verdict is never retried."""
    with run.mutex:
        try:
            result = _perform(run, call)
        except Blocked as blocked:
            return come_back(run, call.step, blocked)
        except NeedsDecision as asks:
            return with_events(run, StepResult(next=call.step, question=asks.question))
        except (Stopped, Unavailable):
            raise
        except Exception as error:
            if isinstance(error, OSError) and (troubles := run.troubles + 1) < _MOST_TROUBLES:
                run.troubles = troubles
                run.close()  # Its state may be ahead of the journal.
                raise
            return _give_up(run, call, error)
        run.troubles = 0
        return result


def _perform(run: RunContext, call: StepRequest) -> StepResult:
    step = call.step
    check_protocol(call)
    ledger = run.find_ledger(call.token)
    if ledger and ledger.has(step.path):
        return _again(run, step)
    if run.ending() or (ledger and ledger.restoring):
        raise Fenced("the run was already restored, so nothing more was done")
    if run.stopping.is_set():
        raise Stopped
    run.check_readable()
    if step.activity in ("prepare", "gate"):
        return with_events(run, STEPS[step.activity](run, call))
    if ledger is None:
        if step.activity != "open":
            raise JournalLost("its file is gone")
        run.claim.take(patient=not run.station.local)
        run.open_ledger(step.referees)
    elif ledger.expected != step.path:
        ledger.write("shortened")  # The restore cannot see this for itself.
        raise JournalLost("its end is missing")
    run.claim.check()
    if ledger:
        run.attach()
    result = STEPS[step.activity](run, call)
    if result.next and result.next.path == step.path:
        return with_events(run, result)
    return _finish(run, step, _onward(run, step, result))


def _onward(run: RunContext, step: Step, result: StepResult) -> StepResult:
    after = None if result.complete else result.next or run.following(step)
    if after and after.phase and after.phase != step.phase:
        title = run.plan.phase(after.phase).title
        run.tell(Event(key=f"phase-{after.phase}", type="phase", message=title, phase=after.phase))
    if after and after.activity == "capture" and after.number == 1 and _waits(run, after):
        after = after.model_copy(update={"due": now() + timedelta(seconds=after.wait)})
    token = run.ledger.token if step.activity == "open" else None
    return result.model_copy(update={"next": after, "complete": after is None, "token": token})


def _waits(run: RunContext, step: Step) -> bool:
    """Whether the scenario asks for the pause before this step, so that it can be late."""
    return bool(step.wait and run.plan.phase(step.phase).wait)


def _again(run: RunContext, step: Step) -> StepResult:
    """A step that is asked for again gives its first result, less a wait that is already over."""
    result = run.ledger.result(step.path)
    if result.next and run.ledger.has(result.next.path):
        return result.model_copy(update={"next": result.next.model_copy(update={"wait": 0})})
    return result


def _finish(run: RunContext, step: Step, result: StepResult) -> StepResult:
    upload = not run.station.shares_evidence and any(event.evidence for event in run.events)
    result = result.model_copy(update={"events": list(run.events), "upload": upload})
    run.ledger.finish(step.path, result)
    run.events.clear()
    return result


def _give_up(run: RunContext, call: StepRequest, error: Exception) -> StepResult:
    if not isinstance(error, FaultwrightError | OSError):
        trace = run.redact.text("".join(traceback.format_exception(error)))
        _log.debug("%s", trace, extra={"run_id": run.job.run, "step": call.step.path})
    placed = call.step.phase and not isinstance(error, ScenarioError)
    reason = clip(run.redact.text((f"phase {call.step.phase}: " if placed else "") + explain(error)), 2000)
    unfit = (
        Cleanup(state="not_needed", detail=reason, quarantined=True) if isinstance(error, RigUnfit) else None
    )
    result = StepResult(incomplete=reason, cleanup=unfit)
    if not isinstance(error, Fenced | JournalLost):
        with suppress(OSError, FaultwrightError):
            if run.find_ledger(call.token):
                return _finish(run, call.step, result)
    return with_events(run, result)
