"""Whatever goes wrong with a referee proves nothing, and leaves nothing behind."""

import json
import os
import signal
from contextlib import suppress
from itertools import product

import psutil
import pytest

from support import toy
from support.processes import Faultwright, alive, documents, wait_for

pytestmark = [pytest.mark.needs_server, pytest.mark.xdist_group("referee-trouble")]

CAUSES = {
    "capture:hang": "capture command hung: it did not end within 4s",
    "judge:hang": "judge command hung",
    "capture:kill": "capture command was killed by signal 9",
    "judge:kill": "judge command was killed by signal 9",
    "capture:traceback": "crashed with a Python traceback (exit 1). It said: KeyError: 'oops'",
    "judge:traceback": "judge command crashed with a Python traceback (exit 1)",
    "judge:exit-3": "it exited 3, and only 0, 1 and 2 are verdicts",
    "capture:silence": "exited 0 and gave no capture",
    "judge:silence": "gave no readable report",
    "judge:garbage": "gave no readable report",
    "judge:flood": "printed more than the limit of 32 MiB",
}


def write(folder, trouble):
    folder.mkdir(exist_ok=True)
    (folder / "scenario.yaml").write_text(toy.scenario(trouble, trouble=trouble, folder=folder))
    return folder / "scenario.yaml"


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trouble")
    files = [write(folder / trouble, trouble) for trouble in (*CAUSES, "judge:child")]
    with Faultwright(folder, REFEREE_TIMEOUT="4s", PLUGINS=toy.PLUGIN) as faultwright:
        done = faultwright("run", "--json", "--jobs=3", *files)
    assert done.returncode == 2
    return folder, {run["name"]: run for run in documents(done.out)}


@pytest.mark.parametrize("trouble", CAUSES)
def test_the_run_ends_incomplete_with_the_cause(batch, trouble):
    folder, runs = batch
    run = runs[trouble]
    assert run["exit_code"] == 2
    assert CAUSES[trouble] in run["reason"]
    assert [phase["outcome"] for phase in run["phases"]] == ["passed", "incomplete"]
    assert run["cleanup"]["state"] == "restored"
    assert toy.pids(folder / trouble)
    assert not alive(toy.pids(folder / trouble))


def test_children_end_with_a_referee_that_did_its_job(batch):
    folder, runs = batch
    assert runs["judge:child"]["outcome"] == "passed"
    assert len(toy.pids(folder / "judge:child")) == 4
    assert not alive(toy.pids(folder / "judge:child"))


def test_output_of_a_crashed_referee_is_kept(batch):
    folder, runs = batch
    digest = runs["judge:traceback"]["evidence"]["referee-output.json"]
    [file] = (folder / "home/evidence").rglob(f"*{digest[-32:]}*")
    assert "KeyError: 'oops'" in json.loads(file.read_text())["outputs"][0]["stderr"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_restores_exits_2_and_leaves_no_process(faultwright, tmp_path, number):
    file = write(tmp_path / "hang", "capture:hang")
    process = faultwright.start("--plugin", toy.PLUGIN, "run", "--json", file)
    wait_for(lambda: len(toy.pids(file.parent)) == 2, "the referee to hang")
    family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    assert set(toy.pids(file.parent)) < set(family)
    os.killpg(process.pid, number)  # As a terminal does.
    if number == signal.SIGTERM:  # As systemd does, to the whole cgroup.
        for pid, again in product([process.pid, *family], [number, signal.SIGHUP]):
            with suppress(ProcessLookupError):
                os.kill(pid, again)
    assert process.wait(90) == 2
    [run] = documents(process.out)
    assert (run["outcome"], run["cleanup"]["state"]) == ("incomplete", "restored")
    assert "cancelled" in run["reason"]
    assert not alive(family)
    assert not list((faultwright.home / "local").iterdir())


def test_a_killed_run_takes_its_referee_and_temporal_along(faultwright, tmp_path):
    file = write(tmp_path / "hang", "judge:hang")
    process = faultwright.start("--plugin", toy.PLUGIN, "run", file)
    wait_for(lambda: len(toy.pids(file.parent)) == 2, "the referee to hang")
    family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    process.sigkill()
    wait_for(lambda: not alive(family), "its processes to end", 30)
