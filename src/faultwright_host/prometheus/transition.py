"""The step from one capture to a later one: each series before and after, and whether it really changed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from faultwright.vertical import show_number
from faultwright_host.prometheus.capture import Capture, Labels, Series, spelt
from faultwright_host.prometheus.courses import Course, Kind, course_of, kind_of
from faultwright_host.prometheus.rules.expressions import Movement, Selector

_OWN_PROCESS = ("go_", "process_", "promhttp_", "python_")
_JITTER = 1
"""Seconds by which a duration may differ by chance."""


@dataclass(frozen=True, eq=False)
class Track:
    """One series. If it has not changed, `after` is `before`, so that noise alone sets off no rule."""

    name: str
    own_labels: Labels
    labels: Mapping[str, str]
    """With the target's."""
    kind: Kind
    before: Course
    after: Course
    movement: Movement | None

    @property
    def is_about_the_scrape(self) -> bool:
        return self.name == "up" or self.name.startswith("scrape_")

    def in_words(self) -> str:
        series, before, after = spelt(self.name, self.own_labels), self.before, self.after
        if self.movement == "gone":
            return f"{series} vanished" + (" now and then" if after.seen else "")
        if not before.seen:
            return f"{series} appeared, at {_range(after.seen)}"
        if self.movement == "still":
            return f"{series} stood still at {_range(after.seen)}"
        if before.rate or after.rate:
            was, now = show_number(before.rate, 4), show_number(after.rate, 4)
            return f"{series} went from {was} to {now} a second"
        if before.follows_clock != after.follows_clock:
            return f"{series} {'began to follow' if after.follows_clock else 'stopped following'} the clock"
        return f"{series} went from {_range(before.seen)} to {_range(after.seen)}"


class Transition:
    def __init__(self, before: Capture, after: Capture, target: Mapping[str, str]) -> None:
        self.before, self.after, self.target = before, after, target
        earlier, later = ({(each.name, each.labels): each for each in one.series} for one in (before, after))
        self._pairs: dict[str, list[tuple[Series | None, Series | None]]] = defaultdict(list)
        for key in earlier | later:
            self._pairs[key[0]].append((earlier.get(key), later.get(key)))
        self._tracks: dict[str, list[Track]] = {}

    @cached_property
    def changed(self) -> list[Track]:
        differing = (name for name, pairs in self._pairs.items() if any(one != other for one, other in pairs))
        return [each for name in differing for each in self.named(name) if each.movement]

    def labels(self) -> Iterator[tuple[str, Labels]]:
        """The name and labels of every series, without the target's."""
        return ((each.name, each.labels) for capture in (self.before, self.after) for each in capture.series)

    def named(self, name: str) -> Sequence[Track]:
        """A track is worked out only when it is asked for, since most series are read by no rule."""
        if name not in self._tracks:
            self._tracks[name] = [self._track(*each) for each in self._pairs.get(name, ())]
        return self._tracks[name]

    def matching(self, selector: Selector) -> list[Track]:
        names = [selector.name] if selector.name else self._pairs
        tracks = (
            each for name in names if selector.may_match({"__name__": name}) for each in self.named(name)
        )
        return [each for each in tracks if selector.matches(each.name, each.labels)]

    def _track(self, earlier: Series | None, later: Series | None) -> Track:
        present = [each for each in (earlier, later) if each]
        name, own, kind = present[0].name, present[0].labels, kind_of(present)
        before = course_of(earlier, kind, self.before.scrapes)
        after = (
            before if earlier == later and kind != "timestamp" else course_of(later, kind, self.after.scrapes)
        )
        movement = None if after is before else self._movement(name, kind, before, after)
        # As in Prometheus, the target's label wins, and the exporter's is kept under another name.
        labels = {f"exported_{key}" if key in self.target else key: value for key, value in own}
        return Track(
            name, own, {**labels, **self.target}, kind, before, after if movement else before, movement
        )

    def _movement(self, name: str, kind: Kind, before: Course, after: Course) -> Movement | None:
        if (had := _presence(before)) != (has := _presence(after)):
            return "gone" if has < had else "value"
        if self.after.started_here and name.startswith(_OWN_PROCESS):
            return None
        slack = _JITTER if "duration_seconds" in name or before.follows_clock else 0
        if kind == "counter":
            at_rest = not (before.rate or after.rate)
            moved = (
                _apart(before.seen, after.seen, slack)
                if at_rest
                else _apart(before.rates or [0], [after.rate], slack)
            )
            return "value" if moved else None
        if _apart(before.seen, after.seen, slack):
            return "value"
        stands_still = len(set(before.seen)) > 1 == len(set(after.seen)) and all(
            map(math.isfinite, after.seen)
        )
        return "still" if stands_still and not slack and self._stillness_counts else None

    @cached_property
    def _stillness_counts(self) -> bool:
        """On equipment, a healthy reading may well be the same in a few scrapes."""
        return self.after.simulated or any(each.shows_by_comparison for each in self.after.faults)


def _presence(course: Course) -> int:
    """2 if every scrape has the series, 1 if some have, and 0 if none has."""
    return bool(course.seen) + (None not in course.values)


def _apart(before: Sequence[float], after: Sequence[float], slack: float) -> bool:
    """Whether a later value lies beyond the earlier ones, by more than they differ among themselves."""
    if {str(each) for each in before if not math.isfinite(each)} != {
        str(each) for each in after if not math.isfinite(each)
    }:
        return True
    if not (finite := list(filter(math.isfinite, before))):
        return any(map(math.isfinite, after))
    low, high = min(finite), max(finite)
    # A value that jumps by itself, such as a state, has no noise to allow for.
    room = max(high - low if len(set(finite)) > 2 else 0, slack, 1e-12 * max(abs(low), abs(high)))
    return any(not low - room <= each <= high + room for each in after if math.isfinite(each))


def _range(values: Sequence[float]) -> str:
    distinct = list(dict.fromkeys(show_number(each, 10) for each in values))
    if len(distinct) <= 2:
        return " or ".join(distinct)
    return f"about {show_number(sorted(values)[len(values) // 2], 10)}"
