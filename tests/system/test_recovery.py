"""What tests/chaos leaves out: damage to the journal, Temporal's own buttons, and the ways a run ends."""

import uuid

import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import WorkflowHandle

from support.lab import HEALTHY, MANUAL, UNDO, fault, kill
from support.processes import wait_for

pytestmark = pytest.mark.xdist_group(__name__)


PAUSE = {"action": MANUAL["action"]}


def events(world, run, rig="a"):
    return [f"{event} {part}" for _, event, part, by in world.lab.devices[rig].log() if by == run]


def reset(world, run):
    """Back to the workflow's first task."""
    id = world.service.workflow_id(run)

    async def use(client):
        history = await client.get_workflow_handle(id).fetch_history()
        first = next(
            e for e in history.events if e.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
        )
        request = ResetWorkflowExecutionRequest(
            namespace=client.namespace,
            workflow_execution=WorkflowExecution(workflow_id=id),
            workflow_task_finish_event_id=first.event_id,
            request_id=str(uuid.uuid4()),
        )
        await client.workflow_service.reset_workflow_execution(request)

    world.temporal(use)


def test_undo_takes_back_one_fault_and_the_restore_the_rest(world):
    only_plain = {**UNDO, "expect": {"referee": {"findings": {"names": ["plain"], "only": True}}}}
    ended = world.service.finished(world.submit(fault("plain"), fault("late"), only_plain))
    assert ended["outcome"] == "passed", ended["reason"]
    assert [bool(each["undone_at"]) for each in ended["injections"]] == [False, True]
    done = ["health -", "inject plain", "inject late", "undo late", "undo plain", "restore -"]
    assert events(world, ended["id"]) == done


@pytest.mark.parametrize(
    ("phases", "cause"),
    [([fault("plian")], "Did you mean 'plain'"), ([fault("blip"), UNDO], "has no `undo`")],
)
def test_what_the_rig_cannot_do_is_refused_before_any_fault(world, phases, cause):
    ended = world.service.finished(world.submit(fault("blind"), *phases))
    assert ended["outcome"] == "incomplete" and cause in ended["reason"]
    assert not world.lab.devices["a"].count("inject", ended["id"])


def test_a_command_that_certainly_had_no_effect_is_tried_three_times(world):
    ended = world.service.finished(world.submit(fault("dud")))
    assert (ended["outcome"], ended["injections"][0]["state"]) == ("incomplete", "not_landed")
    assert world.lab.devices["a"].count("miss", ended["id"]) == 3


@pytest.mark.parametrize(
    ("stop", "reason"),
    [
        (lambda world, run: world.post(f"runs/{run}/cancel"), "cancelled by"),
        (
            lambda world, run: world.workflow(run, WorkflowHandle.cancel),
            "cancelled in the",
        ),
        (
            lambda world, run: world.workflow(run, WorkflowHandle.terminate),
            "terminated in",
        ),
    ],
    ids=["cancel", "Temporal cancel", "Temporal terminate"],
)
def test_a_stop_lets_the_injection_end_and_then_restores(world, stop, reason):
    run, held = world.caught_at("in-inject", fault("late"), fault("plain"))
    stop(world, run)
    world.until(run, lambda found: found["incidents"])
    held.release()
    ended = world.service.finished(run)
    assert ended["outcome"] == "incomplete" and reason in ended["reason"]
    assert ended["cleanup"]["state"] == "restored" and len(ended["injections"]) == 1
    assert events(world, run) == ["health -", "inject late", "undo late", "restore -"]
    assert not world.lab.devices["a"].faults(ahead=1)


def test_a_timeout_ends_a_hung_referee_and_restores(world):
    world.lab.arm("in-judge")
    ended = world.service.finished(world.submit(fault("plain"), timeout="3s"))
    assert "timeout of 3s passed" in ended["reason"] and ended["cleanup"]["state"] != "failed"
    assert not world.lab.devices["a"].faults()


def test_a_reset_in_temporal_injects_nothing_again(world):
    run, held = world.caught_at("in-undo", fault("blind"), UNDO, fault("plain"))
    reset(world, run)
    held.release()
    assert world.service.finished(run)["outcome"] == "passed"
    reset(world, run)
    assert world.workflow(run, WorkflowHandle.result)["outcome"] == "passed"
    done = ["health -", "inject blind", "undo blind", "inject plain", "undo plain", "restore -"]
    assert events(world, run) == done


def test_a_killed_referee_is_called_again_and_adds_no_sample(world):
    run, held = world.caught_at("in-capture", HEALTHY)
    kill(held.pid)
    ended = world.service.finished(run)
    assert (ended["outcome"], len(ended["phases"][0]["captures"])) == ("passed", 1)
    assert [each["type"] for each in ended["incidents"]] == ["retried"]


@pytest.mark.parametrize("record", ["intent", "applied", "done", "step-inject"])
def test_a_full_disk_delays_the_run_and_doubles_nothing(world, record):
    failures = world.worker.err.count("No space left")
    world.lab.arm(f"full-{record}")
    run = world.submit(fault("plain"))
    wait_for(lambda: world.worker.err.count("No space left") >= failures + 2, "two failed attempts")
    assert world.lab.devices["a"].count("inject", run) == (record != "intent")
    world.lab.disarm()
    assert world.service.finished(run)["outcome"] == "passed"
    assert world.lab.devices["a"].count("inject", run) == 1


def test_an_intent_that_is_torn_after_its_fault_landed_is_not_applied_again(world):
    run, held = world.caught_at("end-of-inject", fault("blind"))
    world.worker.sigkill()
    held.release()
    world.journal(run).write_bytes(world.journal(run).read_bytes()[:-20])
    world.start_worker()
    assert world.question(run)["kind"] == "in_doubt"
    assert world.lab.devices["a"].count("inject", run) == 1


def test_a_fault_that_vanished_while_the_worker_was_down_proves_nothing(world):
    run, _ = world.caught_at("in-capture", fault("plain"))
    world.worker.sigkill()
    world.lab.devices["a"].note("reboot")
    world.start_worker()
    ended = world.service.finished(run)
    assert ended["outcome"] == "incomplete" and "vanished" in ended["reason"]
    assert world.lab.devices["a"].count("inject", run) == 1


@pytest.mark.parametrize(
    ("damage", "remembered"),
    [
        (lambda file: file.unlink(), True),
        (lambda file: file.write_bytes(file.read_bytes().replace(b'"intent"', b'"?"', 1)), True),
        (lambda file: file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:3])), False),
    ],
    ids=["deleted", "broken in the middle", "an older copy"],
)
def test_a_lost_journal_runs_the_restore_command_and_quarantines(world, damage, remembered):
    run = world.submit(fault("blind"), PAUSE, fault("plain"))
    world.question(run)
    damage(world.journal(run))
    world.post(f"runs/{run}/decision", decision="continue")
    ended = world.service.finished(run)
    assert ended["outcome"] == "incomplete" and "journal" in ended["reason"]
    # The worker still remembers the fault, unless it has taken an older copy for the run's journal.
    assert events(world, run) == ["health -", "inject blind", *["undo blind"] * remembered, "restore -"]
    assert ended["cleanup"]["quarantined"] and world.rig("a")["state"] == "quarantined"
