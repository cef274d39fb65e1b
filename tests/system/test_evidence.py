import json
import subprocess

import psutil
import pytest

from support.lab import UNDO, Lab, World, fault
from support.processes import Faultwright, wait_for

pytestmark = pytest.mark.needs_server

DUMP = "echo $PDU_PASSWORD > sel.txt; cat {here}/a/log; echo $$ >> {here}/pids; exec sleep 600"


def test_a_remote_worker_that_is_killed_while_it_collects_still_gives_the_verdict_and_the_files(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PDU_PASSWORD", "hunter2-secret")
    lab, pids = Lab(tmp_path / "lab", ["a"]), tmp_path / "lab" / "pids"
    more = f'[rigs.a]\npdu_env = "PDU_PASSWORD"\ncollect.dump = {json.dumps(["sh", "-c", DUMP])}'
    lab.inventory.write_text(lab.inventory.read_text().replace("[rigs.a]", more))
    with Faultwright(tmp_path) as faultwright:
        world = World(faultwright, lab=lab)
        run = world.submit(
            fault("plain") | {"expect": {"referee": {"exit": 0}}}, UNDO, on_mismatch="continue"
        )
        dump = psutil.Process(int(wait_for(lambda: pids.exists() and pids.read_text())))
        with world.service.http.stream("GET", f"/v1/runs/{run}/events") as stream:
            assert '"grace":90' in next(line for line in stream.iter_lines() if '"collecting"' in line)
        world.worker.sigkill()
        wait_for(lambda: not dump.is_running() or dump.status() == psutil.STATUS_ZOMBIE)
        world.start_worker()
        document = world.service.finished(run)
        saved = world.command("evidence", run, "collected", "*.log", "--out", out := tmp_path / "out")
    assert (document["outcome"], document["cleanup"]["state"]) == ("failed", "restored")
    assert len(pids.read_text().split()) == lab.devices["a"].count("inject") == 1
    assert saved.returncode == 0 and len(saved.out.splitlines()) == 3
    subprocess.run(["sha256sum", "--check"], input=saved.out, text=True, cwd=out, check=True)
    assert (out / "collected/phase-1/dump/files/sel.txt").read_text() == "[redacted]\n"
    assert (out / "collected/phase-1/dump/stdout").read_text().split()[-3] == "inject"
    log = (out / "commands/001.log").read_text()
    assert "the inject command of 'plain' exited 0" in log and "the restore command exited 0" in log
