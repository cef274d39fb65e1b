"""Rule files as users have them, and the place of each mistake."""

import textwrap

import pytest

from faultwright.vertical import Case, Refusal
from faultwright_host.prometheus.options import Options
from faultwright_host.prometheus.referee import PROMETHEUS
from faultwright_host.prometheus.rules.alerts import rule_set
from faultwright_host.prometheus.rules.files import read_rules
from support.scrapes import calling, rule_file

PLAIN = """\
groups:
- name: g
  interval: 30s
  rules:
  - alert: NO
    expr: 1
    for: 0
    labels: {level: 007}
    annotations:
"""
MANIFEST = "apiVersion: monitoring.coreos.com/v1\nkind: PrometheusRule\nmetadata: {name: x}\nspec:\n"
MANIFEST += textwrap.indent(PLAIN + "  partial_response_strategy: warn\n", "  ")


def rules_in(path):
    return [each for rules in read_rules([str(path)]).values() for each in rules]


def load(folder, text):
    (file := folder / "mine.yml").write_bytes(text if isinstance(text, bytes) else text.encode())
    PROMETHEUS.check_configs(Case("rules", Options(), (str(file),), (), folder), calling(folder))
    return rules_in(file)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        MANIFEST,
        f"---\nkind: Service\nspec: {{ports: []}}\n---\n{MANIFEST}---\n",
        "kind: List\nitems:\n- " + textwrap.indent(MANIFEST, "  ").lstrip(),
    ],
    ids=["plain", "windows", "manifest", "several", "list"],
)
def test_each_form_gives_the_same_rules(tmp_path, text):
    [rule] = load(tmp_path, text)
    assert rule.keys == {"alert": "NO", "expr": "1", "for": "0", "labels": {"level": "007"}}
    assert rule.group.keys == {"name": "g", "interval": "30s"}


def test_a_folder_gives_its_rule_files_and_skips_prometheus_s_other_files(tmp_path):
    texts = {
        "b.yaml": PLAIN,
        "a/x.rules": MANIFEST,
        "t.yml": "rule_files: []\ntests: []",
        "README": "",
        ".c.yml": "[",
    }
    texts |= {"none.yml": "null", "no-groups.json": "{}", "dashboards.yaml": "kind: " + "x" * 2**20}
    (tmp_path / "a").mkdir()
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    assert [each.place for each in rules_in(tmp_path)] == [
        f"{tmp_path}/a/x.rules:9:7",
        f"{tmp_path}/b.yaml:5:5",
    ]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (
            rule_file("a", "rate(b[5m] > 1"),
            r":5:5: Prometheus would not load this: could not parse expression",
        ),
        (rule_file("a", {"expr": "b", "for": "5 min"}), r':5:5: .*"5 min"'),
        (rule_file("a", {"expr": "b", "annotations": {"s": "{{ $nope }}"}}), r":5:5: .*undefined variable"),
        (rule_file("a", {"expr": "b", "labels": {"a-b": "c"}}), r":5:5: .*invalid label name"),
        (rule_file("a", {"record": "r", "expr": "b", "for": "1m"}), r":5:5: .*'for'"),
        (rule_file("a", interval="soon"), r':2:3: .*"soon"'),
        (rule_file("a") + '\n- name: "g"\n  rules: [{alert: B, expr: b}]', r":5:3: .*repeated"),
        (rule_file("a") + '\n- name: "g"', r":5:3: .*repeated"),
        (MANIFEST.replace("expr: 1", "expr: 1 +"), r":9:7: .*could not parse"),
        (rule_file({"expr": "a", "fro": "5m"}), r":4:\d+: unknown key 'fro'. Did you mean 'for'"),
        (PLAIN.replace("    expr: 1\n", ""), r":5:5: 'expr' is missing"),
        (PLAIN.replace("alert: NO", "alert: ''"), r":5:5: a rule needs either 'alert' or 'record'"),
        (PLAIN + "---\n" + PLAIN, r":11:1: Prometheus reads only the first document"),
        (PLAIN.replace("  - alert", "\t- alert"), r":5:1: .*a tab cannot indent"),
        ("- alert: A\n  expr: a", r":1:1: .*mapping"),
        ("rule_files: [a.yml]\nscrape_configs: []", r":1:1: this is Prometheus's own config"),
        (rule_file({"record": "r", "expr": "a"}), r": there is no alerting rule"),
        ("", r": there is no alerting rule"),
    ],
)
def test_a_file_that_prometheus_would_not_load_is_refused_with_its_place(tmp_path, text, error):
    with pytest.raises(Refusal, match=rf"mine\.yml{error}"):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("rules", "need"),
    [
        (["a"], 0),
        ([{"expr": "rate(a[5m] offset 1h) > 0", "for": "2m"}], 4020),
        (["max_over_time(rate(a[5m])[1h:1m] offset 10m)"], 4500),
        (
            [
                {"record": "r", "expr": "rate(a[1h])"},
                {"expr": "avg_over_time(r[1h])", "keep_firing_for": "1m"},
            ],
            7260,
        ),
        ([{"record": "r", "expr": "r offset 1m or a"}, "r"], 60),
        (["holt_winters(a[10m], 0.5, 0.5) > 0"], 600),
        (["some_later_function(a)"], None),
        (["(" * 5000 + "a" + ")" * 5000], None),
        (["rate(a[1e400])"], None),
        (['ALERTS{level="x"}', {"expr": "a", "for": "1h", "labels": {"level": "y"}}], 0),
        (["ALERTS"] * 400, None),
    ],
)
def test_a_rule_needs_the_time_of_its_ranges_offsets_and_waits(tmp_path, rules, need):
    (file := tmp_path / "r.yml").write_text(rule_file(*rules))
    alert = rule_set([str(file)]).alerts[0]
    assert (None if alert.obstacle else alert.need) == need
