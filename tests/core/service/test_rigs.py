"""Holds that lapse, and rigs that leave an inventory."""

from datetime import timedelta

import pytest

from faultwright.errors import Conflict
from faultwright.store import tables
from faultwright.store.lab import rigs
from faultwright.system.clock import now
from support.queues import finish, place, queue, record, register

LOCAL = {"owner": "local-1", "local_inventory": "lab.toml"}


def expire(service, rig):
    with service.uow.write() as connection:
        hold = rigs.locked(connection, rig).hold | {"expires": (now() - timedelta(seconds=1)).isoformat()}
        rigs.change(connection, rig, hold=hold)


def go_offline(service):
    with service.uow.write() as connection:
        connection.execute(tables.hosts.update(), {"last_seen": now() - timedelta(hours=1)})


def states(service):
    return {rig.name: rig.state for rig in service.rigs.rigs()}


def stop_of(service, run):
    return record(service, run).stop


def test_a_hold_that_lapses_quarantines_its_rig_whoever_notices(service):
    register(service, "h", "placed", "renewed", "ended", "taken")
    holds = {name: service.rigs.hold(name, 600) for name in states(service)}
    run = queue(service, "placed")
    expire(service, "placed")
    assert place(service) == {} and "lapsed" in service.runs.summary(run).waiting_for
    expire(service, "renewed")
    with pytest.raises(Conflict, match="The rig is quarantined"):
        service.rigs.hold("renewed", 600, holds["renewed"].id)
    expire(service, "ended")
    service.rigs.end_hold("ended", holds["ended"].id)
    service.rigs.quarantine("taken", "smoke")
    expire(service, "taken")
    service.rigs.end_hold("taken", service.rigs.hold("taken", 600).id)
    reasons = {rig.name: rig.quarantine for rig in service.rigs.rigs()}
    assert all("lapsed" in each for each in reasons.values()) and "smoke" in reasons["taken"]
    service.rigs.release("placed")
    assert list(place(service)) == [run]


def test_a_hold_that_lapses_before_it_was_granted_quarantines_nothing(service):
    register(service, "h", "r")
    first, second = queue(service, "r"), queue(service, "r")
    place(service)
    service.rigs.hold("r", 600)
    finish(service, first)
    expire(service, "r")
    assert list(place(service)) == [second]


def test_a_rig_that_leaves_its_inventory_is_not_listed_waited_for_or_held(service):
    register(service, "h", "kept", "gone")
    by_name, by_tag = queue(service, "gone"), queue(service, tags=["any"])
    register(service, "h", "kept")
    assert list(place(service)) == [by_tag] and list(states(service)) == ["kept"]
    assert "rig 'gone', which is no longer in the inventory of host 'h'" in stop_of(service, by_name)
    with pytest.raises(Conflict, match="no longer in the inventory"):
        service.rigs.hold("gone", 600)
    last_of_its_tag, never_known = queue(service, tags=["any"]), queue(service, "new")
    place(service)
    register(service, "h")
    place(service)
    assert "no longer" in stop_of(service, last_of_its_tag) and not stop_of(service, never_known)


def test_a_quarantine_follows_its_equipment_through_removal_and_renaming(service):
    register(service, "h", "old@bmc")
    service.rigs.quarantine("old", "smoke")
    for inventory in ([], ["old@bmc"], ["new@bmc"], [], ["newer@bmc"], ["old@bmc"]):
        register(service, "h", *inventory)
        assert states(service) == {rig.partition("@")[0]: "quarantined" for rig in inventory}
    assert service.rigs.rigs()[0].quarantine.count("smoke") == 1
    service.rigs.release("old")
    register(service, "h", "new@bmc")
    assert states(service) == {"new": "free"}


def test_an_offline_host_keeps_its_rigs_until_another_has_had_them(service):
    register(service, "h", "stays", "moves")
    go_offline(service)
    register(service, "other", "moves")
    register(service, "other")
    waits, ends = queue(service, "stays"), queue(service, "moves")
    place(service)
    assert states(service) == {"stays": "offline"}
    assert not stop_of(service, waits) and stop_of(service, ends)
    register(service, "renamed", folder="h")
    assert states(service) == {}


def test_a_local_run_retires_only_what_has_left_its_own_inventory_file(service):
    register(service, "h", "served", "other")
    register(service, "h", "served", "mine", "spare", **LOCAL)
    register(service, "h", "served", "other")
    register(service, "h", "mine", owner="local-1", local_inventory="small.toml")
    register(service, "h", owner="local-1")
    assert list(states(service)) == ["mine", "other", "served", "spare"]
    register(service, "h", "mine", **LOCAL)
    assert list(states(service)) == ["mine", "other", "served"]


def test_a_local_run_does_not_bring_a_retired_rig_back_for_the_services_runs(service):
    register(service, "h", "r")
    register(service, "h")
    register(service, "h", "r", **LOCAL)
    run = queue(service, "r")
    place(service)
    assert stop_of(service, run) and list(states(service)) == ["r"]
