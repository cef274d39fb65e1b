import pytest

from faultwright.protocol.workflow import RunControl
from faultwright_worker.lab.direct_restore import DirectRestore


def phase(action):
    return {"action": action, "expect": {"substrate": {"plain": "reading"}}}


def pull(fan, **more):
    return phase({"inject": {"fault": "pull", "with": {"fan": fan}, **more}})


def test_one_fault_stands_with_two_values_and_each_is_undone_alone(sled):
    sled.define()
    phases = pull(1), pull("2"), phase({"undo": "pull fan=1"}), pull(1), phase({"undo": "pull"})
    run = sled.walk(*phases).finish()
    assert run.outcome == "passed", run.reason
    assert sled.calls() == ["inject 1", "inject 2", "undo 1", "inject 1", "undo 1", "undo 2", "restore"]
    assert [each.description for each in run.injections][:2] == ["inject pull fan=1", "inject pull fan=2"]


@pytest.mark.parametrize(
    "action",
    [
        {"inject": {"fault": "pull", "with": {"fan": "2; touch x"}}},
        {"inject": {"fault": "pull", "with": {"fan": 2, "rig": "b"}}},
        {"inject": "pull"},
        [{"inject": {"fault": "pull", "with": {"fan": fan}}} for fan in (2, 3)],
    ],
)
def test_an_unlisted_value_in_a_later_phase_stops_the_run_before_any_command(sled, action):
    sled.define()
    run = sled.walk(pull(1), phase(action)).finish()
    assert run.outcome == "incomplete" and "phase 2" in run.reason and "'pull'" in run.reason
    assert not sled.calls()


def test_a_value_that_leaves_the_inventory_during_a_run_is_undone_but_not_injected(sled):
    sled.define()
    walk = sled.walk(pull(1), pull(2)).until("phase-2/inject")
    run = walk.restart(sled.define("faults.pull.parameters.fan = [7]")).finish()
    assert "cannot take '2'" in run.reason and run.cleanup.state == "restored"
    assert sled.calls() == ["inject 1", "undo 1", "restore"]


def test_a_restore_without_temporal_undoes_with_the_journals_values_and_collects_nothing(sled):
    sled.define()
    walk = sled.walk(pull(2), pull(1)).until("phase-2/inject")
    direct = DirectRestore(sled.define("faults.pull = false", dump="echo collect >> {here}/calls"))
    [cleanup] = direct.restore([RunControl(job=walk.job, token=walk.token)], "the disk is full").values()
    assert cleanup.state == "restored" and sled.calls() == ["inject 2", "undo 2", "restore"]
