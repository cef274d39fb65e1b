"""The run document: what `--json`, the API and every report show. It is folded from the run's events."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from faultwright.record import (
    Capture,
    Cleanup,
    Decision,
    Event,
    Injection,
    Judgement,
    Mismatch,
    Outcome,
    Provenance,
    Question,
    Wire,
)

State = Literal["queued", "running", "waiting", "finished"]


class Links(Wire):
    temporal_ui: str | None = None
    self: str | None = None
    events: str | None = None
    junit: str | None = None
    report: str | None = None


class RunSummary(Wire):
    """`outcome` and `exit_code` are None until the run has finished."""

    id: str
    name: str
    state: State
    outcome: Outcome | None = None
    exit_code: int | None = None
    reason: str | None = None
    progress: str | None = None
    waiting_for: str | None = None
    question: Question | None = None
    rig: str | None = None
    host: str | None = None
    priority: int = 0
    labels: dict[str, str] = {}
    submitted_by: str | None = None
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    cleanup: Cleanup | None = None
    links: Links = Links()


class PhaseRecord(Wire):
    """`outcome` is None while the phase runs, and for one that expects nothing."""

    number: int
    title: str
    started_at: datetime
    finished_at: datetime | None = None
    outcome: Outcome | None = None
    reason: str | None = None
    captures: list[Capture] = []
    judgements: list[Judgement] = []
    mismatches: list[Mismatch] = []
    observed: dict[str, str] = {}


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
    injections: list[Injection] = []
    decisions: list[Decision] = []
    incidents: list[Incident] = []
    facts: list[Facts] = []
    evidence: dict[str, str] = {}


class RunPage(Wire):
    """Newest first. Pass `next` as `cursor` for the following page."""

    runs: list[RunSummary]
    next: str | None = None


INCIDENTS = frozenset({"recovered", "retried", "stopping", "waiting"})


def fold(summary: RunSummary, events: Iterable[Event]) -> Run:
    run = Run(**dict(summary))
    provenance = None
    phases: dict[int, PhaseRecord] = {}
    injections: dict[str, Injection] = {}
    for event in events:
        run.evidence.update(event.evidence)
        provenance = event.provenance or provenance
        if event.injection:
            injections[event.injection.path] = event.injection
        if event.decision:
            run.decisions.append(event.decision)
        if event.facts:
            run.facts.append(Facts(at=event.at, phase=event.phase, values=event.facts))
        if event.type in INCIDENTS:
            run.incidents.append(
                Incident(type=event.type, at=event.at, message=event.message, phase=event.phase)
            )
        if event.phase and event.type == "phase":
            phases[event.phase] = PhaseRecord(number=event.phase, title=event.message, started_at=event.at)
        elif phase := phases.get(event.phase or 0):
            phases[phase.number] = _advance(phase, event)
    if summary.state == "finished":
        cut = {"outcome": "incomplete", "reason": summary.reason, "finished_at": summary.finished_at}
        phases = {n: each if each.finished_at else each.model_copy(update=cut) for n, each in phases.items()}
    return run.model_copy(
        update={"provenance": provenance, "phases": [*phases.values()], "injections": [*injections.values()]}
    )


def _advance(phase: PhaseRecord, event: Event) -> PhaseRecord:
    if event.capture:
        phase.captures.append(event.capture)
    if event.judgement:
        phase.judgements.append(event.judgement)
    if event.result:
        return phase.model_copy(update={**dict(event.result), "finished_at": event.at})
    return phase
