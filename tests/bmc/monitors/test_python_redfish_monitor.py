"""The whole path of a one-shot monitor: its TOML file, TLS and a session login, the gate and the score."""

import json
import sys

import pytest

from support.processes import ROOT
from support.walker import Walk, open_host

MONITOR = ROOT / "tests/support/fan_monitor.py"
PROFILE = f"""
name = "check_fans"
executable = "{sys.executable}"
anchors = "{ROOT}/src/faultwright_bmc/monitors/check_redfish.yaml"

[version]
arguments = ["-c", "print('usage: check_fans\\\\nRelease 7'); exit(3)"]
pattern = 'Release (.+)'

[check]
arguments = ["{MONITOR}", "{{host}}", "{{port}}", "{{username}}", "{{password}}", "{{cafile}}"]

[options]
rollup = "--rollup"
"""
HEAD = {"format": "faultwright/1", "substrate": "mock", "setup": {"server": True}, "referee": "check_fans"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    (folder / "fans.toml").write_text(PROFILE)
    with open_host(folder, "faultwright_bmc", folder / "fans.toml") as host:
        yield lambda **keys: Walk.of(host, json.dumps({**HEAD, **keys}), {}).finish()


def results(done):
    return [(case.fault, case.why or case.result) for case in done.scorecard.results]


def test_a_sweep_with_no_config_finds_the_blind_spot(run):
    done = run(sweep={"entities": "Fan 2", "faults": ["health", "remove"]})
    assert (done.outcome, done.gate.state) == ("failed", "passed"), done.reason
    assert results(done) == [("health", "caught"), ("remove", "silent")]
    assert (done.scorecard.false_alarms, done.provenance.referee_version) == (0, "7")


def test_an_alarm_with_no_name_is_noticed(run):
    referee = {"name": "check_fans", "options": {"rollup": "true"}}
    done = run(referee=referee, gate=False, sweep={"entities": "Fan 2", "faults": "health"})
    assert results(done) == [("health", "noticed")]


@pytest.mark.parametrize(
    ("expected", "outcome"),
    [({"exit": 2, "findings": {"kind": "UNKNOWN"}}, "passed"), ({"exit": 0}, "incomplete")],
)
def test_unknown_can_be_expected_and_is_never_clean(run, expected, outcome):
    action = {"fail": {"region": "/redfish/v1/Chassis/1/Thermal", "status": 404}}
    done = run(phases=[{"action": action, "expect": {"referee": expected}}])
    assert done.outcome == outcome, done.reason
