"""The back office of a service: tokens, subscriptions and schedules, answered from the database."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from faultwright.errors import Conflict, FaultwrightError, Unavailable
from faultwright.protocol.stored import Manifest
from faultwright.records.admin import (
    Delivery,
    DeliveryFilter,
    DeliveryPage,
    Schedule,
    ScheduleRequest,
    Subscription,
    SubscriptionRequest,
    Token,
    TokenRequest,
)
from faultwright.records.requests import MAX_LABELS, RunOptions
from faultwright.service.notifier import WORK
from faultwright.service.runs import Desk
from faultwright.store import earlier_runs, runs, webhook_outbox
from faultwright.store.admin import schedules, subscriptions, tokens

if TYPE_CHECKING:
    from faultwright.config.ciphers import Cipher


@dataclass(frozen=True)
class Admin:
    desk: Desk

    def create_token(self, asked: TokenRequest) -> Token:
        with self.desk.database.write() as connection:
            return tokens.create(connection, asked, self.desk.caller)

    def tokens(self) -> list[Token]:
        with self.desk.database.read() as connection:
            return tokens.listed(connection)

    def revoke_token(self, name: str) -> Token:
        with self.desk.database.write() as connection:
            return tokens.revoke(connection, name)

    def subscribe(self, asked: SubscriptionRequest) -> Subscription:
        self.desk.destinations.check(asked.url)
        with self.desk.database.write() as connection:
            return subscriptions.create(connection, asked, self.desk.caller, self._cipher)

    def subscriptions(self) -> list[Subscription]:
        with self.desk.database.read() as connection:
            return subscriptions.listed(connection)

    def rotate(self, subscription: str, overlap: float) -> Subscription:
        with self.desk.database.write() as connection:
            return subscriptions.rotate(connection, subscription, overlap, self._cipher)

    def unsubscribe(self, subscription: str) -> None:
        with self.desk.database.write() as connection:
            subscriptions.remove(connection, subscription)

    def deliveries(self, wanted: DeliveryFilter) -> DeliveryPage:
        with self.desk.database.read() as connection:
            return webhook_outbox.page(connection, wanted)

    def redeliver(self, delivery: str) -> Delivery:
        with self.desk.database.write() as connection:
            found = webhook_outbox.redeliver(connection, delivery)
        self.desk.notifier.notify(WORK)
        return found

    def schedule(self, asked: ScheduleRequest) -> Schedule:
        desk, bundle, options = self.desk, asked.run.bundle(), asked.run.options()
        schedules.check(asked)
        labels = {**options.labels, "schedule": asked.name}
        if len(labels) > MAX_LABELS:
            raise FaultwrightError(f"labels: at most {MAX_LABELS - 1}, since the label 'schedule' is added")
        if options.rejudge or options.hold:
            raise FaultwrightError("a schedule takes no 'rejudge' and no 'hold': both are for a single run")
        name, baseline = desk.examine(bundle, options).name, options.baseline
        if baseline and baseline != earlier_runs.LAST_PASSED:
            with desk.database.read() as connection:
                baseline = earlier_runs.named(connection, baseline).run
        options = options.model_copy(update={"labels": labels, "baseline": baseline})
        manifest = desk.store.put(Manifest.of(bundle).encoded())
        stored = {"manifest": manifest, "digests": [manifest, *map(desk.store.put, bundle.files.values())]}
        with desk.database.write() as connection:
            how = {"scenario": name, "options": options.model_dump(mode="json"), "created_by": desk.caller}
            made = schedules.create(connection, asked, **stored, **how)
        desk.notifier.notify(WORK)
        return made

    def schedules(self) -> list[Schedule]:
        with self.desk.database.read() as connection:
            return schedules.listed(connection)

    def unschedule(self, name: str) -> None:
        with self.desk.database.write() as connection:
            schedules.remove(connection, name)
        self.desk.notifier.notify(WORK)

    def fire(self, schedule: str, occasion: str) -> str:
        """Start a schedule's run, once for each `occasion`, unless its last one is still going."""
        with self.desk.database.read() as connection:
            if (row := schedules.find(connection, schedule)) is None:
                return "the schedule was removed"
            desk = self.desk.serving(f"schedule {row.name}")
            repeated = runs.by_key(connection, desk.caller, occasion)
            overlapping = runs.live_one_of(connection, desk.caller)
        change: dict[str, object] = {"skipped": row.skipped + 1}
        said = f"skipped: run {overlapping} has not finished"
        if repeated:
            problem = None if repeated.manifest else repeated.reason
            change, said = {"last_run": repeated.id, "problem": problem}, f"made run {repeated.id} earlier"
        elif not overlapping:
            try:
                bundle = Manifest.model_validate_json(desk.store.get(row.manifest)).bundle(desk.store.get)
                run = desk.submit(bundle, RunOptions(**row.options), occasion).id
                change, said = {"last_run": run, "problem": None}, f"started run {run}"
            except Unavailable:
                raise
            except FaultwrightError as error:
                # A night without a run must not look like a night without news.
                run = desk.refuse(row.scenario, str(error), RunOptions(**row.options), occasion).id
                change, said = {"last_run": run, "problem": str(error)}, f"refused: {error}"
        with desk.database.write() as connection:
            schedules.change(connection, schedule, **change)
        return said

    @property
    def _cipher(self) -> "Cipher":
        if self.desk.cipher is None:
            raise Conflict(
                "a subscription's secret is stored encrypted, and FAULTWRIGHT_SECRET_KEY is not set"
            )
        return self.desk.cipher
