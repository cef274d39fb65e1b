"""The time axis that a run's timeline and plots share. Positions are percentages of its width."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from faultwright.syntax.fields import show_duration

_STEPS = [0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800]
_STEPS += [hours * 3600 for hours in (1, 2, 3, 6, 12, 24, 48)]
_WEEK = 7 * 86400
_MARK_BINS = 100
_THINNEST = 0.25


@dataclass(frozen=True)
class Mark:
    kind: str
    x: float
    title: str


@dataclass(frozen=True)
class Span:
    kind: str
    x: float
    width: float
    title: str
    label: str = ""


@dataclass(frozen=True)
class Axis:
    start: datetime
    seconds: float

    def x(self, moment: datetime) -> float:
        return round(100 * (moment - self.start).total_seconds() / self.seconds, 2)

    def offset(self, moment: datetime) -> str:
        return "+" + show_duration(round(max(0, (moment - self.start).total_seconds()), 2))

    def span(self, kind: str, start: datetime, end: datetime | None, title: str, label: str = "") -> Span:
        """A span that is at least wide enough to see. With no `end`, it reaches the right edge."""
        x = min(max(self.x(start), 0), 100 - _THINNEST)
        width = (min(self.x(end), 100) if end else 100) - x
        return Span(kind, x, round(max(width, _THINNEST), 2), title, label)

    def ticks(self) -> list[tuple[float, str]]:
        weeks = (self.seconds // (5 * _WEEK) + 1) * _WEEK
        step = next((each for each in _STEPS if self.seconds / each <= 6), weeks)
        times = [n * step for n in range(int(0.95 * self.seconds / step) + 1)]
        return [(round(100 * each / self.seconds, 2), show_duration(each)) for each in times]


def binned(marks: Iterable[Mark]) -> list[Mark]:
    """Merge overlapping marks of the same kind. Kinds are kept apart, so a rare one is never lost."""
    bins: dict[tuple[str, int], list[Mark]] = {}
    for mark in marks:
        if 0 <= mark.x <= 100:
            bins.setdefault((mark.kind, int(mark.x * _MARK_BINS / 100)), []).append(mark)
    return [
        Mark(first.kind, first.x, first.title[:200] + (f", and {len(more)} more" if more else ""))
        for first, *more in bins.values()
    ]


def merged(spans: Iterable[Span]) -> list[Span]:
    """Merge spans of the same kind that touch or overlap."""
    groups: list[list[Span]] = []
    end = 0.0
    for span in sorted(spans, key=lambda each: (each.kind, each.x)):
        if groups and groups[-1][0].kind == span.kind and span.x <= end + _THINNEST:
            groups[-1].append(span)
            end = max(end, span.x + span.width)
        else:
            groups.append([span])
            end = span.x + span.width
    return [
        Span(
            first.kind,
            first.x,
            round(max(each.x + each.width for each in (first, *more)) - first.x, 2),
            first.title[:200] + (f", and {len(more)} more" if more else ""),
        )
        for first, *more in groups
    ]
