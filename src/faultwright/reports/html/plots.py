"""Plots of the readings that were faulted, on the timeline's axis."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from faultwright.records.events import Capture, Injection
from faultwright.records.run import Run
from faultwright.reports.html.axis import Axis, Mark, Span, binned, merged
from faultwright.wording import count, listing

_COLUMNS = 300
_DOTTED = 120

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
    blanks = [
        axis.span("blank", each.at, after.at, f"no reading at capture {each.number}")
        for each, after, (_, value) in zip(captures, [*captures[1:], captures[-1]], points, strict=True)
        if value is None
    ]
    faults = [each for each in run.injections if name in each.targets and each.state == "landed"]
    faults.sort(key=lambda each: each.at)
    found = list(_detections(run, name, faults, {each.number: each for each in captures}))
    marks = [Mark("injection", axis.x(each.at), each.description) for each in faults]
    marks += [Mark("undo", axis.x(each.undone_at), "undone") for each in faults if each.undone_at]
    marks += [Mark("detected", axis.x(capture.at), words) for capture, words in found]
    shown = _distinct(low, high)
    caption = [
        f"{count(len(values), 'reading')}" + (f" from {shown[0]} to {shown[1]}" if low < high else ""),
        f"none at {count(len(blanks), 'capture')}" if blanks else "",
        listing((f"{each.description} at {axis.offset(each.at)}" for each in faults), 3),
        listing((f"{words} ({axis.offset(capture.at)})" for capture, words in found), 3),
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
    digits = next((n for n in range(5, 18) if f"{low:.{n}g}" != f"{high:.{n}g}"), 5)
    return f"{low:.{digits}g}", f"{high:.{digits}g}"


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


def _detections(
    run: Run, name: str, faults: Sequence[Injection], captures: dict[int, Capture]
) -> Iterator[tuple[Capture, str]]:
    """For each fault and arm, the first capture at which the referee reported the fault."""
    starts = [each.at for each in faults if not each.series] or [each.at for each in faults[:1]]
    own_phases = {each.phase for each in faults}
    seen: set[tuple[int, str | None]] = set()
    for phase in run.phases:
        # Only `within` gives "detected". Otherwise some captures went unjudged, so the word is "flagged".
        noticed = [(d.capture, d.arm, "detected") for d in phase.detections if phase.number in own_phases]
        noticed += [
            (each.last_capture, each.arm, "flagged")
            for each in phase.judgements
            if any(flag.subject == name for flag in each.findings)
        ]
        for number, arm, word in noticed:
            if capture := captures.get(number):
                fault = bisect_right(starts, capture.at)
                if (fault or not faults) and (fault, arm) not in seen:
                    seen.add((fault, arm))
                    yield capture, f"{word}{f' by {arm}' if arm else ''} at capture {number}"
