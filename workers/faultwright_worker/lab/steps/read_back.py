"""Finds out whether a fault really reached the referee. Only then does the referee's silence count."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from faultwright.errors import FaultwrightError
from faultwright.plugins.builtin.host_actions import Inject, Manual
from faultwright.plugins.substrate import Session, Verb
from faultwright.records.events import Stimulus
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright_worker.lab.journal.state import Intent
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_order import injection_path


def intents_of(run: RunContext, phase: PlannedPhase) -> list[Intent]:
    """The faults that the phase's latest capture is about."""
    if phase.stimulus is None:
        return []
    source, intents = run.plan.phase(phase.stimulus), run.ledger.intents
    if source.series is None:
        return [intents[injection_path(source)]]
    width = len(source.series[0])
    return list(
        reversed([intent for intent, _ in zip(reversed(intents.values()), range(width), strict=False)])
    )


def fetched(session: Session[Any], faults: Sequence[Verb[Any]]) -> bool | None:
    served = [fault for fault in faults if not (isinstance(fault, Inject | Manual) or fault.interrupts)]
    return _all(session.fetched(fault) for fault in served) if served else None


def of_phase(run: RunContext, phase: PlannedPhase) -> Stimulus | None:
    if run.recording:
        return run.recording.run.phases[phase.number - 1].stimulus or (Stimulus() if phase.stimulus else None)
    if not (intents := intents_of(run, phase)):
        return None
    assert run.ledger.last_capture
    return Stimulus(
        read_back=_all(read_back(run, each) for each in intents), fetched=run.ledger.last_capture.fetched
    )


def read_back(run: RunContext, intent: Intent) -> bool | None:
    """Whether the fault is on the substrate now or, if it does not last, whether it was seen to land."""
    injector = run.injector
    fault = injector.fault(intent)
    assert intent.done
    if isinstance(fault, Manual):
        return True  # A person has said so.
    lasts = not fault.interrupts and fault.lasts(injector.subject(fault))
    if lasts and (seen := injector.shows(fault, intent.before)) is not None:
        return seen
    if intent.done.read_back or intent.done.how == "decision":
        return True
    with suppress(FaultwrightError):
        return _observed(run, intent) or None
    return None


def _observed(run: RunContext, intent: Intent) -> bool:
    """With no probe: whether an entity that only this fault can have silenced is not reading."""
    assert intent.done
    others = {
        name
        for each in run.ledger.standing()
        if each is not intent and each.done
        for name in each.done.targets
    }
    healthy = run.ledger.reading
    if targets := [name for name in intent.done.targets if name not in others]:
        were_reading = all(name in healthy or name in healthy.values() for name in targets)
        return were_reading and all(run.session.observe(name).presence != "reading" for name in targets)
    if intent.done.targets or any(
        each is not intent and not (each.done and each.done.targets) for each in run.ledger.standing()
    ):
        return False
    reading = {
        name
        for each in run.session.entities()
        if each.presence == "reading"
        for name in (each.name, each.address)
    }
    return any(reading.isdisjoint(names) and others.isdisjoint(names) for names in healthy.items())


def _all(answers: Iterable[bool | None]) -> bool | None:
    given = list(answers)
    return False if False in given else None if None in given else True
