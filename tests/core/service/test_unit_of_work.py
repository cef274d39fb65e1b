"""What is announced after a transaction, and when."""

import pytest

from faultwright.records.event_types import RunQueued
from faultwright.service.notifier import RECONCILER, Notifier
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import runs
from faultwright.system.clock import now
from faultwright.telemetry.base import Telemetry


class Listener(Telemetry, Notifier):
    """Notes what it is told, and how many events another connection can see at that time."""

    def __init__(self, database):
        self.database, self.heard = database, []

    def recorded(self, run, trace, events):
        self._note(f"telemetry {[event.key for event in events]}")

    def notify(self, *topics):
        for topic in topics:
            self._note(topic)

    def _note(self, what):
        with self.database.read() as connection:
            self.heard.append((what, len(runs.history(connection, "run1"))))


@pytest.fixture
def uow(database):
    with database.write() as connection:
        values = {"owner": "o", "name": "n", "state": "queued", "created_at": now(), "submitted_by": "me"}
        runs.add_all(connection, [({"id": "run1", **values}, [])])
    listener = Listener(database)
    return UnitOfWork(database, listener, listener)


def append(connection):
    runs.append(connection, "run1", [RunQueued(key="k", message="").event()])


@pytest.mark.parametrize("wake", [False, True])
def test_new_events_are_announced_after_the_commit_and_the_reconciler_only_on_request(uow, wake):
    with uow.write(wake_reconciler=wake) as connection:
        append(connection)
    assert uow.notifier.heard == [("telemetry ['k']", 1), ("run1", 1)] + [(RECONCILER, 1)] * wake


def test_a_transaction_that_fails_announces_nothing_then_or_later(uow):
    with pytest.raises(ZeroDivisionError), uow.write(wake_reconciler=True) as connection:
        append(connection)
        raise ZeroDivisionError
    with uow.write():
        pass
    assert uow.notifier.heard == []
