"""The event that carries the other records."""

from datetime import datetime

from pydantic import Field

from faultwright.records.events.image import RunImage
from faultwright.records.events.phase import (
    Capture,
    Injection,
    Judgement,
    LogExcerpt,
    PhaseResult,
)
from faultwright.records.events.sweep import BaselineAlarms, Case, NeverQuiet, Score, SilentDetector, Skip
from faultwright.records.events.whole_run import (
    Collection,
    Comparison,
    Decision,
    Gate,
    Outline,
    Provenance,
    Question,
    Ruling,
)
from faultwright.records.wire import Wire
from faultwright.system.clock import now


class Event(Wire):
    """One thing that happened in a run. docs/reference/api.md lists the types. A run has each `key` once."""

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
    comparison: Comparison | None = None
    gate: Gate | None = None
    ruling: Ruling | None = None
    cases: list[Case] = []
    skipped: list[Skip] = []
    never_quiet: list[NeverQuiet] = Field(default=[], exclude_if=lambda value: not value)
    baseline_alarms: list[BaselineAlarms] = Field(default=[], exclude_if=lambda value: not value)
    silent: list[SilentDetector] = Field(default=[], exclude_if=lambda value: not value)
    planned: int | None = None
    """How many cases the sweep has, over all arms."""
    score: Score | None = None
    minimum: float | None = Field(default=None, exclude_if=lambda value: value is None)
    """The share of its cases that the sweep must catch, if it states one."""
    recorded_injections: list[Injection] = Field(default=[], exclude_if=lambda value: not value)
    log: LogExcerpt | None = Field(default=None, exclude_if=lambda value: value is None)
    collection: Collection | None = Field(default=None, exclude_if=lambda value: value is None)
    outline: Outline | None = Field(default=None, exclude_if=lambda value: value is None)
    image: RunImage | None = Field(default=None, exclude_if=lambda value: value is None)
    grace: float | None = Field(default=None, exclude_if=lambda value: value is None)
    """Seconds by which the run's `timeout` is put off."""
