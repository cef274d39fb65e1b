"""Verifies and parses a webhook, for the program that receives it."""

from collections.abc import Mapping
from datetime import datetime

from faultwright.errors import FaultwrightError
from faultwright.records.host_outage import HostOutage
from faultwright.records.run import Links, RunSummary
from faultwright.records.suite import FinishedSuite
from faultwright.records.wire import Wire


class BadSignature(FaultwrightError):
    """The message was not signed with this secret, was changed, or is more than five minutes old."""


class Quarantine(Wire):
    rig: str
    host: str | None = None
    reason: str
    run: str | None = None
    links: Links = Links()


class Notification(Wire):
    id: str
    """The message's id, which is the same each time that the message is delivered."""
    type: str
    timestamp: datetime
    run: RunSummary | None = None
    """For `run.finished` and `run.waiting`."""
    quarantine: Quarantine | None = None
    """For `rig.quarantined`."""
    suite: FinishedSuite | None = None
    """For `suite.finished`."""
    outage: HostOutage | None = None
    """For `host.offline` and `host.online`."""


def verify_webhook(body: bytes, headers: Mapping[str, str], secret: str) -> Notification:
    """`body` must be the bytes as they were received. Raises `BadSignature`."""
    from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook, WebhookVerificationError

    try:
        verifier = Webhook(secret.strip())
    except (ValueError, EmptyWebhookSecretError):
        raise FaultwrightError("the webhook secret must be `whsec_` followed by base64") from None
    lowered = {name.lower(): value for name, value in headers.items()}
    try:
        message = verifier.verify(body, lowered)
    except (WebhookVerificationError, ValueError) as error:
        raise BadSignature(f"the webhook is refused: {error}") from error
    kind = message["type"]
    return Notification(
        id=lowered["webhook-id"],
        type=kind,
        timestamp=message["timestamp"],
        run=message["data"] if kind.startswith("run.") else None,
        quarantine=message["data"] if kind == "rig.quarantined" else None,
        suite=message["data"] if kind == "suite.finished" else None,
        outage=message["data"] if kind in ("host.offline", "host.online") else None,
    )
