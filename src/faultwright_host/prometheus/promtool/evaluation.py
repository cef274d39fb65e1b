"""Has `promtool test rules` evaluate rules over a timeline, and reads the alerts from what it prints."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultwright.vertical import Arguments, Output, Refusal
from faultwright_host.prometheus.capture import spelt
from faultwright_host.prometheus.promtool.text import as_yaml, last_words
from faultwright_host.prometheus.rules.alerts import AlertRule
from faultwright_host.prometheus.rules.expressions import seconds
from faultwright_host.prometheus.rules.files import Group, Rule
from faultwright_host.prometheus.timeline import Timeline
from faultwright_host.prometheus.transition import Transition

_NUMBER = "faultwright_rule"
"""A label for alerting rules of the same name alone, since a rule that reads ALERTS can see it."""
_STARTED = "faultwright_started"
_CANARY = "faultwright_canary"
"""A series that begins with the fault. It is followed as an alert is, to show that this works."""
_FIRING = 'ALERTS{alertstate="firing"}'

_QUOTED = r'"(?>[^"\\]|\\.)*+"'
_LABEL = re.compile(rf"(\w+|{_QUOTED})=({_QUOTED})")
_SAMPLE = re.compile(rf'\{{((?>[^"}}]|{_QUOTED})*+)\}} (-?[\d.]+E[-+]\d+)')
_RULE_ERROR = re.compile(r"rule: (?P<name>.*?), time: \S+, err: (?P<cause>.*)")


@dataclass(frozen=True)
class Alert:
    rule: AlertRule
    labels: Mapping[str, str]
    after: float | None
    """The seconds from the fault until it fired. None if it was firing before, and still is at the end."""


class TooManySamples(Refusal):
    """promtool allows a query far fewer than Prometheus does."""

    def __init__(self, alerts: Sequence[AlertRule]) -> None:
        super().__init__("it reads more than promtool's limit of 10,000 samples at once")
        self.alerts = alerts


class Evaluation:
    """One call of `promtool test rules`, for the rules that share a timeline.

    The test expects nothing, so it fails, and promtool prints what it got: each alert, with its first second.
    """

    def __init__(self, timeline: Timeline, alerts: Sequence[AlertRule], transition: Transition) -> None:
        self._timeline, self._transition = timeline, transition
        self._alerts = alerts
        self._rules = sorted({rule for each in alerts for rule in each.chain}, key=lambda rule: rule.number)
        self._namesakes = Counter(each.name for each in self._rules if each.is_alert)

    def write(self, folder: Path, number: int) -> Arguments:
        timeline, transition = self._timeline, self._transition
        groups = self._groups()
        selectors = {each for alert in self._alerts for each in alert.selectors}
        tracks = {each for selector in selectors for each in transition.matching(selector)}
        series = [
            {
                "series": spelt("", [("__name__", each.name), *each.labels.items()]),
                "values": timeline.values(each, transition.after.scrapes[0].at),
            }
            for each in sorted(tracks, key=lambda each: (each.name, each.own_labels))
        ]
        query = {"expr": f"{_STARTED} or -{_FIRING}", "eval_time": f"{timeline.end}ms", "exp_samples": []}
        test = {
            "rule_files": [f"rules-{number}.yml"],
            "evaluation_interval": f"{timeline.step}ms",
            "group_eval_order": [each["name"] for each in groups],
            "tests": [
                {"interval": f"{timeline.spacing}ms", "input_series": series, "promql_expr_test": [query]}
            ],
        }
        (folder / f"rules-{number}.yml").write_text(as_yaml({"groups": groups}), encoding="utf-8")
        (folder / f"test-{number}.yml").write_text(as_yaml(test), encoding="utf-8")
        return ["test", "rules", f"test-{number}.yml"]

    def read(self, output: Output) -> list[Alert]:
        """Raises `Refusal` unless every rule was evaluated to the end."""
        said, fault_at = output.stderr + output.stdout, self._timeline.fault_at / 1000
        got = re.search(r"^\s*got: (.*)", said, re.MULTILINE)
        if failed := _RULE_ERROR.search(said[: got.start()] if got else said):
            raise self._failure(failed["name"], failed["cause"])
        samples = [
            (_labels(labels), float(value)) for labels, value in _SAMPLE.findall(got[1] if got else "")
        ]
        if [at for labels, at in samples if labels.get(_NUMBER) == _CANARY] != [fault_at]:
            raise Refusal(f"promtool did not evaluate the rules{last_words(output)}")
        known = {(each.rule.name, self._number(each.rule)): each for each in self._alerts}
        return [
            Alert(rule, labels, None if at < 0 else round(at - fault_at + _query_offset(rule), 3))
            for labels, at in samples
            if (rule := known.get((labels.pop("alertname", ""), labels.pop(_NUMBER, None))))
        ]

    def _failure(self, name: str, cause: str) -> Refusal:
        rules = [each for each in self._rules if each.name == name]
        if "too many samples" in cause:
            if affected := [each for each in self._alerts if not set(rules).isdisjoint(each.chain)]:
                return TooManySamples(affected)
            return Refusal("more alerts fire at once than promtool can follow, which is about a thousand")
        places = " or ".join(each.place for each in rules)
        return Refusal(f"{places}{places and ': '}the rule {name} fails to evaluate: {cause}")

    def _number(self, rule: Rule) -> str | None:
        return str(rule.number) if rule.is_alert and self._namesakes[rule.name] > 1 else None

    def _for_evaluation(self, rule: Rule) -> dict[str, Any]:
        """Annotations cannot change whether an alert fires, and would be expanded at every step."""
        keys = _without(rule.keys, "annotations")
        number = self._number(rule)
        return keys | {"labels": {**keys.get("labels", {}), _NUMBER: number}} if number else keys

    def _groups(self) -> list[dict[str, Any]]:
        """Groups that record come first, so that the result does not depend on chance. Ours is last."""
        grouped = sorted(_grouped(self._rules), key=lambda each: all(rule.is_alert for rule in each[1]))
        step, fault_at = self._timeline.step, self._timeline.fault_at / 1000
        # A recording rule carries each first time forward, since a subquery over them all may be too large.
        now, before = (f"({_FIRING}{offset} or {_CANARY}{offset})" for offset in ("", f" offset {step}ms"))
        began = f"timestamp({now} unless {before}) >= {fault_at}"
        ours = [
            {"record": _CANARY, "expr": f"vector(time()) >= {fault_at}", "labels": {_NUMBER: _CANARY}},
            {"record": _STARTED, "expr": f"last_over_time({_STARTED}[{2 * step}ms]) or ({began})"},
        ]
        theirs = (
            {
                **_without(group.keys, "query_offset"),
                "name": f"group {position}",
                "rules": [self._for_evaluation(each) for each in rules],
            }
            for position, (group, rules) in enumerate(grouped)
        )
        return [*theirs, {"name": "faultwright", "rules": ours}]


def _query_offset(alert: AlertRule) -> float:
    """It only delays the alert. promtool would also date it back, to where it cannot be followed."""
    return max(seconds(each.group.keys.get("query_offset")) for each in alert.chain)


def _without(keys: Mapping[str, Any], left_out: str) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if key != left_out}


def _grouped(rules: Iterable[Rule]) -> list[tuple[Group, list[Rule]]]:
    groups: dict[Group, list[Rule]] = defaultdict(list)
    for rule in rules:
        groups[rule.group].append(rule)
    return list(groups.items())


def _labels(text: str) -> dict[str, str]:
    """Go's escapes are all Python's too."""
    labels = {
        ast.literal_eval(name) if name[0] == '"' else name: ast.literal_eval(value)
        for name, value in _LABEL.findall(text)
    }
    return {name: value for name, value in labels.items() if name not in ("__name__", "alertstate")}
