"""Our own verticals keep the contract that we give to authors."""

import shutil
import subprocess
import sys

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.testing import TierContract, run_scenario  # noqa: F401 (a fixture)
from support.bmc import NAMES, SENSORS, Bmc
from support.pages import example
from support.processes import ROOT

CATALOG = Catalog.load()


def faults(**written):
    return [CATALOG.action(name).model_validate(given) for name, given in written.items()]


SHARED = {
    "remove": "FAN0",
    "disable": "FAN0",
    "set": {"entity": "FAN0", "to": 7},
    "drive": {"entity": "P12V", "values": [3, 4]},
    "fail": {"region": SENSORS, "status": 503},
}
REDFISH = faults(**SHARED, delay=0.01, paginate=2, malformed=SENSORS, truncate=SENSORS)


class TestMemory(TierContract):
    tier = CATALOG.tier("memory")
    faults = faults(**SHARED)

    @pytest.fixture
    def settings(self):
        return {"entities": list(NAMES)}


class TestMock(TestMemory):
    tier = CATALOG.tier("mock")
    faults = REDFISH


class TestProxy(TierContract):
    tier = CATALOG.tier("proxy")
    faults = faults(**SHARED)

    @pytest.fixture
    def settings(self):
        with Bmc() as bmc:
            yield bmc.access()


@pytest.mark.needs_server
def test_the_documented_tests_of_the_paper_vertical_pass(faultwright, tmp_path):
    folder = shutil.copytree(ROOT / "examples/paper", tmp_path / "paper")
    (folder / "test_paper.py").write_text(example("reference/verticals.md", "python", "TierContract"))
    # The fixture must ignore the user's settings, so that a test never runs on their service.
    env = faultwright.env | {"FAULTWRIGHT_SERVER": "not a URL", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'inner'}"]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=240)
    assert "13 passed" in done.stdout, done.stdout + done.stderr


def test_the_documented_vertical_loads(tmp_path):
    (tmp_path / "mine.py").write_text(example("reference/verticals.md", "python", 'name="mine"'))
    assert Catalog.load([str(tmp_path / "mine.py")], installed=False).verticals[-1].name == "mine"


def test_the_fixture_runs_each_combination_with_the_variables(run_scenario, tmp_path):  # noqa: F811
    (path := tmp_path / "s.yaml").write_text("format: faultwright/1\nvars: {n: 1}\nmatrix: {fan: [1, 2]}")
    runs = run_scenario.each(path, variables={"n": "5"})
    assert sorted((run.variables["fan"], run.variables["n"]) for run in runs) == [("1", "5"), ("2", "5")]


def test_the_fixture_returns_a_refused_run_and_fails_where_there_is_none(run_scenario, tmp_path):  # noqa: F811
    (tmp_path / "empty.yaml").touch()
    run = run_scenario(tmp_path / "empty.yaml")
    assert (run.outcome, run.exit_code) == ("incomplete", 2) and "empty" in run.reason
    with pytest.raises(pytest.fail.Exception, match="no_such_plugin"):
        run_scenario(tmp_path / "empty.yaml", plugins=["no_such_plugin"])
