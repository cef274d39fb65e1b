"""A scenario names a config only for the arms that read one."""

import json

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.dry_run import dry_run
from faultwright.syntax.encoding import ScenarioError
from faultwright_bmc import vertical
from support.walker import Walk, open_host

BOARD = str(vertical.example[1])
AUDIT = {"referee": "bmc-sensor-audit"}
PHASES = [
    {"expect": {"referee": {"exit": 0}}},
    {"action": {"remove": "FAN0"}, "expect": {"referee": {"findings": {"names": ["FAN0"]}}}},
]


def scenario(**keys):
    head = {"format": "faultwright/1", "substrate": "mock", "setup": {"entities": ["FAN0", "FAN1"]}}
    return json.dumps({**head, "phases": PHASES, **keys})


def check(folder, **keys):
    (folder / "s.yaml").write_text(scenario(**keys))
    dry_run(plan := OnDisk(folder / "s.yaml").plan(Catalog.of(vertical)))
    return [len(arm.configs) for arm in plan.arms]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        (AUDIT, "'config' is missing. bmc-sensor-audit reads one in detect mode"),
        ({**AUDIT, "arms": ["regression", "coverage"]}, "reads one in coverage mode"),
        ({**AUDIT, "mode": "regression", "format": "qa-scenario/2"}, "1:1: 'config' is missing$"),
    ],
)
def test_a_config_that_is_needed_is_asked_for(tmp_path, keys, problem):
    with pytest.raises(ScenarioError, match=problem):
        check(tmp_path, **keys)


def test_a_config_that_is_not_needed_is_accepted(tmp_path):
    assert check(tmp_path, referee="check_redfish", config=BOARD) == [1]


def test_the_mock_is_built_from_the_first_config_of_any_arm(tmp_path):
    arms = [{"referee": "check_redfish"}, {**AUDIT, "config": BOARD}]
    assert check(tmp_path, arms=arms, setup={"from_config": True}) == [0, 1]


def test_regression_mode_runs_and_is_rejudged_with_no_config(tmp_path):
    text = scenario(**AUDIT, mode="regression")
    with open_host(tmp_path, "faultwright_bmc") as host:
        first = Walk.of(host, text, {})
        assert first.finish().outcome == "passed"
        assert (
            Walk.of(host, text.replace('["FAN0"]', '["FAN1"]'), {}, rejudges=first).finish().outcome
            == "failed"
        )
