"""Says what became of an alerting rule in one judgement, and why if it did not fire."""

import json
from dataclasses import replace

from faultwright.vertical import Detector
from faultwright_host.prometheus.rules.alerts import AlertRule, RuleSet
from faultwright_host.prometheus.rules.expressions import Selector
from faultwright_host.prometheus.transition import Transition

_OPERATORS = {(False, False): "=", (True, False): "!=", (False, True): "=~", (True, True): "!~"}
_MOST_SERIES = 2
_LONGEST_CONDITION = 300


def fired(alert: AlertRule) -> Detector:
    return Detector(**_identity(alert), state="fired")


def untested(alert: AlertRule, why: str) -> Detector:
    return Detector(**_identity(alert), state="untested", detail=why)


def without_series(alert: AlertRule, rules: RuleSet, transition: Transition) -> Detector | None:
    """None if the exporter gives all that the rule needs."""
    if alert.obstacle or not (lacking := rules.lacking(alert, lambda each: _is_given(each, transition))):
        return None
    reasons = dict(_never_given(each, transition) for each in lacking)
    return Detector(
        **_identity(alert),
        state="no_series",
        detail="; ".join(list(reasons)[:_MOST_SERIES]),
        advice=next(iter(reasons.values())) if all(reasons.values()) else "",
    )


def silent(alert: AlertRule, transition: Transition) -> Detector:
    moved = dict.fromkeys(
        track.in_words()
        for selector in alert.selectors
        for track in transition.matching(selector)
        # A scrape that fails takes every series away, which says nothing of any one rule.
        if track.movement in selector.watches and not (track.movement == "gone" and transition.after.failed)
    )
    if not moved:
        return Detector(**_identity(alert), state="untouched", detail="no fault here moves what it reads")
    more = f", and {len(moved) - _MOST_SERIES} more series" if len(moved) > _MOST_SERIES else ""
    return Detector(**_identity(alert), state="moved", detail=", ".join(list(moved)[:_MOST_SERIES]) + more)


def _is_given(selector: Selector, transition: Transition) -> bool:
    """`health{status!="OK"}` matches nothing only for as long as the machine is healthy."""
    tracks = transition.named(selector.name or "")
    own = {name for each in tracks for name, _ in each.own_labels}
    kept = tuple(each for each in selector.matchers if not (each.negated and each.label in own))
    return bool(transition.matching(replace(selector, matchers=kept)))


def _never_given(selector: Selector, transition: Transition) -> tuple[str, str]:
    """The reason, and the advice if an option would cure it."""
    if not (namesakes := transition.named(selector.name or "")):
        return f"there is no {selector.name or selector.text}", ""
    words = f"there is no {selector.text}"
    for matcher in selector.matchers:
        values, label = sorted({each.labels.get(matcher.label, "") for each in namesakes}), matcher.label
        if any(map(matcher.matches, values)):
            continue
        has = (
            f"the {label} is {' or '.join(map(repr, values[:4]))}" if any(values) else f"there is no {label}"
        )
        if label not in transition.target and any(values):
            return f"{words}: {has}", ""
        option = label if label in ("job", "instance") else "labels"
        wanted = f"{label}{_OPERATORS[matcher.negated, matcher.is_regex]}{json.dumps(matcher.value)}"
        return f"{words}: {has}", f"selects {wanted}, and here {has}. The option `{option}` sets that"
    return words, ""


def _identity(alert: AlertRule) -> dict[str, str]:
    rule = alert.rule
    condition = " ".join(rule.expr.split())
    condition = condition if len(condition) <= _LONGEST_CONDITION else f"{condition[:_LONGEST_CONDITION]}…"
    waits = f" for {rule.keys['for']}" if rule.keys.get("for", "").strip("0smh") else ""
    return {"name": rule.name, "place": rule.place, "condition": condition + waits}
