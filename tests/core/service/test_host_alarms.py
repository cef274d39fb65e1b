"""`host.offline` and `host.online`, in simulated time."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import select

from faultwright.client import verify_webhook
from faultwright.errors import Unavailable
from faultwright.records.admin import SubscriptionRequest
from faultwright.records.host_outage import HostOutage
from faultwright.service.lab import host_alarms
from faultwright.service.lab.host_alarms import ALARM_AFTER, HostAlarms
from faultwright.service.lab.host_upkeep import HostUpkeep
from faultwright.store.database import Database
from faultwright.store.tables import deliveries, subscriptions
from support.clocks import SimulatedClock
from support.deliveries import deliver
from support.queues import place, queue, register
from support.services import allowing
from support.silence import silence

EVENTS = ["host.offline", "host.online"]
STEP = 5
on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


class Watched:
    """A service with one subscription to hosts' events, and the host `lab-1`."""

    def __init__(self, service, url):
        self.service = replace(service, allowlist=allowing("127.0.0.1"), public_url="https://qa.example")
        self.secret = self.subscribe(url, events=EVENTS, labels={"team": "fans"}).secret
        self.clock, self.upkeep = SimulatedClock(), HostUpkeep(service.uow, "pat")
        self.restart()
        register(service, "lab-1", "a", "b")

    def subscribe(self, url, **more):
        return self.service.resources.webhooks.subscribe(SubscriptionRequest(url=url, **more))

    def restart(self):
        self.alarms = HostAlarms(self.service.uow, lambda owner: False, self.clock)

    def wait(self, seconds=2 * ALARM_AFTER):
        """Returns the types of all messages so far."""
        self.alarms.check()
        for _ in range(seconds // STEP):
            self.clock.sleep(STEP)
            self.alarms.check()
        return [each["type"] for each in self.messages()]

    def messages(self):
        with self.service.uow.read() as connection:
            return [
                *map(json.loads, connection.scalars(select(deliveries.c.body).order_by(deliveries.c.seq)))
            ]


@pytest.fixture
def lab(service, receiver):
    return Watched(service, receiver.url)


def test_an_outage_is_announced_once_with_what_is_stuck_and_so_is_its_end(lab, receiver):
    service = lab.service
    register(service, "lab-2", "c")
    soak = queue(service, "a", name="a soak")
    for rig in ("a", "a", "c", "c"):
        queue(service, rig)
    place(service)
    queue(service, tags=["any"])
    for _ in range(2 * ALARM_AFTER // STEP):
        register(service, "lab-2", "c")
        lab.wait(STEP)
    lab.upkeep.drain("lab-2")
    lab.restart()
    assert lab.wait() == ["host.offline"]
    register(service, "lab-1", "a", "b")
    lab.restart()
    assert lab.wait(STEP) == EVENTS

    deliver(service)
    gone, back = (verify_webhook(each.body, each.headers, lab.secret).outage for each in receiver.received)
    assert (gone.host, gone.rigs, gone.running, gone.queued) == ("lab-1", ["a", "b"], 1, 2)
    assert [(run.id, run.title, run.rig) for run in gone.stranded] == [(soak, "a soak", "a")]
    assert (gone.returned_at, gone.links.page) == (None, "https://qa.example/")
    assert gone.last_seen == back.last_seen < back.returned_at
    assert lab.wait() == [*EVENTS, "host.offline"]


@on_sqlite
def test_a_first_registration_a_quick_restart_and_a_local_command_raise_no_alarm(lab):
    register(lab.service, "laptop", owner="local-1")
    for _ in range(3):
        assert lab.wait(ALARM_AFTER - STEP) == []
        register(lab.service, "lab-1", "a", "b")


@on_sqlite
@pytest.mark.parametrize("absence", ["restart", "stall", "database", "lock"])
def test_silence_counts_only_while_a_host_could_have_registered(lab, absence, monkeypatch):
    def refuse(*_):
        raise Unavailable("the database cannot be written")

    lab.wait(15)
    silence(lab.service, "lab-1")
    with monkeypatch.context() as patch:
        if absence == "restart":
            lab.restart()
        elif absence == "stall":
            lab.clock.sleep(3600)
        elif absence == "lock":
            patch.setattr(host_alarms, "lock_rigs", lambda _: lab.clock.sleep(60))
            lab.alarms.check()
        else:
            lab.wait(15)
            patch.setattr(host_alarms, "lock_rigs", refuse)
            for _ in range(3):
                with pytest.raises(Unavailable):
                    lab.alarms.check()
                lab.clock.sleep(STEP)
    assert lab.wait(ALARM_AFTER - STEP) == []
    assert lab.wait(STEP) == ["host.offline"]


@on_sqlite
def test_a_drained_host_comes_and_goes_in_silence_until_it_is_undrained(lab):
    lab.upkeep.drain("lab-1")
    lab.wait()
    register(lab.service, "lab-1", "a", "b")
    assert lab.wait() == []
    lab.upkeep.undrain("lab-1")
    assert lab.wait(ALARM_AFTER - STEP) == []
    assert lab.wait(STEP) == ["host.offline"]


@on_sqlite
def test_an_announced_outage_stays_one_through_a_drain_and_its_end_is_announced(lab):
    lab.wait()
    for change in (lab.upkeep.drain, lab.upkeep.undrain, lab.upkeep.drain):
        change("lab-1")
        assert lab.wait() == ["host.offline"]
    register(lab.service, "lab-1", "a", "b")
    assert lab.wait() == EVENTS


def test_a_removed_host_that_registers_again_is_a_new_one(lab):
    silence(lab.service, "lab-1")
    lab.wait()
    lab.upkeep.remove_host("lab-1")
    lab.wait(STEP)
    register(lab.service, "lab-1", "a", "b")
    assert lab.wait(STEP) == ["host.offline"]


@on_sqlite
def test_only_chats_take_the_new_types_by_default_and_the_first_release_is_shown_none(lab, receiver):
    standard, chat = (lab.subscribe(receiver.url, format=format) for format in ("standard", "slack"))
    assert (set(EVENTS) & set(standard.all_events), set(EVENTS) - set(chat.all_events)) == (set(), set())
    with lab.service.uow.read() as connection:
        stored = connection.scalars(select(subscriptions.c.events)).all()
    assert "host." not in str([stored, chat.events])


@on_sqlite
def test_the_message_of_a_huge_host_is_bounded(lab):
    register(lab.service, "lab-1", *(f"{number}{'風' * 90}" for number in range(40)), slots=25)
    for _ in range(25):
        queue(lab.service, name="🔥" * 300)
    place(lab.service)
    lab.wait(ALARM_AFTER)
    [message] = lab.messages()
    assert len(json.dumps(message)) <= 19_000
    assert (message["data"]["truncated"], HostOutage(**message["data"]).running) == (True, 25)


@pytest.mark.needs_server
@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_two_replicas_that_race_announce_each_outage_once(lab, url, monkeypatch):
    both_have_read, lock_rigs = threading.Barrier(2, timeout=120), host_alarms.lock_rigs

    def lock_together(connection):
        both_have_read.wait()
        lock_rigs(connection)

    monkeypatch.setattr(host_alarms, "lock_rigs", lock_together)
    with closing(Database(url)) as other, ThreadPoolExecutor(2) as threads:
        uows = [lab.service.uow, replace(lab.service.uow, database=other)]
        replicas = [HostAlarms(uow, lambda owner: False, lab.clock) for uow in uows]
        for _ in range(3):
            for _ in range(ALARM_AFTER // STEP + 2):
                list(threads.map(HostAlarms.check, replicas))
                lab.clock.sleep(STEP)
            register(lab.service, "lab-1", "a", "b")
        list(threads.map(HostAlarms.check, replicas))
    assert [each["type"] for each in lab.messages()] == EVENTS * 3
