"""A run's record: the events that it leaves, and their parts. These models only ever gain fields."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Outcome = Literal["passed", "failed", "incomplete"]
Answer = Literal["landed", "not_landed", "continue", "abort"]

EXIT_CODES: dict[Outcome, int] = {"passed": 0, "failed": 1, "incomplete": 2}


def now() -> datetime:
    return datetime.now(UTC)


class Wire(BaseModel):
    """What crosses a process boundary. Fields from a newer release are kept and passed on."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


class Provenance(Wire):
    """What the run was made with."""

    tier: str
    referee: str
    mode: str
    referee_path: str
    referee_version: str | None = None
    verticals: dict[str, str] = {}
    phases: int = 0
    captures: int = 0


class Injection(Wire):
    """`state` is `landed`, `not_landed` or `in_doubt`. `how` says who knows: see docs/guarantee.md."""

    path: str
    phase: int | None = None
    verb: str
    description: str
    targets: list[str] = []
    at: datetime
    state: str = "landed"
    how: str = "applied"
    read_back: bool | None = None
    intents: int = 1
    series: bool = False
    ready_after: float | None = None
    undone_at: datetime | None = None


class Capture(Wire):
    number: int
    digest: str
    at: datetime
    partial: bool = False
    readings: dict[str, float | None] = {}


class Mismatch(Wire):
    what: str
    expected: str
    observed: str

    def __str__(self) -> str:
        return f"{self.what}: expected {self.expected}; observed {self.observed}"


class Flag(Wire):
    """One of the referee's findings."""

    subject: str
    text: str
    kind: str | None = None


class Judgement(Wire):
    """One verdict of one referee. `findings` holds the first few; `report` is the digest of them all."""

    referee: str
    mode: str
    exit_code: int
    first_capture: int
    last_capture: int
    findings: list[Flag] = []
    finding_count: int = 0
    note_count: int = 0
    decline_count: int = 0
    checked: int | None = None
    declared: int | None = None
    matched: int | None = None
    report: str


class PhaseResult(Wire):
    """`outcome` is None for a phase that expects nothing."""

    outcome: Outcome | None = None
    reason: str | None = None
    mismatches: list[Mismatch] = []
    observed: dict[str, str] = {}


class Question(Wire):
    """What a waiting run asks. `key` names one intent of one step."""

    key: str
    kind: str
    text: str
    answers: list[Answer]
    deadline: datetime | None = None


class Decision(Wire):
    question: str
    decision: Answer
    by: str
    at: datetime
    note: str | None = None


class Cleanup(Wire):
    """`state` is `restored`, `failed`, or `not_needed` when nothing was opened."""

    state: str
    detail: str | None = None
    quarantined: bool = False


class Event(Wire):
    """One thing that happened. Recording an event whose `key` the run already has changes nothing."""

    key: str
    type: str
    message: str
    at: datetime = Field(default_factory=now)
    phase: int | None = None
    evidence: dict[str, str] = {}
    facts: dict[str, str] = {}
    provenance: Provenance | None = None
    injection: Injection | None = None
    capture: Capture | None = None
    judgement: Judgement | None = None
    result: PhaseResult | None = None
    question: Question | None = None
    decision: Decision | None = None
