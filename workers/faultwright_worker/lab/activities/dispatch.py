"""Runs one step of a plan: checks the journal and the rig's owner first, and turns errors into a result."""

import logging
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from faultwright.errors import FaultwrightError, Unavailable, explain
from faultwright.protocol.step_outcome import AskPerson, Complete, Incomplete, Proceed, StepOutcome, result_of
from faultwright.protocol.workflow import Step, StepRequest, StepResult
from faultwright.records.event_types import PhaseStarted
from faultwright.records.events import Cleanup
from faultwright.records.wire import updated
from faultwright.syntax.encoding import ScenarioError
from faultwright.wording import clip
from faultwright_worker.lab.activities.blocked import check_protocol, retry_later
from faultwright_worker.lab.evidence.command_log import PART
from faultwright_worker.lab.journal import records
from faultwright_worker.lab.journal.state import Journal
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import Blocked, Fenced, JournalLost, NeedsDecision, RigUnfit, Stopped
from faultwright_worker.lab.steps.collect import collect, with_collection
from faultwright_worker.lab.steps.context import SetupContext, StepContext
from faultwright_worker.lab.steps.gate import gate
from faultwright_worker.lab.steps.inject import series
from faultwright_worker.lab.steps.judge import ask, judge, keep_for_a_person
from faultwright_worker.lab.steps.log import go_on, marking, read_log
from faultwright_worker.lab.steps.open import fetch, install, open_run
from faultwright_worker.lab.steps.prepare import prepare
from faultwright_worker.lab.steps.whole_phase import STEPS_BEFORE_JUDGING
from faultwright_worker.lab.sweep import steps as sweep

_log = logging.getLogger(__name__)

# The keys of both tables are the names of activities. Live runs call them, so they must never change.
SETUP_STEPS: Mapping[str, Callable[[SetupContext, StepRequest], StepOutcome]] = {
    "prepare": prepare,
    "gate": gate,
    "fetch": fetch,
}
STEPS: Mapping[str, Callable[[StepContext, StepRequest], StepOutcome]] = {
    "open": open_run,
    "install": install,
    **{name: marking(step) for name, step in STEPS_BEFORE_JUDGING.items()},
    "series": marking(series),
    "mark": marking(go_on),
    "log": read_log,
    "judge": judge,
    "collect": collect,
    "ask": ask,
    "choose": sweep.choose,
    "case": sweep.case,
    "gather": sweep.gather,
    "score": sweep.score,
}
_MOST_DISK_ERRORS = 30


def perform(run: RunContext, request: StepRequest) -> StepResult:
    """Raises only for this host's own trouble, which Temporal retries. A verdict is never retried."""
    with run.mutex:
        run.transcript.step = request.step.path
        try:
            result = _perform(run, request)
        except Blocked as blocked:
            return retry_later(run, request.step, blocked)
        except NeedsDecision as needs:
            # Whoever answers may want to read what the commands said.
            events = [*run.events.drain(), *run.command_log.keep()]
            return result_of(
                AskPerson(request.step, needs.question), events, upload=not run.host.shares_evidence
            )
        except (Stopped, Unavailable):
            raise
        except Exception as error:
            if isinstance(error, OSError) and run.disk_errors + 1 < _MOST_DISK_ERRORS:
                run.disk_errors += 1
                run.substrate.close()  # The session may have faults that the journal lacks.
                raise
            return _give_up(run, request, error)
        run.disk_errors = 0
        return result


def _perform(run: RunContext, request: StepRequest) -> StepResult:
    step = request.step
    check_protocol(request.job)
    journal = run.find_journal(request.token)
    if journal and journal.has_finished(step.path):
        return _first_result(journal, step)
    if run.folder.cleanup() or (journal and journal.restoring):
        raise Fenced("the run was already restored, so nothing more was done")
    run.clock.raise_if_stopping()
    run.check_readable()
    if step.activity in SETUP_STEPS:
        return result_of(_set_up(run, request), run.events.drain())
    context = _resume(run, journal, request) if journal else _begin(run, request)
    outcome = keep_for_a_person(context, step, STEPS[step.activity](context, request))
    outcome = with_collection(context, step, outcome)
    if isinstance(outcome, Complete) and not (outcome.mismatch or step.activity == "ask"):
        # A reset may have made the rig fall back to an earlier image, which would then get the pass.
        run.substrate.confirm_image(context.journal, "the last phase")
    if isinstance(outcome, Proceed):
        if outcome.next.path == step.path:
            return result_of(outcome, run.events.drain())
        outcome = replace(outcome, next=_announce(context, step, outcome.next))
    token = context.journal.header.token if step.activity == "open" else None
    return _finish(run, context.journal, step, outcome, token)


def _set_up(run: RunContext, request: StepRequest) -> StepOutcome:
    """The step's evidence is sent at once, even if it fails: no journal lists it for the upload."""
    try:
        return SETUP_STEPS[request.step.activity](run.setup_context(), request)
    finally:
        if not run.host.shares_evidence:
            for event in run.events.events:
                run.host.evidence_cache.send(list(event.evidence.values()))


def _begin(run: RunContext, request: StepRequest) -> StepContext:
    """Only `open` creates a journal, so that a lost one is noticed."""
    if request.step.activity != "open":
        raise JournalLost("its file is gone")
    run.substrate.lock.take(wait_for_dead_owner=not run.host.local)
    journal = run.create_journal(request.step.referees, request.pauses)
    run.substrate.lock.check()
    return run.step_context(journal)


def _resume(run: RunContext, journal: Journal, request: StepRequest) -> StepContext:
    if journal.expected != request.step.path:
        journal.write(records.StepsMissing())  # Or the restore would trust an incomplete journal.
        raise JournalLost("its end is missing")
    run.substrate.lock.check()
    context = run.step_context(journal)
    cause = "the worker had trouble with its disk" if run.disk_errors else "the worker was restarted"
    run.substrate.resume(journal, cause)
    if request.pauses > journal.pauses:
        run.substrate.after_pause(journal, request.pauses)
    return context


def _announce(context: StepContext, step: Step, following: Step) -> Step:
    """Report a phase that begins. Note when a step is due that waits, or that reads the log."""
    if not following.phase:
        return following
    phase = context.plan.phase(following.phase)
    if following.phase != step.phase:
        context.emit(PhaseStarted(key=phase.path, message=phase.title, phase=phase.number))
    if following.due is None and (following.activity == "log" or following.wait):
        return updated(following, due=context.clock.now() + timedelta(seconds=following.wait))
    return following


def _first_result(journal: Journal, step: Step) -> StepResult:
    """A finished step that is asked for again gives its first result, without a wait that is already over."""
    result = journal.result(step.path)
    if result.next and journal.has_finished(result.next.path):
        return updated(result, next=updated(result.next, wait=0))
    return result


def _finish(
    run: RunContext, journal: Journal, step: Step, outcome: StepOutcome, token: str | None = None
) -> StepResult:
    """The events stay in the buffer until the journal has them, so a failed write loses none."""
    events = run.events.events
    events += run.command_log.keep(at_least=PART)
    upload = not run.host.shares_evidence and any(event.evidence for event in events)
    result = result_of(outcome, events, token=token, upload=upload)
    journal.write(records.StepFinished(path=step.path, result=result))
    run.events.drain()
    return result


def _give_up(run: RunContext, request: StepRequest, error: Exception) -> StepResult:
    step = request.step
    if not isinstance(error, FaultwrightError | OSError):
        trace = run.redact.text("".join(traceback.format_exception(error)))
        _log.debug("the step failed", extra={"run_id": run.job.run, "step": step.path, "traceback": trace})
    place = f"phase {step.phase}: " if step.phase and not isinstance(error, ScenarioError) else ""
    reason = clip(run.redact.text(place + explain(error)), 2000)
    unfit = (
        Cleanup(state="not_needed", detail=reason, quarantined=True) if isinstance(error, RigUnfit) else None
    )
    outcome = Incomplete(reason, unfit, may_move=bool(unfit) and step.activity == "open")
    if not isinstance(error, Fenced | JournalLost):
        with suppress(OSError, FaultwrightError):
            if journal := run.find_journal(request.token):
                return _finish(run, journal, step, outcome)
    return result_of(outcome, run.events.drain())
