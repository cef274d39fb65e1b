import os
import subprocess
import sys

import psutil
import pytest

from faultwright.system.process_family import Family, new_tag, tagged
from support.processes import wait_for

LEAVING = {
    "a plain child": "sleep 60 & echo $!; wait",
    "an orphan in the group": "env -i sleep 60 & echo $!",
    "an orphan in a session of its own": "setsid sleep 60 & echo $!",
    "a child with a new session and no environment": "env -i setsid sleep 60 & echo $!; wait",
}


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("script", LEAVING.values(), ids=LEAVING)
def test_a_family_is_found_and_killed_wherever_its_members_went(script):
    tag, start = new_tag(), {"stdout": subprocess.PIPE, "start_new_session": True}
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger,
        subprocess.Popen(["sh", "-c", script], env=os.environ | tagged(tag), **start) as command,
    ):
        family, child = Family(tag, command.pid), int(command.stdout.readline())
        wait_for(lambda: psutil.Process(child).name() == "sleep", "the child to settle")
        assert child in [each.pid for each in family.members()]
        family.kill()
        wait_for(lambda: not alive(child), "the child to die")
        assert alive(stranger.pid)
        stranger.communicate(b"\n")


def test_a_family_inside_another_belongs_to_both(monkeypatch):
    outer, inner = new_tag(), new_tag()
    for name, value in tagged(outer).items():
        monkeypatch.setenv(name, value)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=os.environ | tagged(inner)) as command:
        assert [[each.pid for each in Family(tag).members()] for tag in (outer, inner)] == [[command.pid]] * 2
    assert Family(outer).members() == []
