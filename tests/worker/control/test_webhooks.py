"""Deliveries beside a receiver that hangs, with the test in Temporal's place."""

import asyncio
import socket
import threading
from dataclasses import replace
from datetime import timedelta

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from faultwright.records.admin import DeliveryFilter, SubscriptionRequest
from faultwright.store import tables, webhook_outbox
from faultwright.system.clock import now
from faultwright_worker.control.shares import PER_PATH
from faultwright_worker.control.webhooks import WebhookSender
from support import services


class Names:
    """Stands in for DNS. A name that starts with `slow` is not answered while `answering` is cleared."""

    def __init__(self):
        self.answering, self.held = threading.Event(), []
        self.answering.set()

    def __call__(self, host, port):
        if host.startswith("slow") and not self.answering.is_set():
            self.held.append(host)
            self.answering.wait(120)
        return ["127.0.0.1"]


@pytest.fixture
def service(tmp_path):
    with services.open_in(tmp_path / "home") as opened:
        yield replace(opened, allowlist=services.allowing("127.0.0.1,*.test", Names()))


def sender_of(service):
    return WebhookSender(service.resources.webhooks, service.allowlist, service.uow.telemetry, patience=0)


def pending(service, url, count=1):
    """New deliveries of a subscription to the URL."""
    webhooks = service.resources.webhooks
    subscription = webhooks.subscribe(SubscriptionRequest(url=url, events=["rig.quarantined"])).id
    with service.uow.write() as connection:
        for _ in range(count):
            webhook_outbox.announce(connection, "rig.quarantined", {}, None)
        connection.execute(tables.subscriptions.update(), {"events": []})
    return [
        f"{each.id}/1" for each in webhooks.deliveries(DeliveryFilter(subscription=subscription)).deliveries
    ]


async def deliver(sender, delivery, attempt=1, waited=timedelta()):
    """The delivery's last state, or else the pause before the next try."""
    temporal = ActivityEnvironment()
    temporal.info = replace(temporal.info, attempt=attempt, scheduled_time=now() - waited)
    try:
        return await temporal.run(sender.deliver, delivery)
    except ApplicationError as error:
        return error.next_retry_delay


def attempts(service):
    found = service.resources.webhooks.deliveries(DeliveryFilter()).deliveries
    return {f"{each.id}/1": len(each.attempts) for each in found}


def test_a_backlog_waits_without_an_attempt_and_arrives_once_its_receiver_answers(service, receiver):
    async def outage(backlog, healthy):
        sender, held, answering = sender_of(service), asyncio.Queue(), asyncio.Event()

        async def answer(reader, writer):
            await reader.readuntil(b"}}")
            writer.write(b"HTTP/1.1 204 ")
            held.put_nowait(writer)
            await answering.wait()
            writer.write(b"No Content\r\n\r\n")
            writer.close()

        async with await asyncio.start_server(answer, sock=listener):
            hanging = [asyncio.create_task(deliver(sender, each)) for each in backlog[:PER_PATH]]
            for _ in hanging:
                await held.get()
            for each in backlog[PER_PATH:]:
                assert await deliver(sender, each, waited=timedelta(days=4)) < timedelta(minutes=13)
            assert await deliver(sender, healthy) == "delivered"
            assert {attempts(service)[each] for each in backlog} == {0}
            answering.set()
            return await asyncio.gather(*hanging) + [
                await deliver(sender, each) for each in backlog[PER_PATH:]
            ]

    listener = socket.create_server(("127.0.0.1", 0))
    backlog = pending(service, f"http://127.0.0.1:{listener.getsockname()[1]}/", PER_PATH + 3)
    assert set(asyncio.run(outage(backlog, *pending(service, receiver.url)))) == {"delivered"}
    assert set(attempts(service).values()) == {1}


def test_the_wait_for_a_turn_neither_lengthens_the_pause_nor_brings_giving_up_nearer(service, receiver):
    receiver.replies += [(503, {})] * 2
    [delivery], days = pending(service, receiver.url), timedelta(days=4)
    assert asyncio.run(deliver(sender_of(service), delivery, 500, days)) < timedelta(seconds=2)
    with service.uow.write() as connection:
        long_ago = [{"at": (now() - days).isoformat(), "result": "HTTP 503"}]
        connection.execute(tables.deliveries.update(), {"attempts": long_ago})
    assert asyncio.run(deliver(sender_of(service), delivery, 501, 2 * days)) == "failed"


def test_slow_names_hold_up_neither_another_name_nor_the_threads_of_other_work(service, receiver):
    async def outage():
        sender = sender_of(service)
        hanging = [asyncio.create_task(deliver(sender, each)) for each in slow]
        try:
            assert await deliver(sender, healthy) == "delivered"
            assert not any(each.done() for each in hanging)
        finally:
            names.answering.set()
        return await asyncio.gather(*hanging)

    names, port = service.allowlist.resolve, receiver.server_port
    slow = [
        each for number in range(36) for each in pending(service, f"http://slow-{number}.test:{port}/", 2)
    ]
    [healthy] = pending(service, f"http://quick.test:{port}/")
    names.answering.clear()
    assert set(asyncio.run(outage())) == {"delivered"}
    assert len(names.held) == len(set(names.held))
