"""Subscribes, and sends the webhooks of a service in the test's own process, in Temporal's place."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from faultwright.store import webhook_outbox
from faultwright.system.clock import now
from faultwright_worker.control.webhooks import WebhookSender
from support import services


def deliver(parts, age=timedelta()):
    """One attempt at each pending delivery."""
    environment = ActivityEnvironment()
    environment.info = replace(environment.info, scheduled_time=now() - age)
    with parts.uow.read() as connection:
        pending = webhook_outbox.unstarted(connection)
    sender = WebhookSender(parts.resources.webhooks, parts.allowlist, parts.uow.telemetry)
    for each in pending:
        with suppress(ApplicationError):
            asyncio.run(environment.run(sender.deliver, each))


def announce(parts, **options):
    run = services.finish(parts, services.submit(parts, **options))
    deliver(parts)
    return run


def subscribe(api, url, **more):
    return api.post("/v1/webhooks", json={"url": url, **more}).raise_for_status().json()


def log(api, **query):
    found = api.get("/v1/deliveries", params=query).json()["deliveries"]
    return [(each["state"], *(attempt["result"] for attempt in each["attempts"])) for each in found]
