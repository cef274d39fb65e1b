"""Chooses each rule's timeline, or says why virtual time cannot be trusted with the rule."""

import math

from faultwright.vertical import show_duration
from faultwright_host.prometheus.options import Options
from faultwright_host.prometheus.rules.alerts import AlertRule
from faultwright_host.prometheus.rules.expressions import Selector, seconds
from faultwright_host.prometheus.rules.files import Rule
from faultwright_host.prometheus.timeline import Timeline

_SHORTEST_STATE = 30 * 60
_SPARE_EVALUATIONS = 3
_LOOKBACK = 5 * 60
"""For how long Prometheus finds a series' latest sample."""


def timeline_for(alert: AlertRule, options: Options) -> Timeline | str:
    """It depends on this rule alone, so that no other can change its result. Like needs get the same one."""
    if alert.obstacle:
        return alert.obstacle
    limit, slowest = options.longest_need, max(_interval(each, options) for each in alert.chain)
    if max(alert.need, slowest) > limit:
        return (
            f"it needs {show_duration(max(alert.need, slowest))}, and the horizon is {show_duration(limit)}"
        )
    interval = round(options.scrape_interval * 1000)
    step = _up_to_multiple(slowest, interval)
    for selector, writer in alert.from_other_groups:
        if problem := _out_of_step(selector, _interval(writer, options), step / 1000):
            return f"{problem}. promtool evaluates all groups together, and would not show what that does"
    spare = (_SPARE_EVALUATIONS + len({each.group for each in alert.chain})) * step / 1000
    state = _SHORTEST_STATE
    while state < alert.need + spare:
        state *= 4
    longest = max(limit + spare, _SHORTEST_STATE)
    fault_at = _up_to_multiple(min(state, longest), step)
    # The evaluation before must not fall on the very millisecond of the first faulted sample.
    fault_at += step * (fault_at % (interval + 1) == step)
    faulted_for = _up_to_multiple(longest, step) if any(map(_reads_a_level, alert.selectors)) else fault_at
    return Timeline(interval, step, fault_at, fault_at + faulted_for)


def _interval(rule: Rule, options: Options) -> float:
    return seconds(rule.group.keys.get("interval")) or options.evaluation_interval


def _out_of_step(selector: Selector, interval: float, step: float) -> str | None:
    """For a series that another group writes every `interval`. A rate or a change takes two samples."""
    source = f"{selector.text} is written by another group every {show_duration(interval)}"
    if selector.range is None:
        return f"{source}, so live it lapses after 5m" if interval > _LOOKBACK else None
    if selector.range < 2 * interval:
        return f"{source}, so live its range of {show_duration(selector.range)} may not hold two samples"
    return f"{source}, and is read only every {show_duration(step)}" if selector.range < 2 * step else None


def _reads_a_level(selector: Selector) -> bool:
    """Nothing in `errors_total > 500` says how long a counter takes to get there."""
    is_counter = (selector.name or "").endswith(("_total", "_count"))
    return is_counter and selector.range is None and "value" in selector.watches


def _up_to_multiple(span: float, unit: int) -> int:
    """From seconds to milliseconds."""
    return math.ceil(span * 1000 / unit - 1e-9) * unit
