"""Signs and sends a webhook, as the Standard Webhooks specification says."""

import asyncio
import logging
import random
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from email.utils import parsedate_to_datetime

import httpx
from standardwebhooks import Webhook
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from faultwright import __version__
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import FaultwrightError, NotFound, Refusal, explain
from faultwright.service.webhooks import Webhooks
from faultwright.store.webhook_outbox import DeliveryRow
from faultwright.system.clock import now
from faultwright.telemetry.base import Telemetry, Trace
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
    webhooks: Webhooks
    allowlist: WebhookAllowlist
    telemetry: Telemetry

    @activity.defn(name="deliver")
    async def deliver(self, delivery_round: str) -> str:
        row = await asyncio.to_thread(self.webhooks.due, delivery_round)
        if row is None:
            return "settled"
        trace_headers, report_attempt = self.telemetry.delivering(row.trace and Trace(**row.trace))
        attempt = await self._try(row, trace_headers)
        report_attempt(row.type, attempt.result, attempt.state == "delivered")
        if attempt.state != "delivered":
            _log.warning(
                "webhook %s failed: %s", row.id, attempt.result, extra={"run_id": row.run, "event": "webhook"}
            )
        info = activity.info()
        if attempt.state == "pending" and now() - info.scheduled_time > GIVE_UP_AFTER:
            attempt = _Attempt("failed", f"{attempt.result}; given up")
        await asyncio.to_thread(self.webhooks.record_attempt, row, attempt.state, attempt.result)
        if attempt.state != "pending":
            return attempt.state
        pause = min(2 ** min(info.attempt - 1, 20), _LONGEST_PAUSE) * random.uniform(0.75, 1.25)
        raise ApplicationError(
            attempt.result,
            next_retry_delay=timedelta(seconds=max(pause, attempt.retry_after)),
            category=ApplicationErrorCategory.BENIGN,
        )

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
        *others, last = await asyncio.to_thread(self.allowlist.addresses, row.url)
        secrets = await asyncio.to_thread(self.webhooks.signing_secrets, row)
        headers = {
            **trace_headers,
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


def _retry_after(header: str) -> float:
    """`Retry-After` is a number of seconds, or a date."""
    try:
        seconds = int(header) if header.isdigit() else (parsedate_to_datetime(header) - now()).total_seconds()
    except (ValueError, TypeError, OverflowError):
        return 0
    return min(max(seconds, 0), 86400)
