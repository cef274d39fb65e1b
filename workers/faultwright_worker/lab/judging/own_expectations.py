"""Grades what a phase expects of the substrate itself, and doubts the silence of a fault that is unconfirmed.

`log.none` would hold had nothing been injected, and so would what the substrate met beforehand. Such an
expectation counts only if the standing faults are known to be there.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile

from faultwright.errors import Refusal
from faultwright.grading.event_log import HAS
from faultwright.grading.phase import Grade
from faultwright.grading.substrate import about, meets
from faultwright.plugins.substrate import Entity
from faultwright.records.events import Unconfirmed
from faultwright.scenario.expectations import Expect
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan
from faultwright.scenario.substrate_expectations import EntityExpectation
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.journal.state import Journal

Observe = Callable[[str, EntityExpectation], Entity]


def needs_confirming(plan: Plan, expect: Expect) -> bool:
    """Beside a referee, a bare state has always been taken at face value."""
    states_only = all(each.state_only for each in (expect.substrate or {}).values())
    return not (plan.arms and states_only and not expect.log)


def note_healthy(plan: Plan, journal: Journal, observe: Observe) -> None:
    """Before the first fault: journal which expectations of entities hold already."""
    expected = _of_entities(plan, plan.phases)
    if met := {key: True for key, (name, each) in expected.items() if meets(each, observe(name, each))}:
        journal.remember(memos.MET_WHEN_HEALTHY, met)


def note_before_faults(plan: Plan, phase: PlannedPhase, journal: Journal, observe: Observe) -> None:
    """Journal which of the changes that are expected of this phase's faults an earlier action has made."""
    if not (phase.faults and journal.intents) or any(journal.of_phase(phase.number)):
        return
    onward = map(plan.phase, range(phase.number, len(plan.phases) + 1))
    expected = _of_entities(plan, takewhile(lambda each: each.stimulus == phase.number, onward))
    met = {}
    for key in sorted(expected.keys() - (journal.recall(memos.MET_WHEN_HEALTHY) or {}).keys()):
        name, each = expected[key]
        try:
            if not meets(each, observe(name, each)):
                continue
        except Refusal:
            pass  # It may have held.
        met[key] = True
    if met:
        journal.remember(memos.met_before(phase.number), met)


def _of_entities(plan: Plan, phases: Iterable[PlannedPhase]) -> dict[str, tuple[str, EntityExpectation]]:
    """By the key that the journal has for each."""
    return {
        f"{name}: {each.journal_key}": (name, each)
        for expect in {phase.where: phase.expect for phase in phases}.values()
        if expect and needs_confirming(plan, expect)
        for name, each in (expect.substrate or {}).items()
    }


def doubted(
    plan: Plan, phase: PlannedPhase, grade: Grade, unconfirmed: Sequence[Unconfirmed], journal: Journal
) -> Grade:
    """The grade, less what it owes to faults that may not be on the substrate."""
    expect = phase.expect
    assert expect
    entities = _of_entities(plan, [phase])
    changes = entities.keys() - (journal.recall(memos.MET_WHEN_HEALTHY) or {}).keys()
    if grade.mismatches:
        gone = next((each for each in unconfirmed if each.read_back is False), None)
        effects = {HAS, *(about(entities[key][0]) for key in changes)}
        blamed = [each for each in grade.mismatches if not (gone and each.what in effects)]
        return Grade(blamed) if blamed or not gone else _untrusted(gone)
    if grade.unproved:
        return grade
    cause = phase.stimulus or phase.number
    own_changes = changes - (journal.recall(memos.met_before(cause)) or {}).keys()
    # A finding may be about any of the faults that stand.
    reported = plan.faults_standing(phase) == 1 and any(each.positive for _, each in expect.of_referees())
    doubts = list(_never_shown(phase, unconfirmed, journal))
    if (
        (own_changes or (expect.log and expect.log.has) or reported)
        and len(doubts) == 1
        and doubts[0].read_back is None
        and not (doubts[0].earlier or doubts[0].lapsed)
    ):
        journal.remember(memos.shown_by_effect(doubts.pop().fault), cause)
    silent = phase.forbidden or len(changes) < len(entities) or (changes and not own_changes)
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
