"""Opens the service's transactions. Only the evidence store, which writes no events, opens its own."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from faultwright.service.notifier import RECONCILER, Notifier, end_of
from faultwright.store import runs
from faultwright.store.database import Database
from faultwright.telemetry.base import Telemetry, Trace

if TYPE_CHECKING:
    from faultwright.store.notifications import Notifications


@dataclass(frozen=True)
class UnitOfWork:
    """Opens transactions, and announces what each one changed. A process has one, for all its threads."""

    database: Database
    telemetry: Telemetry
    notifier: Notifier = field(default_factory=Notifier)

    def listen(self) -> "Notifications | None":
        """On PostgreSQL, wake the other processes that listen, and be woken by them."""
        if self.database.sqlite:
            return None
        from faultwright.store.notifications import Notifications

        notifications = Notifications(self.database, self.notifier.wake)
        self.notifier.relay_to(notifications.send)
        return notifications

    def read(self) -> AbstractContextManager[Connection]:
        return self.database.read()

    @contextmanager
    def write(self, *, wake_reconciler: bool = False) -> Iterator[Connection]:
        """One transaction. After it commits, its new events go to telemetry and their runs' followers wake.

        Pass `wake_reconciler` if the change may give the reconciler work, which it would otherwise find
        only at its next poll. A transaction that is rolled back announces nothing.
        """
        with self.database.write() as connection, runs.collecting_events(connection) as added:
            yield connection
            rows = runs.find_all(connection, added)
        for row in rows:
            self.telemetry.recorded(runs.summary(row), row.trace and Trace(**row.trace), added[row.id])
        ends = {end_of(id) for row in rows if row.outcome for id in (row.id, row.suite) if id}
        self.notifier.notify(*added, *ends, *([RECONCILER] if wake_reconciler else []))
