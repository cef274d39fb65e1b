"""Signs and sends a webhook, as the Standard Webhooks specification says."""

import asyncio
import logging
import random
import re
import ssl
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cache

import httpx
from standardwebhooks import Webhook
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from faultwright import __version__
from faultwright.config.secret_urls import MASK
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import FaultwrightError, NotFound, Refusal, explain
from faultwright.service.webhooks import Webhooks
from faultwright.store.admin.subscriptions import Target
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
_CHAT_ERROR = re.compile(rb'\A([a-z]{2,20}(?:_[a-z]{2,20}){1,5})\s*\Z|"code":\s*"([A-Za-z]{3,60})"')
"""Slack's word for an error, such as `no_service`, or the code in the JSON of a Teams workflow."""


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
        # Channels on one server have the same mask, and each is a destination of its own.
        destination = row.url + row.subscription if row.subscription and row.url.endswith(MASK) else row.url
        async with self._shares.turn(destination, self._patience) as has_turn:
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
                return await self._post(row, trace_headers)
        except (Refusal, NotFound, httpx.InvalidURL) as refusal:
            return _Attempt("failed", str(refusal))
        except httpx.ProtocolError as error:
            # Its text quotes what the receiver sent, and that may be our own request with its secret path.
            return _Attempt("pending", f"{type(error).__name__}: the receiver gave no valid HTTP reply")
        except (OSError, FaultwrightError, httpx.HTTPError) as error:
            return _Attempt("pending", clip(explain(error), 300))

    async def _post(self, row: DeliveryRow, trace_headers: dict[str, str]) -> _Attempt:
        """Connect only to the addresses that the allowlist returned.

        This uses a transport and no client, because a client logs each request's URL.
        """
        target = await asyncio.to_thread(self._webhooks.target, row)
        url, body, at = httpx.URL(target.url), self._webhooks.body(row, target.format), now()
        *others, last = await asyncio.wrap_future(self._allowlist.lookup(target.url))
        headers = {
            **trace_headers,
            "host": url.netloc.decode(),
            "content-type": "application/json",
            "user-agent": f"faultwright/{__version__}",
            "webhook-id": row.id,
            "webhook-timestamp": str(int(at.timestamp())),
            "webhook-signature": " ".join(
                Webhook(secret).sign(row.id, at, body) for secret in target.secrets
            ),
        }
        transport = httpx.AsyncHTTPTransport(verify=url.scheme == "https" and _tls_context())

        async def post(address: str) -> _Attempt:
            request = httpx.Request(
                "POST",
                url.copy_with(host=address),
                content=body,
                headers=headers,
                extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": 5}},
            )
            async with aclosing(await transport.handle_async_request(request)) as response:
                return await _attempt_of(response, target)

        async with transport:
            for address in others:
                with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                    return await post(address)
            return await post(last)


async def _attempt_of(response: httpx.Response, target: Target) -> _Attempt:
    status, result = response.status_code, f"HTTP {response.status_code}"
    if response.is_success:
        return _Attempt("delivered", result)
    final = status == 410
    if target.format != "standard":
        # A chat service that refuses the message or the URL will refuse it for three days too.
        final = response.is_client_error and status not in (408, 429)
        result += await _chat_error(response, target.url)
    pause = _retry_after(response.headers.get("retry-after", ""))
    return _Attempt("failed" if final else "pending", result, pause)


async def _chat_error(response: httpx.Response, url: str) -> str:
    """Only a known form of word is kept, since the rest of a reply may repeat the URL."""
    with suppress(httpx.HTTPError, TimeoutError):
        async with asyncio.timeout(2):
            found = _CHAT_ERROR.search(await anext(response.aiter_raw(1000), b""))
            if found and (word := (found[1] or found[2]).decode()) not in url:
                return f" {word}"
    return ""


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
