"""One class for each type of event that this release writes, with exactly the fields that it carries.

`Event` is what is stored and read. It accepts any type and field, because a newer release may have
written it. These classes refuse an unknown or missing field, so make every new event with one of them.
docs/reference/api.md lists them all. The strings are stored, and must never change.
"""

from datetime import datetime
from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict

from faultwright.records.events import (
    BaselineAlarms,
    Capture,
    Case,
    Collection,
    Comparison,
    Decision,
    Event,
    Gate,
    Injection,
    Judgement,
    LogExcerpt,
    NeverQuiet,
    Outline,
    PhaseResult,
    Provenance,
    Question,
    Ruling,
    RunImage,
    Score,
    SilentDetector,
    Skip,
)
from faultwright.syntax.plain_text import all_unicode

# The service looks these up in an earlier run, to make that run a baseline.
HEALTHY_KEY = "healthy"
"""The key of the event whose evidence has the healthy captures."""
HEALTHY_EVIDENCE = "healthy.json"
PREPARED_KEY = "prepare"
"""The key of the event with the run's provenance."""
FIRST_FACTS_KEY = "open/facts"
"""The key of the event with the facts that were read before the first phase."""
IMAGE_KEY = "provision"
"""The key of the event which says that the rig holds the run's image, and is ready."""


class NewEvent(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    type: ClassVar[str]
    key: str
    """A run records each key once, so a step that is repeated adds nothing."""
    message: str

    @classmethod
    def from_stored(cls, event: Event) -> Self:
        """For a step that reports again what an earlier attempt has kept."""
        return cls.model_validate({name: getattr(event, name) for name in cls.model_fields})

    def event(self) -> Event:
        """The event as it is stored, with no lone surrogate. Its time is now, unless it has an `at`."""
        return Event(type=self.type, **all_unicode(self.model_dump()))


class _InPhase(NewEvent):
    phase: int | None
    """None for what happens before the first phase, or in a sweep's case."""


# Written by the service.


class RunSubmitted(NewEvent):
    type = "submitted"
    evidence: dict[str, str]
    outline: Outline


class RunQueued(NewEvent):
    type = "queued"


class RunStarted(NewEvent):
    type = "started"


class RunWaiting(NewEvent):
    type = "waiting"
    question: Question


class DecisionMade(NewEvent):
    type = "decision"
    decision: Decision


class PauseAsked(NewEvent):
    type = "pausing"


class RunPaused(NewEvent):
    """The pause has taken hold."""

    type = "paused"


class RunUnpaused(NewEvent):
    type = "unpaused"


class RunMoved(NewEvent):
    """The run has left a sick rig, and is queued again."""

    type = "moved"


class RunReprioritized(NewEvent):
    type = "priority"


class RunStopping(NewEvent):
    type = "stopping"


class RunFinished(NewEvent):
    type = "finished"


class RulingMade(NewEvent):
    type = "ruling"
    ruling: Ruling


# Written by the lab host, before the first phase.


class RunPrepared(NewEvent):
    type = "prepared"
    provenance: Provenance


class GateJudged(NewEvent):
    type = "gate"
    gate: Gate
    evidence: dict[str, str] = {}


class FetchUnderWay(NewEvent):
    type = "fetching"
    grace: float


class ImageFetched(NewEvent):
    type = "fetched"


class InstallDue(NewEvent):
    type = "installing"
    grace: float


class InstallInDoubt(NewEvent):
    type = "install_in_doubt"


class ImageReady(NewEvent):
    type = "provisioned"
    image: RunImage


class FactsRead(_InPhase):
    type = "facts"
    facts: dict[str, str]


# Written by the lab host, in a phase.


class PhaseStarted(_InPhase):
    type = "phase"


class FaultInjected(_InPhase):
    type = "injected"
    injection: Injection


class FaultUndone(_InPhase):
    type = "undone"
    injection: Injection


class FaultInDoubt(_InPhase):
    type = "in_doubt"
    injection: Injection | None
    """None if it is an undo that is in doubt."""


class FaultNotLanded(_InPhase):
    type = "not_landed"
    injection: Injection | None
    """None if it is an undo that did not land."""


class SubstrateReady(_InPhase):
    type = "ready"
    injection: Injection


class CaptureTaken(_InPhase):
    type = "captured"
    capture: Capture
    evidence: dict[str, str]


class PartialCaptureTaken(CaptureTaken):
    type = "outage"


class CaptureLate(_InPhase):
    type = "gap"
    at: datetime


class _WithJudgement(_InPhase):
    judgement: Judgement
    evidence: dict[str, str] = {}


class LastCaptureJudged(_WithJudgement):
    type = "verdict"


class EarlierCaptureJudged(_WithJudgement):
    type = "looked"


class LogRead(_InPhase):
    type = "log"
    log: LogExcerpt
    evidence: dict[str, str]


class PhaseJudged(_InPhase):
    type = "judged"
    result: PhaseResult


class BaselineCompared(NewEvent):
    type = "compared"
    comparison: Comparison
    evidence: dict[str, str] = {}


# Written by the lab host, in a sweep.


class CasesChosen(NewEvent):
    type = "chosen"
    planned: int
    skipped: list[Skip]
    never_quiet: list[NeverQuiet] = []
    baseline_alarms: list[BaselineAlarms] = []
    evidence: dict[str, str]


class CaseJudged(NewEvent):
    type = "case"
    cases: list[Case]
    evidence: dict[str, str]


class SweepScored(NewEvent):
    type = "scored"
    score: Score
    silent: list[SilentDetector] = []
    minimum: float | None = None


# Written by the lab host, at any step.


class OutputKept(_InPhase):
    """Adds evidence, or a recording's facts or faults, to the run. The terminal does not show it."""

    type = "output"
    phase: int | None = None
    evidence: dict[str, str] = {}
    facts: dict[str, str] = {}
    recorded_injections: list[Injection] = []


class CollectionDue(_InPhase):
    type = "collecting"
    grace: float


class EvidenceCollected(NewEvent):
    type = "collected"
    collection: Collection
    evidence: dict[str, str]


class RefereeRetried(NewEvent):
    type = "retried"


class WorkerRecovered(NewEvent):
    type = "recovered"


class FaultsProbed(NewEvent):
    """After a pause."""

    type = "probed"


class RunBlocked(NewEvent):
    type = "blocked"
