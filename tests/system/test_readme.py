"""The README's examples, as printed."""

import os
import re
import shlex

import pytest

from support.pages import example

README = "../README.md"


def test_the_command_for_builds_is_one_that_its_guide_runs():
    assert example(README, "sh", "--image") == example("guides/builds.md", "sh", "--image out/")


@pytest.mark.needs_server
@pytest.mark.timeout(1800)
def test_the_grade_command_finds_the_blind_spots_of_check_redfish(faultwright, check_redfish, tmp_path):
    [line] = re.findall(r"^faultwright (.*)", example(README, "sh", "grade check_redfish"), re.MULTILINE)
    env = {"PATH": f"{check_redfish['2.0.0'].parent}:{os.environ['PATH']}"}
    done = faultwright(*shlex.split(line, comments=True), cwd=tmp_path, env=env, timeout=1700)
    assert done.returncode == 1, done.out
    assert "Blind spots" in (tmp_path / "grade.html").read_text(encoding="utf-8")
