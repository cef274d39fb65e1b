"""When the watchdog gives up. tests/system/test_resume.py has what follows."""

import errno
import os
import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from faultwright.errors import Conflict, Unavailable
from faultwright.protocol.workflow import Job, RunControl
from faultwright.service.runs import SERVICE
from faultwright_cli.stacks.watchdog import PATIENCE, Watchdog
from faultwright_worker.lab.run_context import RunContext
from support.clocks import SimulatedClock
from support.walker import open_host

JOB = Job(run="abcd", database="d", manifest="m", host="local")


class Watched:
    def __init__(self, host, owner="local-1", *, sqlite=True):
        self.clock, self.signals = SimulatedClock(), SimpleNamespace(received=False)
        self.live, self.refusal = [RunControl(job=JOB)], None
        uow = SimpleNamespace(database=SimpleNamespace(sqlite=sqlite))
        runs = SimpleNamespace(owner=owner, uow=uow, controls=lambda host: self.live)
        host = replace(host, clock=self.clock, service=self)
        self._watchdog = Watchdog(runs, host, [host.folder], lambda: None, self.signals)
        self.contexts = self._watchdog.contexts

    def register(self, host, offer):
        if self.refusal:
            raise self.refusal
        return SimpleNamespace(cleared={})

    def after(self, seconds):
        self._watchdog.look()
        self.clock.sleep(seconds)
        return self._watchdog.look()


@pytest.fixture
def host(tmp_path):
    with open_host(tmp_path) as host:
        host.folder.mkdir(exist_ok=True)
        with closing(host.lock_file.open("w")):
            yield host


@pytest.fixture
def fill(monkeypatch):
    def no_space(**_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return lambda: monkeypatch.setattr(tempfile, "TemporaryFile", no_space)


def test_only_an_unbroken_shortage_is_given_up_on(host, fill, monkeypatch):
    watched = Watched(host)
    fill()
    assert watched.after(PATIENCE - 1) is None
    monkeypatch.undo()
    assert watched.after(PATIENCE) is None
    fill()
    assert watched.after(PATIENCE - 1) is None
    assert watched.after(1) == f"the state folder {host.folder} cannot be written: No space left on device"


def test_a_signal_shortens_the_wait(host, fill):
    watched = Watched(host)
    watched.signals.received = True
    assert watched.after(5) is None
    fill()
    assert "cannot be written" in watched.after(5)


def test_a_service_with_no_live_run_stays_up(host, fill):
    watched = Watched(host, SERVICE)
    watched.live = []
    fill()
    assert watched.after(10 * PATIENCE) is None


def test_a_deleted_folder_is_not_waited_for_even_if_it_is_made_again(host):
    watched = Watched(host)
    shutil.rmtree(host.folder)
    host.folder.mkdir()
    host.lock_file.touch()
    assert "was deleted" in watched.after(0)


@pytest.mark.parametrize(
    ("owner", "sqlite", "refusal", "cause"),
    [
        (SERVICE, True, Unavailable("disk I/O error"), "disk I/O error"),
        ("local-1", False, Unavailable("no connection"), "no connection"),
        (SERVICE, False, Unavailable("no connection"), None),
        (SERVICE, True, Conflict("a rig belongs to one host"), None),
    ],
)
def test_a_database_that_takes_no_write(host, owner, sqlite, refusal, cause):
    watched = Watched(host, owner, sqlite=sqlite)
    watched.refusal = refusal
    assert watched.after(PATIENCE) == cause


def test_a_stop_that_temporal_does_not_act_on(host):
    watched = Watched(host)
    assert watched.after(PATIENCE) is None
    watched.live = [RunControl(job=JOB, stop="its timeout of 1h passed")]
    assert "did not end run abcd (its timeout of 1h passed)" in watched.after(PATIENCE)


@pytest.mark.parametrize("moves", [0, 1])
def test_a_long_restore_is_not_given_up_on(host, moves):
    watched, job = Watched(host), JOB.model_copy(update={"moves": moves})
    watched.live = [RunControl(job=job, stop="cancelled by dana")]
    watched.contexts[job.stay] = context = RunContext(host, job)
    context.stop()
    assert watched.after(PATIENCE) is None
