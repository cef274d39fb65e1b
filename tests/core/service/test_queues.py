"""A long queue costs no more for each run than a short one, and every run still shows what it waits for."""

import pytest
from sqlalchemy import event

from faultwright.protocol.hosts import Needs
from faultwright.records.events import RunImage
from faultwright.records.requests import RunFilter
from faultwright.service.runs import SERVICE
from faultwright.service.scheduling import deadlines
from faultwright.service.scheduling.scheduler import Scheduler
from faultwright.service.scheduling.turns import MOST_OVERTAKES
from faultwright.store import queues, runs, scheduling, tables, webhook_outbox, workflow_sync
from faultwright.system.clock import now
from support.queues import finish, keep_online, place, queue, register


def notices(service, run):
    return [each.message for _, each in service.runs.events(run, 0)[0] if each.type == "queued"]


def take_turn(service, **cleanup):
    [running] = place(service)
    finish(service, running, **cleanup)


def test_the_last_run_names_the_run_that_has_the_rig_without_an_event_for_each(service):
    register(service, "h", "r")
    *ahead, last = [queue(service, "r") for _ in range(6)]
    for run in ahead[:4]:
        place(service)
        listed = {each.waiting_for for each in service.runs.runs(RunFilter(state="queued")).runs}
        assert listed == {service.runs.run(last).waiting_for} == {f"rig 'r', which run {run} has"}
        finish(service, run)
    assert notices(service, last) == [f"waiting for rig 'r', which run {ahead[0]} has"]


def test_every_run_hears_of_a_quarantine_but_only_the_front_one_of_each_of_many(service):
    register(service, "h", "r")
    made = [queue(service, "r") for _ in range(9)]
    for turn in range(6):
        take_turn(service, state="failed", detail=f"stuck {turn}", quarantined=True)
        place(service)
        assert f"stuck {turn}" in service.runs.summary(made[-1]).waiting_for
        assert f"stuck {turn}" in notices(service, made[turn + 1])[-1]
        service.rigs.release("r")
    assert ["quarantined" in each for each in notices(service, made[-1])] == [False, True, False, True]


def test_a_queue_timeout_gives_the_present_reason(service):
    register(service, "h", "r")
    _, second, _, last = [queue(service, "r", deadline=now()) for _ in range(4)]
    take_turn(service)
    place(service)
    with service.uow.write() as connection:
        deadlines.expire(connection, last)
        assert runs.find(connection, last).stop.endswith(f"which run {second} has")
    assert service.runs.summary(last).waiting_for is None


def test_a_queue_that_waits_holds_up_no_other_and_is_forgotten_once_empty(service):
    register(service, "h", "a", "b")
    first, second, other = (
        queue(service, "a"),
        queue(service, "a", priority=-1),
        queue(service, "b", priority=-2),
    )
    assert place(service).keys() == {first, other}
    finish(service, first)
    assert place(service).keys() == {second, other}
    place(service)
    with service.uow.read() as connection:
        assert not queues.overview(connection)
        assert not connection.execute(tables.queues.select()).all()


def test_another_owners_queue_keeps_one_rig_for_each_of_its_runs(service):
    register(service, "h", "a", "b", "c")
    register(service, "local", "a", "b", "c", owner="other")
    for _ in range(2):
        queue(service, tags=["any"], owner="other")
    ours, _ = queue(service, tags=["any"]), queue(service, tags=["any"])
    assert {run.id: run.rig for run in place(service).values()} == {ours: "c"}


def queue_for(service, digest, build):
    image = RunImage(url=f"https://builds.example/{build}?signed={build}", sha256=digest, build=str(build))
    needs = Needs(tier="wire", referees=["toy"], rig="r", image=image)
    return queue(service, needs=needs.model_dump(), image={**image.model_dump(), "installed": True})


def test_a_rig_keeps_to_its_image_under_any_url_until_the_run_that_waits_is_overtaken_enough(service):
    register(service, "h", "r", provisions="r")
    keep_online(service)
    first, other = queue_for(service, "x", 0), queue_for(service, "y", 1)
    later = [queue_for(service, "x", 2 + each) for each in range(MOST_OVERTAKES + 1)]
    order = []
    while running := place(service):
        with service.uow.read() as connection:
            assert len(queues.overview(connection)) <= 2
        order += running
        finish(service, order[-1])
    assert order == [first, *later[:-1], other, later[-1]]


def test_a_local_run_for_a_rig_that_takes_no_image_is_stopped_at_once(service):
    register(service, "h", "r")
    run = queue_for(service, "x", 0)
    with service.uow.write() as connection:
        Scheduler(connection, SERVICE, "database", lambda owner: False).place_all(wait_for_person=False)
        assert "rig 'r' cannot be given an image" in runs.find(connection, run).stop


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_a_turn_costs_the_database_as_much_behind_300_runs_as_behind_30(service):
    steps = []

    @event.listens_for(service.uow.database.engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    def steps_of_a_turn_with(more):
        for _ in range(more):
            queue(service, "r", workflow_started=True)
        take_turn(service)
        steps.clear()
        take_turn(service)
        register(service, "h", "r")
        service.runs.controls("h")
        service.hosts.may_download("h", "digest")
        with service.uow.read() as connection:
            for ask in (deadlines.overdue, scheduling.any_queued, workflow_sync.unstarted):
                ask(connection, SERVICE)
            workflow_sync.needing_signal(connection, SERVICE)
            workflow_sync.started(connection, SERVICE, 0)
            scheduling.any_queued(connection, "local-1")
            webhook_outbox.unstarted(connection)
        return len(steps)

    register(service, "h", "r")
    short, long = steps_of_a_turn_with(30), steps_of_a_turn_with(270)
    assert long < short * 1.05
