import select
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from faultwright.system.child_cleanup import ChildCleanup

FAMILY = ["sh", "-c", "sleep 120 & echo ready; wait"]
"""A child and a grandchild. Their shared output ends only when both have."""

PARENT = f"""
import os, subprocess, time
from faultwright.system.process_family import new_tag, tagged
from faultwright.system.child_cleanup import ChildCleanup
cleanup = ChildCleanup()
cleanup.watch(subprocess.Popen({FAMILY!r}, start_new_session=True).pid)
leaving = ["sh", "-c", "(setsid sleep 120 &); sleep 120"]
cleanup.watch(subprocess.Popen(leaving, env=os.environ | tagged(tag := new_tag()), process_group=0).pid, tag)
print("ready", flush=True)
time.sleep(120)
"""


@pytest.fixture
def spawn():
    started = []

    def spawn(command=FAMILY):
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, start_new_session=True))
        assert started[-1].stdout.readline() == b"ready\n"
        return started[-1]

    yield spawn
    for process in started:
        with process:
            process.kill()


def all_ended(process):
    return bool(select.select([process.stdout], [], [], 30)[0]) and process.stdout.read() == b""


def test_kill_ends_one_whole_group_and_close_ends_the_rest(spawn):
    first, second = spawn(), spawn()
    with closing(ChildCleanup()) as child_cleanup:
        child_cleanup.watch(first.pid)
        child_cleanup.watch(second.pid)
        child_cleanup.kill(first.pid)
        assert all_ended(first)
        assert second.poll() is None
    assert all_ended(second)
    assert (first.wait(), second.wait()) == (-signal.SIGKILL, -signal.SIGKILL)


def test_grandchildren_end_with_a_killed_parent_even_in_another_session(spawn):
    parent = spawn([sys.executable, "-c", PARENT])
    assert parent.stdout.readline() == b"ready\n"
    parent.kill()
    assert all_ended(parent)


def test_killed_watcher_is_replaced_and_told_of_earlier_groups(spawn):
    first, second = spawn(), spawn()
    others = set(psutil.Process().children())
    with closing(ChildCleanup()) as child_cleanup:
        (watcher,) = set(psutil.Process().children()) - others
        child_cleanup.watch(first.pid)
        watcher.kill()
        watcher.wait(30)
        child_cleanup.watch(second.pid)
    assert all_ended(first)
    assert all_ended(second)
