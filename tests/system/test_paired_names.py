"""Boards whose BMC and board file call a sensor differently, with the real referee through the proxy."""

import json

import pytest

from support.bmc import Bmc
from support.processes import documents

pytestmark = pytest.mark.needs_server

BOARD = {
    "Exposes": [
        {"Name": "Riser $bus Temp", "Type": "TMP75"},
        {"Name": "FAN_0", "Type": "AspeedFan"},
        {"Name": "PSU1", "Type": "pmbus", "Labels": ["pin"]},
        {"Name": "PSU$index", "Type": "pmbus", "Labels": ["pin", "vin"]},
    ]
}
SERVED = ["Riser 5 Temp", "Fan 0", "PSU1", "PSU2", "PSU3"]


def expecting(action=None, **findings):
    return {"action": action, "expect": {"referee": {"findings": findings}}}


def test_findings_reach_the_sensor_that_the_referee_paired_them_with(faultwright, tmp_path):
    (tmp_path / "board.json").write_text(json.dumps(BOARD))
    phases = [
        expecting(names=["Fan 0"]),
        expecting(names=["Riser 5 Temp"], kind="matched_inexactly"),
        expecting({"remove": "PSU1"}, names=["PSU1"], not_names=["Fan 0", "Riser 5 Temp"], only=True),
        expecting({"disable": "Riser 5 Temp"}, not_names=["Riser 5 Temp"]),
    ]
    sweep = {"entities": SERVED[:4], "faults": ["remove"]}
    with Bmc() as bmc:
        bmc.readings = {name.replace(" ", "%20"): 20 for name in SERVED}
        for path, document in bmc.documents().items():
            if "Reading" in document:
                bmc.replies[path] = {**document, "Name": document["Name"].replace("%20", " ")}
        head = {"format": "faultwright/1", "substrate": "proxy", "setup": {"target": bmc.url}}
        head |= {"referee": "bmc-sensor-audit", "mode": "coverage", "config": "board.json", "gate": False}
        for name, body in {"phases": phases, "sweep": sweep}.items():
            (tmp_path / f"{name}.yaml").write_text(json.dumps({**head, name: body}))
        written = tmp_path / "scaffold.yaml"
        done = faultwright(
            "scaffold", "--config", tmp_path / "board.json", "--target", bmc.url, "--out", written
        )
        assert done.returncode == 0, done.err
        done = faultwright("run", "--json", *sorted(tmp_path.glob("*.yaml")))
    runs = {run["name"]: run for run in documents(done.out)}
    assert [each["outcome"] for each in runs["phases"]["phases"]] == ["failed", "passed", "passed", "failed"]
    assert runs["sweep"]["reason"] == "4 of 4 cases caught, with no false alarm"
    assert runs["sweep"]["scorecard"]["skipped"] == []
    assert "Riser 5 Temp" in written.read_text() and runs["scaffold"]["outcome"] == "passed"
