import resource

import pytest

from support.lab import OURS, fault
from support.processes import documents

pytestmark = pytest.mark.needs_server


def test_a_killed_run_keeps_its_rig_until_it_is_resumed(faultwright, lab, tmp_path):
    device = lab.devices["a"]
    command = (*OURS, "run", lab.write(fault("plain"), fault("blind")), "--lab", lab.inventory, "--json")
    lab.arm("end-of-inject")
    wrong = lab.write({"expect": {"referee": {"exit": 1}}}, rig="b")
    first = faultwright.start(*command, wrong)
    first.until_it_says("FAILED")
    held = lab.caught()
    first.sigkill()
    held.release()
    left = device.log()
    run = left[0][3]
    homes = (faultwright.home, tmp_path / "another-home")
    for fresh in [faultwright.start(*command, env={"FAULTWRIGHT_HOME": home}) for home in homes]:
        assert fresh.wait(120) == 2
        assert f"faultwright resume {run}" in documents(fresh.out)[0]["reason"]
    assert device.log() == left

    resumed = faultwright("resume", "--json")
    earlier, ended = documents(resumed.out)
    assert (resumed.returncode, earlier["outcome"], ended["outcome"], ended["id"]) == (
        1,
        "failed",
        "passed",
        run,
    )
    assert [each["how"] for each in ended["injections"]] == ["probe", "applied"]
    assert device.count("inject") == 2 and not device.faults()
    assert "nothing to resume" in faultwright("resume").err


def test_a_local_run_with_no_terminal_asks_nobody(faultwright, lab):
    ran = faultwright(*OURS, "run", lab.write(fault("murky")), "--lab", lab.inventory)
    assert ran.returncode == 2 and "nobody can be asked" in ran.out
    assert lab.devices["a"].count("inject") == 1 and not lab.devices["a"].faults()


def test_a_run_whose_state_folder_is_full_is_restored_and_then_closed_by_resume(faultwright, lab):
    device, soak = lab.devices["a"], {**fault("blind"), "wait": "10m"}
    first = faultwright.start(*OURS, "run", lab.write(soak, fault("plain")), "--lab", lab.inventory)
    first.until_it_says("\n  inject blind")
    # The database cannot be written under this limit. The device's log and the command's output can.
    resource.prlimit(first.pid, resource.RLIMIT_FSIZE, (16_000, 16_000))
    first.terminate()
    assert first.wait(50) == 2 and "cannot be written: File too large" in first.err
    assert not device.faults()

    [ended] = documents(faultwright("resume", "--json").out)
    assert (ended["outcome"], ended["cleanup"]["state"]) == ("incomplete", "restored")
    assert "given up" in ended["reason"] and device.count("inject") == 1
