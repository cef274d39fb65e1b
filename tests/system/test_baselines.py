"""Tonight against last night."""

import json

import pytest

from support.bmc import Bmc, board
from support.processes import documents
from support.roll_call import CLEAN, FILES, PLUGIN, expecting, scenario

pytestmark = pytest.mark.needs_server


def test_a_real_board_is_compared_with_an_earlier_night(faultwright, tmp_path):
    (tmp_path / "board.json").write_text(board())
    head = {"format": "faultwright/1", "substrate": "proxy", "referee": "bmc-sensor-audit"}
    keys = {"mode": "coverage", "config": "board.json", "gate": False, "phases": [CLEAN]}
    (tmp_path / "nightly.yaml").write_text(json.dumps({**head, **keys}))
    with Bmc() as bmc:
        arguments = ("run", tmp_path / "nightly.yaml", "--lab", bmc.inventory(tmp_path), "--rig=sled")
        del bmc.readings["FAN0"]
        [last_night] = documents(faultwright(*arguments, "--json").out)
        bmc.readings, bmc.manager["FirmwareVersion"] = {"FAN0": 20, "INLET": 20}, "2.15"
        tonight = faultwright(*arguments, "--baseline", last_night["id"])
    assert tonight.returncode == 1
    for words in ("firmware: 2.15", "firmware 2.14: 1 new finding, 1 fixed", "new   P12V", "fixed FAN0"):
        assert words in tonight.out


def test_last_passed_is_of_the_same_scenario_and_rig(faultwright, tmp_path):
    (tmp_path / "lab.toml").write_text('[rigs.one]\ntiers = ["memory"]\n[rigs.two]\ntiers = ["memory"]\n')
    service = faultwright.up("--lab", tmp_path / "lab.toml", plugins=[PLUGIN])

    def night(*phases, rig="one", baseline="last-passed", **keys):
        text = scenario(*(phases or [CLEAN]), **{"name": "nightly", **keys})
        return service.finished(service.submit(text, FILES, rig=rig, baseline=baseline))

    failed = night(present="ab")
    assert failed["baseline"]["missing"] == "no run of this scenario has passed on rig one"
    passed = night(present="ab", baseline=failed["id"])
    assert (failed["outcome"], passed["outcome"]) == ("failed", "passed")
    assert night(rig="two")["baseline"]["missing"] and night(name="other")["baseline"]["missing"]
    again = night(present="ab")
    assert (again["outcome"], again["baseline"]["run"]) == ("passed", passed["id"])
    assert f"--baseline {again['id']}" in night(present="a")["baseline"]["missing"]
    worse = night(present="a", rig="two", baseline=passed["id"])
    assert [each["subject"] for each in worse["baseline"]["new"]] == ["b"]
    assert worse["baseline"]["differences"] == [
        "its rig was one",
        "it ran another scenario",
        "it had another setup",
    ]

    relapse = night(CLEAN, expecting({"remove": "c"}, exit=0), baseline=passed["id"])
    assert (relapse["baseline"]["run"], relapse["baseline"]["fixed_count"]) == (passed["id"], 1)
    assert relapse["outcome"] == "failed" and "c is absent" in relapse["reason"]

    refused = service.http.post(
        "/v1/runs", json={"scenario": scenario(CLEAN), "files": FILES, "baseline": "zz"}
    )
    assert refused.is_client_error and "the baseline is missing" in refused.text
