"""Creates, lists and removes schedules."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from faultwright.errors import FaultwrightError
from faultwright.protocol.stored import Manifest
from faultwright.records.admin import Schedule, ScheduleRequest
from faultwright.records.requests import MAX_LABELS
from faultwright.service.scheduling import cron
from faultwright.service.submitting import earlier_runs
from faultwright.service.submitting.validate import Validator
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.admin import schedules
from faultwright.store.admin.schedules import ScheduleRow
from faultwright.system.clock import now
from faultwright.system.evidence import Store


@dataclass(frozen=True, kw_only=True)
class Schedules:
    uow: UnitOfWork
    store: Store
    validator: Validator
    caller: str
    """The name that is recorded as a new schedule's creator."""

    def schedule(self, asked: ScheduleRequest) -> Schedule:
        bundle, options = asked.run.bundle(), asked.run.options()
        cron.check(asked)
        labels = {**options.labels, "schedule": asked.name}
        if len(labels) > MAX_LABELS:
            raise FaultwrightError(f"labels: at most {MAX_LABELS - 1}, since the label 'schedule' is added")
        if options.rejudge or options.hold:
            raise FaultwrightError("a schedule takes no 'rejudge' and no 'hold': both are for a single run")
        name, baseline = self.validator.validate(bundle, options, Manifest.of(bundle)).name, options.baseline
        if baseline and baseline != earlier_runs.LAST_PASSED:
            with self.uow.read() as connection:
                baseline = earlier_runs.named(connection, baseline).run
        options = options.model_copy(update={"labels": labels, "baseline": baseline})
        manifest = self.store.put(Manifest.of(bundle).encoded())
        digests = [manifest, *map(self.store.put, bundle.files.values())]
        with self.uow.write() as connection:
            row = schedules.create(
                connection,
                asked,
                manifest=manifest,
                digests=digests,
                scenario=name,
                options=options.model_dump(mode="json"),
                created_by=self.caller,
            )
            return _public(row)

    def schedules(self) -> list[Schedule]:
        with self.uow.read() as connection:
            return [_public(row) for row in schedules.listed(connection)]

    def unschedule(self, name: str) -> None:
        with self.uow.write() as connection:
            schedules.remove(connection, name)


def _public(row: ScheduleRow) -> Schedule:
    stored = {name: getattr(row, name) for name in Schedule.model_fields if name != "next_at"}
    after = max(now(), row.handled_until or row.created_at)
    due = None if row.paused else cron.next_time(row.cron, row.every, row.timezone, after)
    return Schedule(**stored, next_at=due.astimezone(ZoneInfo(row.timezone)) if due and row.cron else due)
