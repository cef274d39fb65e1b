"""Expectations that cover several captures of a phase: `within`, `throughout` and `outages`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby, pairwise
from typing import Self

from pydantic import Field

from faultwright.errors import Unproved
from faultwright.records.events import Judgement, Mismatch
from faultwright.records.wire import Wire, updated
from faultwright.scenario.expectations import Outages, RefereeExpectation
from faultwright.syntax.fields import show_duration
from faultwright.wording import count

Captures = Sequence[tuple[datetime, bool]]
"""When each of a phase's captures began, and whether it is partial."""

Lateness = Mapping[int, float]
"""By its position, the seconds for which a capture was held up. Nobody watched the substrate meanwhile."""


class CaptureVerdict(Wire):
    """One judgement, of the capture at this position in its phase."""

    position: int
    judgement: Judgement
    mismatches: list[Mismatch] = []
    silent: bool = False
    after: float | None = Field(default=None, exclude_if=lambda value: value is None)
    """In virtual time: the seconds from the fault until the expectation held."""


class EarlierReport(Wire):
    digest: str
    phase: int


class EarlierReports(Wire):
    """One arm's reports on whole captures, by which a later finding is known to be new."""

    latest: EarlierReport | None = None
    """What the next fault is to be held against."""
    before_faults: dict[int, EarlierReport] = {}
    after_faults: dict[int, EarlierReport] = {}
    """By a phase whose fault still matters: the report that it is held against, and the first one since."""

    def before(self, fault_phase: int) -> EarlierReport | None:
        earlier = self.latest and self.latest.phase < fault_phase
        return self.latest if earlier else self.before_faults.get(fault_phase)

    def after(self, report: EarlierReport, fault_phases: Sequence[int], *, to_be_undone: bool) -> Self:
        """A report on a fault that is `to_be_undone` says nothing of the state that the next fault meets."""
        return updated(
            self,
            latest=self.latest if to_be_undone else report,
            before_faults={number: found for number in fault_phases if (found := self.before(number))},
            after_faults={number: self.after_faults.get(number, report) for number in fault_phases},
        )


class PhaseTally(Wire):
    """A summary of one arm's verdicts in a phase. Its size does not grow with their number."""

    first_held: int | None = None
    last_chance: CaptureVerdict | None = None
    """The verdict on the latest capture that `within` allows, for as long as none has held."""
    first_lapse: CaptureVerdict | None = None
    lapses: int = 0
    last: CaptureVerdict | None = None
    held_by_alarm: bool = Field(default=False, exclude_if=lambda value: not value)
    """At `first_held`, as in `Detection.alarm`."""
    reports: EarlierReports | None = Field(default=None, exclude_if=lambda value: value is None)
    """It is handed on from phase to phase."""

    def wants(self, expected: RefereeExpectation, position: int) -> bool:
        """Whether the capture at this position must be judged before the phase ends."""
        return expected.throughout or (not self.first_held and position <= (expected.within_captures or 0))

    def waits_after(self, expected: RefereeExpectation, position: int) -> bool:
        """Whether `within` would still allow a later capture, should this one not hold."""
        return not self.first_held and position < (expected.within_captures or 0)

    def after(self, expected: RefereeExpectation, verdict: CaptureVerdict, *, alarm: bool = False) -> Self:
        change: dict[str, object] = {"last": verdict}
        if not self.first_held and verdict.position <= (expected.within_captures or 0):
            held = {"first_held": verdict.position, "held_by_alarm": alarm}
            change |= {"last_chance": verdict} if verdict.mismatches else held
        elif verdict.mismatches:
            change |= {"first_lapse": self.first_lapse or verdict, "lapses": self.lapses + 1}
        return updated(self, **change)

    def conclude(
        self, expected: RefereeExpectation, captures: Captures, late: Lateness | None = None
    ) -> list[Mismatch]:
        """The phase's mismatches. Raises `Unproved` if an outage could be their only cause."""
        outages = [] if expected.exit == 2 else [n for n, (_, partial) in enumerate(captures, 1) if partial]
        mismatches = list(_beyond(expected.outages, captures, late or {})) if expected.outages else []
        if (within := expected.within_captures) and not self.first_held:
            if not self.last_chance or (outages and outages[0] <= within):
                raise Unproved(f"an outage took some of the {count(within, 'capture')} that 'within' allows")
            return mismatches + _at(self.last_chance, f"within {count(within, 'capture')}")
        if (
            unstated := expected.throughout
            and not expected.outages
            and [n for n in outages if n > (self.first_held or 0)]
        ):
            raise Unproved(
                f"{len(unstated)} of {count(len(captures), 'capture')} found an outage, the first at capture "
                f"{unstated[0]} of the phase. To allow that, state 'outages'"
            )
        if lapse := self.first_lapse:
            more = f", and {self.lapses - 1} more" if self.lapses > 1 else ""
            timed = expected.throughout or expected.within_captures
            mismatches += (
                _at(lapse, f"at capture {lapse.position} of the phase{more}") if timed else lapse.mismatches
            )
        if not mismatches and expected.outages and (longest := expected.outages.longest) is not None:
            if captures[-1][1]:
                raise Unproved("the phase ended during an outage, so it is not known whether 'longest' held")
            if late and _longest_possible(captures, late) > longest:
                raise Unproved("the captures were held up, so it is not known whether 'longest' held")
        return mismatches

    def silent(self, mismatches: Sequence[Mismatch]) -> bool:
        """Whether the conclusion rests on the referee having said nothing."""
        deciding = (
            (self.first_lapse if self.first_held else self.last_chance or self.first_lapse)
            if mismatches
            else None
        )
        return bool((verdict := deciding or self.last) and verdict.silent)


def last_to_judge(expected: RefereeExpectation, captures: Captures) -> int:
    """The position of the phase's last capture. With `outages` or `throughout`, of its last whole one."""
    if expected.exit == 2 or not (expected.outages or expected.throughout):
        return len(captures)
    if whole := [n for n, (_, partial) in enumerate(captures, 1) if not partial]:
        return whole[-1]
    raise Unproved("every capture of the phase found an outage, so none could be judged")


def _at(verdict: CaptureVerdict, when: str) -> list[Mismatch]:
    return [updated(each, what=f"{each.what} {when}") for each in verdict.mismatches]


def _beyond(allowed: Outages, captures: Captures, late: Lateness) -> Iterator[Mismatch]:
    partial = sum(is_partial for _, is_partial in captures)
    if allowed.at_most is not None and partial > allowed.at_most:
        expected = f"at most {count(allowed.at_most, 'partial capture')}"
        yield Mismatch(what="outages", expected=expected, observed=f"{partial} of {len(captures)}")
    # Each outage lasts until the next whole capture, or the last capture if none came.
    longest = _longest_stretch(
        seconds - late.get(position, 0) if in_outage else None
        for position, seconds, in_outage in _gaps(captures)
    )
    if allowed.longest is not None and longest > allowed.longest:
        expected = f"none longer than {show_duration(allowed.longest)}"
        yield Mismatch(what="outages", expected=expected, observed=f"one of {show_duration(longest)}")


def _longest_possible(captures: Captures, late: Lateness) -> float:
    """The longest outage that there could have been, if there was one whenever nobody watched."""
    return _longest_stretch(
        seconds if in_outage else late.get(position) for position, seconds, in_outage in _gaps(captures)
    )


def _gaps(captures: Captures) -> Iterator[tuple[int, float, bool]]:
    """For each capture but the first: its position, the time since the one before, and if that is partial."""
    for position, ((start, is_partial), (end, _)) in enumerate(pairwise(captures), 2):
        yield position, (end - start).total_seconds(), is_partial


def _longest_stretch(spans: Iterable[float | None]) -> float:
    """The largest sum of spans with no None between them."""
    stretches = groupby(spans, key=lambda span: span is not None)
    return round(max((sum(filter(None, group)) for _, group in stretches), default=0), 6)
