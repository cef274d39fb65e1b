"""The rules of tests/conftest.py, applied to a file of tests that keep and break them."""

import re
import subprocess
import sys

import pytest

from support.processes import ROOT

pytestmark = pytest.mark.xdist_group(__name__)

TESTS = """
import pytest
from support import toy
from support.postgres import Postgres
from support.servers import check_marked

@pytest.fixture(scope="module")
def declared(needs_server):
    check_marked("a server")

@pytest.fixture
def indirect(declared):
    pass

def test_unmarked_command(faultwright, tmp_path):
    (tmp_path / "toy.yaml").write_text(toy.scenario())
    assert faultwright("--plugin", toy.PLUGIN, "run", tmp_path / "toy.yaml").returncode == 2

def test_unmarked_database():
    Postgres()

def test_plain():
    pass

@pytest.mark.needs_server
def test_marked():
    check_marked("a server")

def test_marked_by_a_fixture(indirect):
    pass
"""


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    (folder / "test_rules.py").write_text(TESTS)
    options = ["-v", "-p", "conftest", "-p", "no:cacheprovider", f"--basetemp={folder / 'inner'}"]
    env = {"PYTHONPATH": str(ROOT / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", *options]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=240).stdout


def test_tests_with_the_marker_run_first_and_only_they_may_start_a_server(said):
    assert re.findall(r"::test_(\w+) ([A-Z]+)", said) == [
        ("marked", "PASSED"),
        ("marked_by_a_fixture", "PASSED"),
        ("unmarked_command", "FAILED"),
        ("unmarked_database", "FAILED"),
        ("plain", "PASSED"),
    ], said


@pytest.mark.parametrize("server", ["Temporal", "PostgreSQL"])
def test_the_failure_names_the_server_and_the_marker(said, server):
    assert re.search(rf"This test needs {server}, .* @pytest.mark.needs_server", said), said
