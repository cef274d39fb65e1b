"""Holds and quarantines bind the runs of other databases. Two databases here share one lock folder."""

import os
import shutil
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import timedelta

import pytest

from faultwright.errors import Conflict, Unproved
from faultwright.protocol.workflow import Job
from faultwright.store.lab import rigs
from faultwright.system import files
from faultwright.system.clock import Clock, now
from faultwright_worker.lab.host.inventory import Inventory, LabRig, RigEntry
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.step_errors import Blocked
from support.queues import finish, place, queue, record
from support.services import open_in
from support.walker import open_host


class Calling(Clock):
    """Its waits take no time. During each, it calls a function."""

    def __init__(self, meanwhile=lambda: None, ahead=0):
        self._meanwhile, self._passed = meanwhile, ahead

    def now(self):
        return now() + timedelta(seconds=self._passed)

    def monotonic(self):
        return self._passed

    def sleep(self, seconds, unless=None):
        self._passed += 1
        self._meanwhile()


@dataclass
class Site:
    """A database and its lab host, which has its own name for the one piece of equipment."""

    service: object
    host: object
    rig: str

    @property
    def rigs(self):
        return replace(self.service.rigs, clock=Calling(self.host.register))

    def lock(self, job=None, *, holds=(), ahead=0):
        """That of a run which has got as far as its lab host."""
        database = self.service.uow.database.id
        job = job or Job(run="r", database=database, manifest="", host="h", rig=self.rig, holds=holds)
        return RigLock(self.host.equipment(["bmc"]), job, self.host.lock_file, 1, Calling(ahead=ahead))

    def take(self, **options):
        (lock := self.lock(**options)).take(wait_for_dead_owner=False)
        return lock

    def queue(self, **options):
        run = queue(self.service, self.rig, **options)
        self.host.register()
        return run

    def hold(self, **options):
        hold = self.rigs.hold(self.rig, 600, **options)
        self.host.register()
        return self.rigs.hold(self.rig, 600, hold.id)


@pytest.fixture
def site(tmp_path):
    def site(rig, *, shares=False):
        """With `shares`, the service is on the lab host's machine."""
        service = stack.enter_context(open_in(tmp_path / rig))
        service = replace(service, lock_dir=tmp_path / ("locks" if shares else "far"))
        inventory = Inventory("h", {rig: LabRig(rig, RigEntry(tiers=["wire"]), tmp_path, ("bmc",), {})})
        host = stack.enter_context(open_host(tmp_path / rig))
        host = replace(host, lock_dir=tmp_path / "locks", inventory=inventory, service=Able(service.hosts))
        stack.callback(os.close, files.try_lock(host.lock_file))
        host.register()
        return Site(service, host, rig)

    with ExitStack() as stack:
        yield site


@dataclass
class Able:
    """Passes an offer on, with the tier and the referee that the queued runs need."""

    hosts: object

    def register(self, host, offer):
        return self.hosts.register(host, offer.model_copy(update={"tiers": ["wire"], "referees": ["toy"]}))


def test_a_quarantine_binds_when_it_is_answered_while_the_run_that_has_the_rig_goes_on(site):
    ours, theirs = site("sled"), site("mine")
    running = ours.take()
    assert ours.rigs.quarantine("sled", "hands inside").mirrored
    running.take(wait_for_dead_owner=False)
    running.mark("closed")
    with pytest.raises(Unproved, match=r"rig 'mine' is quarantined as rig 'sled' .*hands inside"):
        theirs.take()
    with pytest.raises(Blocked, match="hands inside"):
        theirs.lock().take(wait_for_dead_owner=True)
    theirs.rigs.release("mine")
    run = theirs.queue()
    assert place(theirs.service) == {} and "hands inside" in theirs.service.runs.summary(run).waiting_for
    assert theirs.rigs.rigs()[0].state == "quarantined"
    ours.rigs.release("sled")
    theirs.take()


def test_a_process_on_the_rigs_machine_binds_it_with_no_lab_host_running(site):
    ours, theirs = site("sled", shares=True), site("mine")
    hold = ours.service.rigs.hold("sled", 600)
    assert hold.granted
    with pytest.raises(Blocked, match="is held by"):
        theirs.take()
    with pytest.raises(Unproved, match="lapsed"):
        theirs.take(ahead=700)
    ours.service.rigs.end_hold("sled", hold.id)
    ours.service.rigs.quarantine("sled", "smoke")
    with pytest.raises(Unproved, match="smoke"):
        theirs.take()


def test_a_host_that_has_not_answered_is_not_taken_to_have_bound_anything(site):
    unanswered = replace(site("sled").service.rigs, clock=Calling())
    assert unanswered.quarantine("sled", "smoke").mirrored is False
    hold = unanswered.hold("sled", 600)
    assert (hold.granted, hold.waiting_for) == (False, "host h to secure rig sled")


def test_a_hold_waits_for_another_databases_run_and_then_admits_only_its_own(site):
    ours, theirs = site("sled"), site("mine")
    running = theirs.take()
    hold = ours.hold()
    assert not hold.granted and "run r" in hold.waiting_for
    running.take(wait_for_dead_owner=False)
    running.mark("closed")
    assert ours.hold(renew=hold.id).granted
    outsider, own = theirs.queue(), theirs.queue(hold=f"other,{hold.id}")
    assert list(place(theirs.service)) == [own]
    (lock := theirs.lock(record(theirs.service, own).job)).take(wait_for_dead_owner=False)
    lock.mark("closed")
    finish(theirs.service, own)
    ours.rigs.end_hold("sled", hold.id)
    ours.host.register(), theirs.host.register()
    assert list(place(theirs.service)) == [outsider]


def test_a_hold_that_was_never_secured_binds_nobody_once_it_has_expired(site):
    ours, theirs = site("sled"), site("mine")
    running = theirs.take()
    assert not ours.hold().granted
    running.mark("closed")
    site("third").take(ahead=700)


def test_equipment_has_one_hold_unless_the_second_is_nested_in_the_first(site):
    ours, theirs = site("sled"), site("mine")
    outer = ours.hold()
    with pytest.raises(Conflict, match=r"rig 'mine' is held by .* as rig 'sled'"):
        theirs.hold()
    assert theirs.hold(within=[outer.id]).granted


@pytest.mark.parametrize("needs", ["a run", "a hold"])
def test_a_run_that_waits_for_a_hold_does_not_keep_the_holder_waiting_for_its_lease(site, needs):
    ours, theirs = site("sled"), site("mine")
    outsider = theirs.queue()
    place(theirs.service)
    hold = ours.hold()
    theirs.queue()
    place(theirs.service)
    assert not record(theirs.service, outsider).stop
    if needs == "a run":
        theirs.queue(hold=hold.id)
        place(theirs.service)
    else:
        theirs.hold(within=[hold.id])
    assert "the holder needed" in record(theirs.service, outsider).stop


def test_a_quarantine_that_a_run_left_is_lifted_for_others_by_their_own_release(site):
    ours, theirs = site("sled", shares=True), site("mine")
    theirs.rigs.release("mine")
    run = ours.queue()
    place(ours.service)
    finish(ours.service, run, detail="unhealthy", quarantined=True)
    ours.service.hosts.forget_all()
    with pytest.raises(Unproved, match="unhealthy"):
        theirs.take()
    theirs.rigs.release("mine")
    theirs.take()


def test_the_copies_survive_a_late_one_a_wiped_folder_and_a_restored_database(site):
    ours, theirs = site("sled", shares=True), site("mine")
    ours.rigs.release("sled")
    late = ours.host.register()
    ours.rigs.quarantine("sled", "smoke")
    ours.service.rigs.own_folder.folder.mirror(late.restrictions[0])
    with pytest.raises(Unproved, match="smoke"):
        theirs.take()
    shutil.rmtree(ours.host.lock_dir)
    ours.host.register()
    with pytest.raises(Unproved, match="smoke"):
        theirs.take()
    with ours.service.uow.write() as connection:
        rigs.change(connection, "sled", revision=0, mirrored=None)
    ours.rigs.release("sled")
    theirs.take()


def test_a_copy_that_cannot_be_read_binds_until_its_host_has_replaced_it(site):
    ours, theirs = site("sled"), site("mine")
    ours.rigs.release("sled")
    next(ours.host.lock_dir.glob("*.restriction")).write_text("{")
    with pytest.raises(Unproved, match="cannot be read"):
        theirs.take()
    ours.host.register()
    theirs.take()
