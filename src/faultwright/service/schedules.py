"""Creates, lists and removes schedules."""

from dataclasses import dataclass, replace
from typing import Any
from zoneinfo import ZoneInfo

from faultwright.errors import FaultwrightError
from faultwright.protocol.stored import Manifest, StoredSuite
from faultwright.records.admin import Schedule, ScheduleRequest
from faultwright.records.requests import MAX_LABELS, RunOptions
from faultwright.records.suite import Member, NewSuite
from faultwright.records.suite_requests import RefusedEntry
from faultwright.scenario.bundle import Bundle
from faultwright.service.runs import Runs
from faultwright.service.scheduling import cron
from faultwright.service.submitting import earlier_runs, members
from faultwright.store.admin import schedules
from faultwright.store.admin.schedules import ScheduleRow
from faultwright.system.clock import now


@dataclass(frozen=True)
class Schedules:
    runs: Runs
    """Checks what is to be started. Its caller is recorded as a new schedule's creator."""

    def schedule(self, asked: ScheduleRequest) -> Schedule:
        cron.check(asked)
        if asked.suite:
            for position, entry in enumerate(asked.suite.runs):
                if isinstance(entry, RefusedEntry):
                    raise FaultwrightError(
                        f"runs.{position}: {entry.name} was refused, so it could never pass"
                    )
            columns = self._store_suite(asked.suite.new_suite(asked.name), asked.name)
        else:
            assert asked.run
            columns = self._store_run(asked.run.bundle(), asked.run.options(), asked.name)
        with self.runs.uow.write() as connection:
            return _public(schedules.create(connection, asked, **columns, created_by=self.runs.caller))

    def _store_run(self, bundle: Bundle, options: RunOptions, schedule: str) -> dict[str, Any]:
        store, options, listed = self.runs.store, self._repeatable(options, schedule), Manifest.of(bundle)
        name = self.runs.validator.validate(bundle, options, listed).name
        manifest = store.put(listed.encoded())
        return {
            "manifest": manifest,
            "digests": [manifest, *map(store.put, bundle.files.values())],
            "scenario": name,
            "options": options.model_dump(mode="json"),
        }

    def _store_suite(self, new: NewSuite, schedule: str) -> dict[str, Any]:
        """Every run must be acceptable now. One that is refused later does not stop the rest."""
        repeatable = []
        for member in new.members:
            assert isinstance(member, Member)
            with members.naming_entry(member):
                repeatable.append(replace(member, options=self._repeatable(member.options, schedule)))
        labels, url = (
            _labelled(new.labels or {}, schedule),
            self.runs.validator.stored_callback(new.callback_url),
        )
        new = replace(new, members=repeatable, labels=labels, callback_url=url, keep_going=False)
        runs = members.admit_all(self.runs.admission(), members.expanded(new))
        digests: list[str] = []

        def put(data: bytes) -> str:
            digests.append(self.runs.store.put(data))
            return digests[-1]

        manifest = put(StoredSuite.of(replace(new, keep_going=True), put).encoded())
        baselines = sorted({each.options.baseline for each in repeatable if each.options.baseline})
        return {
            "manifest": manifest,
            "digests": digests,
            "scenario": new.name,
            "suite_runs": len(runs),
            "options": {"labels": new.labels, "callback_url": new.callback_url, "baselines": baselines},
        }

    def _repeatable(self, options: RunOptions, schedule: str) -> RunOptions:
        """As they are stored, with the schedule's label and a named baseline's whole id."""
        labels, baseline = _labelled(options.labels, schedule), options.baseline
        if options.rejudge or options.hold:
            raise FaultwrightError("a schedule takes no 'rejudge' and no 'hold': both are for a single run")
        if baseline and baseline != earlier_runs.LAST_PASSED:
            with self.runs.uow.read() as connection:
                baseline = earlier_runs.named(connection, baseline).run
        stored = self.runs.validator.stored_options(options)
        return stored.model_copy(update={"labels": labels, "baseline": baseline})

    def schedules(self) -> list[Schedule]:
        with self.runs.uow.read() as connection:
            return [_public(row) for row in schedules.listed(connection)]

    def unschedule(self, name: str) -> None:
        with self.runs.uow.write() as connection:
            schedules.remove(connection, name)


def _labelled(labels: dict[str, str], schedule: str) -> dict[str, str]:
    if len(labels := {**labels, "schedule": schedule}) > MAX_LABELS:
        raise FaultwrightError(f"labels: at most {MAX_LABELS - 1}, since the label 'schedule' is added")
    return labels


def _public(row: ScheduleRow) -> Schedule:
    stored = {name: getattr(row, name) for name in Schedule.model_fields if name != "next_at"}
    after = max(now(), row.handled_until or row.created_at)
    due = None if row.paused else cron.next_time(row.cron, row.every, row.timezone, after)
    return Schedule(**stored, next_at=due.astimezone(ZoneInfo(row.timezone)) if due and row.cron else due)
