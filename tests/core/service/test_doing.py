"""What a run's summary says that it is doing."""

from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import event

from faultwright.records.events import Question
from faultwright.records.requests import RunFilter
from faultwright.reports.contents import current_step
from faultwright.store import pauses, runs
from faultwright.system.clock import now
from support.queues import finish, go_offline, keep_online, place, queue, record, register

CAPTURE = "phase 2: capture 3 of 5"


@pytest.fixture
def run(service):
    """It has rig `r` of host `h`, and sleeps for two hours."""
    register(service, "h", "r")
    keep_online(service)
    run = queue(service, "r", decision_timeout=600)
    place(service)
    record(service, run, progress=CAPTURE, wait=7200)
    return run


def said(service, run):
    found = service.runs.summary(run)
    return found.doing, found.resumes_at is not None


def change(service, run, **columns):
    with service.uow.write() as connection:
        runs.change(connection, run, **columns)


def test_a_run_says_until_when_it_sleeps_and_then_what_it_does(service, run):
    found = service.runs.summary(run)
    assert found.doing == f"waiting before {CAPTURE}"
    assert timedelta(hours=1) < found.resumes_at - now() <= timedelta(hours=2)
    assert current_step(found) == f"{found.doing}, until {found.resumes_at:%Y-%m-%d %H:%M:%S} UTC"
    change(service, run, resumes_at=now())
    assert said(service, run) == (CAPTURE, False)


def test_the_next_result_ends_the_wait(service, run):
    record(service, run, progress="phase 2: judge")
    assert said(service, run) == ("phase 2: judge", False)
    record(service, run, progress="restore")
    assert said(service, run) == ("restoring the rig", False)
    assert service.runs.summary(run).progress == "restoring"


@pytest.mark.parametrize(
    ("reason", "since"),
    [
        ("cancelled by ana", "it was cancelled by ana"),
        ("its timeout of 1h passed", "its timeout of 1h passed"),
        ("the pause of ana ran out at 2026-03-02 14:51:06 UTC", "the pause of ana ran out"),
    ],
)
def test_a_stopped_run_restores_and_a_finished_one_does_nothing(service, run, reason, since):
    service.runs.stop(run, reason)
    found = service.runs.summary(run)
    assert (found.progress, found.stopping, found.resumes_at) == ("restoring", reason, None)
    assert found.doing == f"restoring the rig, since {since}"
    finish(service, run)
    go_offline(service)
    found = service.runs.summary(run)
    assert {found.doing, found.progress, found.stopping, found.resumes_at, found.host_offline_since} == {None}


def test_an_offline_host_is_named_for_as_long_as_it_is_offline(service, run):
    go_offline(service)
    found = service.runs.summary(run)
    assert found.doing == "its host h is offline" and now() - found.host_offline_since >= timedelta(hours=1)
    service.runs.cancel(run)
    assert said(service, run) == ("its host h is offline, so its restore is held up", False)
    keep_online(service)
    assert service.runs.summary(run).host_offline_since is None


def test_a_pause_hides_the_timer_only_while_it_holds(service, run):
    service.runs.pause(run)
    assert said(service, run) == (f"waiting before {CAPTURE}", True)
    with service.uow.write() as connection:
        pauses.hold(connection, runs.find(connection, run))
    assert said(service, run) == ("paused", False)
    service.runs.unpause(run)
    assert said(service, run) == (f"waiting before {CAPTURE}", True)


def test_a_run_says_what_holds_it_up(service, run):
    record(service, run, progress=CAPTURE, wait=600, blocked="host h, where the disk is full")
    assert said(service, run) == ("waiting for host h, where the disk is full", True)
    question = Question(key="q", kind="manual", text="pull it", answers=["continue"])
    record(service, run, progress=CAPTURE, question=question)
    assert said(service, run) == ("waiting for a decision", False)


def test_a_run_whose_process_has_died_does_not_go_on_by_itself(service, run):
    found = replace(service.runs, is_interrupted=lambda owner: True).summary(run)
    assert found.doing == f"waiting for `faultwright resume {run}`: its process has died"
    assert found.resumes_at is None


def test_a_queued_run_has_nothing_to_restore(service, run):
    queued = queue(service, "r")
    assert said(service, queued) == ("waiting in the queue", False)
    place(service)
    assert said(service, queued) == (f"waiting for rig 'r', which run {run} has", False)
    service.runs.stop(queued, "cancelled by ana")
    found = service.runs.summary(queued)
    assert (found.doing, found.progress) == ("stopping, since it was cancelled by ana", None)


def test_a_list_takes_no_query_for_each_run(service, run):
    register(service, "other", slots=5)
    for _ in range(5):
        queue(service)
    place(service)
    go_offline(service)
    statements = []
    event.listen(
        service.uow.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2])
    )
    listed = service.runs.runs(RunFilter()).runs
    assert len(listed) == 6 and all(each.host_offline_since for each in listed)
    assert len([each for each in statements if "hosts" in each]) == 1
