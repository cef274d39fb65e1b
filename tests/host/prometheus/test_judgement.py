"""Made-up scrapes, played out in virtual time by the real promtool."""

import math
from functools import partial

import pytest

from faultwright.vertical import UNNAMED, Refusal
from support import scrapes
from support.scrapes import NOW, capture, rule_file

FAN1, FAN2 = 'rpm{fan="fan1"}', 'rpm{fan="fan2"}'
WOBBLE = [6000, 6010, 5990, 6020, 5980]
HEALTHY = {FAN1: WOBBLE, FAN2: WOBBLE}
STOPPED = capture({**HEALTHY, FAN1: 0}, "Fan 1")


@pytest.fixture
def evaluate(tmp_path):
    return partial(scrapes.evaluate, tmp_path)


def times(answer):
    return {each.kind: each.after for each in answer.report.findings if not each.note}


def named(answer):
    return {(each.kind, each.subject) for each in answer.report.findings if not each.note}


def states(answer):
    return {each.name: each.state for each in answer.report.detectors}


def rising(first, step):
    return [first + n * step for n in range(5)]


def test_an_alert_fires_when_its_for_has_passed_in_virtual_time(evaluate):
    rules = rule_file(*({"expr": "rpm == 0", "for": each} for each in ("0s", "5m", "1h", "5h")))
    answer = evaluate(rules, capture(HEALTHY), STOPPED)
    assert (answer.exit_code, times(answer)) == (1, {"A0": 0, "A1": 300, "A2": 3600, "A3": 18000})
    assert answer.report.findings[1].text == 'A1{fan="fan1"} fired after 5m'
    assert answer.report.changes == ('rpm{fan="fan1"} went from about 6000 to 0',)


@pytest.mark.parametrize(
    ("group", "options", "after"),
    [
        ({"interval": "10m"}, {}, 600),
        ({}, {"evaluation_interval": "2m"}, 120),
        ({}, {"scrape_interval": "45s"}, 90),
    ],
)
def test_rules_are_evaluated_only_as_often_as_they_would_be_live(evaluate, group, options, after):
    rules = rule_file({"expr": "rpm == 0", "for": "1m"}, **group)
    assert times(evaluate(rules, capture(HEALTHY), STOPPED, **options)) == {"A0": after}


def test_a_range_of_one_scrape_interval_stays_silent_as_it_does_live(evaluate):
    states = capture({"errors_total": 0}), capture({"errors_total": rising(3, 3)}, "DIMM")
    rules = rule_file("increase(errors_total[1m]) > 0", "increase(errors_total[3m]) > 0")
    assert times(evaluate(rules, *states)) == {"A0": 0, "A1": 0}
    assert times(evaluate(rules, *states, scrape_interval="1m")) == {"A1": 0}


def test_a_healthy_machine_is_not_held_still(evaluate):
    series = {
        **HEALTHY,
        "idle_total": rising(500, 12),
        "untyped_faults": rising(7, 15),
        "now_seconds": rising(NOW, 1),
    }
    rules = rule_file(
        "abs(rate(idle_total[5m]) - 0.8) > 0.001 and on () vector(time()) > 300",
        "abs(deriv(untyped_faults[5m]) - 1) > 0.001",
        "changes(rpm[10m]) == 0",
        "rpm == rpm offset 5m",
        "abs(time() - now_seconds) > 20",
        "absent(rate(idle_total[5m]))",
    )
    answer = evaluate(rules, capture(series))
    assert (answer.exit_code, answer.report.checked) == (0, 6), answer.report.findings


def test_a_frozen_reading_stands_still(evaluate):
    frozen = capture({**HEALTHY, FAN1: 6000}, "Fan 1")
    answer = evaluate(rule_file("changes(rpm[10m]) == 0"), capture(HEALTHY), frozen)
    assert (named(answer), times(answer)) == ({("A0", "Fan 1")}, {"A0": 600})


def test_noise_on_equipment_sets_nothing_off(evaluate):
    later = {FAN1: 6000, FAN2: [6030, 6000, 6010, 5990, 6000], "load_seconds": 1}
    states = capture(HEALTHY, simulated=False), capture(later, "DIMM", simulated=False)
    assert evaluate(rule_file("changes(rpm[10m]) == 0", "rpm > 6025"), *states, only_new=True).exit_code == 0


def test_a_counter_at_rest_jumps_once_and_a_moving_one_never_does(evaluate):
    before = capture({"kills_total": 4, "bytes_total": rising(100, 15)})
    after = capture({"kills_total": 5, "bytes_total": rising(10**9, 30)}, "DIMM")
    rules = rule_file(
        "increase(kills_total[5m]) > 0",
        {"expr": "increase(kills_total[5m]) > 0", "for": "6m"},
        "rate(bytes_total[2m]) > 2.01",
        "rate(bytes_total[2m]) > 1.99",
    )
    assert times(evaluate(rules, before, after)) == {"A0": 0, "A3": 120}


def test_a_series_that_vanishes_is_absent_at_once(evaluate):
    rules = rule_file(f"absent({FAN1})", "rpm offset 10m unless rpm", "rpm < 1")
    answer = evaluate(rules, capture(HEALTHY), capture({FAN2: WOBBLE}, "Fan 1"))
    assert (times(answer), named(answer)) == ({"A0": 0, "A1": 0}, {("A0", "Fan 1"), ("A1", "Fan 1")})
    assert states(answer)["A2"] == "untouched"


def test_a_fault_that_clears_at_one_scrape_in_five_never_outlasts_a_for(evaluate):
    rules = rule_file({"expr": "failed == 2", "for": "5m"}, "failed == 2")
    states = capture({"failed": 0}), capture({"failed": [2, 2, 2, 2, 0]}, "Fan 1")
    for interval in ("15s", "30s", "1m"):
        assert times(evaluate(rules, *states, scrape_interval=interval)) == {"A1": 0}


def test_a_timestamp_ages_on_the_virtual_clock(evaluate):
    before = capture({"synced_timestamp_seconds": rising(NOW, 1), "boot_time_seconds": NOW - 10**6})
    after = capture({"synced_timestamp_seconds": NOW - 30, "boot_time_seconds": NOW - 10**6}, "DIMM")
    rules = rule_file("time() - synced_timestamp_seconds > 600", "time() - boot_time_seconds < 600")
    assert times(evaluate(rules, before, after)) == {"A0": 600}


@pytest.mark.parametrize(
    ("value", "expr"),
    [
        (math.nan, "x != x"),
        (math.inf, "x > 1e308"),
        (-5, "x == -5"),
        (1e-7, "x == 1e-7"),
        (1e21, "x == 1e21"),
    ],
)
def test_any_value_reaches_promtool(evaluate, value, expr):
    assert times(evaluate(rule_file(expr), capture({"x": 1}), capture({"x": value}, "DIMM"))) == {"A0": 0}


def test_labels_stay_text(evaluate):
    series = 'x{name="a, b=\\"{c}\\" \\\\ \\n é 🌀 \u2028 } 1E+00", job="own"}'
    rules = rule_file({"expr": 'x{exported_job="own", job="toy", env="p"} == 0', "labels": {"to": "\x85"}})
    answer = evaluate(rules, capture({series: 1}), capture({series: 0}, "Fan 1"), labels={"env": "p"})
    [finding] = answer.report.findings
    assert finding.subject == "Fan 1"
    assert 'name="a, b=\\"{c}\\" \\\\ \\n é 🌀 \u2028 } 1E+00", to="\x85"' in finding.text


def test_recording_rules_are_followed_in_any_order_of_groups(evaluate):
    rules = """
groups:
- {name: alerts, rules: [{alert: Slow, expr: "fan:slow > 0", for: 2m}, {alert: Meta, expr: 'ALERTS{alertname="Slow", alertstate="firing"}'}]}
- {name: records, rules: [{record: "fan:peak", expr: "max_over_time(rpm[1h])"}, {record: "fan:slow", expr: "fan:peak < bool 100"}]}
"""  # noqa: E501
    answer = evaluate(rules, capture(HEALTHY), STOPPED, only_new=True)
    assert (times(answer), named(answer)) == (
        {"Slow": 3720, "Meta": 3720},
        {("Slow", "Fan 1"), ("Meta", "Fan 1")},
    )


def test_an_alert_names_only_what_its_labels_lead_to(evaluate):
    rest = {'info{host="h"}': 1, 'label{fan="fan1", slot="A"}': 1, 'temp{probe="t"}': 40}
    rules = rule_file(
        "(rpm == 0) * on (instance) group_left (host) info",
        "(rpm == 0) * on (fan) group_left (slot) label",
        'max by (part) (label_replace(rpm == 0, "part", "$1", "fan", "(.*)"))',
        "count(rpm > 0) < 2",
        "rpm > 0 and on () rpm == 0",
    )
    answer = evaluate(rules, capture(HEALTHY | rest), capture({**HEALTHY, FAN1: 0, **rest}, "Fan 1"))
    expected = ["Fan 1", "Fan 1", "Fan 1", UNNAMED, "Fan 2"]
    assert named(answer) == {(f"A{n}", subject) for n, subject in enumerate(expected)}


def test_a_sum_names_a_part_that_is_alone_of_its_kind(evaluate):
    def cpu(user):
        return {'cpu_total{mode="user"}': rising(0, user), 'cpu_total{mode="irq"}': rising(0, 1)}

    answer = evaluate(
        rule_file("sum(rate(cpu_total[5m])) > 0.9"), capture(cpu(1)), capture(cpu(14), "processors")
    )
    assert named(answer) == {("A0", "processors")}


def test_a_rollup_or_a_failed_scrape_names_no_part(evaluate):
    rules = rule_file("health > 0", "up == 0", f"absent({FAN1})")
    before = capture({**HEALTHY, "health": 0})
    for after in (
        capture({**HEALTHY, "health": 2}, "DIMM"),
        capture({**HEALTHY, FAN1: 0, "health": 2}, "Fan 1"),
    ):
        assert named(evaluate(rules, before, after)) == {("A0", UNNAMED)}
    assert named(evaluate(rules, before, capture({}, "Fan 1", up=0))) == {("A1", UNNAMED), ("A2", UNNAMED)}
    stopped = capture({}, "exporter", up=0, stopped=True)
    assert ("A1", "exporter") in named(evaluate(rules, before, stopped))


def test_each_standing_fault_keeps_its_own_alert_and_only_the_latest_has_a_time(evaluate):
    both = capture({FAN1: 0, FAN2: 0}, "Fan 1", "Fan 2")
    findings = evaluate(rule_file("rpm == 0"), capture(HEALTHY), STOPPED, both).report.findings
    assert {each.subject: each.after for each in findings} == {"Fan 1": None, "Fan 2": 0}
    at_once = evaluate(rule_file("rpm == 0"), capture(HEALTHY), both)
    assert named(at_once) == {("A0", "Fan 1"), ("A0", "Fan 2")}


def test_an_alert_that_clears_after_the_undo_is_no_finding(evaluate):
    rules = rule_file("min_over_time(rpm[10m]) == 0")
    assert evaluate(rules, capture(HEALTHY), STOPPED, capture(HEALTHY)).exit_code == 0


def test_what_fired_before_the_fault_is_not_credited_to_it(evaluate):
    rules = rule_file("vector(1)", {"expr": "rpm < 7000", "for": "1h"})
    assert len(evaluate(rules, capture(HEALTHY)).report.findings) == 3
    assert evaluate(rules, capture(HEALTHY), STOPPED, only_new=True).exit_code == 0


def test_a_silent_rule_says_why(evaluate):
    rules = rule_file(
        "rpm == 1 or nothing > 0",
        "rpm == 0 and nothing > 0",
        'rpm{job="node"} == 0',
        "other > 5",
        {"expr": "rpm == 0", "for": "2d"},
        f"absent({FAN1})",
    )
    answer = evaluate(
        rules, capture({**HEALTHY, "other": 1}), capture({**HEALTHY, FAN1: 0, "other": 1}, "Fan 1")
    )
    assert [(each.state, each.detail) for each in answer.report.detectors] == [
        ("moved", 'rpm{fan="fan1"} went from about 6000 to 0'),
        ("no_series", "there is no nothing"),
        ("no_series", """there is no rpm{job="node"}: the job is 'toy'"""),
        ("untouched", "no fault here moves what it reads"),
        ("untested", "it needs 2d, and the horizon is 1d"),
        ("untouched", "no fault here moves what it reads"),
    ]
    assert (answer.exit_code, answer.report.checked) == (0, 3)
    assert [each.advice for each in answer.report.detectors if each.advice] == [
        """selects job="node", and here the job is 'toy'. The option `job` sets that"""
    ]


def test_more_alerts_than_one_query_could_hold_are_all_read(evaluate):
    def fans(value):
        return {f'rpm{{fan="{n}"}}': value for n in range(120)}

    answer = evaluate(
        rule_file({"expr": "rpm == 0", "for": "30m"}), capture(fans(1)), capture(fans(0), "Fan 1")
    )
    assert [each.after for each in answer.report.findings] == [1800] * 120


def test_a_rule_that_fails_to_evaluate_gives_no_verdict_and_its_place(evaluate):
    rules = rule_file("rpm == 0", "rpm + on () rpm")
    with pytest.raises(Refusal, match=r"mine.yml:5:5: the rule A1 fails to evaluate: .*duplicate series"):
        evaluate(rules, capture(HEALTHY), STOPPED)


@pytest.mark.parametrize(
    "said", ["", "  SUCCESS", "FAILED:\n got: nil", 'got: {faultwright_rule="0"} 1.8E+03']
)
def test_a_promtool_that_evaluates_nothing_gives_no_verdict(evaluate, monkeypatch, said):
    monkeypatch.setattr(scrapes, "calling", lambda _: lambda commands: [scrapes.Output(1, "", said)])
    with pytest.raises(Refusal, match="promtool did not evaluate the rules"):
        evaluate(rule_file("rpm == 0"), capture(HEALTHY), STOPPED)


def test_a_fault_with_no_capture_before_it_gives_no_verdict(evaluate):
    with pytest.raises(Refusal, match="none of the captures is from before the fault"):
        evaluate(rule_file("rpm == 0"), STOPPED)


def test_rules_that_read_alerts_see_only_the_users_own(evaluate):
    rules = rule_file(
        'rpm == 0 and on () ALERTS{alertstate="firing", alertname="FaultwrightCanary"}',
        'rpm == 0 unless on () ALERTS{alertname!~"A."}',
        'rpm and ignoring (alertname, alertstate) ALERTS{alertname="A1", alertstate="firing"}',
    )
    assert times(evaluate(rules, capture(HEALTHY), STOPPED)) == {"A1": 0, "A2": 0}


def test_of_two_rules_with_one_name_the_silent_one_is_known(evaluate):
    rules = rule_file({"alert": "Fan", "expr": "rpm == 1"}, {"alert": "Fan", "expr": "rpm == 0"})
    report = evaluate(rules, capture(HEALTHY), STOPPED).report
    assert [each.state for each in report.detectors] == ["moved", "fired"]
    assert [each.text for each in report.findings] == ['Fan{fan="fan1"} fired at once']


@pytest.mark.parametrize(
    ("recorded", "alerting", "expr", "why"),
    [
        ("10m", "1m", "r == 0", "every 10m, so live it lapses after 5m"),
        ("1m", "1m", "delta(r[1m]) < 0", "its range of 1m may not hold two samples"),
        ("15s", "5m", "delta(r[2m]) < 0", "is read only every 5m"),
    ],
)
def test_groups_that_promtool_would_wrongly_keep_in_step_are_untested(
    evaluate, recorded, alerting, expr, why
):
    rules = f"""groups:
- {{name: a, interval: {recorded}, rules: [{{record: r, expr: rpm}}]}}
- {{name: b, interval: {alerting}, rules: [{{alert: A, expr: "{expr}"}}]}}"""
    answer = evaluate(rules, capture(HEALTHY), STOPPED)
    [detector] = answer.report.detectors
    assert (answer.exit_code, detector.state) == (0, "untested") and why in detector.detail


def test_a_counter_has_the_whole_horizon_to_reach_a_level(evaluate):
    states = capture({"errors_total": 0}), capture({"errors_total": rising(3, 3)}, "DIMM")
    assert times(evaluate(rule_file("errors_total > 1500"), *states, horizon="3h")) == {"A0": 7500}


def test_a_rule_that_is_too_large_for_promtool_is_untested_and_the_others_are_judged(evaluate):
    series = {f'load{{cpu="{n}"}}': 1 for n in range(8)}
    rules = rule_file("min_over_time((load > 0)[20m:500ms]) > 5", "rpm == 0")
    answer = evaluate(rules, capture(HEALTHY | series), capture({**HEALTHY, FAN1: 0, **series}, "Fan 1"))
    assert states(answer) == {"A0": "untested", "A1": "fired"}


def test_an_alert_whose_own_labels_blame_another_part_does_not_catch_this_one(evaluate):
    rules = rule_file({"expr": "rpm == 0", "labels": {"fan": "fan2"}})
    assert named(evaluate(rules, capture({FAN1: 1}), capture({FAN1: 0}, "Fan 1"))) == {("A0", UNNAMED)}


def test_an_alert_with_no_label_does_not_name_a_part_that_the_exporter_knows_by_name(evaluate):
    states = capture({**HEALTHY, "log_size": 0}), capture({**HEALTHY, "log_size": 1}, "Fan 1")
    assert named(evaluate(rule_file("log_size > 0"), *states)) == {("A0", UNNAMED)}


def test_an_outage_of_a_rig_s_exporter_is_not_put_down_to_a_case(evaluate):
    states = capture(HEALTHY, started_here=False), capture({}, "Fan 1", up=0, started_here=False)
    with pytest.raises(Refusal, match="the fault may not be the cause: refused"):
        evaluate(rule_file("up == 0"), *states, only_new=True)


def test_a_rule_is_not_called_dead_for_what_it_could_not_react_to(evaluate):
    rules = rule_file(
        "rpm offset 10m unless rpm", "other > 5 and on () rpm", 'health{status!="OK"}', "count(rpm) < 2"
    )
    rest = {"other": 1, 'health{status="OK"}': 0}
    answer = evaluate(rules, capture(HEALTHY | rest), capture({**HEALTHY, FAN1: 0, **rest}, "Fan 1"))
    assert set(states(answer).values()) == {"untouched"}


def test_a_group_s_query_offset_delays_its_alerts(evaluate):
    assert times(evaluate(rule_file("rpm == 0", query_offset="2m"), capture(HEALTHY), STOPPED)) == {"A0": 120}


def test_an_id_is_looked_up_only_in_its_own_family_of_metrics(evaluate):
    def state(level):
        return {'x_dimm_ok{id="0"}': level, 'x_dimm_ok{id="1"}': 1, 'x_fan_rpm{id="0", name="Fan 1"}': 9}

    answer = evaluate(rule_file("x_dimm_ok == 0"), capture(state(1)), capture(state(0), "DIMM"))
    assert named(answer) == {("A0", "DIMM")}
