"""Waits for a substrate to come back from an interruption, such as a reset, and times that."""

from faultwright.errors import Unproved
from faultwright.records.events import Injection
from faultwright.records.wire import updated
from faultwright_worker.lab.journal import records
from faultwright_worker.lab.journal.injector import Injector
from faultwright_worker.lab.journal.state import Intent
from faultwright_worker.lab.sources.base import NotBack

_LONGEST_CALL = 10
"""Seconds of polling in one activity, so that a worker that is shutting down need not wait for a reboot."""


class RecoveryWatch:
    def __init__(self) -> None:
        self._saw_it_down = False
        """Whether this process has seen the substrate down during the present interruption."""

    def wait(
        self, injector: Injector, intent: Intent, within: float | None, timeout: float
    ) -> Injection | NotBack:
        """Gives the injection its `ready_after`. `timeout` applies if the phase has no `ready_within`."""
        assert intent.done
        clock, fault, record = injector.clock, injector.fault(intent), intent.record
        if intent.done.ready_after is None:
            limit = timeout if within is None else within + max(within, 10)
            until = clock.monotonic() + _LONGEST_CALL
            while not fault.recovered(record.before):
                self._saw_it_down = True
                if clock.seconds_since(record.at) > limit:
                    return NotBack(gave_up_after=limit)
                if clock.monotonic() > until:
                    return NotBack()
                clock.sleep(0.25)
            seconds = round(clock.seconds_since(record.at), 2)
            unseen = injector.binder.session.context.resumed and not self._saw_it_down
            if within is not None and seconds > within and unseen:
                raise Unproved(
                    "the substrate came back while the worker was down, so `ready_within` is unknown"
                )
            injector.journal.write(
                records.Landed(path=intent.path, injection=updated(intent.done, ready_after=seconds))
            )
        self._saw_it_down = False
        return intent.done
