"""Waits for a substrate to come back from an interruption, such as a reset, and times that."""

from datetime import datetime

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


class RecoveryWatch:
    def __init__(self) -> None:
        self._seen_down: dict[str, datetime] = {}
        """By a fault's path: when this process last found the substrate not yet back."""

    def wait(
        self, injector: Injector, intent: Intent, within: float | None, timeout: float
    ) -> Injection | NotBack:
        """Gives the injection its `ready_after`. `timeout` applies if the phase has no `ready_within`."""
        assert intent.done
        clock, began = injector.clock, intent.record.at
        limit = timeout if within is None else within + max(within, 10)
        until = clock.monotonic() + _LONGEST_CALL
        while not intent.recovered:
            unwatched, asked_after = self._unwatched(injector, intent), clock.seconds_since(began)
            if _recovered(injector, intent):
                _record(injector, intent, within, unwatched)
                break
            self._seen_down = {intent.path: clock.now()}
            if asked_after > limit:
                return NotBack(gave_up_after=limit)
            if clock.monotonic() > until:
                return NotBack()
            clock.sleep(_PAUSE)
        return intent.done

    def _unwatched(self, injector: Injector, intent: Intent) -> float:
        """The seconds until now for which nobody has been looking, beyond the usual pause."""
        looked = self._seen_down.get(intent.path) or (intent.landed_at if intent.watched else None)
        return max(0, injector.clock.seconds_since(looked or intent.record.at) - (_PAUSE if looked else 0))


def _recovered(injector: Injector, intent: Intent) -> bool:
    try:
        if intent.rejected:
            raise FaultFailed(intent.rejected)
        return injector.prober.fault(intent).recovered(intent.record.before)
    except FaultFailed as failure:
        injector.reject(intent, failure)


def _record(injector: Injector, intent: Intent, within: float | None, unwatched: float) -> None:
    """The substrate came back at some time in the `unwatched` seconds, or since. Only a sure grade counts."""
    assert intent.done
    clock, journal, began = injector.clock, injector.journal, intent.record.at
    seconds, known = round(clock.seconds_since(began), 2), clock.knows(began) and not intent.record.assumed
    seen = injector.prober.fault(intent).interruption_seen(intent.record.before)
    if within is not None and not seen and (seen is False or seconds > within):
        raise Unproved(f"no sign of `{intent.done.description}` was seen, so `ready_within` is unknown")
    if within is not None and (not known or seconds - unwatched <= within < seconds):
        raise Unproved(
            "the substrate came back while the worker was down or held up, so `ready_within` is unknown"
        )
    if known and (seen or within is not None):
        journal.write(records.Landed(path=intent.path, injection=updated(intent.done, ready_after=seconds)))
    else:
        journal.write(records.Recovered(path=intent.path))
