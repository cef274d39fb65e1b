"""Runs, rigs and evidence, alike on both databases."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from faultwright.errors import Conflict, FaultwrightError, NotFound
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.stored import Manifest
from faultwright.records.event_types import CollectionDue
from faultwright.records.events import Event, Question
from faultwright.records.requests import RunFilter, RunOptions
from faultwright.scenario.bundle import Bundle
from faultwright.service.runs import SERVICE
from faultwright.service.scheduling import deadlines
from faultwright.service.scheduling.scheduler import Scheduler
from faultwright.store import runs, tables
from faultwright.system.clock import now
from faultwright.system.evidence import digest_of
from support import toy
from support.queues import finish, place, queue, record, register


def at_once(work, items):
    with ThreadPoolExecutor(6) as pool:
        return list(pool.map(work, items))


def test_a_rig_goes_by_priority_then_arrival_and_each_lease_has_a_new_epoch(service):
    register(service, "h", "r")
    first, second, urgent = queue(service, "r"), queue(service, tags=["any"]), queue(service, "r", priority=5)
    assert service.rigs.rigs()[0].queue == [urgent, first, second]
    for epoch, run in enumerate([urgent, first, second], 1):
        assert list(place(service)) == [run]
        assert record(service, run).job.epoch == epoch
        finish(service, run)
    assert service.rigs.rigs()[0].state == "free"


def test_runs_fill_the_slots_of_the_hosts_that_can_serve_them(service):
    register(service, "one")
    register(service, "two")
    register(service, "blind", referees=[])
    register(service, "old", protocol=0)
    *_, last = [queue(service) for _ in range(5)]
    assert Counter(run.host for run in place(service).values()) == {"one": 2, "two": 2}
    assert service.runs.summary(last).waiting_for == "a free slot on a lab host"


def test_a_failed_restore_quarantines_the_rig_until_it_is_released(service):
    register(service, "h", "r")
    first, second = queue(service, "r"), queue(service, "r")
    place(service)
    finish(service, first, state="failed", detail="stuck", quarantined=True)
    assert place(service) == {}
    assert "quarantined" in service.runs.summary(second).waiting_for
    service.rigs.release("r")
    assert list(place(service)) == [second]


def test_a_hold_waits_for_the_running_run_and_then_admits_only_its_own(service):
    register(service, "h", "r")
    running, other = queue(service, "r"), queue(service, "r")
    place(service)
    hold = service.rigs.hold("r", 600)
    assert not hold.granted
    with pytest.raises(Conflict, match="is held by"):
        service.rigs.hold("r", 600)
    finish(service, running)
    assert service.rigs.hold("r", 600, hold.id).granted
    own = queue(service, "r", hold=hold.id)
    assert list(place(service)) == [own]
    finish(service, own)
    service.rigs.end_hold("r", hold.id)
    assert list(place(service)) == [other]


def test_a_run_waits_for_one_decision_and_keeps_its_first_ending(service):
    register(service, "h")
    run = queue(service, decision_timeout=600, callback_url="http://127.0.0.1:9/hook")
    place(service)
    question = Question(key="q", kind="in_doubt", phase=1, text="Landed?", answers=["landed", "abort"])
    for _ in range(2):
        record(service, run, question=question)
    assert service.runs.summary(run).state == "waiting"

    def decide(_):
        try:
            return service.runs.decide(run, "landed").state
        except Conflict:
            return "late"

    assert Counter(at_once(decide, range(4))) == {"running": 1, "late": 3}
    endings = at_once(
        lambda outcome: finish(service, run, outcome).outcome, ["passed", "failed", "incomplete"]
    )
    assert set(endings) == {service.runs.cancel(run).outcome}
    with service.uow.read() as connection:
        sent = [row.type for row in connection.execute(tables.deliveries.select())]
    assert sorted(sent) == ["run.finished", "run.waiting"]


def test_a_run_that_is_cancelled_just_before_it_finishes_does_not_pass(service):
    register(service, "h")
    run = queue(service)
    place(service)
    service.runs.cancel(run)
    assert finish(service, run, "passed").outcome == "incomplete"
    ended = service.runs.summary(run)
    assert ended.exit_code == 2 and ended.reason.startswith("cancelled by")


def test_only_runs_whose_substrate_died_with_a_silent_host_are_stranded(service):
    register(service, "h", "r")
    in_memory, _ = queue(service), queue(service, "r")
    place(service)
    minute, long_ago = timedelta(minutes=1), now() - timedelta(hours=1)
    with service.uow.write() as connection:
        assert deadlines.stranded(connection, SERVICE, minute, minute, long_ago) == {}
        connection.execute(tables.hosts.update(), {"last_seen": long_ago})
        assert deadlines.stranded(connection, SERVICE, minute, minute, now()) == {}
        assert list(deadlines.stranded(connection, SERVICE, minute, minute, long_ago)) == [in_memory]


def test_a_deadline_is_the_same_moment_in_any_time_zone_of_the_session(service, monkeypatch):
    monkeypatch.setenv("PGTZ", "Pacific/Kiritimati")
    service.uow.database.engine.dispose()
    due = now() - timedelta(seconds=1)
    late, _ = queue(service, deadline=due), queue(service, deadline=due + timedelta(hours=1))
    with service.uow.write() as connection:
        assert deadlines.overdue(connection, SERVICE) == [late]
        assert runs.find(connection, late).deadline.isoformat() == due.isoformat()


@pytest.mark.parametrize("name", ["a\0b", "a\udc80", "a\ud800"], ids=ascii)
def test_rig_whose_name_the_database_would_change_is_refused(service, name):
    with pytest.raises(FaultwrightError, match="cannot name a rig"):
        register(service, "h", name)


def test_collecting_evidence_puts_the_timeout_off_once(service):
    register(service, "h")
    run = queue(service, timeout=60)
    place(service)
    for _ in range(2):
        record(service, run, events=[CollectionDue(key="k", message="m", phase=1, grace=90).event()])
    with service.uow.read() as connection:
        row = runs.find(connection, run)
    assert round((row.deadline - row.started_at).total_seconds()) == 150


def test_submissions_with_one_key_at_once_make_one_run(service):
    service = replace(service, catalog=Catalog.of(toy.vertical))
    bundle = Bundle("s.yaml", {"s.yaml": toy.scenario().encode()}, "s.yaml")
    [run] = {
        each.id for each in at_once(lambda _: service.runs.submit(bundle, RunOptions(), "key"), range(6))
    }
    assert [event.type for _, event in service.runs.events(run, 0)[0]] == ["submitted"]
    assert replace(service.runs, caller="another").submit(bundle, RunOptions(), "key").id != run
    with pytest.raises(FaultwrightError, match="used for another request"):
        service.runs.submit(bundle, RunOptions(priority=1), "key")


def test_pages_give_each_matching_run_once_while_new_ones_arrive(service):
    made = [queue(service, labels={"n": str(number % 2), "all": ""}) for number in range(9)]
    since = service.runs.summary(made[2]).created_at
    found, cursor = [], None
    while cursor or not found:
        page = service.runs.runs(RunFilter(label=["n=0", "all"], since=since, limit=2, cursor=cursor))
        found, cursor = found + [run.id for run in page.runs], page.next
        queue(service, labels={"n": "0", "all": ""})
    assert found == made[:1:-2]


def test_text_that_a_database_refuses_never_stops_a_run(service):
    register(service, "h", "r")
    run = queue(service, "r", name="a\0b\ud800", labels={"k": "v\0"})
    place(service)
    record(
        service, run, progress="p\0", blocked="b\0", events=[Event(key="k\0", type="output", message="m\0")]
    )
    finish(service, run, "failed", reason="r\0", state="failed", detail="d\0", quarantined=True)
    ended = service.runs.run(run)
    assert (ended.name, ended.reason, ended.cleanup.detail) == ("a\ufffdb?", "r\ufffd", "d\0")
    assert "m\0" in [event.message for _, event in service.runs.events(run, 0)[0]]
    with pytest.raises(NotFound):
        service.runs.run("\0\0\0\0")


def test_the_longest_labels_and_keys_are_stored_and_told_apart(service):
    def noise(length):
        return "".join(map(chr, random.Random(length).choices(range(0x20000, 0x2A000), k=length)))

    key, value = noise(200), noise(499)
    first, _ = (queue(service, labels={key: value + end}, idempotency_key=noise(999) + end) for end in "ab")
    assert [run.id for run in service.runs.runs(RunFilter(label=[f"{key}={value}a"])).runs] == [first]
    events = [Event(key=noise(2000) + end, type="output", message=end) for end in "ab"]
    counts = []
    for _ in range(2):
        with service.uow.database.write() as connection, runs.collecting_events(connection) as added:
            runs.append(connection, first, events)
            counts.append(len(added[first]))
    assert counts == [2, 0]
    assert [event for _, event in service.runs.events(first, 0)[0]] == events


def test_evidence_is_kept_by_its_digest_whoever_stores_it_at_once(service):
    pieces = [b"", b"\0\xff", random.Random(1).randbytes(3 << 20)]
    digests = at_once(service.store.put, pieces * 3)[:3]
    assert [service.store.get(digest) for digest in digests] == pieces
    absent = digest_of(b"absent")
    assert (
        at_once(service.hosts.missing, [[*digests, absent], [absent, *digests[::-1]]] * 6) == [[absent]] * 12
    )
    with pytest.raises(NotFound):
        service.store.get(absent)
    service.store.discard(digests, now() - timedelta(hours=1))
    service.store.discard(digests[:1], now() + timedelta(hours=1))
    assert service.hosts.missing(digests) == digests[:1]


def test_a_follower_misses_no_event_of_writers_that_work_at_once(service):
    run = queue(service)
    events = [Event(key=str(number), type="output", message="") for number in range(30)]
    with ThreadPoolExecutor(1) as pool:
        followed = pool.submit(lambda: [event.key for event in service.runs.follow(run)])
        try:
            at_once(lambda event: record(service, run, events=[event]), events * 2)
        finally:
            finish(service, run)
    assert Counter(followed.result()) == Counter([*(event.key for event in events), "finished"])


def test_schedulers_that_work_at_once_never_give_a_rig_to_two_runs(service):
    register(service, "h", "r1", "r2")
    made = [queue(service, tags=["any"], priority=number % 3) for number in range(12)]

    def work(_):
        while service.runs.unfinished():
            running = place(service)
            assert len({run.rig for run in running.values()}) == len(running)
            register(service, "h", "r1", "r2")
            for run in running:
                finish(service, run)

    at_once(work, range(4))
    jobs = [record(service, run).job for run in made]
    assert len({(job.rig, job.epoch) for job in jobs}) == len(made)
    for run in made:
        assert [event.type for _, event in service.runs.events(run, 0)[0]].count("started") == 1


@pytest.mark.parametrize(
    ("priority", "alive", "rig", "yields"),
    [(5, True, "r", True), (0, True, "r", False), (5, False, "r", False), (5, True, "elsewhere", False)],
)
def test_another_owners_run_keeps_its_place_only_if_it_could_start(service, priority, alive, rig, yields):
    register(service, "h", "r")
    register(service, "local", rig, owner="local-1")
    ours, theirs = queue(service, "r"), queue(service, "r", owner="local-1", priority=priority)
    with service.uow.write() as connection:
        Scheduler(connection, SERVICE, service.uow.database.id, lambda _: not alive).place_all(
            wait_for_person=True
        )
    waits = ("queued", f"rig 'r', for which run {theirs} is next")
    assert (service.runs.run(ours).state, service.runs.run(ours).waiting_for) == (
        waits if yields else ("running", None)
    )


def test_a_run_that_may_not_wait_for_a_person_is_stopped_behind_an_interrupted_run(service):
    register(service, "h", "r")
    first, second = queue(service, "r"), queue(service, "r")
    place(service)
    with service.uow.write() as connection:
        Scheduler(connection, SERVICE, service.uow.database.id, lambda _: True).place_all(
            wait_for_person=False
        )
    assert f"the interrupted run {first} has" in record(service, second).stop


def test_a_scenario_with_no_referee_needs_none_of_its_host(service):
    head = b"format: faultwright/1\nsubstrate: memory\nsetup: {entities: [a]}\n"
    text = head + b"phases: [{expect: {substrate: {a: reading}}}]"
    validator = replace(service.runs.validator, catalog=Catalog.load([]))
    assert validator.catalog.default_referee
    bundle = Bundle("s.yaml", {"s.yaml": text}, "s.yaml")
    assert validator.validate(bundle, RunOptions(), Manifest.of(bundle)).needs.referees == []
