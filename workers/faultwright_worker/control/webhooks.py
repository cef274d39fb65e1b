"""Signs and sends a webhook, as the Standard Webhooks specification says."""

import asyncio
import logging
import random
import ssl
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache

import httpx
from standardwebhooks import Webhook
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from faultwright import __version__
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import FaultwrightError, NotFound, Refusal, explain
from faultwright.service.webhooks import Webhooks
from faultwright.store.webhook_outbox import KEPT_ATTEMPTS, DeliveryRow
from faultwright.system.clock import now
from faultwright.telemetry.base import Telemetry, Trace
from faultwright.wording import clip
from faultwright_worker.control.shares import Shares

_log = logging.getLogger(__name__)

GIVE_UP_AFTER = timedelta(days=3)
_LONGEST_PAUSE = 3600
_LONGEST_WAIT = 600
_PATIENCE, _TIMEOUT = 10, 15
"""Seconds to wait for a turn, and for an attempt. Together they must fit into the activity's 30."""


@dataclass(frozen=True)
class _Attempt:
    state: str
    result: str
    retry_after: float = 0


class WebhookSender:
    def __init__(
        self,
        webhooks: Webhooks,
        allowlist: WebhookAllowlist,
        telemetry: Telemetry,
        *,
        patience: float = _PATIENCE,
    ) -> None:
        self._webhooks, self._telemetry, self._patience = webhooks, telemetry, patience
        self._allowlist, self._shares = allowlist, Shares()

    @activity.defn(name="deliver")
    async def deliver(self, delivery_round: str) -> str:
        row = await asyncio.to_thread(self._webhooks.due, delivery_round)
        if row is None:
            return "settled"
        info = activity.info()
        async with self._shares.turn(row.url, self._patience) as has_turn:
            if not has_turn:
                # The pause grows with the wait, so that a long backlog does not keep Temporal busy.
                waited = (now() - info.scheduled_time).total_seconds()
                raise _try_later("waiting for the receiver's turn", min(waited / 4, _LONGEST_WAIT))
            attempt = await self._attempt(row)
        if attempt.state == "pending" and now() - _tried_since(row, info.scheduled_time) > GIVE_UP_AFTER:
            attempt = _Attempt("failed", f"{attempt.result}; given up")
        await asyncio.to_thread(self._webhooks.record_attempt, row, attempt.state, attempt.result)
        if attempt.state != "pending":
            return attempt.state
        # Temporal also counts the waits for a turn, and the log also has the attempts of earlier rounds.
        failures = min(info.attempt - 1, len(row.attempts))
        raise _try_later(attempt.result, min(2**failures, _LONGEST_PAUSE), attempt.retry_after)

    async def _attempt(self, row: DeliveryRow) -> _Attempt:
        trace_headers, report_attempt = self._telemetry.delivering(row.trace and Trace(**row.trace))
        attempt = await self._try(row, trace_headers)
        report_attempt(row.type, attempt.result, attempt.state == "delivered")
        if attempt.state != "delivered":
            _log.warning(
                "webhook %s failed: %s", row.id, attempt.result, extra={"run_id": row.run, "event": "webhook"}
            )
        return attempt

    async def _try(self, row: DeliveryRow, trace_headers: dict[str, str]) -> _Attempt:
        try:
            async with asyncio.timeout(_TIMEOUT):
                response = await self._post(row, trace_headers)
        except (Refusal, NotFound, httpx.InvalidURL) as refusal:
            return _Attempt("failed", str(refusal))
        except (OSError, FaultwrightError, httpx.HTTPError) as error:
            return _Attempt("pending", clip(explain(error), 300))
        state = "delivered" if response.is_success else "failed" if response.status_code == 410 else "pending"
        return _Attempt(
            state, f"HTTP {response.status_code}", _retry_after(response.headers.get("retry-after", ""))
        )

    async def _post(self, row: DeliveryRow, trace_headers: dict[str, str]) -> httpx.Response:
        """Connect only to the addresses that the allowlist returned. The reply's body is never read."""
        url, at = httpx.URL(row.url), now()
        *others, last = await asyncio.wrap_future(self._allowlist.lookup(row.url))
        secrets = await asyncio.to_thread(self._webhooks.signing_secrets, row)
        headers = {
            **trace_headers,
            "host": url.netloc.decode(),
            "content-type": "application/json",
            "user-agent": f"faultwright/{__version__}",
            "webhook-id": row.id,
            "webhook-timestamp": str(int(at.timestamp())),
            "webhook-signature": " ".join(Webhook(secret).sign(row.id, at, row.body) for secret in secrets),
        }
        transport = httpx.AsyncHTTPTransport(verify=url.scheme == "https" and _tls_context())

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


@cache
def _tls_context() -> ssl.SSLContext:
    """Loading the trusted certificates is slow, and blocks the event loop."""
    return httpx.create_ssl_context()


def _try_later(why: str, pause: float, at_least: float = 0) -> ApplicationError:
    delay = timedelta(seconds=max(pause * random.uniform(0.75, 1.25), at_least))
    return ApplicationError(why, next_retry_delay=delay, category=ApplicationErrorCategory.BENIGN)


def _tried_since(row: DeliveryRow, round_began: datetime) -> datetime:
    """The wait for the first turn does not count, as long as the log reaches back to its end."""
    if len(row.attempts) >= KEPT_ATTEMPTS:
        return round_began
    times = (datetime.fromisoformat(each["at"]) for each in row.attempts)
    return next((each for each in times if each >= round_began), now())


def _retry_after(header: str) -> float:
    """`Retry-After` is a number of seconds, or a date."""
    try:
        seconds = int(header) if header.isdigit() else (parsedate_to_datetime(header) - now()).total_seconds()
    except (ValueError, TypeError, OverflowError):
        return 0
    return min(max(seconds, 0), 86400)
