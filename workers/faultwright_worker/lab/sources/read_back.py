"""Finds out whether a fault really reached the referee. Only then does the referee's silence count."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from faultwright.errors import FaultwrightError
from faultwright.plugins.substrate import Session
from faultwright_worker.lab.faults import BoundFault
from faultwright_worker.lab.journal.injector import Injector
from faultwright_worker.lab.journal.state import Intent, Journal


def fetched(session: Session[Any], faults: Sequence[BoundFault]) -> bool | None:
    """Whether the referee asked for all that these faults changed. Only the tier's own faults can tell."""
    served = [fault.verb for fault in faults if fault.verb and not fault.interrupts]
    return _all(map(session.fetched, served)) if served else None


def all_read_back(injector: Injector, intents: Sequence[Intent]) -> bool | None:
    return _all(_read_back(injector, intent) for intent in intents)


def _read_back(injector: Injector, intent: Intent) -> bool | None:
    """Whether the fault is on the substrate now or, if it does not last, whether it was seen to land."""
    fault = injector.fault(intent)
    assert intent.done
    if not fault.interrupts and fault.lasts and (seen := fault.probe(intent.record.before)) is not None:
        return seen
    if intent.done.read_back or intent.done.how in ("decision", "person"):
        return True
    with suppress(FaultwrightError):
        return _shows_in_entities(injector.journal, injector.binder.session, intent) or None
    return None


def _shows_in_entities(journal: Journal, session: Session[Any], intent: Intent) -> bool:
    """For a fault with no probe: whether an entity has stopped reading that no other fault can explain."""
    assert intent.done
    others = [each for each in journal.standing() if each is not intent]
    explained = {name for each in others if each.done for name in each.done.targets}
    healthy = journal.reading
    if targets := [name for name in intent.done.targets if name not in explained]:
        were_reading = all(name in healthy or name in healthy.values() for name in targets)
        return were_reading and all(session.observe(name).presence != "reading" for name in targets)
    # Another fault that names no target could explain any entity.
    if intent.done.targets or not all(each.done and each.done.targets for each in others):
        return False
    entities = session.entities()
    reading = {name for each in entities if each.presence == "reading" for name in (each.name, each.address)}
    return any(reading.isdisjoint(names) and explained.isdisjoint(names) for names in healthy.items())


def _all(answers: Iterable[bool | None]) -> bool | None:
    given = list(answers)
    return False if False in given else None if None in given else True
