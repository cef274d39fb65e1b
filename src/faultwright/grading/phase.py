"""Grades one arm in one phase. A scenario's phase, a sweep's case and an anchor of the gate all use it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from faultwright.errors import Unproved
from faultwright.grading.over_time import Captures, Lateness, PhaseTally
from faultwright.grading.verdict import (
    Verdict,
    grade,
    is_silent,
    map_subjects_to_entities,
    normalise_subjects,
)
from faultwright.plugins.referee import Finding
from faultwright.records.events import Mismatch, Stimulus, Unconfirmed
from faultwright.scenario.expectations import RefereeExpectation


@dataclass(frozen=True)
class Naming:
    """How the referee's subjects relate to the names that the scenario uses."""

    key: Callable[[str], str] = str
    """Equal for two spellings of one subject."""
    paired: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The entities that the referee calls something else, with their subjects."""
    faulted: Sequence[str] = ()
    """The entities that the phase's faults touched."""
    by_fault: Sequence[Sequence[str]] = ()
    """The same, for each fault apart. A finding on one fault's entity says nothing of another fault."""

    def any_names(self, findings: Iterable[Finding], names: Sequence[str]) -> bool:
        """Whether one of the findings is about the entity that has these names."""
        subjects = [*names, *(self.paired[name][0] for name in names if name in self.paired)]
        keys = set(map(self.key, subjects))
        return any(self.key(each.subject) in keys for each in findings if not each.unnamed)


@dataclass(frozen=True)
class CaptureGrade:
    verdict: Verdict
    """With its subjects named as the scenario names them."""
    mismatches: list[Mismatch] = field(default_factory=list)
    silent: bool = False
    """The grade rests on the referee having said nothing of the fault."""
    unproved: str | None = None
    """Why the verdict can neither meet the expectation nor fail it."""


@dataclass(frozen=True)
class Grade:
    """The expectation held only if `mismatches` is empty and there is no `problem`."""

    mismatches: list[Mismatch] = field(default_factory=list)
    unproved: str | None = None
    """Why the captures can neither meet the expectation nor fail it."""
    untrusted: str | None = None
    """Why the referee's silence, on which the grade rests, cannot be trusted."""
    fault: str | None = None
    """The fault that this is about, if it is about one."""

    @property
    def problem(self) -> str | None:
        """Why the phase is `incomplete`, if it is."""
        if self.untrusted:
            about = f"after `{self.fault}`, " if self.fault else ""
            return f"{about}the referee stayed silent, and that is untrusted: {self.untrusted}"
        return self.unproved


def grade_capture(
    expected: RefereeExpectation, verdict: Verdict, naming: Naming, unconfirmed: Sequence[Unconfirmed] = ()
) -> CaptureGrade:
    """`unconfirmed` has the faults that may have been missing from the captures that were judged."""
    names = [
        *naming.faulted,
        *(name for each in unconfirmed for name in each.targets),
        *expected.names_used(),
    ]
    verdict = normalise_subjects(
        map_subjects_to_entities(verdict, expected, naming.paired), names, naming.key
    )
    try:
        mismatches = grade(expected, verdict)
    except Unproved as unproved:
        return CaptureGrade(verdict, unproved=str(unproved))
    doubted = [
        (each.targets, each.read_back is False or each.lapsed)
        if each.earlier
        else (naming.faulted, each.read_back is False)
        for each in unconfirmed
    ]
    silent = any(
        _rests_on_silence(expected, verdict, mismatches, targets, lost=lost)
        for targets, lost in doubted or [(each, False) for each in naming.by_fault or [naming.faulted]]
    )
    return CaptureGrade(verdict, mismatches, silent)


def _rests_on_silence(
    expected: RefereeExpectation,
    verdict: Verdict,
    mismatches: Sequence[Mismatch],
    targets: Sequence[str],
    *,
    lost: bool,
) -> bool:
    """About one fault. A verdict that flags other things may still hold only because it left this out.

    `lost` says that the fault was seen before, and is not seen now.
    """
    if is_silent(expected, verdict, mismatches, targets):
        return True
    flagged = {each.subject for each in verdict.report.findings if not each.note}
    if mismatches or not flagged.isdisjoint(targets):
        return False
    only = bool(expected.findings and expected.findings.only)
    ruled_out = {name for part in (expected.findings, expected.declines) if part for name in part.not_names}
    if targets:
        return only or not ruled_out.isdisjoint(targets)
    return lost and bool(only or ruled_out)


def grade_phase(
    expected: RefereeExpectation,
    tally: PhaseTally,
    captures: Captures,
    stimulus: Stimulus | None,
    late: Lateness | None = None,
) -> Grade:
    """`stimulus` is None where the phase has no fault that the referee should still see."""
    try:
        mismatches = tally.conclude(expected, captures, late)
    except Unproved as unproved:
        return Grade(unproved=str(unproved))
    if stimulus and tally.silent(mismatches):
        return Grade(mismatches, untrusted=stimulus.doubt, fault=stimulus.fault)
    return Grade(mismatches)
