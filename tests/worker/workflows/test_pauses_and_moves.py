"""Where the workflow stands still, and how it leaves a rig. The test plays the lab host."""

import json
import subprocess
import sys
from datetime import timedelta

import pytest
from temporalio.api.enums.v1 import EventType

from faultwright.protocol.step_outcome import AskPerson, Complete, Done, Incomplete, Proceed, RetryLater
from faultwright.records.events import Cleanup, Question
from faultwright.store.lab import hosts
from support import releases
from support.processes import wait_for
from support.scripted_lab import LONG_HISTORY, scripted_lab, step

pytestmark = pytest.mark.xdist_group(__name__)

SICK = Incomplete("it is sick", Cleanup(state="not_needed", detail="it is sick", quarantined=True), True)
REPLAY_IN_RELEASE = """
import asyncio, sys
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner
from faultwright_worker.workflows import run
[workflow] = [each for each in vars(run).values() if hasattr(each, "__temporal_workflow_definition")]
replayer = Replayer(
    workflows=[workflow], workflow_runner=UnsandboxedWorkflowRunner(), data_converter=pydantic_data_converter
)
history = WorkflowHistory.from_json("run", sys.stdin.read())
print(repr(asyncio.run(replayer.replay_workflow(history, raise_on_replay_failure=False)).replay_failure))
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory, needs_server):
    with pytest.MonkeyPatch.context() as patch, scripted_lab(tmp_path_factory.mktemp("scripted")) as lab:
        patch.setattr(hosts, "OFFLINE_AFTER", timedelta(hours=1))
        patch.setattr("faultwright.store.runs.OFFLINE_AFTER", timedelta(hours=1))
        yield lab


def of_type(history, name):
    return [each for each in history.events if each.event_type == EventType.Value(f"EVENT_TYPE_{name}")]


def local_activities(history):
    for event in of_type(history, "MARKER_RECORDED"):
        if (marker := event.marker_recorded_event_attributes).marker_name == "core_local_activity":
            yield json.loads(marker.details["data"].payloads[0].data)["activity_type"]


def test_a_pause_takes_hold_only_between_steps_and_also_before_the_restore(lab):
    run = lab.submit()
    first = lab.called("prepare")
    assert not lab.runs.pause(run).paused.held
    first.answer(Proceed(step("last")))
    assert lab.held(run).state == "running"
    lab.runs.unpause(run)
    last = lab.called("last")
    lab.runs.pause(run)
    last.answer(Complete())
    lab.held(run)
    lab.runs.unpause(run)
    requests = first.request, last.request, lab.restore()
    assert [(each.pauses, each.job.protocol) for each in requests] == [(0, 1), (1, 2), (2, 2)]
    ended = lab.finished(run)
    assert (ended.outcome, ended.paused) == ("passed", None)
    assert [each.type for each in ended.incidents] == ["paused", "unpaused"] * 2


def test_a_long_wait_is_paused_at_once_and_a_cancel_ends_the_pause(lab):
    run = lab.submit()
    lab.called("prepare").answer(Proceed(step("tomorrow", wait=86400)))
    assert lab.until(run, lambda found: found.resumes_at).doing == "waiting before tomorrow"
    lab.runs.pause(run)
    lab.held(run)
    assert lab.runs.cancel(run).paused is None
    assert lab.restore().pauses == 1
    assert lab.finished(run).reason.startswith("cancelled by")


def test_an_answer_does_not_end_a_pause(lab):
    run = lab.submit(decision_timeout=600)
    question = Question(key="q", kind="manual", text="pull it", answers=["continue"])
    lab.called("prepare").answer(AskPerson(step("asking"), question))
    lab.until(run, lambda found: found.question)
    lab.runs.pause(run)
    assert lab.held(run).state == "waiting"
    lab.runs.decide(run, "continue")
    wait_for(lambda: lab.has_read(run), "the workflow to read the answer")
    lab.held(run)
    lab.runs.unpause(run)
    again = lab.called("asking")
    assert (again.request.pauses, again.request.decision.decision) == (1, "continue")
    again.answer(Complete())
    lab.restore()


def test_a_wait_for_a_decision_looks_ever_less_often_and_names_each_timer(lab, monkeypatch):
    monkeypatch.setattr("faultwright_worker.workflows.control._LOOK_AGAIN", timedelta(milliseconds=10))
    run = lab.submit(decision_timeout=600)
    question = Question(key="q", kind="manual", text="pull it", answers=["continue"])
    lab.called("prepare").answer(AskPerson(step("asking"), question))

    def intervals():
        return {
            timer.timer_started_event_attributes.start_to_fire_timeout.ToMilliseconds()
            for timer in of_type(lab.history(run), "TIMER_STARTED")
            if timer.user_metadata.summary.data == b'"waiting for a decision"'
        }

    wait_for(lambda: intervals() >= {10, 20, 40}, "three timers")
    lab.runs.cancel(run)
    lab.restore()
    lab.finished(run)


def test_a_sweep_finishes_the_batch_in_hand_and_starts_no_other(lab):
    run, batches = lab.submit(), [step(path, activity="batch") for path in ("one", "two")]
    lab.called("prepare").answer(Proceed(step("gather"), batches=batches))
    first = lab.called("one")
    lab.runs.pause(run)
    first.answer(Done())
    lab.held(run)
    lab.runs.unpause(run)
    lab.called("two").answer(Done())
    lab.called("gather").answer(Complete())
    lab.restore()
    assert lab.finished(run).outcome == "passed"


def test_a_sweep_whose_batch_failed_says_that_it_restores_also_once_the_restore_has_reported(lab):
    run = lab.submit()
    lab.called("prepare").answer(Proceed(step("gather"), batches=[step("one", activity="batch")]))
    lab.called("one").answer(Incomplete("it broke"))
    restore = lab.called("restore")
    assert lab.runs.run(run).progress == "restoring"
    restore.answer(RetryLater(step("restore"), "the disk"))
    assert lab.until(run, lambda found: found.resumes_at).progress == "restoring"
    lab.on_loop(lab.client.get_workflow_handle(run).terminate())
    lab.restore()
    lab.finished(run)


def test_a_pause_outlives_continuing_as_new_and_the_release_cannot_take_it_on(lab, pytestconfig):
    run = lab.submit()
    call = lab.called("prepare")
    while len(lab.history(run).events) < LONG_HISTORY:
        for _ in range(20):
            lab.on_loop(lab.client.get_workflow_handle(run).signal("wake"))
    lab.runs.pause(run)
    call.answer(Proceed(step("last")))
    lab.held(run)
    history = lab.history(run)
    assert history.events[0].workflow_execution_started_event_attributes.continued_execution_run_id
    # This much was committed before the service stored that the run is held.
    committed = type(history)(run, history.events[: of_type(history, "TIMER_STARTED")[0].event_id])
    assert set(local_activities(committed)) == {"orders"}
    [folder] = releases.install(releases.RELEASES[0], pytestconfig.cache.mkdir("releases")).folders
    replayed = subprocess.run(
        [sys.executable, "-c", REPLAY_IN_RELEASE],
        input=committed.to_json(),
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert "NondeterminismError" in replayed.stdout, replayed.stderr
    lab.runs.unpause(run)
    last = lab.called("last")
    assert last.request.pauses == 1
    last.answer(Complete())
    lab.restore()


def test_a_reset_to_before_a_pause_still_counts_it(lab):
    run = lab.submit()
    lab.called("prepare").answer(Proceed(step("soon", wait=0.01)))
    first = lab.called("soon")
    lab.runs.pause(run)
    first.answer(Proceed(step("last")))
    lab.held(run)
    history = lab.history(run)
    fired = of_type(history, "TIMER_FIRED")[0].event_id
    lab.reset(
        run, next(each for each in of_type(history, "WORKFLOW_TASK_COMPLETED") if each.event_id > fired)
    )
    wait_for(lambda: len(of_type(lab.history(run), "TIMER_FIRED")) > 1, "the workflow to stand still again")
    lab.held(run)
    lab.runs.unpause(run)
    again = lab.called("soon")
    assert (first.request.pauses, again.request.pauses) == (0, 1)
    again.answer(Complete())
    lab.restore()


def test_a_move_starts_afresh_and_a_reset_to_before_it_spares_the_new_rig(lab):
    run = lab.submit("sick", "well", tags=["any"])
    lab.called("prepare").answer(Proceed(step("open")), token="old")
    lab.called("open").answer(SICK)
    left = lab.restore()
    fresh = lab.called("prepare")
    assert (left.job.rig, left.job.stay, left.token) == ("sick", run, "old")
    job = fresh.request.job
    assert (job.rig, job.stay, job.protocol, fresh.request.token) == ("well", f"{run}-1", 2, None)

    history = lab.history(run)
    opened = of_type(history, "ACTIVITY_TASK_COMPLETED")[0].event_id
    lab.reset(
        run, next(each for each in of_type(history, "WORKFLOW_TASK_COMPLETED") if each.event_id > opened)
    )
    again = lab.called("prepare")
    assert (again.request.job, again.request.token) == (job, None)
    fresh.answer(Complete())
    again.answer(Complete())
    assert lab.restore().job.rig == "well"
    ended = lab.finished(run)
    assert (ended.outcome, ended.rig) == ("passed", "well")
    assert {rig.name: rig.state for rig in lab.service.rigs.rigs()} == {"sick": "quarantined", "well": "free"}
