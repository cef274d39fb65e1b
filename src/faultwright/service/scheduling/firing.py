"""Starts the runs of the schedules whose time has come.

Any number of replicas may do so at once, and each may be killed at any point. A schedule's next time follows
from its row alone, and is the idempotency key of its run. The row moves on only after the run is stored.
"""

import logging
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.protocol.stored import Manifest
from faultwright.records.requests import RunOptions
from faultwright.service.runs import Runs
from faultwright.service.scheduling import cron
from faultwright.store import runs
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
            repeated = runs.by_key(connection, _submitter(row), key)
            overlapping = runs.live_run_of(connection, _submitter(row))
        if repeated:
            problem = None if repeated.manifest else repeated.reason
            fired = max(due, min(repeated.created_at, at))
            self._advance(row, fired, last_run=repeated.id, problem=problem)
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
            run, problem = self._submit(row, key)
            self._advance(row, at, last_run=run, problem=problem)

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

    def _submit(self, row: ScheduleRow, key: str) -> tuple[str, str | None]:
        """The new run's id and, if its scenario was refused, the reason."""
        as_schedule, options = replace(self.runs, caller=_submitter(row)), RunOptions(**row.options)
        get = self.runs.store.get
        try:
            bundle = Manifest.model_validate_json(get(row.manifest)).bundle(get)
            return as_schedule.submit(bundle, options, key).id, None
        except Unavailable:
            raise
        except FaultwrightError as error:
            # Record a refused scheduled run as `incomplete`, so that its webhook still fires.
            return as_schedule.refuse(row.scenario, str(error), options, key).id, str(error)


def _submitter(row: ScheduleRow) -> str:
    return f"schedule {row.name}"
