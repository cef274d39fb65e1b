"""Starts the runs and suites of the schedules whose time has come.

Any number of replicas may do so at once, and each may be killed at any point. A schedule's next time follows
from its row alone, and is the idempotency key of what it starts. The row moves on only after that is stored.
"""

import logging
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.protocol.stored import Manifest, StoredSuite
from faultwright.records.requests import RunOptions
from faultwright.records.suite import NewSuite
from faultwright.service.runs import Runs
from faultwright.service.scheduling import cron
from faultwright.service.suites import Suites
from faultwright.store import runs, suites
from faultwright.store.admin import schedules
from faultwright.store.admin.schedules import ScheduleRow

_log = logging.getLogger(__name__)

_LARGEST_CLOCK_STEP = timedelta(hours=1)
_CLOCK_WENT_BACK = (
    "the service's clock has gone back, so it starts no run before `next_at`. If the clock is right, remove "
    "the schedule and add it again"
)


@dataclass(frozen=True)
class Firing:
    runs: Runs
    catch_up: timedelta | None = None
    """How late a run may start, if there is a limit. All the times that were missed make one run."""

    def fire_due(self, at: datetime) -> None:
        """If one schedule fails, the others are fired before its error is raised."""
        with self.runs.uow.read() as connection:
            rows = schedules.listed(connection)
        errors = []
        for row in rows:
            try:
                self._fire_if_due(row, at)
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _fire_if_due(self, row: ScheduleRow, at: datetime) -> None:
        if row.paused:
            return
        if row.handled_until is None:
            self._advance(row, self._handled_by_temporal(row, at))
            return
        if row.handled_until - at > _LARGEST_CLOCK_STEP and row.problem != _CLOCK_WENT_BACK:
            _log.warning("Schedule %s: %s", row.name, _CLOCK_WENT_BACK)
            self._advance(row, row.handled_until, problem=_CLOCK_WENT_BACK)
        due = cron.next_time(row.cron, row.every, row.timezone, row.handled_until)
        if due is None or due > at:
            return
        # A replica of the first release has the same key for this time, so the two make one run.
        key = f"{schedules.temporal_id(row.id)}-{due:%Y-%m-%dT%H:%M:%SZ}"
        with self.runs.uow.read() as connection:
            if schedules.find(connection, row.id) is None:
                return
            repeated = _started(connection, row, key)
            overlapping = runs.live_run_of(connection, _submitter(row))
        if repeated:
            created_at, columns = repeated
            self._advance(row, max(due, min(created_at, at)), **columns)
        elif self.catch_up is not None and at - due > self.catch_up:
            problem = f"its run of {due:%Y-%m-%d %H:%M} UTC was missed, because the service was not running"
            _log.warning("Schedule %s: %s", row.name, problem)
            self._advance(row, at - self.catch_up, problem=problem)
            # The next time may be due already, and would be too late at the next look.
            with self.runs.uow.read() as connection:
                advanced = schedules.find(connection, row.id)
            if advanced and advanced.handled_until != row.handled_until:
                self._fire_if_due(advanced, at)
        elif overlapping:
            self._advance(row, at, skipped=row.skipped + 1)
        else:
            (self._submit_suite if row.suite_runs else self._submit_run)(row, key)
            with self.runs.uow.read() as connection:
                started = _started(connection, row, key)
            assert started
            self._advance(row, at, **started[1])

    def _advance(self, row: ScheduleRow, handled_until: datetime, **values: object) -> None:
        with self.runs.uow.write() as connection:
            schedules.advance(connection, row, handled_until, **values)

    def _handled_by_temporal(self, row: ScheduleRow, at: datetime) -> datetime:
        """For a schedule of the first release: each time until its last run's end was fired or skipped."""
        with self.runs.uow.read() as connection:
            last = runs.latest_of(connection, _submitter(row))
        known: list[datetime] = [row.created_at]
        if last:
            known.append(last.finished_at or at)
        elif row.last_run:
            known.append(at)  # Retention has deleted the run, which may have been the latest time's.
        return max(known)

    def _submit_run(self, row: ScheduleRow, key: str) -> None:
        as_schedule, options = replace(self.runs, caller=_submitter(row)), RunOptions(**row.options)
        get = self.runs.store.get
        try:
            as_schedule.submit(Manifest.model_validate_json(get(row.manifest)).bundle(get), options, key)
        except Unavailable:
            raise
        except FaultwrightError as error:
            # Record a refused scheduled run as `incomplete`, so that its webhook still fires.
            as_schedule.refuse(row.scenario, str(error), options, key)

    def _submit_suite(self, row: ScheduleRow, key: str) -> None:
        as_schedule, get = Suites(replace(self.runs, caller=_submitter(row))), self.runs.store.get
        try:
            as_schedule.submit_suite(StoredSuite.model_validate_json(get(row.manifest)).restore(get), key)
        except Unavailable:
            raise
        except FaultwrightError as error:
            url, labels = row.options["callback_url"], row.options["labels"]
            empty = NewSuite(name=row.scenario, members=(), callback_url=url, labels=labels)
            as_schedule.refuse(empty, str(error), key)


def _started(connection: Connection, row: ScheduleRow, key: str) -> tuple[datetime, dict[str, object]] | None:
    """When the run or suite with this key was stored, if it was, and what the schedule's row says of it."""
    if row.suite_runs:
        if not (suite := suites.by_key(connection, _submitter(row), key)):
            return None
        refusals = (run.reason for run in runs.of_suite(connection, suite.id) if not run.manifest)
        return suite.created_at, {"last_suite": suite.id, "problem": next(refusals, None)}
    if not (run := runs.by_key(connection, _submitter(row), key)):
        return None
    return run.created_at, {"last_run": run.id, "problem": None if run.manifest else run.reason}


def _submitter(row: ScheduleRow) -> str:
    return f"schedule {row.name}"
