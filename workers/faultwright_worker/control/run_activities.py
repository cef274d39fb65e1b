"""What a run's workflow asks of the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection
from temporalio import activity
from temporalio.exceptions import ApplicationError

from faultwright.errors import NotFound
from faultwright.protocol.workflow import RunControl, RunResult, StepRecord
from faultwright.service.notifier import WORK
from faultwright.service.runs import Desk
from faultwright.store import transitions


@dataclass(frozen=True)
class RunActivities:
    desk: Desk

    @activity.defn(name="orders", no_thread_cancel_exception=True)
    def orders(self, run: str) -> RunControl:
        with self._writing() as connection:
            return transitions.orders(connection, run)

    @activity.defn(name="record", no_thread_cancel_exception=True)
    def record(self, entry: StepRecord) -> RunControl:
        with self._writing() as connection:
            orders = transitions.record(connection, entry)
        if entry.question:
            self.desk.notifier.notify(WORK)
        return orders

    @activity.defn(name="finish", no_thread_cancel_exception=True)
    def finish(self, ending: RunResult) -> RunResult:
        with self._writing() as connection:
            ending = transitions.finish(connection, ending)
        self.desk.notifier.notify(WORK)
        return ending

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        try:
            with self.desk.writing() as connection:
                yield connection
        except NotFound as error:
            # The database is a backup from before the run. Its workflow would ask for ever.
            raise ApplicationError(str(error), non_retryable=True) from error
