"""Grades what a phase expects of the substrate itself, and doubts the silence of a fault that is unconfirmed.

`log.none` would hold had nothing been injected, and so would what the healthy substrate met. Such an
expectation counts only if the standing faults are known to be there.
"""

from collections.abc import Callable, Iterator, Sequence

from faultwright.grading.event_log import HAS
from faultwright.grading.phase import Grade
from faultwright.grading.substrate import about, meets
from faultwright.plugins.substrate import Entity
from faultwright.records.events import Unconfirmed
from faultwright.scenario.expectations import Expect
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.journal.state import Journal


def needs_confirming(plan: Plan, expect: Expect) -> bool:
    """Beside a referee, a bare state has always been taken at face value."""
    states_only = all(each.state_only for each in (expect.substrate or {}).values())
    return not (plan.arms and states_only and not expect.log)


def note_healthy(plan: Plan, journal: Journal, observe: Callable[[str], Entity]) -> None:
    """Before the first fault: journal which expectations of entities hold already."""
    written = {phase.where: phase.expect for phase in plan.phases}.values()
    expected = {
        (name, each)
        for expect in written
        if expect and needs_confirming(plan, expect)
        for name, each in (expect.substrate or {}).items()
    }
    if entities := {name: observe(name) for name in sorted({name for name, _ in expected})}:
        met = {f"{name}: {each}": True for name, each in expected if meets(each, entities[name])}
        journal.remember(memos.MET_WHEN_HEALTHY, met)


def doubted(phase: PlannedPhase, grade: Grade, unconfirmed: Sequence[Unconfirmed], journal: Journal) -> Grade:
    """The grade, less what it owes to faults that may not be on the substrate."""
    expect = phase.expect
    assert expect
    met = journal.recall(memos.MET_WHEN_HEALTHY) or {}
    entities = expect.substrate or {}
    changes = {about(name) for name, each in entities.items() if f"{name}: {each}" not in met}
    if grade.mismatches:
        gone = next((each for each in unconfirmed if each.read_back is False), None)
        blamed = [each for each in grade.mismatches if not (gone and each.what in {HAS, *changes})]
        return Grade(blamed) if blamed or not gone else _untrusted(gone)
    if grade.unproved:
        return grade
    shown = (
        changes or (expect.log and expect.log.has) or any(each.positive for _, each in expect.of_referees())
    )
    doubts = list(_never_shown(phase, unconfirmed, journal))
    if (
        shown
        and len(doubts) == 1
        and doubts[0].read_back is None
        and not (doubts[0].earlier or doubts[0].lapsed)
    ):
        journal.remember(memos.shown_by_effect(doubts.pop().fault), phase.stimulus or phase.number)
    silent = phase.forbidden or len(changes) < len(entities)
    return _untrusted(doubts[0]) if silent and doubts else grade


def _never_shown(
    phase: PlannedPhase, unconfirmed: Sequence[Unconfirmed], journal: Journal
) -> Iterator[Unconfirmed]:
    """Leaves out a fault that no probe can see, if an earlier phase found its effect."""
    for each in unconfirmed:
        shown_in = journal.recall(memos.shown_by_effect(each.fault))
        stands = shown_in and not all(intent.undone for intent in journal.of_phase(shown_in))
        same_injection = stands and (each.earlier or shown_in == phase.stimulus)
        if each.read_back is False or each.lapsed or not same_injection:
            yield each


def _untrusted(fault: Unconfirmed) -> Grade:
    why = (
        "nothing could read the fault back"
        if fault.read_back is None
        else "the fault was not on the substrate"
    )
    return Grade(unproved=f"after `{fault.fault}`, the substrate's silence is untrusted: {why}")
