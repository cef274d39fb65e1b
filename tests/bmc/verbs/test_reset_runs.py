"""Whole runs with a reset that the BMC accepts, and of which it shows nothing."""

import json

import pytest

from support.bmc import Bmc, board
from support.walker import Walk, open_host


def run_with(tmp_path, verb, expect, reset_time):
    scenario = {
        "format": "faultwright/1",
        "substrate": "testbed",
        "referee": "bmc-sensor-audit",
        "mode": "coverage",
        "config": "board.json",
        "gate": False,
        "phases": [{"action": {verb: {"starts_within": 0}}, "expect": expect}],
    }
    with Bmc() as bmc, open_host(tmp_path, inventory=bmc.inventory(tmp_path), installed=True) as host:
        if reset_time:
            bmc.system["LastResetTime"] = bmc.manager["LastResetTime"] = reset_time
        run = Walk.of(host, json.dumps(scenario), {"board.json": board()}, rig="sled").finish()
    return run, len(bmc.resets)


@pytest.mark.parametrize(
    ("verb", "expect", "outcome", "reason"),
    [
        ("system_reset", {"substrate": {"FAN0": "reading"}}, "passed", ""),
        ("system_reset", {"ready_within": "1m"}, "incomplete", "no sign of `system_reset` was seen"),
        ("manager_reset", {"substrate": {"FAN0": "reading"}}, "incomplete", "had not begun"),
    ],
)
def test_a_reset_with_no_sign_is_never_timed(tmp_path, verb, expect, outcome, reason):
    run, resets = run_with(tmp_path, verb, expect, reset_time="2025-03-01T10:00:00Z")
    assert (run.outcome, run.cleanup.state, resets) == (outcome, "restored", 1), run.reason
    assert reason in (run.reason or "")
    assert [each.ready_after for each in run.injections] == [None]


@pytest.mark.parametrize(("within", "outcome"), [("1m", "passed"), ("1ms", "incomplete")])
def test_a_reset_that_the_bmc_could_not_show_can_only_be_in_time(tmp_path, within, outcome):
    run, resets = run_with(tmp_path, "system_reset", {"ready_within": within}, reset_time=None)
    assert (run.outcome, resets) == (outcome, 1), run.reason
