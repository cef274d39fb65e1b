"""Moves a hold's expiry, in place of waiting for it."""

from datetime import timedelta

from faultwright.records.lab import Hold
from faultwright.records.wire import updated
from faultwright.store.lab import rigs, waiting_holds
from faultwright.system.clock import now


def expire(service, hold, **changes):
    """It has just expired, whether it waits or has a rig."""
    changes["expires"] = now() - timedelta(seconds=1)
    with service.uow.write() as connection:
        if waiter := waiting_holds.find(connection, hold):
            waiting_holds.save(connection, updated(waiter.hold, **changes))
        if row := rigs.with_hold(connection, hold):
            rigs.put_hold(connection, row, updated(Hold(**row.hold), **changes))
