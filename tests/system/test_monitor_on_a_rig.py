"""A one-shot monitor watches a real BMC through the relay, while the rig's commands fault it."""

import json

import pytest

from support import programs
from support.bmc import CHASSIS, PASSWORD, ROOT, SENSORS, Bmc, link
from support.walker import Walk, open_host

PROFILE = """
name = "by-curl"
executable = "sh"
needs = {{tls = true, login = true}}

[check]
arguments = ["-c", {script}, "check", "{{address}}", "{{username}}:{{password}}", "{{cafile}}"]
format = "nagios"
"""
SCRIPT = """
env | grep -q never-shown && exit 3
body=$(curl -sSf --cacert "$3" -u "$2" "$1{path}") || exit 3
case $body in *Critical*) echo "CRITICAL: {words}"; exit 2;; esac
"""
FAULT = """
[rigs.sled.faults.stall-fan]
inject = ["touch", "stalled"]
probe = ["test", "-e", "stalled"]
undo = ["rm", "-f", "stalled"]
performs = {health = "FAN0"}
"""


@pytest.mark.parametrize(
    ("path", "words", "restarts", "result"),
    [
        (f"{SENSORS}/FAN0", "FAN0 has stalled", False, "caught"),
        (CHASSIS, "something has failed", False, "noticed"),
        (CHASSIS, "something has failed", True, "noticed"),
        (f"{SENSORS}/INLET", "INLET is hot", False, "never_fetched"),
        (f"{ROOT}/Managers/bmc", "the BMC has failed", False, "never_fetched"),
    ],
)
def test_a_monitor_is_scored_by_what_it_read_of_the_real_bmc(
    tmp_path, monkeypatch, path, words, restarts, result
):
    programs.require("curl")
    monkeypatch.setenv("SLED_PASSWORD", PASSWORD)
    profile = tmp_path / "by-curl.toml"
    profile.write_text(PROFILE.format(script=json.dumps(SCRIPT.format(path=path, words=words))))
    sweep = {"entities": "FAN0", "faults": "health"}
    scenario = {"format": "faultwright/1", "substrate": "testbed", "referee": "by-curl", "sweep": sweep}

    with Bmc("login") as bmc:

        def show_the_fan(*_):
            health = "Critical" if (tmp_path / "stalled").exists() else "OK"
            bmc.replies = {
                f"{SENSORS}/FAN0": {"Name": "FAN0", "Reading": 1, "Status": {"Health": health}},
                CHASSIS: {"Name": "Sled", "Sensors": link(SENSORS), "Status": {"HealthRollup": health}},
            }

        bmc.on_request = show_the_fan
        with open_host(tmp_path, profile, inventory=bmc.inventory(tmp_path, FAULT), installed=True) as host:
            walk = Walk.of(host, json.dumps(scenario), {}, rig="sled").until("case-1")
            run = (walk.restart() if restarts else walk).finish()

    assert [case.why or case.result for case in run.scorecard.results] == [result], run.reason
    assert (run.cleanup.state, (tmp_path / "stalled").exists(), bmc.logins) == ("restored", False, {})
