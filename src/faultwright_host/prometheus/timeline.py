"""Plays a transition out in virtual time: the state before the fault, and then the state after it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from faultwright_host.prometheus.courses import Course, is_unix_time
from faultwright_host.prometheus.options import Options
from faultwright_host.prometheus.rules.alerts import AlertRule
from faultwright_host.prometheus.rules.expressions import seconds
from faultwright_host.prometheus.transition import Track

_SHORTEST_STATE = 30 * 60_000
_SPARE_EVALUATIONS = 3
_ORDER = (0, 1, 2, 3, 4, 2, 4)
"""The scrapes that a gauge repeats. No usual range or offset is a multiple of seven scrapes."""


@dataclass(frozen=True)
class Timeline:
    """Times are in milliseconds. It depends on one rule alone, so other rules cannot change its result."""

    scrape_interval: int
    step: int
    """From one evaluation to the next."""
    fault_at: int
    """The first evaluation that sees the fault. Each state lasts this long."""

    @classmethod
    def for_rule(cls, alert: AlertRule, options: Options) -> Self | None:
        """None if the rule needs more than the horizon. Rules with like needs share one timeline."""
        if alert.need is None or alert.need > options.longest_need:
            return None
        interval = round(options.scrape_interval * 1000)
        slowest = max(
            seconds(each.group.keys.get("interval")) or options.evaluation_interval for each in alert.chain
        )
        if slowest > options.longest_need:
            return None
        step = _up_to_multiple(slowest * 1000, interval)
        spare = (_SPARE_EVALUATIONS + len({each.group for each in alert.chain})) * step
        state = _SHORTEST_STATE
        while state < alert.need * 1000 + spare:
            state *= 4
        state = _up_to_multiple(max(min(state, options.longest_need * 1000 + spare), _SHORTEST_STATE), step)
        # The evaluation before must not fall on the very millisecond of the first faulted sample.
        return cls(interval, step, state + step * (state % (interval + 1) == step))

    @property
    def spacing(self) -> int:
        """Of the samples. If they fell on the evaluations, a range of one interval would hold two of them."""
        return self.scrape_interval + 1

    @property
    def end(self) -> int:
        return 2 * self.fault_at

    def values(self, track: Track, fault_time: float) -> str:
        """In promtool's notation. `fault_time` is the Unix time that `fault_at` stands for."""
        words, present = [], False
        for value, alike in groupby(map(_spelt, self.samples(track, fault_time))):
            count = sum(1 for _ in alike)
            if value is None:
                # Without the marker, a series would linger for five minutes.
                words += ["stale"] * present + [f"_x{count - present}"] * (count > present)
            else:
                words += [f"{value}x{count - 1}"] if count > 1 and value[-1].isdigit() else [value] * count
            present = value is not None
        return " ".join(words)

    def samples(self, track: Track, fault_time: float) -> Iterator[float | None]:
        first_faulted, last = self.fault_at // self.spacing, self.end // self.spacing
        level = next(iter(track.before.seen), None)
        for index in range(last + 1):
            course = track.after if index >= first_faulted else track.before
            start = first_faulted if track.movement and index >= first_faulted else 0
            value = course.values[_ORDER[(index - start) % len(_ORDER)] % len(course.values)]
            if track.kind == "counter":
                level = self._counted(track, course, level, jumps=bool(start) and index == start)
                value = None if value is None else level
            elif value is not None and course.follows_clock:
                value += index * self.spacing / 1000
            elif value is not None and track.kind == "timestamp" and is_unix_time(value):
                value += self.fault_at / 1000 - fault_time  # promtool's clock starts in 1970.
            yield value

    def _counted(self, track: Track, course: Course, level: float | None, *, jumps: bool) -> float | None:
        """One that was at rest jumps to its new value. Of one that was moving, only the new rate is known."""
        if jumps and course.seen and not track.before.rate:
            return course.seen[0]
        return None if level is None else level + course.rate * self.scrape_interval / 1000


def _spelt(value: float | None) -> str | None:
    if value is None or math.isfinite(value):
        return value if value is None else repr(value).removesuffix(".0")
    return "NaN" if math.isnan(value) else "+Inf" if value > 0 else "-Inf"


def _up_to_multiple(amount: float, unit: int) -> int:
    return math.ceil(amount / unit - 1e-9) * unit
