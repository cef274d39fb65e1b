"""A database that is restored from a backup gets its later quarantines back from the lock folder."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from faultwright.errors import Unproved
from faultwright_worker.lab.host.inventory import Inventory
from support.holds import expire
from support.queues import finish, place, queue
from support.sites import sites_in


@pytest.fixture
def site(tmp_path):
    with sites_in(tmp_path) as site:
        yield site


def back_up(site):
    """Returns the function that restores it."""
    file, backup = site.service.uow.database.engine.url.database, sqlite3.connect(":memory:")
    with closing(sqlite3.connect(file)) as live:
        live.backup(backup)

    def restore():
        with closing(backup), closing(sqlite3.connect(file)) as live:
            backup.backup(live)
        site.service.rigs.check_lock_folders()

    return restore


def by_an_operator(site):
    site.rigs.quarantine(site.rig, "smoke")
    return "smoke"


def by_a_run(site):
    run = site.queue()
    place(site.service)
    finish(site.service, run, detail="unhealthy", quarantined=True)
    return "unhealthy"


def by_a_lapsed_hold(site):
    expire(site.service, site.hold().id)
    site.rigs.catch_up()
    return "lapsed"


@pytest.mark.parametrize("shares", [False, True])
@pytest.mark.parametrize("cause", [by_an_operator, by_a_run, by_a_lapsed_hold])
def test_a_later_quarantine_is_back_before_any_run_is_placed(site, cause, shares):
    ours = site("sled", shares=shares)
    restore = back_up(ours)
    reason = cause(ours)
    ours.host.register()
    restore()
    run = queue(ours.service, "sled")
    assert place(ours.service) == {}
    # The host's first request is enough. It may die before it sends another.
    ours.host.service.register("h", ours.host._offer())
    assert place(ours.service) == {} and reason in ours.service.runs.summary(run).waiting_for
    ours.host.register(), ours.host.register()
    assert ours.rigs.rigs()[0].quarantine.count(reason) == 1
    assert ours.rigs.release("sled").mirrored
    ours.host.register()
    assert list(place(ours.service)) == [run]


@pytest.mark.parametrize("changes", range(5))
def test_the_restored_databases_own_changes_do_not_lift_it(site, changes):
    ours, theirs = site("sled"), site("mine")
    by_an_operator(ours), ours.rigs.release("sled")
    restore = back_up(ours)
    by_an_operator(ours)
    restore()
    unheard = replace(ours, host=theirs.host)
    for change in range(changes):
        unheard.rigs.release("sled") if change % 2 else unheard.rigs.quarantine("sled", "dust")
    ours.host.register()
    [rig] = ours.rigs.rigs()
    assert "smoke" in rig.quarantine and ("dust" in rig.quarantine) == bool(changes % 2)
    with pytest.raises(Unproved, match="smoke"):
        theirs.take()


def test_a_later_hold_comes_back_for_its_command_and_otherwise_lapses(site):
    ours = site("sled")
    restore = back_up(ours)
    hold = ours.hold()
    restore()
    ours.queue()
    assert place(ours.service) == {} and ours.rigs.hold("sled", 600, hold.id).granted
    expire(ours.service, hold.id)
    assert "lapsed" in ours.rigs.rigs()[0].quarantine


def test_a_rig_that_is_out_of_its_inventory_keeps_its_later_quarantine(site):
    ours = site("sled")
    ours.rigs.release("sled")
    restore = back_up(ours)
    by_an_operator(ours)
    restore()
    without = replace(ours.host, inventory=Inventory("h", {}))
    without.register(), without.register(), ours.host.register()
    assert "smoke" in ours.rigs.rigs()[0].quarantine


def test_a_restart_with_no_restore_brings_back_nothing_that_was_lifted_meanwhile(site):
    ours, theirs = site("sled"), site("mine")
    ours.hold(), by_an_operator(ours)
    replace(ours, host=theirs.host).rigs.release("sled")
    ours.service.rigs.check_lock_folders()
    run = queue(ours.service, "sled")
    assert place(ours.service) == {} and "has not reported" in ours.service.runs.summary(run).waiting_for
    ours.host.register()
    assert list(place(ours.service)) == [run]
