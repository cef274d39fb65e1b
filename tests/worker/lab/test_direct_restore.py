import errno
import os
from pathlib import Path

import pytest

from faultwright.protocol.workflow import RunControl
from faultwright_worker.lab.direct_restore import DirectRestore
from faultwright_worker.lab.step_errors import Stopped
from support.lab import BREADBOARD, FILES, Lab, fault, scenario
from support.walker import Walk, open_host


def no_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("read_only", [False, True], ids=["full", "read-only"])
def test_a_run_that_was_restored_with_nothing_recorded_injects_no_more(tmp_path, monkeypatch, read_only):
    lab, touch = Lab(tmp_path / "rigs", ["a"]), Path.touch
    device = lab.devices["a"]
    with open_host(tmp_path, BREADBOARD, inventory=lab.inventory) as host:
        walk = Walk.of(host, scenario(fault("blind"), fault("plain")), FILES, rig="a").until("phase-2/inject")
        assert device.faults() == {"blind"} and DirectRestore(host).fence(walk.job) is None
        direct = DirectRestore(host)
        direct.runs[walk.job.run] = walk.context
        with monkeypatch.context() as patch:
            patch.setattr(os, "pwrite", no_space)
            patch.setattr(os, "replace", no_space)
            if read_only:
                patch.setattr(
                    Path, "touch", lambda path: (touch if path.parent == host.lock_dir else no_space)(path)
                )
            direct.restore([RunControl(job=walk.job, token=walk.token)], "the disk is full")
        assert not device.faults()

        for _ in range(2):
            later = DirectRestore(host)
            assert "could not be written" in later.fence(walk.job)
            walk.context = later.runs[walk.job.run]
            with pytest.raises(Stopped):
                walk.until()
        assert device.count("inject") == 1 and not list(host.lock_dir.glob("*.given-up"))
