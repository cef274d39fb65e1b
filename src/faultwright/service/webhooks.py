"""Manages webhook subscriptions, and the deliveries that wait in the outbox."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from faultwright.config import secret_urls
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import Conflict, FaultwrightError
from faultwright.records.admin import (
    Delivery,
    DeliveryFilter,
    DeliveryPage,
    Subscription,
    SubscriptionRequest,
)
from faultwright.records.run import page_link
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import webhook_outbox
from faultwright.store.admin import callbacks, subscriptions
from faultwright.store.admin.subscriptions import Target
from faultwright.store.webhook_outbox import DeliveryRow

if TYPE_CHECKING:
    from faultwright.config.ciphers import Cipher


@dataclass(frozen=True, kw_only=True)
class Webhooks:
    uow: UnitOfWork
    allowlist: WebhookAllowlist
    cipher: "Cipher | None"
    """Encrypts the subscriptions' secrets, and chat URLs, in the database."""
    callback_secrets: Sequence[str]
    """The secrets that sign the webhooks of a run's `callback_url`."""
    public_url: str | None
    """Starts each message's links. Without it, a message has none."""
    caller: str
    """The name that is recorded as a new subscription's creator."""

    def subscribe(self, asked: SubscriptionRequest) -> Subscription:
        self.allowlist.check(asked.url)
        with self.uow.write() as connection:
            return subscriptions.create(connection, asked, self.caller, self._required_cipher())

    def subscriptions(self) -> list[Subscription]:
        with self.uow.read() as connection:
            return subscriptions.listed(connection)

    def rotate(self, subscription: str, overlap: float) -> Subscription:
        with self.uow.write() as connection:
            return subscriptions.rotate(connection, subscription, overlap, self._required_cipher())

    def unsubscribe(self, subscription: str) -> None:
        with self.uow.write() as connection:
            subscriptions.remove(connection, subscription)

    def deliveries(self, wanted: DeliveryFilter) -> DeliveryPage:
        with self.uow.read() as connection:
            return webhook_outbox.page(connection, wanted)

    def redeliver(self, delivery: str) -> Delivery:
        with self.uow.write(wake_reconciler=True) as connection:
            return webhook_outbox.redeliver(connection, delivery)

    def seal_urls(self) -> None:
        """Call it at each start, since a migration has no key."""
        if self.cipher:
            with self.uow.write() as connection:
                subscriptions.seal_urls(connection, self.cipher)
            with self.uow.write() as connection:
                callbacks.seal_urls(connection, self.cipher)

    def start_again(self) -> None:
        """Call it at each start, since Temporal may have lost its state in an upgrade or a restore."""
        with self.uow.write(wake_reconciler=True) as connection:
            webhook_outbox.start_again(connection)

    def due(self, delivery_round: str) -> DeliveryRow | None:
        """The delivery with this `id/round`, if it is still to be sent."""
        with self.uow.read() as connection:
            return webhook_outbox.due(connection, delivery_round)

    def target(self, delivery: DeliveryRow) -> Target:
        if not delivery.subscription:
            if not self.callback_secrets:
                raise FaultwrightError("FAULTWRIGHT_WEBHOOK_SECRET is not set")
            url = secret_urls.unsealed(delivery.url, self.cipher)
            return Target(url, list(self.callback_secrets), secret_urls.default_format(url))
        if not self.cipher:
            raise FaultwrightError("FAULTWRIGHT_SECRET_KEY is not set")
        with self.uow.read() as connection:
            return subscriptions.target(connection, delivery.subscription, self.cipher)

    def body(self, delivery: DeliveryRow, format: str) -> str:
        """The stored message with its links, in this format."""
        message = json.loads(delivery.body)
        if self.public_url:
            message["data"]["links"] = self._links(delivery)
        if format == "standard":
            return json.dumps(message)
        from faultwright.reports import chat

        return chat.render(format, message)

    def _links(self, delivery: DeliveryRow) -> dict[str, str | None]:
        if not (id := delivery.run or delivery.suite):
            return {"page": f"{self.public_url}/"}
        report = f"{self.public_url}/v1/{'runs' if delivery.run else 'suites'}/{id}/report.html"
        return {"page": page_link(self.public_url, id), "report": report}

    def record_attempt(self, delivery: DeliveryRow, state: str, result: str) -> None:
        with self.uow.write() as connection:
            # A subscription is locked before its deliveries, as in `seal_urls`.
            if delivery.subscription and result.startswith("HTTP 410"):
                subscriptions.disable(connection, delivery.subscription, "its receiver answered 410 Gone")
            webhook_outbox.log_attempt(connection, delivery, state, result)

    def _required_cipher(self) -> "Cipher":
        if self.cipher is None:
            raise Conflict(
                "a subscription's secret is stored encrypted, and FAULTWRIGHT_SECRET_KEY is not set"
            )
        return self.cipher
