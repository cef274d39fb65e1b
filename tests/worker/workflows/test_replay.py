"""A workflow that cannot replay these would strand the runs that are live during an upgrade."""

import asyncio

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from faultwright.protocol.workflow import RunResult, RunWorkflowInput
from faultwright_worker.workflows.run import RunWorkflow
from support.lab import HEALTHY, MANUAL, fault
from worker.workflows.record_histories import FOLDER, forgetful_world, histories_of


@workflow.defn(name="Run", sandboxed=False)
class Changed(RunWorkflow):
    @workflow.run
    async def run(self, progress: RunWorkflowInput) -> RunResult:
        await workflow.sleep(1)
        return await super().run(progress)


def recorded(name):
    return WorkflowHistory.from_json(name, (FOLDER / f"{name}.json").read_text())


def replay(history, kind=RunWorkflow):
    replayer = Replayer(
        workflows=[kind], workflow_runner=UnsandboxedWorkflowRunner(), data_converter=pydantic_data_converter
    )
    return asyncio.run(replayer.replay_workflow(history, raise_on_replay_failure=False)).replay_failure


@pytest.mark.parametrize("name", ["pass", "question", "cancel", "continue-as-new", "continued", "sweep"])
def test_a_recorded_history_replays(name):
    assert replay(recorded(name)) is None


def test_a_changed_workflow_is_found_out():
    assert isinstance(replay(recorded("pass"), Changed), workflow.NondeterminismError)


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
