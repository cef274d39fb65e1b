"""The steps that act on the substrate, and wait for it."""

import time

from faultwright.errors import Unproved
from faultwright.plugins.builtin.host_actions import Inject
from faultwright.protocol.workflow import StepRequest, StepResult
from faultwright.records.events import Event, Mismatch, PhaseResult
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.syntax.fields import show_duration
from faultwright.system.clock import now
from faultwright_worker.lab.journal.state import Intent
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import Stopped
from faultwright_worker.lab.step_order import injection_path
from faultwright_worker.lab.steps.prepare import tell_facts

_SLICE = 10
"""Seconds of polling in one activity, so that a worker that drains need not wait for a reboot."""


def inject(run: RunContext, call: StepRequest) -> StepResult:
    phase, path = run.plan.phase(call.step.phase), call.step.path
    assert phase.action
    if phase.undoes:
        faults = [each for each in reversed(run.ledger.intents.values()) if each.phase in phase.undoes]
        run.injector.undo(path, phase.number, faults, call.decision)
        acted = [each for each in run.ledger.intents.values() if each.phase == phase.number]
    else:
        acted = [run.injector.inject(path, phase.number, phase.action, call.decision)]
    after = run.following(call.step)
    assert after
    settling = max((unsettled(run, each) for each in acted), default=0)
    return StepResult(next=after.model_copy(update={"wait": after.wait + settling}))


def unsettled(run: RunContext, intent: Intent) -> float:
    """Seconds until a command's effect must show. A probe may see it sooner than the referee would."""
    fault = run.injector.fault(intent)
    if not isinstance(fault, Inject):
        return 0
    since = (now() - (intent.applied or intent.at)).total_seconds()
    return max(0, run.wiring.settle(fault.fault) - max(0, since))


def recover(run: RunContext, call: StepRequest) -> StepResult:
    phase = run.plan.phase(call.step.phase)
    intent = run.ledger.intents[injection_path(phase)]
    assert intent.done
    if intent.done.ready_after is None:
        within = phase.expect.ready_within if phase.expect else None
        patience = run.limits.ready_timeout if within is None else within + max(within, 10)
        until = time.monotonic() + _SLICE
        while not is_back(run, intent):
            run.watched = True
            if (now() - intent.at).total_seconds() > patience:
                return _never_back(run, phase, within, patience)
            if time.monotonic() > until:
                return StepResult(next=call.step)
            if run.stopping.wait(0.25):
                raise Stopped
        seconds = round((now() - intent.at).total_seconds(), 2)
        if within is not None and seconds > within and run.session.context.resumed and not run.watched:
            raise Unproved("the substrate came back while the worker was down, so `ready_within` is unknown")
        ready = intent.done.model_copy(update={"ready_after": seconds})
        run.ledger.write("done", path=intent.path, injection=ready.model_dump(mode="json"))
    run.watched = False
    message = f"back after {show_duration(intent.done.ready_after or 0)}"
    run.tell(
        Event(key=call.step.path, type="ready", message=message, phase=phase.number, injection=intent.done)
    )
    tell_facts(run, call.step.path, phase.number)
    return StepResult()


def is_back(run: RunContext, intent: Intent) -> bool:
    fault = run.injector.fault(intent)
    return fault.recovered(run.injector.subject(fault), intent.before)


def _never_back(run: RunContext, phase: PlannedPhase, within: float | None, patience: float) -> StepResult:
    observed = f"still not back after {show_duration(patience)}"
    if within is None:
        raise Unproved(f"the substrate was {observed}")
    late = Mismatch(what="ready_within", expected=f"back within {show_duration(within)}", observed=observed)
    result = PhaseResult(outcome="failed", mismatches=[late])
    run.tell(
        Event(
            key=f"phase-{phase.number}/judge",
            type="judged",
            message=str(late),
            phase=phase.number,
            result=result,
        )
    )
    return StepResult(mismatch=f"phase {phase.number}: {late}", complete=True)
