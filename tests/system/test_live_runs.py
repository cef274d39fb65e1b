"""The commands that steer a run, on a real service and lab host."""

import pytest

from support.lab import HEALTHY, UNDO, fault

pytestmark = pytest.mark.xdist_group(__name__)


def test_a_paused_run_keeps_its_fault_and_its_rig_across_a_restart(world):
    device = world.lab.devices["a"]
    run, held = world.caught_at("end-of-inject", fault("plain"), UNDO)
    queued = world.submit(HEALTHY)
    assert world.command("priority", queued, "-3").out == f"run {queued} has priority -3\n"

    pausing = world.start("pause", run, "--for", "10m")
    pausing.until_it_says("Do not touch the rig yet")
    held.release()
    assert pausing.wait(120) == 0 and "Rig a may be touched" in pausing.out
    world.restart_service()
    assert f"faultwright unpause {run}" in world.command("show", run).out
    assert device.faults() == {"plain"} and world.service.get(queued)["state"] == "queued"
    assert not world.service.get(run)["phases"][0]["captures"]

    world.post(f"runs/{queued}/cancel")
    assert world.command("unpause", run).returncode == 0
    assert world.service.finished(run)["outcome"] == "passed" and device.count("inject", run) == 1


def test_a_run_that_chose_by_tags_passes_on_the_second_rig(world):
    with world.lab.broken("a", "health"):
        ended = world.service.finished(world.submit(fault("plain"), rig={"tags": ["pair"]}))
    assert (ended["outcome"], ended["rig"], world.rig("a")["state"]) == ("passed", "b", "quarantined")
    assert [world.lab.devices[rig].count("inject", ended["id"]) for rig in "ab"] == [0, 1]
    [incident] = ended["incidents"]
    assert incident["type"] == "moved" and "health is broken" in incident["message"]
