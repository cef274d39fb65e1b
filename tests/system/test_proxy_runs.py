import json
from collections import Counter

import pytest

from faultwright_bmc.tiers.proxy import PROXY
from support.bmc import board, opener, sushy
from support.processes import documents

pytestmark = pytest.mark.needs_server


def test_a_run_through_the_proxy_keeps_its_fault_when_it_is_killed(faultwright, test_data, tmp_path):
    tree = test_data / "vendor-dumps/dell-idrac/redfish/v1"
    with sushy("sushy-static", tmp_path, "-m", tree) as dell, opener(PROXY, tmp_path) as proxy:
        entities = [each for each in proxy({"target": dell.url}).entities() if not each.part]
        times = Counter(each.name for each in entities)
        first, *others = [
            each.name for each in entities if each.presence == "reading" and times[each.name] == 1
        ]
        (tmp_path / "board.json").write_text(board([first, *others]))
        named = {"exit": 1, "findings": {"names": [first], "not_names": others}}
        scenario = {
            "format": "faultwright/1",
            "substrate": "proxy",
            "setup": {"target": dell.url},
            "referee": "bmc-sensor-audit",
            "mode": "coverage",
            "config": "board.json",
            "phases": [
                {"action": {"remove": first}, "captures": 5, "expect": {"referee": named}},
                {"action": {"undo": "last"}, "expect": {"referee": {"exit": 0}}},
            ],
        }
        (tmp_path / "scenario.yaml").write_text(json.dumps(scenario))
        killed = faultwright.start("run", tmp_path / "scenario.yaml")
        killed.until_it_says("capture 1")
        killed.sigkill()
        resumed = faultwright("resume", "--json")
    assert resumed.returncode == 0, resumed.err
    [document] = documents(resumed.out)
    assert [each["intents"] for each in document["injections"]] == [1]
    assert any("rebuilt the proxy substrate" in each["message"] for each in document["incidents"])
