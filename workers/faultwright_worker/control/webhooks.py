"""Signs and sends a webhook, as Standard Webhooks lays down."""

import asyncio
import logging
import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from sqlalchemy import Row
from standardwebhooks import Webhook
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from faultwright import __version__
from faultwright.errors import FaultwrightError, NotFound, Refusal, explain
from faultwright.service.runs import Desk
from faultwright.store import webhook_outbox
from faultwright.store.admin import subscriptions
from faultwright.system.clock import now
from faultwright.telemetry.base import Trace
from faultwright.wording import clip

_log = logging.getLogger(__name__)

GIVE_UP_AFTER = timedelta(days=3)
_LONGEST_PAUSE = 3600
_TIMEOUT = 15


@dataclass(frozen=True)
class _Attempt:
    state: str
    result: str
    retry_after: float = 0


@dataclass(frozen=True)
class WebhookSender:
    desk: Desk

    @activity.defn(name="deliver")
    async def deliver(self, delivery: str) -> str:
        row = await asyncio.to_thread(self._find, delivery)
        if row is None:
            return "settled"
        carried, done = self.desk.telemetry.delivering(row.trace and Trace(**row.trace))
        attempt = await self._try(row, carried)
        done(row.type, attempt.result, attempt.state == "delivered")
        if attempt.state != "delivered":
            _log.warning(
                "webhook %s failed: %s", row.id, attempt.result, extra={"run_id": row.run, "event": "webhook"}
            )
        info = activity.info()
        if attempt.state == "pending" and now() - info.scheduled_time > GIVE_UP_AFTER:
            attempt = _Attempt("failed", f"{attempt.result}; given up")
        await asyncio.to_thread(self._keep, row, attempt)
        if attempt.state != "pending":
            return attempt.state
        pause = min(2 ** min(info.attempt - 1, 20), _LONGEST_PAUSE) * random.uniform(0.75, 1.25)
        raise ApplicationError(
            attempt.result,
            next_retry_delay=timedelta(seconds=max(pause, attempt.retry_after)),
            category=ApplicationErrorCategory.BENIGN,
        )

    async def _try(self, row: Row[Any], carried: dict[str, str]) -> _Attempt:
        try:
            async with asyncio.timeout(_TIMEOUT):
                response = await self._post(row, carried)
        except (Refusal, NotFound, httpx.InvalidURL) as refusal:
            return _Attempt("failed", str(refusal))
        except (OSError, FaultwrightError, httpx.HTTPError) as error:
            return _Attempt("pending", clip(explain(error), 300))
        state = "delivered" if response.is_success else "failed" if response.status_code == 410 else "pending"
        return _Attempt(
            state, f"HTTP {response.status_code}", _seconds(response.headers.get("retry-after", ""))
        )

    async def _post(self, row: Row[Any], carried: dict[str, str]) -> httpx.Response:
        """The address that was checked is the one that is dialled. The reply's body is never read."""
        url, at = httpx.URL(row.url), now()
        *others, last = await asyncio.to_thread(self.desk.destinations.addresses, row.url)
        secrets = await asyncio.to_thread(self._secrets, row)
        headers = {
            **carried,
            "host": url.netloc.decode(),
            "content-type": "application/json",
            "user-agent": f"faultwright/{__version__}",
            "webhook-id": row.id,
            "webhook-timestamp": str(int(at.timestamp())),
            "webhook-signature": " ".join(Webhook(secret).sign(row.id, at, row.body) for secret in secrets),
        }
        # Without TLS there is no certificate to verify, and loading the trusted ones is slow.
        transport = httpx.AsyncHTTPTransport(verify=url.scheme == "https")

        async def post(address: str) -> httpx.Response:
            request = httpx.Request(
                "POST",
                url.copy_with(host=address),
                content=row.body,
                headers=headers,
                extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": 5}},
            )
            response = await transport.handle_async_request(request)
            await response.aclose()
            return response

        async with transport:
            for address in others:
                with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                    return await post(address)
            return await post(last)

    def _find(self, delivery: str) -> Row[Any] | None:
        with self.desk.database.read() as connection:
            return webhook_outbox.due(connection, delivery)

    def _secrets(self, row: Row[Any]) -> Sequence[str]:
        desk = self.desk
        if not (desk.cipher if row.subscription else desk.webhook_secrets):
            raise FaultwrightError(
                f"FAULTWRIGHT_{'SECRET_KEY' if row.subscription else 'WEBHOOK_SECRET'} is not set"
            )
        if not (row.subscription and desk.cipher):
            return desk.webhook_secrets
        with desk.database.read() as connection:
            return subscriptions.secrets_of(connection, row.subscription, desk.cipher)

    def _keep(self, row: Row[Any], attempt: _Attempt) -> None:
        with self.desk.database.write() as connection:
            webhook_outbox.log_attempt(connection, row, attempt.state, attempt.result)
            if row.subscription and attempt.result == "HTTP 410":
                subscriptions.disable(connection, row.subscription, "its receiver answered 410 Gone")


def _seconds(retry_after: str) -> float:
    """`Retry-After` is a number of seconds, or a date."""
    try:
        seconds = (
            int(retry_after)
            if retry_after.isdigit()
            else (parsedate_to_datetime(retry_after) - now()).total_seconds()
        )
    except (ValueError, TypeError, OverflowError):
        return 0
    return min(max(seconds, 0), 86400)
