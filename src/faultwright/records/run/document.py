"""The run document: what `--json`, the API and every report show."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

from pydantic import Field

from faultwright.records.case_groups import CaseGroup
from faultwright.records.events import (
    BaselineAlarms,
    Capture,
    Case,
    Collection,
    Comparison,
    Decision,
    Gate,
    Injection,
    Judgement,
    LogExcerpt,
    NeverQuiet,
    PhaseResult,
    Provenance,
    Ruling,
    Score,
    SilentDetector,
    Skip,
)
from faultwright.records.run.summary import RunSummary
from faultwright.records.wire import Wire
from faultwright.syntax.fields import show_duration
from faultwright.wording import listing


class PhaseRecord(PhaseResult):
    """`outcome` is also None while the phase runs."""

    number: int
    title: str
    started_at: datetime
    finished_at: datetime | None = None
    captures: list[Capture] = []
    judgements: list[Judgement] = []
    log: LogExcerpt | None = None
    """None if the substrate's event log was not read."""

    def waited_for(self, judgement: Judgement) -> bool:
        """Whether it did not hold only because `within` was still waiting. That is no mismatch."""
        # An earlier release did not record `waiting`.
        later = (
            each.arm == judgement.arm and each.capture > judgement.last_capture for each in self.detections
        )
        return judgement.held is False and (judgement.waiting or any(later))

    def notes(self) -> Iterator[str]:
        """Lines for a report: each arm's last verdict, and what else explains the outcome."""
        for arm, last in {each.arm: each for each in self.judgements}.items():
            outcome = {"passed": "held: ", "failed": "mismatch: "}.get(self.arms.get(arm or "", ""), "")
            yield f"{f'[{arm}] ' if arm else ''}{outcome}exit {last.exit_code}, {last.in_words()}"
        for found in self.detections:
            yield f"{f'[{found.arm}] ' if found.arm else ''}{found.in_words()}"
        if self.stimulus:
            yield self.stimulus.in_words()
        if self.log:
            yield self.log.in_words()
            yield from (f"  {each.in_words()}" for each in self.log.entries[:5])
        if self.not_evaluated:
            yield f"not evaluated without the live substrate: {listing(self.not_evaluated)}"


class NotRun(Wire):
    """Planned phases that never began: one with its title, or a span of them with none."""

    first_phase: int
    last_phase: int
    title: str | None = None

    def in_words(self) -> str:
        first, last = self.first_phase, self.last_phase
        which = f"phase {first}" if first == last else f"phases {first} to {last}"
        return f"{which}: {self.title}" if self.title else which


class Outage(Wire):
    """Captures in a row that found the substrate partial or unreachable."""

    first_capture: int
    last_capture: int
    started_at: datetime
    ended_at: datetime | None = None
    phase: int | None = None

    def in_words(self) -> str:
        first, last = self.first_capture, self.last_capture
        captures = f"capture {first}" if first == last else f"captures {first} to {last}"
        span = (self.ended_at - self.started_at).total_seconds() if self.ended_at else None
        return f"{captures}, " + ("to the end" if span is None else f"for {show_duration(span)}")


class Scorecard(Score):
    """The counts are over all arms. `planned` is more than `cases` until the sweep has finished."""

    planned: int = 0
    arms: dict[str, Score] = {}
    results: list[Case] = []
    skipped: list[Skip] = []
    never_quiet: list[NeverQuiet] = []
    baseline_alarms: list[BaselineAlarms] = []
    silent: list[SilentDetector] = []
    """It is empty until the sweep has been scored."""
    blind_spots: list[CaseGroup] = []
    """What every arm missed."""
    differences: list[CaseGroup] = []
    """Where the arms have different results, or only some have a false alarm."""
    minimum: float | None = Field(default=None, exclude_if=lambda value: value is None)
    """The share of its cases that the sweep must catch, if it states one and has been scored."""


class Incident(Wire):
    """Something that befell the run itself, such as a crash that it recovered from."""

    type: str
    at: datetime
    message: str
    phase: int | None = None


class Facts(Wire):
    """What the substrate said of itself, such as its version."""

    at: datetime
    phase: int | None = None
    values: dict[str, str]


class Run(RunSummary):
    provenance: Provenance | None = None
    phases: list[PhaseRecord] = []
    not_run: list[NotRun] = []
    """The rest of the plan, once the run has finished."""
    injections: list[Injection] = []
    recorded_injections: list[Injection] = Field(default=[], exclude_if=lambda value: not value)
    """In a rejudge, which injects nothing: those of the run whose captures it grades."""
    decisions: list[Decision] = []
    incidents: list[Incident] = []
    facts: list[Facts] = []
    outages: list[Outage] = []
    baseline: Comparison | None = None
    gate: Gate | None = None
    scorecard: Scorecard | None = None
    rulings: list[Ruling] = []
    collections: list[Collection] = []
    evidence: dict[str, str] = {}

    @property
    def faults(self) -> list[Injection]:
        """The injections that its captures show, whichever run made them."""
        return self.injections or self.recorded_injections


def changed_facts(run: Run) -> list[Facts]:
    """Its `facts`, without the readings that only repeat the one before, as after each reboot of a soak."""
    return [next(alike) for _, alike in groupby(run.facts, lambda facts: facts.values)]


def not_run_within(run: Run, most: int) -> list[NotRun]:
    """Its `not_run` in at most so many entries. The last then spans all that are left."""
    if len(entries := run.not_run) <= most:
        return entries
    rest = NotRun(first_phase=entries[most - 1].first_phase, last_phase=entries[-1].last_phase)
    return [*entries[: most - 1], rest]
