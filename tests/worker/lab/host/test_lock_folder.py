"""Holds and quarantines bind the runs of other databases. Two databases here share one lock folder."""

import shutil
from dataclasses import replace

import pytest

from faultwright.errors import Conflict, Unproved
from faultwright.store.lab import rigs
from faultwright_worker.lab.step_errors import Blocked
from support.queues import finish, place, record
from support.sites import Calling, sites_in


@pytest.fixture
def site(tmp_path):
    with sites_in(tmp_path) as site:
        yield site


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


def test_a_queued_hold_waits_for_another_databases_hold_and_keeps_none_of_its_runs_out(site):
    ours, theirs = site("sled", shares=True), site("mine")
    first = ours.hold()
    second = theirs.rigs.queue_hold(600, rig="mine")
    for _ in range(2):
        theirs.host.register()
        second = theirs.rigs.renew_hold(second.id)
    assert not second.granted and "is held by" in second.waiting_for
    with pytest.raises(Conflict, match="a nested hold does not wait for another state folder"):
        theirs.rigs.queue_hold(600, rig="mine", within=["some-hold"])
    run = theirs.queue(hold=first.id)
    assert list(place(theirs.service)) == [run]
    finish(theirs.service, run)
    ours.rigs.end_hold("sled", first.id)
    for _ in range(3):
        theirs.host.register()
        second = theirs.rigs.renew_hold(second.id)
    assert second.granted


def test_a_waiter_that_dies_behind_a_run_quarantines_nothing_for_other_databases(site):
    ours, theirs = site("sled", shares=True), site("mine")
    ours.queue()
    place(ours.service)
    assert ours.rigs.queue_hold(600, rig="sled").has_rig
    theirs.take(ahead=700)


def test_an_ended_hold_binds_other_databases_until_its_runs_have_ended(site):
    ours, theirs = site("sled"), site("mine")
    hold = ours.hold()
    run = ours.queue(hold=hold.id)
    ours.rigs.end_hold("sled", hold.id)
    ours.host.register()
    with pytest.raises(Blocked, match="is held by"):
        theirs.take()
    with pytest.raises(Conflict, match="is held by"):
        theirs.hold()
    place(ours.service)
    finish(ours.service, run)
    ours.rigs.catch_up(), ours.host.register()
    theirs.take()


def test_a_run_of_any_database_does_not_open_a_rig_once_its_hold_is_over(site):
    ours, theirs = site("sled"), site("mine")
    hold = ours.hold()
    running = ours.take(holds=[hold.id])
    ours.rigs.release("sled")
    running.take(wait_for_dead_owner=False)
    running.mark("closed")
    with pytest.raises(Unproved, match="its hold on rig 'mine' ended, lapsed or was released"):
        theirs.lock(holds=[hold.id]).take(wait_for_dead_owner=True)
