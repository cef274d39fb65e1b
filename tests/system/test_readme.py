"""The README's examples, as printed."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from support.pages import example
from support.processes import ROOT
from support.programs import require

pytestmark = pytest.mark.needs_server

README = "../README.md"


def test_the_curl_example_gets_a_verdict_from_faultwright_up(faultwright):
    require("curl")
    unset = {"FAULTWRIGHT_ADMIN_TOKEN": ""}
    service = faultwright.up(env=unset)
    script = example(README, "sh", "curl").replace("http://127.0.0.1:8765", service.url)
    assert set(re.findall(r"http://[\w.:]+", script)) == {service.url}
    said = subprocess.check_output(["sh", "-ec", script], cwd=ROOT, env=faultwright.env | unset, timeout=200)
    assert json.loads(said)["outcome"] == "passed"


def test_the_scenario_passes(faultwright, tmp_path):
    (tmp_path / "fan.yaml").write_text(example(README, "yaml", "phases:"))
    shutil.copy(ROOT / "src/faultwright_bmc/scenarios/board.json", tmp_path)
    done = faultwright("run", "fan.yaml", cwd=tmp_path)
    assert done.returncode == 0, done.out


@pytest.mark.timeout(1800)
def test_the_first_command_finds_the_blind_spots_of_check_redfish(faultwright, check_redfish, tmp_path):
    [line] = re.findall(r"^faultwright (.*)", example(README, "sh", "faultwright grade"), re.MULTILINE)
    env = {"PATH": f"{check_redfish['2.0.0'].parent}:{os.environ['PATH']}"}
    done = faultwright(*shlex.split(line, comments=True), cwd=tmp_path, env=env, timeout=1700)
    assert done.returncode == 1, done.out
    assert "Blind spots" in (tmp_path / "grade.html").read_text(encoding="utf-8")
