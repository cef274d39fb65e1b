"""Plots of the readings that were faulted, on the timeline's axis."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from faultwright.records.events import Capture
from faultwright.records.run import Run
from faultwright.reports.html.axis import Axis, Mark, Span, binned, merged
from faultwright.wording import count, listing, show_number

_COLUMNS = 300
_DOTTED = 120
_MARGIN = 8
"""The characters that fit beside a plot on a phone."""

_Point = tuple[float, float | None]


@dataclass(frozen=True)
class Plot:
    """`line` and `dots` are SVG paths in a box of 100 by 100. `levels` are heights with their values."""

    name: str
    line: str
    dots: str
    levels: list[tuple[float, str]]
    blanks: list[Span]
    marks: list[Mark]
    caption: str

    @property
    def wide_levels(self) -> bool:
        """Whether the values are too long for the margin, and so stand inside the plot."""
        return any(len(value) > _MARGIN for _, value in self.levels)


@dataclass(frozen=True)
class _Naming:
    at: datetime
    words: str
    new: bool
    """Only a finding that is known to be new gets a mark."""
    virtual: bool
    """The time of its capture says nothing of how long the referee took."""

    def in_words(self, axis: Axis) -> str:
        return f"{self.words} ({'in virtual time' if self.virtual else axis.offset(self.at)})"


def plots(run: Run, axis: Axis) -> list[Plot]:
    captures = [capture for phase in run.phases for capture in phase.captures]
    names = dict.fromkeys(name for capture in captures for name in capture.readings)
    return [_plot(run, axis, captures, name) for name in names]


def _plot(run: Run, axis: Axis, captures: Sequence[Capture], name: str) -> Plot:
    points = [(axis.x(each.at), _finite(each.readings.get(name))) for each in captures]
    values = [value for _, value in points if value is not None]
    low, high = min(values, default=0), max(values, default=0)

    def y(value: float) -> float:
        # Halved, since the difference of two floats can overflow.
        extent = high / 2 - low / 2
        return round(90 - 72 * ((value / 2 - low / 2) / extent), 1) if extent else 54

    line, dots = [], []
    for blank, stretch in groupby(_downsampled(points), key=lambda point: point[1] is None):
        if not blank:
            places = [f"{x:g} {y(value):g}" for x, value in stretch if value is not None]
            line.append("M" + " ".join(places))
            dots += places if len(points) <= _DOTTED or len(places) == 1 else []
    ends = [*(each.at for each in captures[1:]), run.phases[-1].finished_at]
    blanks = [
        axis.span("blank", each.at, end, f"no reading at capture {each.number}")
        for each, end, (_, value) in zip(captures, ends, points, strict=True)
        if value is None
    ]
    faults = [each for each in run.faults if name in each.targets and each.state == "landed"]
    faults.sort(key=lambda each: each.at)
    found = list(_namings(run, name, {each.number: each for each in captures}))
    marks = [Mark("injection", axis.x(each.at), each.description) for each in faults]
    marks += [Mark("undo", axis.x(each.undone_at), "undone") for each in faults if each.undone_at]
    marks += [Mark("detected", axis.x(each.at), each.words) for each in found if each.new]
    doubted = listing((each.words for each in found if not each.new), 3)
    shown = _distinct(low, high)
    extent = f" from {shown[0]} to {shown[1]}" if low < high else f" of {shown[0]}" if values else ""
    caption = [
        count(len(values), "reading") + extent,
        f"none at {count(len(blanks), 'capture')}" if blanks else "",
        listing((f"{each.description} at {axis.offset(each.at)}" for each in faults), 3),
        listing((each.in_words(axis) for each in found if each.new), 3),
        f"{doubted}, but no verdict from before the fault shows that this is new" if doubted else "",
    ]
    return Plot(
        name=name,
        line="".join(line),
        dots="".join(f"M{place}h0" for place in dots),
        levels=list({y(low): shown[0], y(high): shown[1]}.items()) if values else [],
        blanks=merged(blanks),
        marks=binned(marks),
        caption="; ".join(filter(None, caption)),
    )


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _distinct(low: float, high: float) -> tuple[str, str]:
    """Format both numbers with enough digits to tell them apart."""
    digits = next((n for n in range(5, 18) if show_number(low, n) != show_number(high, n)), 5)
    return show_number(low, digits), show_number(high, digits)


def _downsampled(points: Sequence[_Point]) -> Iterator[_Point]:
    """Keep each column's lowest, highest and first missing reading, so that a single spike still shows."""
    if len(points) <= _COLUMNS:
        yield from points
        return
    for _, group in groupby(points, key=lambda point: int(point[0] * _COLUMNS / 100)):
        column = list(group)
        read = [(value, n) for n, (_, value) in enumerate(column) if value is not None]
        kept = {min(read)[1], max(read)[1]} if read else set()
        kept.update([n for n, (_, value) in enumerate(column) if value is None][:1])
        yield from (column[n] for n in sorted(kept))


def _namings(run: Run, name: str, captures: Mapping[int, Capture]) -> Iterator[_Naming]:
    """For each fault and arm, the first verdict of which the grader recorded that it named the entity."""
    seen: set[tuple[int, str | None, bool]] = set()
    for phase in run.phases:
        # Only `within` gives "detected". Otherwise some captures went unjudged, so the word is "flagged".
        detected = {(each.capture, each.arm) for each in phase.detections if each.alarm}
        for judgement in phase.judgements:
            number, arm = judgement.last_capture, judgement.arm
            for named in judgement.named or ():
                key = named.fault_phase, arm, named.new
                if named.entity == name and number in captures and key not in seen:
                    seen.add(key)
                    word = (
                        "named" if not named.new else "detected" if (number, arm) in detected else "flagged"
                    )
                    words = f"{word}{f' by {arm}' if arm else ''} at capture {number}"
                    virtual = any(each.after is not None for each in judgement.findings)
                    yield _Naming(captures[number].at, words, named.new, virtual)
