"""Pauses, priorities and moves, as the database has them."""

from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import select

from faultwright.errors import Conflict, FaultwrightError
from faultwright.protocol.workflow import Move
from faultwright.records.event_types import IMAGE_KEY, FactsRead, ImageReady, OutputKept
from faultwright.records.events import Question, RunImage
from faultwright.service.runs import SERVICE
from faultwright.service.scheduling import deadlines, moving
from faultwright.store import pauses, runs, transitions
from faultwright.store.lab import hosts
from faultwright.store.tables import deliveries
from faultwright.system import clock
from support.queues import finish, place, queue, record, register
from support.services import allowing

HOUR = 3600
MISMATCH = Question(
    key="q", kind="mismatch", text="phase 1: no. The fault is still in place", answers=["continue", "abort"]
)


@pytest.fixture
def wait(monkeypatch):
    """Lets so many seconds pass, for pauses and deadlines."""
    passed = []
    for module in (pauses, deadlines, transitions):
        monkeypatch.setattr(module, "now", lambda: clock.now() + timedelta(seconds=sum(passed)))
    return passed.append


def started(service, *, rig="a", **columns):
    register(service, "lab", "a", "b")
    run = queue(service, rig, **columns)
    assert run in place(service)
    return run


def hold(service, run):
    with service.uow.write() as connection:
        pauses.hold(connection, runs.find(connection, run, lock=True))
        return transitions.read_control(connection, run)


def paused(service, run, seconds):
    service.runs.pause(run, seconds)
    return hold(service, run)


def why_stopped(service, run):
    """After the reconciler has looked at the time."""
    with service.uow.write() as connection:
        for each in deadlines.overdue(connection, SERVICE):
            deadlines.expire(connection, each)
        for each in deadlines.pauses_run_out(connection, SERVICE):
            deadlines.end_pause(connection, each)
        return runs.find(connection, run).stop


def move(service, run, moves=0):
    with service.uow.write() as connection:
        moving.move(connection, Move(run=run, moves=moves, reason="its health check failed"))
        return transitions.read_control(connection, run)


def states(service):
    return {rig.name: rig.state for rig in service.rigs.rigs()}


@pytest.mark.parametrize("limit", ["timeout", "decision_timeout"])
def test_exactly_the_paused_time_is_not_counted(service, wait, limit):
    run = started(service, **{limit: HOUR})
    if limit == "decision_timeout":
        record(service, run, question=MISMATCH)
    wait(HOUR / 2)
    paused(service, run, 2 * HOUR)
    wait(1.5 * HOUR)
    assert paused(service, run, 20 * HOUR).pauses == 1
    wait(5 * HOUR)
    assert why_stopped(service, run) is None
    service.runs.unpause(run)
    service.runs.unpause(run)
    wait(HOUR / 2 - 600)
    assert why_stopped(service, run) is None
    wait(1200)
    assert "1h" in why_stopped(service, run)


def test_a_pause_that_runs_out_stops_the_run_and_keeps_the_next_off_its_rig(service, wait):
    run, following = started(service), queue(service, "a")
    paused(service, run, HOUR)
    wait(HOUR + 1)
    assert "ran out" in why_stopped(service, run)
    assert finish(service, run).outcome == "incomplete"
    assert not place(service) and "may still be working on the rig" in service.runs.run(following).waiting_for
    with pytest.raises(Conflict, match=r"has finished: the pause of .* ran out"):
        service.runs.unpause(run)


@pytest.mark.parametrize(
    ("ended_by", "held", "state"),
    [
        ("its pauser", True, "free"),
        ("ci", False, "free"),
        ("ci", True, "quarantined"),
        (None, True, "quarantined"),
    ],
)
def test_only_whoever_paused_a_run_can_stop_it_and_leave_its_rig_free(service, ended_by, held, state):
    run = started(service)
    replace(service.runs, caller="its pauser").pause(run, HOUR)
    if held:
        hold(service, run)
    if ended_by:
        replace(service.runs, caller=ended_by).cancel(run)
    else:
        service.runs.stop(run, "it was given up, because the disk is full")
    assert service.runs.run(run).paused is None
    assert finish(service, run).cleanup.quarantined == (state == "quarantined")
    assert states(service)["a"] == state


@pytest.mark.parametrize("noticed_by", [why_stopped, hold])
def test_a_pause_that_runs_out_before_it_takes_hold_changes_nothing(service, wait, noticed_by):
    run = started(service)
    service.runs.pause(run, 60)
    wait(61)
    noticed_by(service, run)
    control = hold(service, run)
    assert (control.paused, control.pauses, control.stop, states(service)["a"]) == (None, 0, None, "busy")


def test_what_cannot_be_paused_is_told_why(service):
    run, queued = started(service), queue(service, "a")
    with pytest.raises(Conflict, match=f"is queued.*faultwright priority {queued} -1"):
        service.runs.pause(queued)
    for seconds in (0, 24 * HOUR + 1):
        with pytest.raises(FaultwrightError, match="from 1s to 24h"):
            service.runs.pause(run, seconds)
    register(service, "lab", "a", "b", protocol=1)
    with pytest.raises(Conflict, match="earlier release"):
        service.runs.pause(run)
    service.runs.cancel(run)
    with pytest.raises(Conflict, match="is stopping"):
        service.runs.pause(run)


def test_a_run_that_the_first_release_steps_on_or_stops_is_not_shown_as_held(service):
    run = started(service)
    assert paused(service, run, HOUR).paused.held
    assert not record(service, run, progress="inject").paused.held
    assert (control := hold(service, run)).paused.held and control.pauses == 1
    with service.uow.write() as connection:
        runs.change(connection, run, stop="cancelled by an earlier replica")
    assert service.runs.run(run).paused is None


def test_a_silent_host_loses_its_run_only_once_the_pause_has_been_over_for_its_timeout(service, wait):
    run, began, allowed = started(service, rig=None), clock.now(), timedelta(minutes=10)

    def stranded():
        with service.uow.read() as connection:
            return list(deadlines.stranded(connection, SERVICE, allowed, allowed, began - timedelta(days=1)))

    with service.uow.write() as connection:
        connection.execute(hosts.hosts.update(), {"last_seen": began - timedelta(hours=1)})
    assert stranded() == [run]
    paused(service, run, HOUR)
    assert stranded() == []
    service.runs.unpause(run)
    assert stranded() == []
    wait(HOUR)
    assert stranded() == [run]


@pytest.mark.parametrize("decision_timeout", [None, 60])
def test_an_unanswered_mismatch_ends_with_no_word_of_a_fault_in_place(service, wait, decision_timeout):
    run = started(service, decision_timeout=decision_timeout)
    record(service, run, question=MISMATCH)
    wait(61)
    assert why_stopped(service, run).endswith(": phase 1: no")
    assert finish(service, run).outcome == "incomplete"


def test_a_priority_moves_a_queued_run_either_way(service):
    running = started(service)
    first, second, third = (queue(service, "a") for _ in range(3))
    place(service)
    service.runs.prioritize(first, -1)
    service.runs.prioritize(third, 1)
    with pytest.raises(Conflict, match="is running"):
        service.runs.prioritize(running, 5)
    for expected in (third, second, first):
        finish(service, running)
        [running] = place(service)
        assert running == expected


def test_a_moved_run_keeps_its_place_and_describes_the_rig_that_it_tested(service):
    service = replace(service, allowlist=allowing("127.0.0.1"))
    register(service, "lab", "a", "b")
    run = queue(service, tags=["any"], callback_url="http://127.0.0.1:9/")
    other, later = queue(service, "b"), queue(service, tags=["any"])

    def opened(version):
        facts = FactsRead(key="open/facts", message="", phase=None, facts={"version": version})
        output = OutputKept(
            key="log", message="", evidence={"health.log": service.store.put(version.encode())}
        )
        return [facts.event(), output.event()]

    assert place(service)[run].rig == "a"
    record(service, run, events=opened("sick"), token="old", moves=0)
    assert move(service, run) == move(service, run) and service.runs.run(run).state == "queued"
    finish(service, other)
    assert list(place(service)) == [run] and service.runs.run(later).state == "queued"
    record(service, run, events=opened("late"), token="old", moves=0)
    control = record(service, run, events=opened("well"), moves=1)
    assert (control.job.rig, control.job.moves, control.token) == ("b", 1, None)
    assert move(service, run) == control and states(service) == {"a": "quarantined", "b": "busy"}

    found = service.runs.run(run)
    assert [each.values for each in found.facts] == [{"version": "well"}]
    assert [each.message for each in found.incidents] == [
        "left rig a, and quarantined it: its health check failed"
    ]
    logs = {name: service.runs.evidence(run, digest) for name, digest in found.evidence.items()}
    assert logs == {"moved-1/health.log": b"sick", "health.log": b"well"}
    with service.uow.read() as connection:
        assert runs.event(connection, run, "open/facts").facts == {"version": "well"}
        assert "rig b" in runs.event(connection, run, "started").message
        assert list(connection.scalars(select(deliveries.c.type))) == ["rig.quarantined"]


@pytest.mark.parametrize("obstacle", ["named", "held", "cancelled", "quarantined", "old host"])
def test_a_run_stays_on_its_sick_rig_to_end_there(service, obstacle):
    register(service, "lab", "a")
    asked = {"named": {"rig": "a"}, "held": {"tags": ["any"], "hold": "h"}}.get(obstacle, {"tags": ["any"]})
    run = queue(service, **asked)
    place(service)
    register(service, "other", "b", protocol=1 if obstacle == "old host" else 2)
    if obstacle == "cancelled":
        service.runs.cancel(run)
    if obstacle == "quarantined":
        service.rigs.quarantine("b", "by hand")
    assert move(service, run).job.rig == "a"


def test_a_run_moves_only_so_often(service):
    register(service, "lab", *"abcde")
    run = queue(service, tags=["any"])
    for moves in range(moving.MOST_MOVES + 1):
        place(service)
        control = move(service, run, moves)
    assert (control.job.rig, control.moves, states(service)["e"]) == ("d", 3, "free")


@pytest.mark.parametrize("ending", ["quarantined", "queue_timeout of 10m"])
def test_a_moved_run_that_gets_no_other_rig_ends_with_the_health_reason(service, wait, ending):
    started(service, rig="b")
    run = queue(service, tags=["any"], queue_timeout=600)
    place(service)
    move(service, run)
    if ending == "quarantined":
        service.rigs.quarantine("b", "by hand")
    else:
        wait(HOUR)
    place(service)
    reason = finish(service, run, "incomplete", why_stopped(service, run)).reason
    assert ending in reason and reason.endswith("left rig a, and quarantined it: its health check failed")


@pytest.mark.parametrize("outcome", ["passed", "failed"])
def test_a_verdict_needs_the_rig_to_have_held_the_runs_image(service, outcome):
    image = RunImage(url="https://images.example/a", sha256="0" * 64)
    unproved, proved = (queue(service, image=image.model_dump()) for _ in range(2))
    rejudge = queue(service, image=image.model_dump(), rejudges=proved)
    record(service, proved, events=[ImageReady(key=IMAGE_KEY, message="", image=image).event()])
    found = [finish(service, run, outcome).outcome for run in (unproved, proved, rejudge)]
    assert found == ["incomplete", outcome, outcome]
