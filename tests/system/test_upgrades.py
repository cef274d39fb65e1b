"""Parts are replaced by other releases while runs are live."""

import shlex
import signal
import sys

import pytest

from faultwright.errors import FaultwrightError
from faultwright_cli.temporal.binary import find_temporal
from faultwright_cli.temporal.version_pin import pin
from support import lab, toy
from support.processes import wait_for

EARLIER_RELEASE = """
from faultwright.vertical import Vertical
from faultwright_worker.lab import run_context
from faultwright_worker.lab.activities import blocked
from faultwright_worker.lab.journal import records

{}
vertical = Vertical(name="earlier", version="1")
"""


def wrapper(path, program, first=":"):
    """Another build of the program."""
    staged = path.with_suffix(".new")
    staged.write_text(f'#!/bin/sh\n{first}\nexec {shlex.quote(str(program))} "$@"\n')
    staged.chmod(0o755)
    return staged.replace(path)


@pytest.mark.needs_server
def test_a_worker_that_cannot_read_a_run_says_so_and_touches_nothing(tmp_path):
    with lab.new_world(tmp_path / "world") as world:
        device, inventory = world.lab.devices["a"], ("--lab", world.lab.inventory)
        (tmp_path / "plain.toml").write_text('host = "lab-1"\n[rigs.a]\ntiers = ["memory"]\n')

        def earlier(name, change):
            (plugin := tmp_path / f"earlier_{name}.py").write_text(EARLIER_RELEASE.format(change))
            return (*lab.OURS, f"--plugin={plugin}", "worker", *inventory)

        unfit = {
            "the run's journal has version": earlier("journal", "records.VERSION = 0"),
            "the run's plan has version": earlier("plan", "run_context.LAYOUTS = {}"),
            "the run needs worker protocol": earlier("protocol", "blocked.PROTOCOL = 0"),
            "'breadboard'": ("--no-entry-points", "worker", "--lab", tmp_path / "plain.toml"),
        }
        run, _ = world.caught_at("in-capture", lab.fault("blind"), lab.UNDO, lab.fault("plain"))
        world.worker.sigkill()
        world.lab.disarm()
        before = world.journal(run).read_bytes(), device.log()

        for cause, arguments in unfit.items():
            env = {"FAULTWRIGHT_HOME": world.host, "FAULTWRIGHT_SERVER": world.service.url}
            worker = world.faultwright.start(*arguments, env=env)
            worker.until_it_says("is ready")
            said = world.until(
                run, lambda found, cause=cause: found["outcome"] or cause in str(found["waiting_for"])
            )
            assert said["state"] == "running", said["reason"]
            worker.send_signal(signal.SIGTERM)
            assert worker.wait(120) == 0
            assert (world.journal(run).read_bytes(), device.log()) == before, cause

        world.start_worker()
        ended = world.service.finished(run)
        assert ended["outcome"] == "passed", ended["reason"]
        assert (device.count("inject", part="blind"), device.count("inject", part="plain")) == (1, 1)


@pytest.mark.needs_server
def test_temporal_keeps_its_build_for_a_live_run_whose_referee_may_not_change(faultwright, tmp_path):
    temporal = find_temporal(faultwright.env["FAULTWRIGHT_TEMPORAL_BIN"] or None)
    started = tmp_path / "started"
    old, new = (wrapper(tmp_path / name, temporal, f"echo {name} >>'{started}'") for name in ("old", "new"))
    referee = wrapper(tmp_path / "referee", sys.executable)
    plugin = tmp_path / "wrapped.py"
    plugin.write_text(
        f"from dataclasses import replace\nfrom runpy import run_path\n"
        f"toy = run_path({toy.PLUGIN!r})['vertical']\n"
        f"vertical = replace(toy, referees=[replace(toy.referees[0], executable={str(referee)!r})])\n"
    )
    env = {"FAULTWRIGHT_TEMPORAL_BIN": old}
    service = faultwright.up(plugins=[plugin], env=env)
    run = service.submit(toy.scenario(trouble="capture:pause", folder=tmp_path))
    wait_for(lambda: toy.pids(tmp_path), "the referee to pause")

    service.process.sigkill()
    env["FAULTWRIGHT_TEMPORAL_BIN"] = new
    wrapper(referee, sys.executable, ": a later release")
    (tmp_path / "go").touch()
    service.start()
    ended = service.finished(run)
    assert (ended["outcome"], ended["cleanup"]["state"]) == ("incomplete", "restored")
    assert "the referee toy changed during the run" in ended["reason"]
    assert set(started.read_text().split()) == {"old"}

    service.process.sigkill()
    service.start()
    assert started.read_text().split()[-1] == "new"
    assert service.finished(service.submit(toy.scenario()))["outcome"] == "passed"
    assert service.get(run)["reason"] == ended["reason"]


def test_a_temporal_that_was_replaced_in_place_is_refused_while_runs_are_live(tmp_path):
    binary, data = wrapper(tmp_path / "temporal", "true"), tmp_path / "temporal.db"
    pin(tmp_path, binary, lambda: False)
    data.touch()
    wrapper(binary, "false")
    with pytest.raises(FaultwrightError, match="Set FAULTWRIGHT_TEMPORAL_BIN to the earlier one"):
        pin(tmp_path, binary, lambda: True)
    assert data.exists()
