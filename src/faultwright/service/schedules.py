"""Creates, lists, removes and fires schedules."""

from dataclasses import dataclass, replace

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.protocol.stored import Manifest
from faultwright.records.admin import Schedule, ScheduleRequest
from faultwright.records.requests import MAX_LABELS, RunOptions
from faultwright.service import cron
from faultwright.service.runs import Runs
from faultwright.service.submitting import earlier_runs
from faultwright.service.submitting.validate import Validator
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import runs
from faultwright.store.admin import schedules
from faultwright.store.admin.schedules import ScheduleRow
from faultwright.system.clock import now
from faultwright.system.evidence import Store


@dataclass(frozen=True, kw_only=True)
class Schedules:
    uow: UnitOfWork
    store: Store
    validator: Validator
    runs: Runs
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
        name, baseline = self.validator.validate(bundle, options).name, options.baseline
        if baseline and baseline != earlier_runs.LAST_PASSED:
            with self.uow.read() as connection:
                baseline = earlier_runs.named(connection, baseline).run
        options = options.model_copy(update={"labels": labels, "baseline": baseline})
        manifest = self.store.put(Manifest.of(bundle).encoded())
        digests = [manifest, *map(self.store.put, bundle.files.values())]
        with self.uow.write(wake_reconciler=True) as connection:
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
        with self.uow.write(wake_reconciler=True) as connection:
            schedules.remove(connection, name)

    def fire(self, schedule: str, occasion: str) -> str:
        """Start the schedule's run, unless its last one is still going, and say what was done.

        `occasion` identifies one firing time. It is the run's idempotency key, so a retry starts nothing.
        """
        with self.uow.read() as connection:
            if (row := schedules.find(connection, schedule)) is None:
                return "the schedule was removed"
            submitter = f"schedule {row.name}"
            repeated = runs.by_key(connection, submitter, occasion)
            overlapping = runs.live_run_of(connection, submitter)
        change: dict[str, object]
        if repeated:
            change = {"last_run": repeated.id, "problem": None if repeated.manifest else repeated.reason}
            result = f"made run {repeated.id} earlier"
        elif overlapping:
            change, result = {"skipped": row.skipped + 1}, f"skipped: run {overlapping} has not finished"
        else:
            run, problem = self._submit(row, submitter, occasion)
            change = {"last_run": run, "problem": problem}
            result = f"started run {run}" if problem is None else f"refused: {problem}"
        with self.uow.write() as connection:
            schedules.change(connection, schedule, **change)
        return result

    def _submit(self, row: ScheduleRow, submitter: str, occasion: str) -> tuple[str, str | None]:
        """The new run's id and, if its scenario was refused, the reason."""
        as_schedule, options = replace(self.runs, caller=submitter), RunOptions(**row.options)
        try:
            bundle = Manifest.model_validate_json(self.store.get(row.manifest)).bundle(self.store.get)
            return as_schedule.submit(bundle, options, occasion).id, None
        except Unavailable:
            raise
        except FaultwrightError as error:
            # Record a refused scheduled run as `incomplete`, so that its webhook still fires.
            return as_schedule.refuse(row.scenario, str(error), options, occasion).id, str(error)


def _public(row: ScheduleRow) -> Schedule:
    stored = {name: getattr(row, name) for name in Schedule.model_fields if name != "next_at"}
    return Schedule(**stored, next_at=cron.next_time(row.cron, row.every, row.timezone, now()))
