"""`grade prometheus` on rules that others wrote, and on our own."""

import json
import re
import shlex
from pathlib import Path

import psutil
import pytest
from ruamel.yaml import YAML

from faultwright.system.evidence import Evidence
from faultwright_host.prometheus.capture import Capture
from support import pages, scrapes
from support.host_sweep import OUR_RULES
from support.processes import alive, wait_for
from support.programs import IPMI_SENSORS, require

pytestmark = pytest.mark.needs_server

NOTHING = None
HOST_TABLE = {
    "overheat CPU0 temp": 300,
    "trip CPU0 temp": 300,
    "correctable_errors mc0": 0,
    "uncorrectable_errors mc0": 0,
    "take_down eth0": 120,
    "take_down sda1": 0,
    "trip front fan": NOTHING,
    "trip 12V rail": NOTHING,
    "overheat chipset temp": NOTHING,
    "remove CPU0 temp": NOTHING,
    "remove md0": NOTHING,
    "unreadable hwmon collector": NOTHING,
    "freeze CPU0 temp": NOTHING,
    "take_down node_exporter": NOTHING,
}
IPMI_TABLE = {
    "trip CPU Temp": 0,
    "trip Fan 1": 0,
    "health PS1 Status": 300,
    "unplug PS1 Status": 300,
    "flap PS1 Status": NOTHING,
    "warn CPU Temp": NOTHING,
    "disable Fan 1": NOTHING,
    "disable CPU Temp": NOTHING,
    "absent PS1 Status": NOTHING,
    "silence BMC": 300,
}


@pytest.fixture(autouse=True)
def programs():
    require("promtool"), require("prometheus-node-exporter")


def graded(faultwright, rules, table, *flags):
    """The scorecard of each of the table's faults on each of its entities, once it agrees with the table."""
    faults, entities = map(set, zip(*(each.split(" ", 1) for each in table), strict=True))
    chosen = [
        *(f"--fault={each}" for each in sorted(faults)),
        *(f"--entity={each}" for each in sorted(entities)),
    ]
    done = faultwright("grade", "prometheus", "--config", rules, "--json", *flags, *chosen)
    card = json.loads(done.out)["scorecard"]
    found = {
        f"{each['fault']} {each['entity']}": (each["result"], each.get("after")) for each in card["results"]
    }
    expected = {case: ("missed" if after is NOTHING else "caught", after) for case, after in table.items()}
    assert {case: found[case] for case in table} == expected
    assert (done.returncode, card["false_alarms"], card["incomplete"], card["baseline_alarms"]) == (
        1,
        0,
        0,
        [],
    )
    return {each["name"]: each for each in card["silent"]}


def test_the_public_host_rules_give_the_measured_table_and_show_their_dead_rule(faultwright, test_data):
    silent = graded(
        faultwright, test_data / "monitors/awesome-prometheus-alerts/node-exporter.yml", HOST_TABLE
    )
    dead = silent["HostNodeOvertemperatureAlarm"]
    assert [
        name for name, each in silent.items() if each["why"] == "moved" and "hwmon" in each["condition"]
    ] == [dead["name"]]
    assert re.match(
        r"node_hwmon_temp_crit_alarm_celsius\{.*\} went from 0 to 0\.001 \(trip CPU0", dead["detail"]
    )
    others = ("HostCpuIsUnderutilized", "HostSystemdServiceCrashed", "HostOutOfMemory")
    assert [silent[each]["why"] for each in others] == ["untested", "no_series", "untouched"]


def test_the_public_ipmi_rules_give_the_measured_table(faultwright, test_data):
    require("ipmi_sim"), require("prometheus-ipmi-exporter"), require(IPMI_SENSORS)
    rules = test_data / "monitors/awesome-prometheus-alerts/ipmi-exporter.yml"
    silent = graded(faultwright, rules, IPMI_TABLE, "--substrate=ipmi")
    assert silent["IpmiTemperatureSensorWarning"]["why"] == "moved"


def test_our_rules_catch_every_fault_across_a_kill_and_each_rule_is_needed(faultwright, tmp_path):
    first = faultwright.start("grade", "prometheus", "--config", OUR_RULES)
    first.until_it_says(r"\d+ caught")

    def exporters():
        children = psutil.Process(first.pid).children(recursive=True)
        return [each.pid for each in children if alive([each.pid]) and "node" in _name(each)]

    running = wait_for(exporters, "an exporter")
    first.kill()
    wait_for(lambda: not alive(running), "the exporters to end")
    done = faultwright("resume", "--json")
    card = json.loads(done.out)["scorecard"]
    assert (done.returncode, card["caught"], card["cases"]) == (0, card["planned"], card["planned"]), done.out
    assert (card["false_alarms"], card["silent"], card["baseline_alarms"]) == (0, [], [])
    assert len({(each["fault"], each["kind"]) for each in card["results"]}) >= 20

    stored, file = Evidence(faultwright.home / "evidence"), YAML(typ="safe").load(OUR_RULES)
    (work := tmp_path / "without").mkdir()
    for name in (rule["alert"] for group in file["groups"] for rule in group["rules"]):
        fewer = [
            {**each, "rules": [one for one in each["rules"] if one["alert"] != name]}
            for each in file["groups"]
        ]

        def is_missed(case, rules=json.dumps({"groups": fewer})):  # noqa: B008
            taken = (case["before_fault"], *case["captures"])
            captures = (Capture.model_validate_json(stored.get(each["digest"])) for each in taken)
            return scrapes.evaluate(work, rules, *captures, only_new=True).exit_code == 0

        assert any(is_missed(each) for each in card["results"] if each.get("detectors") == [name]), name


def _name(process):
    try:
        return process.name()
    except psutil.Error:
        return ""


def test_the_manual_leads_from_a_rule_file_to_a_check_in_ci(faultwright, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, rules, session, check, in_ci = (text for *_, text in pages.blocks_of("guides/alert-rules.md"))
    Path("rules.yml").write_text(rules)
    command, *shown = session.splitlines()
    done = faultwright(*shlex.split(command)[2:])
    assert done.returncode == 1 and Path("check.yaml").exists()
    assert [line for line in shown if line.removesuffix(" ...") not in done.out] == []
    Path("rules.yml").write_text(rules.replace("== 1", "> 0"))
    Path("check.yaml").write_text(check)
    assert faultwright(*shlex.split(in_ci)[1:]).returncode == 0
    assert (
        Path("rules.xml").read_text().count("<skipped") == 2
        and "FanStopped" in Path("rules.html").read_text()
    )
