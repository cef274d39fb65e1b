"""The activities through which a run's workflow reads and writes the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection
from temporalio import activity
from temporalio.exceptions import ApplicationError

from faultwright.errors import NotFound
from faultwright.protocol.workflow import RunControl, RunResult, StepRecord
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import transitions


@dataclass(frozen=True)
class RunActivities:
    uow: UnitOfWork

    @activity.defn(name="orders", no_thread_cancel_exception=True)
    def read_control(self, run: str) -> RunControl:
        with self._write() as connection:
            return transitions.read_control(connection, run)

    @activity.defn(name="record", no_thread_cancel_exception=True)
    def record(self, step: StepRecord) -> RunControl:
        with self._write(wake_reconciler=step.question is not None) as connection:
            return transitions.record(connection, step)

    @activity.defn(name="finish", no_thread_cancel_exception=True)
    def finish(self, result: RunResult) -> RunResult:
        with self._write(wake_reconciler=True) as connection:
            return transitions.finish(connection, result)

    @contextmanager
    def _write(self, *, wake_reconciler: bool = False) -> Iterator[Connection]:
        try:
            with self.uow.write(wake_reconciler=wake_reconciler) as connection:
                yield connection
        except NotFound as error:
            # The database was restored from a backup older than the run, so no retry could succeed.
            raise ApplicationError(str(error), non_retryable=True) from error
