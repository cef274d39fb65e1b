"""Matches a person's ruling to one of a run's mismatches."""

from datetime import datetime

from faultwright.errors import Conflict
from faultwright.grading.sweep import is_mismatch
from faultwright.records.event_types import RulingMade
from faultwright.records.events import Event, Ruling
from faultwright.records.requests import RulingRequest
from faultwright.records.run import Run
from faultwright.records.wire import updated
from faultwright.wording import listing


def ruling_event(run: Run, asked: RulingRequest, by: str, at: datetime) -> Event | None:
    """The event that records the ruling. If the request names no mismatch, the run must have only one.

    None if it only repeats the latest ruling on that mismatch, as after an answer that was lost.
    """
    phases = [phase.number for phase in run.phases if phase.mismatches]
    cases = [case.title for case in (run.scorecard.results if run.scorecard else ()) if is_mismatch(case)]
    if not (phases or cases):
        raise Conflict(f"run {run.id} has no mismatch to rule on")
    known = listing([*(f"phase {number}" for number in phases), *(f"case {title!r}" for title in cases)])
    phase, case = asked.phase, asked.case
    if phase is None and case is None:
        if len(phases) + len(cases) > 1:
            raise Conflict(f"run {run.id} has several mismatches. Name one: {known}")
        phase, case = next(iter(phases), None), next(iter(cases), None)
    if phase not in (None, *phases) or case not in (None, *cases):
        raise Conflict(f"run {run.id} has no such mismatch. It has: {known}")
    ruling = Ruling(ruling=asked.ruling, reason=asked.reason, by=by, at=at, phase=phase, case=case)
    earlier = [each for each in run.rulings if (each.phase, each.case) == (phase, case)]
    if earlier and updated(earlier[-1], at=at) == ruling:
        return None
    return RulingMade(key=f"ruling/{at}", message=ruling.in_words(), ruling=ruling).event()
