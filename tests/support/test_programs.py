import re
import subprocess
import sys

import pytest

from support.processes import ROOT
from support.programs import PACKAGES

NEEDS_ZSH = "tests/examples/test_completion.py::test_a_command_is_completed[zsh]"


def test_ci_installs_every_package():
    [installed] = re.findall(r"debian_packages=\((.*)\)", (ROOT / ".ci/run").read_text())
    assert set(installed.split()) == set(PACKAGES.values())


@pytest.mark.parametrize(("ci", "exit_code", "count"), [("", 0, "1 skipped"), ("true", 1, "1 failed")])
def test_a_missing_program_skips_its_test_except_in_ci(tmp_path, ci, exit_code, count):
    options = ["-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'inner'}"]
    command = [sys.executable, "-m", "pytest", *options, NEEDS_ZSH]
    env = {"PATH": str(tmp_path), "CI": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, count in done.stdout) == (exit_code, True), done.stdout
    assert "apt-get install zsh" in done.stdout
