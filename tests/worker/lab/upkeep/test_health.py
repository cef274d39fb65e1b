"""Idle rigs are checked, by the device's own log, and only a fresh and repeated failure quarantines one."""

import os
from dataclasses import dataclass, field, replace

import pytest

from faultwright.protocol.workflow import Job
from faultwright.records.hosts import Drain
from faultwright.store import webhook_outbox
from faultwright.store.lab import hosts
from faultwright.store.lab import rigs as rig_rows
from faultwright.system.clock import Clock, now
from faultwright_worker.lab.host.equipment import Owner
from faultwright_worker.lab.host.inventory import Inventory
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.step_errors import Blocked
from faultwright_worker.lab.upkeep.health import SECOND_LOOK, HealthChecks
from support.processes import wait_for

EVERY = 600


class Skipping(Clock):
    skipped = 0

    def monotonic(self):
        return super().monotonic() + self.skipped


@dataclass
class Upkeep:
    host: object
    checks: HealthChecks = field(default_factory=HealthChecks)

    def begin(self, after=0):
        """What the worker does every few seconds."""
        self.host.clock.skipped += after
        self.checks.start_due(self.host, self.host.register(sick=self.checks.sick()))

    def end(self):
        wait_for(lambda: not self.checks.in_hand, "the checks to end")

    def turns(self, *afters):
        for after in afters:
            self.begin(after)
            self.end()

    @property
    def equipment(self):
        return self.host.equipment(self.host.inventory.rigs["a"].equipment)[0]


@pytest.fixture
def upkeep(served_host, rigs):
    text = rigs.inventory.read_text().replace("[rigs.a]", f"[rigs.a]\nhealth_every = {EVERY}")
    rigs.inventory.write_text(text)
    inventory = Inventory.load(rigs.inventory, served_host.catalog)
    upkeep = Upkeep(replace(served_host, inventory=inventory, clock=Skipping()))
    upkeep.host.register()
    yield upkeep
    rigs.disarm()


def quarantine(service):
    return service.rigs.rigs()[0].quarantine


def test_an_idle_rig_is_checked_at_its_interval(upkeep, rigs):
    upkeep.turns(0, 1, 1)
    assert rigs.devices["a"].count("health") == 1
    upkeep.turns(EVERY)
    assert rigs.devices["a"].count("health") == 2


def test_a_blip_is_forgiven_and_two_failures_quarantine_once(upkeep, rigs, service, monkeypatch):
    announced = []
    monkeypatch.setattr(webhook_outbox, "announce", lambda _, kind, *more: announced.append(kind))
    for _ in range(2):
        with rigs.broken("a", "health"):
            upkeep.turns(EVERY)
        upkeep.turns(SECOND_LOOK, 0)
    assert quarantine(service) is None
    with rigs.broken("a", "health"):
        upkeep.turns(EVERY, SECOND_LOOK, 0, EVERY, EVERY)
    assert quarantine(service) == "while it was idle: its health command exited 3. It said: health is broken"
    assert announced.count("rig.quarantined") == 1


def test_a_report_that_is_sent_again_does_not_undo_a_release(upkeep, rigs, service):
    with rigs.broken("a", "health"):
        upkeep.turns(0, SECOND_LOOK)
    stale = upkeep.checks.sick()
    upkeep.host.register(sick=stale)
    assert quarantine(service)
    service.rigs.release("a")
    upkeep.host.register(sick=stale)
    assert quarantine(service) is None


def test_a_check_that_overlapped_a_hold_counts_for_nothing(upkeep, rigs, service):
    with rigs.broken("a", "health"):
        upkeep.turns(0)
        rigs.arm("in-health")
        upkeep.begin(SECOND_LOOK)
        check = rigs.caught()
        hold = service.rigs.hold("a", 60)
        assert not hold.granted
        service.rigs.end_hold("a", hold.id)
        check.release()
        upkeep.end()
        upkeep.turns(0, 0)
    assert quarantine(service) is None


def test_a_run_that_arrives_during_a_check_waits_for_it(upkeep, rigs):
    host, job = upkeep.host, Job(run="r", database="d", manifest="m", host="lab-1", rig="a", epoch=1)
    lock = RigLock([upkeep.equipment], job, host.lock_file, 1, host.clock)
    rigs.arm("in-health")
    upkeep.begin()
    check = rigs.caught()
    with pytest.raises(Blocked):
        lock.take(wait_for_dead_owner=True)
    check.release()
    upkeep.end()
    lock.take(wait_for_dead_owner=True)
    assert lock.held()


@pytest.mark.parametrize("user", ["run", "another database's run", "command", "hold", "quarantine", "drain"])
def test_a_rig_that_is_not_idle_is_left_alone(upkeep, rigs, service, user, request):
    if user == "another database's run":
        upkeep.equipment.write(Owner(database="other", run="r", epoch=1, state="open"))
    elif user == "command":
        descriptor = upkeep.equipment.try_lock()
        request.addfinalizer(lambda: os.close(descriptor))
    elif user == "hold":
        service.rigs.hold("a", 3600)
    elif user == "quarantine":
        service.rigs.quarantine("a", "a loose cable")
    else:
        with service.uow.write() as connection:
            if user == "run":
                rig_rows.lease(connection, rig_rows.every(connection)["a"], "r")
            else:
                hosts.set_drain(connection, service.hosts.owner, "lab-1", Drain(by="ada", at=now()))
    upkeep.turns(0, EVERY)
    assert rigs.devices["a"].count("health") == 0
