"""Holds that queue, choose by tags and outlast their holders, and what the listing says of them."""

from datetime import timedelta

import pytest

from faultwright.errors import Conflict, NotFound
from faultwright.records.hosts import Drain
from faultwright.service.lab import holding
from faultwright.service.runs import SERVICE
from faultwright.store import tables
from faultwright.store.lab import hosts, rigs
from faultwright.system.clock import now
from support.holds import expire
from support.queues import finish, place, queue, record, register

HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def _no_time_limits(monkeypatch):
    """A slow machine must not end what these tests end themselves."""
    monkeypatch.setattr(holding, "WAITER_LASTS", HOUR)
    monkeypatch.setattr(rigs, "_RUNS_TURN", HOUR)
    monkeypatch.setattr(hosts, "OFFLINE_AFTER", HOUR / 2)


def ask(service, rig=None, **more):
    return service.rigs.queue_hold(600, rig=rig, tags=[] if rig else ["any"], **more)


def again(service, hold):
    return service.rigs.renew_hold(hold.id)


def listed(service, name):
    return next(rig for rig in service.rigs.rigs() if rig.name == name)


def change_host(service, name, **values):
    with service.uow.write() as connection:
        connection.execute(tables.hosts.update().where(tables.hosts.c.name == name), values)


def drain(service, name, drained=True):
    with service.uow.write() as connection:
        hosts.set_drain(connection, SERVICE, name, Drain(by="ops", at=now()) if drained else None)


def test_holds_get_a_rig_in_order_of_arrival_and_a_dead_waiter_is_passed_over(service):
    register(service, "h", "r")
    first, dead, second, third = (ask(service, "r") for _ in range(4))
    assert first.granted and third.waiting_for.endswith("holds, and for which 2 earlier holds wait")
    with pytest.raises(Conflict, match="is held by"):
        service.rigs.hold("r", 600)
    expire(service, dead.id)
    assert [hold.id for hold in listed(service, "r").waiting_holds] == [second.id, third.id]
    service.rigs.end_hold("r", first.id)
    assert not again(service, third).granted
    expire(service, second.id)  # It dies when its turn has come, and before it has heard of that.
    assert again(service, third).granted and not listed(service, "r").quarantine
    later = ask(service, "r")
    assert not again(service, dead).granted
    service.rigs.end_hold(None, third.id)
    assert not again(service, later).granted and again(service, dead).granted
    service.rigs.end_hold(None, later.id)
    with pytest.raises(Conflict, match="left the queue"):
        again(service, later)


def test_one_queued_run_gets_the_rig_between_two_holds(service):
    register(service, "h", "r")
    hold, runs = ask(service, "r"), [queue(service, "r") for _ in range(3)]
    for run in runs[:2]:
        waiter = ask(service, "r")
        service.rigs.end_hold("r", hold.id)
        assert again(service, waiter).waiting_for == "rig r, which a queued run gets first"
        with pytest.raises(Conflict, match="about to be held"):
            service.rigs.hold("r", 600)
        assert list(place(service)) == [run]
        finish(service, run)
        assert place(service) == {}
        hold = again(service, waiter)
        assert hold.granted
    waiter = ask(service, "r")
    service.rigs.end_hold("r", hold.id)
    with service.uow.write() as connection:
        rigs.change(connection, "r", runs_turn_until=now())  # No scheduler has taken the turn.
    assert again(service, waiter).granted


def test_a_waiter_does_not_follow_a_lapsed_hold_but_a_repair_may(service):
    register(service, "h", "r")
    first, second = ask(service, "r"), ask(service, "r")
    expire(service, first.id)
    assert "which is quarantined" in again(service, second).waiting_for
    assert ask(service, "r").granted
    service.rigs.release("r")
    assert again(service, second).granted


def test_a_hold_by_tags_takes_the_first_fit_rig_that_comes_free_and_its_runs_stay_there(service):
    for host, names in {"gone": ["a"], "drained": ["b"], "h": ["c", "d", "e"]}.items():
        register(service, host, *names)
    change_host(service, "gone", last_seen=now() - HOUR), drain(service, "drained")
    service.rigs.quarantine("c", "smoke")
    on_d, on_e, outsider = queue(service, "d"), queue(service, "e"), queue(service, "e")
    place(service)
    hold, by_name = ask(service), ask(service, "e")
    assert not hold.granted and hold.rig is None
    finish(service, on_e)
    assert list(place(service)) == [on_d]
    assert again(service, hold).rig == "e" and not again(service, by_name).granted
    finish(service, on_d)
    own = [queue(service, tags=["any"], hold=hold.id) for _ in range(2)]
    assert {id: run.rig for id, run in place(service).items()} == {own[0]: "e"}
    assert outsider in listed(service, "e").queue
    with pytest.raises(NotFound, match=r"no rig is tagged other\. The rigs' tags are: any"):
        service.rigs.queue_hold(600, tags=["other"])
    assert len(listed(service, "e").waiting_holds) == 1


def test_a_drained_host_gives_no_new_hold_but_finishes_nested_ones(service):
    register(service, "h", "a", "b", "c", "d")
    outer = ask(service, "a")
    drain(service, "h")
    queued, plain = ask(service, "b"), service.rigs.hold("d", 600)
    assert all(hold.waiting_for.endswith("whose host h is drained") for hold in (queued, plain))
    assert ask(service, "c", within=[outer.id]).granted
    drain(service, "h", False)
    assert again(service, queued).granted and service.rigs.hold("d", 600, plain.id).granted


def test_a_drained_host_takes_any_run_of_a_hold_that_it_has_granted(service):
    register(service, "h", "a", "b", "c"), register(service, "other", "d")
    hold = ask(service, "a").id
    drain(service, "h"), drain(service, "other")
    queue(service, "c"), queue(service), queue(service, "d", hold=hold)
    own = [queue(service, "b", hold=hold), queue(service, hold=hold)]
    assert {id: run.host for id, run in place(service).items()} == dict.fromkeys(own, "h")


def test_a_rig_that_a_hold_only_waited_on_does_not_end_its_runs(service):
    register(service, "h", "a", "b")
    with service.uow.write() as connection:
        hold = holding.new_hold("me", 600, [], None, ["any"])
        holding.join_queue(connection, hold, lambda _: None)
        assert holding.stay_in_queue(connection, hold.id, lambda _: None).rig == "a"
    service.rigs.quarantine("a", "before its host had secured it")
    assert again(service, hold).rig == "b"
    service.rigs.release("a")
    by_tags, by_name = queue(service, tags=["any"], hold=hold.id), queue(service, "a", hold=hold.id)
    assert {id: run.rig for id, run in place(service).items()} == {by_tags: "b", by_name: "a"}


def test_a_run_by_tags_tests_no_other_rig_when_that_of_its_hold_is_retired(service):
    register(service, "h", "a", "b")
    run = queue(service, tags=["any"], hold=ask(service, "a").id)
    register(service, "h", "b")
    assert place(service) == {}
    assert "rig 'a', which is no longer in the inventory" in record(service, run).stop


def test_a_repair_does_not_follow_another_that_has_lapsed(service):
    register(service, "h", "r")
    service.rigs.quarantine("r", "smoke")
    first, second = ask(service, "r"), ask(service, "r")
    expire(service, first.id)
    assert "may be unfinished or still running" in again(service, second).waiting_for


def test_a_waiter_is_refused_when_its_rig_is_retired_or_would_never_be_given_up(service):
    register(service, "h", "a", "b", "c")
    a, b, _ = (ask(service, name) for name in "abc")
    inner, on_c = ask(service, "b", within=[a.id]), ask(service, "c")
    with pytest.raises(Conflict, match="neither could go on"):
        ask(service, "a", within=[b.id])
    with pytest.raises(Conflict, match="the hold that this one is nested in"):
        ask(service, "a", within=[a.id])
    service.rigs.end_hold("b", b.id)
    assert again(service, inner).granted
    register(service, "h", "a", "b")
    with pytest.raises(Conflict, match="no longer in the inventory"):
        again(service, on_c)
    with pytest.raises(NotFound):
        ask(service, "unknown")
    assert [rig.waiting_holds for rig in service.rigs.rigs()] == [[], []]


def test_an_ended_hold_lasts_until_its_runs_have_ended(service):
    register(service, "h", "r")
    hold = service.rigs.hold("r", 600)
    own = [queue(service, "r", hold=f"outer,{hold.id}") for _ in range(2)]
    outsider, waiter = queue(service, "r", priority=9), ask(service, "r")
    service.rigs.end_hold("r", hold.id), service.rigs.end_hold("r", hold.id)
    assert listed(service, "r").hold_runs == own
    with pytest.raises(Conflict, match="was ended"):
        service.rigs.hold("r", 600, hold.id)
    for run in own:
        assert list(place(service)) == [run]
        expire(service, hold.id)  # A run may take longer than the hold was to last.
        assert again(service, waiter).waiting_for.endswith("holds until its runs have ended")
        finish(service, run)
    assert list(place(service)) == [outsider] and not listed(service, "r").quarantine


def test_an_ended_hold_keeps_no_rig_for_ever(service):
    register(service, "h", "soak", "a", "b")
    holds = {name: ask(service, name).id for name in ("soak", "a", "b")}
    running, behind = (queue(service, "soak", hold=holds["soak"]) for _ in range(2))
    crossed = [queue(service, "a", hold=holds["b"]), queue(service, "b", hold=holds["a"])]
    for name, hold in holds.items():
        service.rigs.end_hold(name, hold)
    assert crossed[0] in place(service)
    expire(service, holds["soak"], ended_at=now() - timedelta(days=7))
    place(service)
    assert listed(service, "soak").hold is None and not listed(service, "soak").quarantine
    assert not record(service, running).stop and "its hold on rig 'soak'" in record(service, behind).stop


@pytest.mark.parametrize("ending", ["lapsed", "released", "ended", "waited too long"])
def test_no_run_starts_on_the_rig_of_a_hold_that_is_over(service, ending):
    register(service, "h", "r", "spare")
    hold = ask(service, "r")
    runs = [] if ending == "ended" else [queue(service, "r", hold=hold.id)]
    if ending in ("ended", "waited too long"):
        service.rigs.end_hold("r", hold.id)
    expire(service, hold.id) if ending != "released" else service.rigs.release("r")
    runs += [queue(service, "r", hold=hold.id), queue(service, tags=["any"], hold=hold.id)]
    elsewhere = queue(service, "spare", hold=hold.id)
    assert list(place(service)) == [elsewhere]
    assert all(
        "its hold on rig 'r' ended, lapsed or was released" in record(service, run).stop for run in runs
    )
    assert bool(listed(service, "r").quarantine) == (ending == "lapsed")


def test_the_listing_says_when_a_busy_rigs_host_is_gone_or_drained_and_names_the_last_image(service):
    register(service, "h", "r")
    image = {"url": "https://builds.example/6", "sha256": "6" * 64, "build": "6.0", "installed": True}
    run = queue(service, "r", image=image)
    place(service)
    assert (listed(service, "r").host_online, listed(service, "r").drained) == (True, None)
    change_host(service, "h", last_seen=now() - HOUR), drain(service, "h")
    rig = listed(service, "r")
    assert (rig.state, rig.host_online, rig.drained.by, rig.image) == ("busy", False, "ops", None)
    finish(service, run)
    assert listed(service, "r").image.model_dump() == {"sha256": "6" * 64, "build": "6.0"}
    drain(service, "h", False), register(service, "h", "r")
    failed = queue(service, "r", image=image | {"installed": None})
    place(service)
    finish(service, failed, outcome="incomplete", quarantined=True)
    assert listed(service, "r").image is None
