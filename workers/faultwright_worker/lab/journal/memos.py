"""What steps work out and keep in the journal, for their own retries and for later steps.

Each memo has a key and the type of its value. The keys are stored, and must never change.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, TypeAdapter, field_serializer

from faultwright.grading.over_time import PhaseTally
from faultwright.protocol.workflow import Assignment, Step
from faultwright.records.events import Capture, Case, Event, LogExcerpt, Mismatch
from faultwright.records.wire import Wire

T = TypeVar("T")


@dataclass(frozen=True)
class Memo(Generic[T]):
    key: str
    type: type[T]
    brief: bool = False
    """Fields that have their default are not stored."""

    def encode(self, value: T) -> Any:
        """Raises `ValidationError` for a value of another type."""
        return self._encode(_adapter(self.type).validate_python(value, strict=True))  # type: ignore[arg-type]

    def decode(self, stored: Any) -> T:
        value: T = _adapter(self.type).validate_python(stored)  # type: ignore[arg-type]
        return value

    def _encode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._encode(each) for each in value]
        return (
            value.model_dump(mode="json", exclude_defaults=self.brief)
            if isinstance(value, BaseModel)
            else value
        )


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class LatestTally(PhaseTally):
    """An arm's tally of the phase that it judged last."""

    phase: int


class ChosenCases(Wire):
    cases: list[Assignment]
    event: Event
    """The `chosen` event. It has the number of planned cases, and the digest of the baseline."""

    @field_serializer("cases")
    def _brief(self, cases: list[Assignment]) -> list[dict[str, Any]]:
        return [case.model_dump(mode="json", exclude_defaults=True) for case in cases]


class LogPosition(Wire):
    cursor: Any


class LogGrade(LogPosition):
    """How a phase's expectations of the event log fared, up to `cursor`."""

    mismatches: list[Mismatch] = []
    unproved: str | None = None


class LogMark(LogGrade):
    """Where the log ended before a phase's action. The grade is that of the time since an earlier phase."""

    seen: LogExcerpt = LogExcerpt()
    at: datetime | None = None
    resumes: int = 0


class OwedCollection(Wire):
    place: str
    """The path of the phase that had the mismatch."""
    then: Step | None = None
    """The step that waits for the collection."""


GUARDED = Memo("guarded", dict[str, str])
"""The fingerprints of the guarded paths when the run was opened."""

READING_BEFORE_INSTALL = Memo("reading-before-install", list[str])
"""The names of the entities. It is not kept if the rig did not answer."""

VERSION_BEFORE_INSTALL = Memo("version-before-install", bool)
"""The rig stated a version."""

NEVER_BACK = Memo("never-back", bool)
"""The substrate has not come back from an interruption, so no later phase can run."""

MISMATCH = Memo("mismatch", str)
"""The mismatch that a person is being asked about."""

OWED = Memo("collect", OwedCollection, brief=True)
"""The latest mismatch for which evidence is, or was, to be collected from the rig."""

SWEEP = Memo("sweep", ChosenCases)


COLLECTED_LOG = Memo("collected-log", LogPosition)
"""Where the event log ended at the run's start, or at its latest collection of evidence."""

MET_WHEN_HEALTHY = Memo("met-when-healthy", dict[str, bool])
"""Its keys are the expectations of entities that held before the first fault."""


def met_before(phase: int) -> Memo[dict[str, bool]]:
    """Its keys are the other expectations of entities that held just before this phase's faults."""
    return Memo(f"phase-{phase}/met-before", dict[str, bool])


def log_mark(phase: int) -> Memo[LogMark]:
    return Memo(f"phase-{phase}/log-mark", LogMark, brief=True)


def log_grade(phase: int) -> Memo[LogGrade]:
    return Memo(f"phase-{phase}/log", LogGrade, brief=True)


def shown_by_effect(fault: str) -> Memo[int]:
    """The latest phase whose injection of this fault no probe could see, and whose effect was found."""
    return Memo(f"shown/{fault}", int)


def tally(arm: str) -> Memo[LatestTally]:
    return Memo(f"streak/{arm}", LatestTally)


def baseline_report(baseline: str, arm: str) -> Memo[str]:
    """The digest of the arm's report on a baseline."""
    return Memo(f"{baseline}/{arm}", str)


def case_capture(case: str, number: int) -> Memo[Capture]:
    """Here and below, `case` is the case's path."""
    return Memo(f"{case}/capture-{number}", Capture)


def case_results(case: str) -> Memo[list[Case]]:
    """One for each arm."""
    return Memo(case, list[Case])


def case_before_undo(case: str) -> Memo[list[Case]]:
    """In place of `case_results`, until it is known whether a `noticed` alarm clears."""
    return Memo(f"{case}/before-undo", list[Case])


def case_goes_on(case: str) -> Memo[bool]:
    """Whether the sweep goes on after this case's mismatch."""
    return Memo(f"{case}/onward", bool)


def case_undone(case: str) -> Memo[bool]:
    """The entity was seen reading again after the undo."""
    return Memo(f"{case}/undone", bool)


def round_results(last_case: int) -> Memo[list[Case]]:
    """The results of one round of batches."""
    return Memo(f"round-{last_case}", list[Case], brief=True)
