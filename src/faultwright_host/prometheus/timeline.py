"""Plays a transition out in virtual time: the state before the fault, and then the state after it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from faultwright_host.prometheus.courses import Course, is_unix_time
from faultwright_host.prometheus.transition import Track

_ORDER = (0, 1, 2, 3, 4, 2, 4)
"""The scrapes that a gauge repeats. No usual range or offset is a multiple of seven scrapes."""


@dataclass(frozen=True)
class Timeline:
    """Times are in milliseconds."""

    scrape_interval: int
    step: int
    """From one evaluation to the next."""
    fault_at: int
    """The first evaluation that sees the fault."""
    end: int

    @property
    def spacing(self) -> int:
        """Of the samples. If they fell on the evaluations, a range of one interval would hold two of them."""
        return self.scrape_interval + 1

    def values(self, track: Track, fault_time: float) -> str:
        """In promtool's notation. `fault_time` is the Unix time that `fault_at` stands for."""
        first_faulted, total = self.fault_at // self.spacing, self.end // self.spacing + 1
        states = [(track.before, 0, total)]
        if track.movement:
            states = [(track.before, 0, first_faulted), (track.after, first_faulted, total - first_faulted)]
        words: list[str] = []
        level = 0.0
        for course, start, count in states:
            step = course.rate * self.scrape_interval / 1000
            if track.kind == "counter" and course.seen:
                # One that was at rest jumps to its new value. Of one that was moving, only the rate is known.
                level = level + step if start and track.before.rate else course.seen[0]
                words += _line(course, level, step, count)
                level += step * (count - 1)
            elif course.follows_clock:
                step = self.spacing / 1000
                words += _line(course, course.seen[0] + start * step, step, count)
            else:
                # promtool's clock starts in 1970.
                shift = self.fault_at / 1000 - fault_time if track.kind == "timestamp" else 0
                words += _cycle([each and each + shift * is_unix_time(each) for each in course.values], count)
        return " ".join(words)


def _line(course: Course, first: float, step: float, count: int) -> list[str]:
    """A value that grows evenly, but for the scrapes that lack it."""
    if None not in course.values and math.isfinite(first):
        return [f"{_spelt(first)}+{_spelt(step)}x{count - 1}"]
    gaps = islice(cycle(_in_order(course.values)), count)
    return [_spelt(None if each is None else first + index * step) for index, each in enumerate(gaps)]


def _cycle(values: Sequence[float | None], count: int) -> list[str]:
    words = list(map(_spelt, _in_order(values)))
    if set(words) == {"stale"}:
        return ["stale", f"_x{count - 1}"]
    if len(set(words)) == 1 and words[0][-1].isdigit():
        return [f"{words[0]}x{count - 1}"]
    return list(islice(cycle(words), count))


def _in_order(values: Sequence[float | None]) -> list[float | None]:
    return [values[each % len(values)] for each in _ORDER]


def _spelt(value: float | None) -> str:
    """Without the marker `stale`, a series that is gone would linger for five minutes."""
    if value is None:
        return "stale"
    if math.isfinite(value):
        return repr(value).removesuffix(".0")
    return "NaN" if math.isnan(value) else "+Inf" if value > 0 else "-Inf"
