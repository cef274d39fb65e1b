"""What a run's workflow asks of the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection
from temporalio import activity
from temporalio.exceptions import ApplicationError

from faultwright.errors import NotFound
from faultwright.protocol.workflow import Ending, Entry, Orders
from faultwright.service.notifier import WORK
from faultwright.service.runs import Desk
from faultwright.store import transitions


@dataclass(frozen=True)
class Records:
    desk: Desk

    @activity.defn(name="orders", no_thread_cancel_exception=True)
    def orders(self, run: str) -> Orders:
        with self._writing() as connection:
            return transitions.orders(connection, run)

    @activity.defn(name="record", no_thread_cancel_exception=True)
    def record(self, entry: Entry) -> Orders:
        with self._writing() as connection:
            orders = transitions.record(connection, entry)
        if entry.question:
            self.desk.bell.ring(WORK)
        return orders

    @activity.defn(name="finish", no_thread_cancel_exception=True)
    def finish(self, ending: Ending) -> Ending:
        with self._writing() as connection:
            ending = transitions.finish(connection, ending)
        self.desk.bell.ring(WORK)
        return ending

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        try:
            with self.desk.writing() as connection:
                yield connection
        except NotFound as error:
            # The database is a backup from before the run. Its workflow would ask for ever.
            raise ApplicationError(str(error), non_retryable=True) from error
