"""Alert rules as a referee, walked through the lab host's real steps."""

import io
import json
import sys
from contextlib import closing
from pathlib import Path

import pytest

from faultwright.errors import FaultwrightError
from faultwright.reports import html, junit
from faultwright.scenario.planning.plan import compile_plan
from faultwright.syntax.located_errors import Document
from faultwright.vertical import Daemon
from faultwright_cli.output.scorecard import scorecard_lines
from support.postgres import reserve_port
from support.processes import alive, wait_for
from support.programs import require
from support.scrapes import rule_file, toy_exporter
from support.walker import Walk, open_host

pytestmark = pytest.mark.needs_server

FAN = rule_file({"alert": "Fan", "expr": "node_hwmon_fan_rpm == 0", "for": "15m"})
HEALTHY = {"expect": {"referee": {"exit": 0}}}
TOYS = {"substrate": "memory", "setup": {"entities": ["a", "b"]}}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    require("promtool"), require("prometheus-node-exporter")
    with open_host(tmp_path_factory.mktemp("host"), installed=True) as opened:
        yield opened


def scenario(options=None, **keys):
    referee = {"name": "prometheus", "options": options or {}}
    head = {"format": "faultwright/1", "substrate": "host", "referee": referee, "config": "rules.yml"}
    return json.dumps(head | keys)


def walk(host, rules, rejudges=None, rig=None, **keys):
    return Walk.of(host, scenario(**keys), {"rules.yml": rules}, rejudges=rejudges, rig=rig)


def described(tmp_path, *habits):
    (file := tmp_path / "toy.toml").write_text(toy_exporter(*habits))
    return {"exporter": str(file)}


def results(run):
    assert run.scorecard, run.reason
    return [(each.entity, each.why or each.result, each.after) for each in run.scorecard.results]


def fan_phases(**expected):
    findings = {"kind": "Fan", "names": ["front fan"], "only": True}
    fault = {
        "action": {"trip": "front fan"},
        "expect": {"referee": {"exit": 1, "findings": findings, **expected}},
    }
    return [HEALTHY, fault, {"action": {"undo": "last"}, **HEALTHY}]


def test_within_takes_a_virtual_time_and_a_rejudge_needs_no_exporter(host):
    run = (first := walk(host, FAN, phases=fan_phases(within="15m"))).finish()
    assert (run.outcome, [each.seconds for each in run.phases[1].detections]) == ("passed", [900])
    assert b"detected at capture 2 (in virtual time)" in html.render([run])
    late = walk(host, FAN, first, phases=fan_phases(within="14m59s")).finish()
    assert (late.outcome, late.reason) == (
        "failed",
        "phase 2: within: expected an alarm within 14m59s; observed after 15m",
    )


def test_a_sweep_scores_times_silent_rules_and_the_baseline(host):
    rules = (
        FAN
        + "\n"
        + rule_file("vector(1)", "node_hwmon_fan_rpm < 9000", "node_hwmon_fan_alarm > 1").partition(
            "rules:\n"
        )[2]
    )
    sweep = {"faults": ["trip", "freeze"], "entities": "front fan"}
    run = (first := walk(host, rules, sweep=sweep)).finish()
    card = run.scorecard
    assert (run.outcome, results(run)) == (
        "failed",
        [("front fan", "caught", 900), ("front fan", "silent", None)],
    )
    assert 'It was shown: node_hwmon_fan_rpm{chip="' in card.results[1].detail
    assert [each.kind for each in card.baseline_alarms[0].findings] == ["A0", "A1", "A1"]
    [silent] = card.silent
    assert (silent.name, silent.place, silent.why) == ("A2", "rules.yml:7:5", "moved")
    assert silent.detail.endswith("went from 0 to 1 (trip front fan, from 5362 to 0)")
    assert all(words in html.render([run]).decode() for words in ("It may be dead", "15m", "A0 is firing"))
    assert "no case set it off (moved)" in junit.render([run]).decode()
    strict = walk(host, rules, first, sweep={**sweep, "within": "10m"}).finish()
    assert results(strict) == [("front fan", "late", 900), ("front fan", "silent", None)]


def test_a_wrong_job_is_the_first_thing_that_the_scorecard_says(host):
    rules = rule_file(*(f'{name}{{job="nodes"}} == 0' for name in ("up", "node_hwmon_fan_rpm")))
    run = walk(host, rules, sweep={"faults": "trip", "entities": "front fan"}).finish()
    advice = (
        "2 rules could not fire. Each selects job=\"nodes\", and here the job is 'node'. The option `job`"
    )
    assert advice in next(filter(None, scorecard_lines(run.scorecard, io.StringIO())))
    assert "2 rules could not fire" in html.render([run]).decode()


def test_a_worker_that_restarts_between_the_captures_gives_the_same_times(host):
    rules = rule_file(
        "rate(node_network_receive_errs_total[5m]) > 1000", "increase(node_vmstat_oom_kill[5m]) > 0"
    )
    phases = [
        HEALTHY,
        {"action": [{"receive_errors": "eth0"}, {"oom_kill": "memory"}], "expect": {"referee": {"exit": 1}}},
    ]
    steady = walk(host, rules, phases=phases).finish()
    disturbed = walk(host, rules, phases=phases).until("phase-2/capture-1").restart().finish()
    assert steady.phases[1].judgements[0].findings == disturbed.phases[1].judgements[0].findings != []


def test_an_exporter_that_keeps_the_series_of_a_removed_part_is_found_out(host, tmp_path):
    rules, sweep = rule_file("level offset 5m unless level"), {"faults": "remove", "entities": "a"}
    for habits, result in ([], ("a", "caught", 0)), (["sticky"], ("a", "not_shown", None)):
        assert results(
            walk(host, rules, options=described(tmp_path, *habits), sweep=sweep, **TOYS).finish()
        ) == [result]
    assert not alive(int(each.read_text()) for each in host.folder.rglob("pid"))


def test_what_an_earlier_case_left_in_a_counter_is_not_credited_to_the_next(host, tmp_path):
    sweep = {"faults": [{"set": {"to": 0}}, {"set": {"to": 5}}], "entities": "a"}
    keys = {"options": described(tmp_path, "counting"), "sweep": sweep, "on_mismatch": "stop", **TOYS}
    run = walk(host, rule_file("low_total > 0", "increase(low_total[5m]) > 0"), **keys).finish()
    assert results(run)[1] == ("a", "silent", None)


def test_a_rig_s_running_exporter_is_scraped_and_left_running(tmp_path):
    require("promtool")
    with closing(reserve_port()) as reserved:
        port = reserved.getsockname()[1]
    script = Path(__file__).parents[2] / "support/toy_exporter.py"
    (lab := tmp_path / "lab.toml").write_text(
        '[templates.t]\ntiers = ["memory"]\n'
        f'exporter = "http://127.0.0.1:{port}/metrics?target={{{{address}}}}"\n[rigs.r]\ntemplate = "t"\n'
    )
    with (
        closing(Daemon([sys.executable, script, "127.0.0.1", str(port), ""], tmp_path)) as exporter,
        open_host(tmp_path, inventory=lab, installed=True) as host,
    ):
        wait_for(lambda: port in exporter.listens_on())
        sweep = {"faults": [{"set": {"to": 0}}]}
        run = walk(host, rule_file('level{job="exporter"} == 0'), rig="r", sweep=sweep, **TOYS).finish()
        assert (run.outcome, results(run)) == ("passed", [("a", "caught", 0), ("b", "caught", 0)])
        assert exporter.status() is None


REDFISH_EXPORTER = """
import sys, threading, prometheus_client, redfish
from prometheus_client.core import GaugeMetricFamily
port, address, username, password, cafile = sys.argv[1:]
client = redfish.redfish_client(address, username, password, cafile=cafile)
client.login()
class Fans:
    def collect(self):
        health = GaugeMetricFamily("fan_healthy", "", labels=["name"])
        for chassis in client.get("/redfish/v1/Chassis").dict["Members"]:
            for fan in client.get(chassis["@odata.id"] + "/Thermal").dict.get("Fans", []):
                health.add_metric([fan["Name"]], fan["Status"]["Health"] == "OK")
        yield health
prometheus_client.REGISTRY.register(Fans())
prometheus_client.start_http_server(int(port), "127.0.0.1")
threading.Event().wait()
"""


def test_a_redfish_exporter_made_of_others_libraries_reads_the_mock(host, tmp_path):
    (tmp_path / "fans.py").write_text(REDFISH_EXPORTER)
    arguments = ["{here}/fans.py", "{listen_port}", "{address}", "{username}", "{password}", "{cafile}"]
    (file := tmp_path / "fans.toml").write_text(
        f"executable = {json.dumps(sys.executable)}\narguments = {json.dumps(arguments)}"
    )
    sweep = {"faults": "health", "entities": ["Fan 1", "DIMM A1"]}
    keys = {"substrate": "mock", "setup": {"server": True}, "on_mismatch": "stop", "sweep": sweep}
    run = walk(host, rule_file("fan_healthy == 0"), options={"exporter": str(file)}, **keys).finish()
    assert results(run) == [("Fan 1", "caught", 0), ("DIMM A1", "never_fetched", None)]


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        (rule_file("up ==== 0"), "rules.yml:4:5: Prometheus would not load this"),
        (
            rule_file("node_hwmon_fan_rpm + on () node_hwmon_fan_rpm"),
            "rules.yml:4:5: the rule A0 fails to evaluate",
        ),
    ],
)
def test_a_bad_rule_is_exit_2_with_its_place_before_any_fault(host, rules, reason):
    run = walk(host, rules, sweep={"faults": "trip"}).finish()
    assert (run.outcome, run.scorecard) == ("incomplete", None)
    assert reason in run.reason


def test_a_rule_that_fails_only_under_a_fault_leaves_the_sweep_incomplete(host):
    rules = rule_file("up + on () (node_hwmon_fan_rpm and on () node_hwmon_fan_alarm > 0)")
    run = walk(host, rules, sweep={"faults": "trip", "entities": "front fan"}).finish()
    assert (run.outcome, run.scorecard.silent) == ("incomplete", [])
    assert "rules.yml:4:5: the rule A0 fails to evaluate" in run.reason


def test_silence_from_rules_that_could_never_fire_proves_nothing(host):
    run = walk(host, rule_file("nothing > 0", {"expr": "up", "for": "2d"}), phases=[HEALTHY]).finish()
    assert (run.outcome, "the referee judged nothing" in run.reason) == ("incomplete", True)


@pytest.mark.parametrize(
    ("substrate", "have", "hint"),
    [
        ("host", ["prometheus-node-exporter"], "apt-get install prometheus"),
        ("host", ["promtool"], "apt-get install prometheus-node-exporter"),
        ("ipmi", ["promtool", "prometheus-ipmi-exporter"], "apt-get install openipmi"),
        ("ipmi", ["promtool", "ipmi_sim"], "apt-get install prometheus-ipmi-exporter"),
    ],
)
def test_a_missing_program_is_refused_first_with_its_package(
    host, tmp_path, monkeypatch, substrate, have, hint
):
    for name in have:
        (tmp_path / name).symlink_to(require(name))
    monkeypatch.setenv("PATH", str(tmp_path))
    run = (walked := walk(host, FAN, substrate=substrate, sweep={"faults": "trip"})).finish()
    assert (run.outcome, walked.paths) == ("incomplete", ["prepare"])
    assert hint in run.reason.replace(" --no-install-recommends", "")


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        (
            {
                "phases": [
                    HEALTHY,
                    {**fan_phases(within="1m")[1], "action": {"drive": {"entity": "x", "values": [1]}}},
                ]
            },
            "there is no one time",
        ),
        ({"phases": fan_phases()[1:]}, "Start with a phase with no action"),
        ({"phases": fan_phases(within="10 mins")}, "'10 mins' is not a duration"),
        ({"phases": [{"expect": {"referee": {"exit": 0, "within": "1m"}}}]}, "this expects none"),
        ({"phases": [HEALTHY], "options": {"exporter": "/x.toml"}}, "'exporter' works in a local run only"),
        ({"phases": [HEALTHY], "options": {"labels": {"a-b": "c"}}}, "'a-b' cannot be a label's name"),
        (
            {"sweep": {"faults": "trip", "within": "1m"}, "referee": "bmc-sensor-audit"},
            "not judged in virtual time",
        ),
    ],
)
def test_a_scenario_that_could_not_be_judged_is_refused(host, keys, error):
    with pytest.raises(FaultwrightError, match=error):
        compile_plan(Document.of(scenario(**keys).encode(), "s.yaml"), host.catalog, Path, trusted=False)


def test_an_alert_s_name_is_not_taken_for_an_entity_that_could_never_be_flagged(host):
    run = walk(host, FAN, phases=[{"expect": {"referee": {"findings": {"not_names": ["Fan"]}}}}]).finish()
    assert (run.outcome, "no entity named 'Fan'" in run.reason) == ("incomplete", True)


def test_an_exporter_that_loses_its_memory_in_a_crash_does_not_turn_a_miss_into_a_catch(host, tmp_path):
    phases = [HEALTHY, {"action": {"remove": "a"}, "expect": {"referee": {"exit": 1}}}]
    keys = {"options": described(tmp_path, "sticky"), "phases": phases, **TOYS}
    run = (
        walk(host, rule_file("level offset 5m unless level"), **keys)
        .until("phase-2/capture-1")
        .restart()
        .finish()
    )
    assert (run.outcome, "was started again between the captures" in run.reason) == ("incomplete", True)


def test_on_equipment_a_catch_that_is_only_inferred_must_clear_on_the_undo(tmp_path):
    require("promtool")
    (plugin := tmp_path / "bench.py").write_text(
        "from dataclasses import replace\n"
        "from faultwright.plugins.builtin.memory_tier import MEMORY\n"
        "from faultwright.vertical import Vertical\n"
        "tier = replace(MEMORY, name='bench', self_contained=False)\n"
        "vertical = Vertical(name='bench', version='1', tiers=[tier])\n"
    )
    options = {**described(tmp_path, "counting", "nameless"), "spacing": "1ms"}
    keys = {**TOYS, "substrate": "bench", "sweep": {"faults": [{"set": {"to": 0}}], "entities": "a"}}
    with open_host(tmp_path, plugin, installed=True) as host:
        run = (first := walk(host, rule_file("level == 0"), options=options, **keys)).finish()
        assert (results(run), run.scorecard.results[0].inferred) == ([("a", "caught", 0)], True)
        # For all that the captures show, something else has added to this counter.
        stays = walk(host, rule_file("increase(low_total[5m]) > 0"), first, options=options, **keys).finish()
        assert (stays.outcome, results(stays)) == ("incomplete", [("a", "incomplete", None)])
