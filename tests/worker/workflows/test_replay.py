"""A workflow that cannot replay these would strand the runs that are live during an upgrade."""

import asyncio

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from faultwright.protocol.workflow import RunResult, RunWorkflowInput
from faultwright_worker.workflows.run import RunWorkflow
from faultwright_worker.workflows.scheduled import ScheduledWorkflow
from faultwright_worker.workflows.webhook import WebhookWorkflow
from support.histories import RECORDED, forgetful_world, histories_of
from support.lab import HEALTHY, MANUAL, fault
from worker.workflows.record_histories import RECORDERS


@workflow.defn(name="Run", sandboxed=False)
class ChangedRun(RunWorkflow):
    @workflow.run
    async def run(self, progress: RunWorkflowInput) -> RunResult:
        await workflow.sleep(1)
        return await super().run(progress)


@workflow.defn(name="Webhook", sandboxed=False)
class ChangedWebhook(WebhookWorkflow):
    @workflow.run
    async def run(self, delivery: str) -> str:
        await workflow.sleep(1)
        return await super().run(delivery)


@workflow.defn(name="Scheduled", sandboxed=False)
class ChangedScheduled(ScheduledWorkflow):
    @workflow.run
    async def run(self, schedule: str) -> str:
        await workflow.sleep(1)
        return await super().run(schedule)


def recorded(name):
    return WorkflowHistory.from_json(name, (RECORDED / f"{name}.json").read_text())


def replay(history, workflows=(RunWorkflow, WebhookWorkflow, ScheduledWorkflow)):
    replayer = Replayer(
        workflows=workflows,
        workflow_runner=UnsandboxedWorkflowRunner(),
        data_converter=pydantic_data_converter,
    )
    return asyncio.run(replayer.replay_workflow(history, raise_on_replay_failure=False)).replay_failure


@pytest.mark.parametrize("name", RECORDERS)
def test_a_recorded_history_replays(name):
    assert replay(recorded(name)) is None


@pytest.mark.parametrize(
    ("name", "changed"), [("pass", ChangedRun), ("webhook", ChangedWebhook), ("scheduled", ChangedScheduled)]
)
def test_a_changed_workflow_is_found_out(name, changed):
    assert isinstance(replay(recorded(name), [changed]), workflow.NondeterminismError)


@pytest.mark.needs_server
def test_continuing_as_new_keeps_the_faults_the_mismatch_and_the_evidence(tmp_path):
    wrong = {**fault("blind"), **HEALTHY, "captures": 16}
    with forgetful_world(tmp_path) as world:
        run = world.submit(wrong, {"action": MANUAL["action"]})
        world.question(run)
        world.post(f"runs/{run}/decision", decision="continue")
        ended, histories = world.service.finished(run), histories_of(world, run)
        for digest in ended["evidence"].values():
            world.service.http.get(f"/v1/runs/{run}/evidence/{digest}").raise_for_status()
    assert len(histories) > 1 and not any(map(replay, histories))
    assert ended["outcome"] == "failed" and ended["reason"].startswith("phase 1")
    assert len(ended["phases"][0]["captures"]) == 16
    assert world.lab.devices["a"].count("inject") == 1 and not world.lab.devices["a"].faults()
