"""Waits for a substrate to come back from an interruption, such as a reset, and times that."""

from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from pydantic import JsonValue

from faultwright.errors import FaultFailed, Unproved
from faultwright.records.events import Injection
from faultwright.records.wire import updated
from faultwright_worker.lab.journal import records
from faultwright_worker.lab.journal.injector import Injector
from faultwright_worker.lab.journal.state import Intent
from faultwright_worker.lab.sources.base import NotBack

_LONGEST_CALL = 10
"""Seconds of polling in one activity, so that a worker that is shutting down need not wait for a reboot."""
_PAUSE = 0.25

T = TypeVar("T")


class RecoveryWatch:
    def __init__(self) -> None:
        self._seen_down: dict[str, datetime] = {}
        """By a fault's path: when this process last found the substrate not yet back."""

    def wait(
        self, injector: Injector, intent: Intent, within: float | None, timeout: float
    ) -> Injection | NotBack:
        """Gives the injection its `ready_after` or `lost`. `timeout` applies without a `ready_within`."""
        assert intent.done
        clock, began = injector.clock, intent.record.at
        limit = timeout if within is None else within + max(within, 10)
        until = clock.monotonic() + _LONGEST_CALL
        while not intent.recovered:
            unwatched, asked_after = self._unwatched(injector, intent), clock.seconds_since(began)
            if _ask(injector, intent, injector.prober.fault(intent).recovered):
                _record(injector, intent, within, unwatched)
                break
            self._seen_down = {intent.path: clock.now()}
            if asked_after > limit:
                return _give_up(injector, intent, within, limit)
            if clock.monotonic() > until:
                return NotBack()
            clock.sleep(_PAUSE)
        return intent.done

    def _unwatched(self, injector: Injector, intent: Intent) -> float:
        """The seconds until now for which nobody has been looking, beyond the usual pause."""
        looked = self._seen_down.get(intent.path) or (intent.landed_at if intent.watched else None)
        return max(0, injector.clock.seconds_since(looked or intent.record.at) - (_PAUSE if looked else 0))


def _ask(injector: Injector, intent: Intent, question: Callable[[JsonValue], T]) -> T:
    try:
        if intent.rejected:
            raise FaultFailed(intent.rejected)
        return question(intent.record.before)
    except FaultFailed as failure:
        injector.reject(intent, failure)


def _give_up(injector: Injector, intent: Intent, within: float | None, limit: float) -> Injection | NotBack:
    """A substrate that lacks only some of its entities can still be captured and judged."""
    assert intent.done
    if _was_paused(injector, intent):
        raise Unproved("the run was paused before the substrate was back, so its absence is not judged")
    fault = injector.prober.fault(intent)
    if lost := list(_ask(injector, intent, fault.lost_entities)):
        injector.journal.write(records.Landed(path=intent.path, injection=updated(intent.done, lost=lost)))
    elif _ask(injector, intent, fault.recovered):  # The last entity may have returned this very moment.
        _record(injector, intent, within, 0)
    else:
        return NotBack(gave_up_after=limit)
    return intent.done


def _record(injector: Injector, intent: Intent, within: float | None, unwatched: float) -> None:
    """The substrate came back at some time in the `unwatched` seconds, or since. Only a sure grade counts."""
    assert intent.done
    clock, journal, began = injector.clock, injector.journal, intent.record.at
    fault, known = injector.prober.fault(intent), clock.knows(began) and not intent.record.assumed
    seconds = round(max(0, clock.seconds_since(began) - fault.back_for(intent.record.before)), 2)
    seen = fault.interruption_seen(intent.record.before)
    if within is not None and not seen and (seen is False or seconds > within):
        what = "no sign of `{}` was seen" if seen is False else "the end of `{}` could not be seen"
        raise Unproved(f"{what.format(intent.done.description)}, so `ready_within` is unknown")
    paused = _was_paused(injector, intent)
    if within is not None and paused and seconds > within:
        raise Unproved("the run was paused before the substrate was back, so `ready_within` is unknown")
    if within is not None and (not known or seconds - unwatched <= within < seconds):
        raise Unproved(
            "the substrate came back while the worker was down or held up, so `ready_within` is unknown"
        )
    if known and ((seen and not paused) or within is not None):
        journal.write(records.Landed(path=intent.path, injection=updated(intent.done, ready_after=seconds)))
    else:
        journal.write(records.Recovered(path=intent.path))


def _was_paused(injector: Injector, intent: Intent) -> bool:
    """Nobody watched during a pause, and a person may have held the substrate up."""
    return intent.pauses != injector.journal.pauses
