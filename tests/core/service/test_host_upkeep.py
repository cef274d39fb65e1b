"""Draining and removing hosts, and what runs say of a host that takes none."""

from dataclasses import replace
from datetime import timedelta

import pytest

from faultwright.errors import Conflict, NotFound
from faultwright.protocol.hosts import Needs
from faultwright.records.events import Question
from faultwright.service.lab.host_upkeep import HostUpkeep
from faultwright.service.runs import SERVICE
from faultwright.service.scheduling import deadlines
from faultwright.store import pauses, runs
from faultwright.system.clock import now
from support.queues import finish, go_offline, place, queue, record, register


@pytest.fixture
def upkeep(service):
    return HostUpkeep(service.uow, "ann")


def waits_for(service, run):
    return service.runs.summary(run).waiting_for


def test_a_drained_host_finishes_its_run_and_takes_no_other_until_it_is_undrained(service, upkeep):
    register(service, "h", "r")
    running, on_rig = queue(service, "r"), queue(service, "r")
    place(service)
    assert [run.id for run in upkeep.drain("h", "new disk").runs] == [running]
    in_memory = queue(service)
    finish(service, running)
    register(service, "h", "r")
    assert place(service) == {}
    way_out = "'h' is drained (by ann: new disk). End that with: faultwright hosts undrain h"
    assert waits_for(service, on_rig) == f"rig 'r', whose host {way_out}"
    assert waits_for(service, in_memory) == f"a lab host that is not drained. Host {way_out}"
    assert upkeep.undrain("h").drained is None
    assert place(service).keys() == {on_rig, in_memory}


def test_a_drain_outlasts_a_repeat_a_new_offer_and_a_local_run_of_the_same_host(service, upkeep):
    register(service, "h", "r")
    drain = upkeep.drain("h", "new disk").drained
    assert HostUpkeep(service.uow, "bob").drain("h").drained == drain
    go_offline(service)
    register(service, "h", "r", "s", folder="another")
    register(service, "h", "r", owner="local-1")
    replace(service.hosts, owner="local-1").forget_all()
    assert [host.drained for host in upkeep.hosts()] == [drain]
    assert upkeep.drain("h", "new fan").drained.reason == "new fan"


def test_a_host_counts_the_sweeps_that_it_has_lanes_for_and_gets_none_once_drained(service, upkeep):
    register(service, "a")
    register(service, "b")
    sweep = Needs(tier="memory", referees=["toy"], sweep=True).model_dump()
    before = queue(service, needs=sweep)
    assert place(service)[before].host == "a"
    upkeep.drain("b")
    after = queue(service, needs=sweep)
    place(service)
    had = {host.name: [run.id for run in host.runs] for host in upkeep.hosts()}
    assert had == {"a": [before, after], "b": [before]}


def test_a_host_lists_its_runs_question_and_its_granted_holds(service, upkeep):
    register(service, "h", "r", "s")
    run = queue(service, "r", decision_timeout=3600)
    place(service)
    record(service, run, question=Question(key="q", kind="manual", text="pull PSU 2", answers=["landed"]))
    granted, waiting = service.rigs.hold("s", 3600), service.rigs.hold("r", 3600)
    host = upkeep.drain("h")
    assert [(each.state, each.rig, each.question) for each in host.runs] == [("waiting", "r", "pull PSU 2")]
    assert ([hold.rig for hold in host.holds], waiting.granted) == (["s"], False)
    assert queue(service, "s", hold=granted.id) in place(service)


def test_runs_say_that_the_host_of_a_busy_rig_is_gone_for_as_long_as_it_is(service, upkeep):
    register(service, "h", "r")
    stuck, *queued = [queue(service, "r") for _ in range(3)]
    place(service)
    go_offline(service)
    place(service)
    assert waits_for(service, stuck) == "its host 'h', which is offline"
    for run in queued:
        said = f"rig 'r', which run {stuck} has, and whose host 'h' is offline"
        assert waits_for(service, run) == said
        assert service.runs.events(run, 0)[0][-1][1].message == f"waiting for {said}"
    upkeep.drain("h")
    assert waits_for(service, stuck) == "its host 'h', which is offline and drained"
    upkeep.undrain("h")
    register(service, "h", "r")
    place(service)
    assert waits_for(service, stuck) is None
    assert waits_for(service, queued[1]) == f"rig 'r', which run {stuck} has"


def test_a_drained_host_that_stays_away_strands_its_running_run_but_not_its_paused_one(service, upkeep):
    register(service, "h")
    running, paused = queue(service), queue(service)
    place(service)
    with service.uow.write() as connection:
        pauses.ask(connection, runs.find(connection, paused), "bob", timedelta(hours=2))
    assert [run.paused and run.paused.by for run in upkeep.drain("h").runs] == [None, "bob"]
    go_offline(service)
    minute, yesterday = timedelta(minutes=1), now() - timedelta(days=1)
    with service.uow.read() as connection:
        assert list(deadlines.stranded(connection, SERVICE, minute, minute, yesterday)) == [running]


def test_a_host_is_removed_only_once_it_is_offline_and_has_no_live_run(service, upkeep):
    register(service, "lab-1", "r")
    run = queue(service, "r")
    place(service)
    with pytest.raises(NotFound, match="Did you mean 'lab-1'"):
        upkeep.remove_host("lab1")
    with pytest.raises(Conflict, match=r"is online.*drain --wait lab-1"):
        upkeep.remove_host("lab-1")
    go_offline(service)
    with pytest.raises(Conflict, match=f"1 live run .{run}.*Start its worker"):
        upkeep.remove_host("lab-1")
    finish(service, run)
    upkeep.remove_host("lab-1")
    assert (upkeep.hosts(), service.rigs.rigs()) == ([], [])


def test_removing_a_host_ends_the_runs_that_need_its_rigs_and_lifts_no_quarantine(service, upkeep):
    register(service, "old", "r@one", "moved")
    service.rigs.quarantine("r", "its fan rattles")
    go_offline(service)
    register(service, "new", "moved")
    named, tagged = queue(service, "r"), queue(service, tags=["any"])
    upkeep.remove_host("old")
    assert {run.id: run.rig for run in place(service).values()} == {tagged: "moved"}
    with service.uow.read() as connection:
        assert "no longer in the inventory of host 'old'" in runs.find(connection, named).stop
    register(service, "new", "moved", "renamed@one")
    assert {rig.name: rig.state for rig in service.rigs.rigs()} == {"moved": "busy", "renamed": "quarantined"}
