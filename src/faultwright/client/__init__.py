"""For scripts: submit a scenario to a service, wait for its result, and verify a webhook."""

from faultwright.client.runs import Client
from faultwright.client.webhooks import BadSignature, Notification, verify_webhook
from faultwright.errors import Conflict, Denied, FaultwrightError, NotFound, Unavailable
from faultwright.records.events import Event
from faultwright.records.requests import RulingRequest, RunFilter, RunOptions
from faultwright.records.run import Run, RunSummary

__all__ = [
    "BadSignature",
    "Client",
    "Conflict",
    "Denied",
    "Event",
    "FaultwrightError",
    "NotFound",
    "Notification",
    "RulingRequest",
    "Run",
    "RunFilter",
    "RunOptions",
    "RunSummary",
    "Unavailable",
    "verify_webhook",
]
