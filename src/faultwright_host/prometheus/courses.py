"""How a series goes on in one state of the substrate, judging by a few scrapes of it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Literal

from faultwright_host.prometheus.capture import Scrape, Series

Kind = Literal["gauge", "counter", "timestamp"]

_TIME_NAME = re.compile(r"_seconds$|time|expir")
_UNIX_TIMES = (1e9, 5e9)
_NOW = 5
"""Seconds. A timestamp this near to each scrape's own time follows the clock."""


@dataclass(frozen=True)
class Course:
    values: tuple[float | None, ...]
    """One for each scrape. A gauge repeats them."""
    rates: tuple[float, ...] = ()
    """For a counter: its growth a second, from each scrape to the next."""
    follows_clock: bool = False
    """For a timestamp. `values` are then its distance from the present."""

    @property
    def seen(self) -> list[float]:
        return [each for each in self.values if each is not None]

    @property
    def rate(self) -> float:
        return fmean(self.rates or [0])


GONE = Course((None,))


def kind_of(states: Sequence[Series]) -> Kind:
    """By the series as each state has it. Some counters come with no type, as those of /proc/vmstat do."""
    if states[0].type == "counter" or any(each.type == "untyped" and _keeps_rising(each) for each in states):
        return "timestamp" if states[0].type == "untyped" and _is_timestamp(states) else "counter"
    return "timestamp" if _is_timestamp(states) else "gauge"


def course_of(series: Series | None, kind: Kind, scrapes: Sequence[Scrape]) -> Course:
    if series is None:
        return GONE
    seen = [
        (scrape, value) for scrape, value in zip(scrapes, series.values, strict=True) if value is not None
    ]
    if kind == "counter":
        rates = tuple(
            # A counter that falls has started again from 0.
            (later - earlier if later >= earlier else later) / (second.offset - first.offset)
            for (first, earlier), (second, later) in pairwise(seen)
        )
        return Course(series.values, rates if all(map(math.isfinite, rates)) else ())
    started = series.name.endswith("start_time_seconds")
    if kind == "timestamp" and not started and all(abs(value - each.at) < _NOW for each, value in seen):
        lag = round(fmean(value - each.at for each, value in seen), 3)
        return Course(tuple(None if each is None else lag for each in series.values), follows_clock=True)
    return Course(series.values)


def _keeps_rising(series: Series) -> bool:
    seen = [each for each in series.values if each is not None]
    return len(seen) > 3 and all(earlier < later for earlier, later in pairwise(seen))


def _is_timestamp(states: Sequence[Series]) -> bool:
    return bool(_TIME_NAME.search(states[0].name)) and any(
        value is not None and is_unix_time(value) for each in states for value in each.values
    )


def is_unix_time(value: float) -> bool:
    return _UNIX_TIMES[0] < value < _UNIX_TIMES[1]
