"""The activities through which a run's workflow reads and writes the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection
from temporalio import activity
from temporalio.exceptions import ApplicationError

from faultwright.errors import NotFound, Unavailable, explain
from faultwright.protocol.bulk import events_in
from faultwright.protocol.workflow import Move, RunControl, RunResult, StepRecord
from faultwright.records.wire import updated
from faultwright.service.scheduling import moving
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import pauses, runs, transitions
from faultwright.system.evidence import Store
from faultwright.wording import clip

_MOST_ERRORS = 5
_MOST_REFUSALS = 30
"""Of the database, which may only be busy or restarting."""


@dataclass(frozen=True)
class RunActivities:
    uow: UnitOfWork
    store: Store

    @activity.defn(name="orders", no_thread_cancel_exception=True)
    def read_control(self, run: str) -> RunControl:
        with self._write() as connection:
            return transitions.read_control(connection, run)

    @activity.defn(name="record", no_thread_cancel_exception=True)
    def record(self, step: StepRecord) -> RunControl:
        """A result that can never be stored stops the run. Endless retries would keep the rig faulted."""
        try:
            return self._record(step)
        except ApplicationError:
            raise
        except Exception as error:
            if activity.info().attempt < (_MOST_REFUSALS if isinstance(error, Unavailable) else _MOST_ERRORS):
                raise
        # An outage of the database may have ended just now, and is no reason to stop.
        self.uow.database.ping()
        try:
            return self._record(step)
        except Exception as error:
            reason = f"the service could not store a step's result: {clip(explain(error), 2000)}"
        return self._record(StepRecord(run=step.run, token=step.token, stop=reason, moves=step.moves))

    def _record(self, step: StepRecord) -> RunControl:
        step = updated(step, events=[*step.events, *events_in(step.bulk, self.store.get)])
        with self._write(wake_reconciler=step.question is not None) as connection:
            return transitions.record(connection, step)

    @activity.defn(name="pause", no_thread_cancel_exception=True)
    def pause(self, run: str) -> RunControl:
        """The workflow starts no step until it has read that the run has no pause."""
        with self._write() as connection:
            pauses.hold(connection, runs.find(connection, run, lock=True))
            return transitions.read_control(connection, run)

    @activity.defn(name="move", no_thread_cancel_exception=True)
    def move(self, asked: Move) -> RunControl:
        with self._write(wake_reconciler=True) as connection:
            moving.move(connection, asked)
            return transitions.read_control(connection, asked.run)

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
