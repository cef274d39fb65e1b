"""A rig's commands, as real processes that behave badly."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from faultwright.errors import Unproved
from faultwright.plugins.referee import Output
from faultwright.system import files
from faultwright.system.clock import Clock
from faultwright_worker.lab.processes.command_status import CommandStatus
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import Command, Killed, NotStarted, Unfinished
from faultwright_worker.lab.processes.supervised import SupervisedCommands
from support.clocks import SimulatedClock
from support.lab import kill
from support.processes import alive, wait_for

HIDDEN_CHILD = """(env -i setsid sh -c 'trap "" TERM; echo $$ > child; exec sleep 100' &)
until test -s child; do :; done"""
"""It leaves the group, the session and its parent, and drops its environment."""

WORKER = """
import sys
from pathlib import Path
from faultwright.system import files
from faultwright.system.clock import Clock
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import Command
from faultwright_worker.lab.processes.supervised import SupervisedCommands

lock = files.try_lock(Path("lock"))
commands = SupervisedCommands(
    status_file=Path("status"), locks=lambda: [lock], boot="boot", redact=Redactor([]), clock=Clock()
)
commands.announce("attempt", 60)
commands.carry_out(Command(sys.argv[1:], Path(), {}, 60))
"""
CLOSES_ITS_DESCRIPTORS = """
import os, sys, time
os.closerange(3, 4096)
open("started", "w").write(str(os.getppid()))
while not os.path.exists("go"):
    time.sleep(0.01)
sys.exit(3)
"""


@pytest.fixture
def commands(tmp_path):
    options = {"locks": tuple, "boot": "boot", "redact": Redactor(["hunter2"]), "clock": Clock()}
    return SupervisedCommands(status_file=tmp_path / "status", **options)


@pytest.fixture
def carry_out(commands, tmp_path):
    def carry_out(script, timeout=60, shell="sh"):
        commands.announce("attempt", timeout)
        return commands.carry_out(Command([shell, "-c", script], tmp_path, {"KEY": "hunter2"}, timeout))

    return carry_out


@pytest.fixture
def orphan(tmp_path):
    """Gives the supervisor's process id, once the worker is dead."""
    arguments = [sys.executable, "-c", WORKER, sys.executable, "-c", CLOSES_ITS_DESCRIPTORS]
    with subprocess.Popen(arguments, cwd=tmp_path) as worker:
        started = tmp_path / "started"
        supervisor = int(wait_for(lambda: started.exists() and started.read_text(), "the command"))
        worker.kill()
    yield supervisor
    (tmp_path / "go").touch()


def test_a_command_gets_no_secret_of_ours_and_the_usual_signals(carry_out, monkeypatch):
    monkeypatch.setenv("FAULTWRIGHT_TOKEN", "secret")
    script = "echo $KEY$FAULTWRIGHT_TOKEN; yes | head -1; ls /proc/self/fd | wc -l >&2"
    assert carry_out(script) == Output(0, "[redacted]\ny\n", "4\n")


@pytest.mark.parametrize(
    ("status", "ending"),
    [(0, "succeeded"), (1, "failed"), (127, "failed"), (124, "cut_off"), (137, "cut_off"), (255, "cut_off")],
)
def test_an_exit_status_says_whether_work_may_be_going_on_elsewhere(commands, carry_out, status, ending):
    assert carry_out(f"exit {status}").exit_code == status
    assert commands.ending("attempt") == ending


def test_only_a_command_known_not_to_have_started_is_taken_to_have_failed(commands, carry_out):
    assert commands.ending("attempt") == "cut_off"
    commands.announce("attempt", 60)
    assert commands.ending("attempt") == "failed"
    assert commands.ending("another") == replace(commands, boot="later").ending("attempt") == "cut_off"
    with pytest.raises(NotStarted, match="no-such-shell"):
        carry_out("", shell="no-such-shell")
    assert commands.ending("attempt") == "failed"


def test_a_status_file_that_is_cut_short_never_says_that_nothing_ran():
    heading = CommandStatus("attempt", "boot", "tag", 60).heading()
    whole = f"{heading}started 7\nexited 255\n"
    found = [CommandStatus.parse(whole[:length]) for length in range(len(heading) + 1, len(whole) + 1)]
    assert {each and each.ending for each in found} == {None, "cut_off"}


@pytest.mark.parametrize(
    ("then", "timeout", "error", "cause"),
    [
        ("sleep 100", 0.5, Unfinished, "hung"),
        ("kill -KILL $$", 60, Killed, "signal 9"),
        ("head -c 40000000 /dev/zero; sleep 100", 60, Unfinished, "more than the limit"),
    ],
)
def test_a_command_that_is_killed_leaves_no_child(commands, carry_out, tmp_path, then, timeout, error, cause):
    with pytest.raises(error, match=cause):
        carry_out(f"{HIDDEN_CHILD}; {then}", timeout)
    child = (tmp_path / "child").read_text() if (tmp_path / "child").exists() else ""
    assert not alive(map(int, child.split()))
    assert commands.ending("attempt") == "cut_off"


def test_a_failed_command_is_over_only_when_its_children_are(carry_out, tmp_path):
    assert carry_out("(env -i setsid sh -c 'sleep 0.3; touch acted' &); exit 1").exit_code == 1
    assert (tmp_path / "acted").exists()


def test_an_orphan_that_closes_its_descriptors_keeps_the_rig_locked(commands, orphan, tmp_path):
    assert files.is_locked(tmp_path / "lock")
    (tmp_path / "go").touch()
    os.close(files.wait_lock(tmp_path / "lock", 60))
    assert commands.ending("attempt") == "failed"


def test_an_orphan_whose_supervisor_died_too_is_still_waited_for(commands, orphan, tmp_path):
    kill(orphan)
    os.close(files.wait_lock(tmp_path / "lock", 60))
    hurried = SimulatedClock()
    hurried.sleep = lambda seconds: SimulatedClock.sleep(hurried, 30)
    with pytest.raises(Unproved, match="an earlier command is still running"):
        replace(commands, clock=hurried).announce("next", 60)
    (tmp_path / "go").touch()
    assert commands.ending("attempt") == "cut_off"


def test_a_restore_command_runs_without_its_status_file(commands, tmp_path):
    homeless = replace(commands, status_file=tmp_path / "gone" / "status")
    assert homeless.repeat(Command(["echo", "ran"], tmp_path, {}, 60)).stdout == "ran\n"
