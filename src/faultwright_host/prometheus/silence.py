"""Says what became of an alerting rule in one judgement, and why if it did not fire."""

from faultwright.vertical import Detector
from faultwright_host.prometheus.rules.alerts import AlertRule, RuleSet
from faultwright_host.prometheus.rules.expressions import Selector
from faultwright_host.prometheus.transition import Transition

_MOST_SERIES = 2
_LONGEST_CONDITION = 300


def fired(alert: AlertRule) -> Detector:
    return Detector(**_identity(alert), state="fired")


def untested(alert: AlertRule, why: str) -> Detector:
    return Detector(**_identity(alert), state="untested", detail=why)


def silent(alert: AlertRule, rules: RuleSet, transition: Transition) -> Detector:
    if lacking := rules.lacking(alert, lambda selector: bool(transition.matching(selector))):
        reasons = dict.fromkeys(_never_given(each, transition) for each in lacking)
        return Detector(**_identity(alert), state="no_series", detail="; ".join(list(reasons)[:_MOST_SERIES]))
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


def _never_given(selector: Selector, transition: Transition) -> str:
    if not (namesakes := transition.named(selector.name or "")):
        return f"there is no {selector.name or selector.text}"
    words = f"there is no {selector.text}"
    for matcher in selector.matchers:
        values = sorted({each.labels.get(matcher.label, "") for each in namesakes})
        if not any(map(matcher.matches, values)):
            label = matcher.label
            has = (
                f"Its {label} is {' or '.join(map(repr, values[:4]))}"
                if any(values)
                else f"It has no {label}"
            )
            option = label if label in ("job", "instance") else "labels"
            settable = label in transition.target or not any(values)
            return f"{words}. {has}" + (f". The option `{option}` sets that" if settable else "")
    return words


def _identity(alert: AlertRule) -> dict[str, str]:
    rule = alert.rule
    condition = " ".join(rule.expr.split())
    condition = condition if len(condition) <= _LONGEST_CONDITION else f"{condition[:_LONGEST_CONDITION]}…"
    waits = f" for {rule.keys['for']}" if rule.keys.get("for", "").strip("0smh") else ""
    return {"name": rule.name, "place": rule.place, "condition": condition + waits}
