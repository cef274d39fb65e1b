import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from faultwright.plugins.referee import Output
from faultwright.system.child_cleanup import ChildCleanup
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import Command, Killed, NotStarted, Unfinished, run_contained
from faultwright_worker.lab.step_errors import Stopped
from support.processes import alive, wait_for


@pytest.fixture
def run(tmp_path):
    def run(script, timeout=60, stopping=None, shell="/bin/sh"):
        command = Command(
            [shell, "-c", script], tmp_path, {"PATH": "/bin:/usr/bin", "KEY": "hunter2"}, timeout
        )
        return run_contained(command, Redactor(["hunter2"]), child_cleanup, stopping or threading.Event())

    with closing(ChildCleanup()) as child_cleanup:
        yield run


def test_output_is_redacted_text_and_the_environment_is_only_what_was_given(run):
    assert run(r'printf "$KEY$HOME"; cat; printf "\377" >&2; exit 1') == Output(1, "[redacted]", "\ufffd")


def test_a_child_that_holds_the_output_open_is_ended_and_not_waited_for(run):
    child = int(run("sleep 1000 & echo $!").stdout)
    wait_for(lambda: not alive([child]), "the child to end", 20)


@pytest.mark.parametrize(
    ("script", "timeout", "kind", "cause"),
    [
        ("trap '' TERM; sleep 100", 0.1, Unfinished, "hung"),
        ("head -c 40000000 /dev/zero", 60, Unfinished, "more than the limit"),
        ("echo bye >&2; kill -KILL $$", 60, Killed, "signal 9 .* It said: bye"),
        ("ulimit -c 0; kill -SEGV $$", 60, Unfinished, "signal 11"),
    ],
)
def test_a_command_that_does_not_end_by_itself_gives_no_output(run, script, timeout, kind, cause):
    with pytest.raises(Unfinished, match=cause) as raised:
        run(script, timeout)
    assert raised.type is kind


def test_a_missing_program_certainly_did_nothing(run, tmp_path):
    with pytest.raises(NotStarted, match="missing"):
        run("", shell=str(tmp_path / "missing"))


def test_stopping_ends_the_command(run, tmp_path):
    stopping = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, "touch started; sleep 100", stopping=stopping)
        wait_for((tmp_path / "started").exists)
        stopping.set()
        assert isinstance(running.exception(), Stopped)


def test_a_command_that_is_stopped_leaves_no_child_in_another_session(run, tmp_path):
    stopping, child = threading.Event(), tmp_path / "child"
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(
            run, "(setsid sh -c 'echo $$ > child; exec sleep 100' &); sleep 100", stopping=stopping
        )
        pid = int(wait_for(lambda: child.exists() and child.read_text()))
        stopping.set()
        assert isinstance(running.exception(), Stopped)
    wait_for(lambda: not alive([pid]), "the child to end", 20)
