"""Chooses what to show when a run is too long to show in full. Problems are shown in preference."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, TypeVar

from faultwright.records.event_types import (
    CaptureLate,
    RefereeRetried,
    RunMoved,
    RunPaused,
    RunUnpaused,
    RunWaiting,
    WorkerRecovered,
)
from faultwright.records.events import Collection, Injection, Judgement
from faultwright.records.run import Facts, NotRun, PhaseRecord, Run, changed_facts, not_run_within
from faultwright.syntax.fields import show_duration

T = TypeVar("T")

_STATE_WORDS = {
    "landed": "injected",
    "not_landed": "did not land",
    "in_doubt": "in doubt",
}
_INCIDENT_KINDS = {
    WorkerRecovered.type: "crash",
    RefereeRetried.type: "crash",
    CaptureLate.type: "gap",
    RunWaiting.type: "question",
    RunPaused.type: "question",
    RunUnpaused.type: "decision",
    RunMoved.type: "move",
}


@dataclass(frozen=True)
class Excerpt(Generic[T]):
    shown: list[T]
    left_out: int


@dataclass(frozen=True)
class LogEntry:
    """One row of the report's event table. `kind` selects its mark on the timeline."""

    at: datetime
    kind: str
    word: str
    text: str


def utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def excerpt(items: Sequence[T], most: int, rank: Callable[[T], int] = lambda _: 0) -> Excerpt[T]:
    """Up to `most` items, in their order. Prefers a low rank, and then the items nearest to either end."""
    last = len(items) - 1
    chosen = sorted(range(len(items)), key=lambda n: (rank(items[n]), min(n, last - n)))[:most]
    return Excerpt([items[n] for n in sorted(chosen)], len(items) - len(chosen))


def phase_state(phase: PhaseRecord) -> str:
    return phase.outcome or ("done" if phase.finished_at else "running")


def tone(run: Run, state: str) -> str:
    """The class of a phase's or an arm's state. Nothing in an incomplete run looks like a pass."""
    return "done" if state == "passed" and run.outcome == "incomplete" else state


def phases(run: Run) -> Excerpt[PhaseRecord]:
    ranks = {"incomplete": 0, "running": 0, "failed": 1}
    return excerpt(run.phases, 40, lambda phase: ranks.get(phase_state(phase), 2))


def facts(run: Run) -> Excerpt[Facts]:
    return excerpt(changed_facts(run), 8)


def not_run(run: Run) -> list[NotRun]:
    return not_run_within(run, 20)


def verdicts(phase: PhaseRecord) -> list[Judgement]:
    """Each arm's last judgement. If that one held but the arm failed, the first one that did not hold."""
    chosen = {each.arm: each for each in phase.judgements}
    for arm, last in chosen.items():
        if last.held and any(mismatch.arm == arm for mismatch in phase.mismatches):
            own = (each for each in phase.judgements if each.arm == arm)
            broken = (each for each in own if each.held is False and not phase.waited_for(each))
            chosen[arm] = next(broken, last)
    return list(chosen.values())


def log_entries(run: Run) -> list[LogEntry]:
    return sorted(_log_entries(run), key=lambda each: each.at)


def log(every: Sequence[LogEntry]) -> Excerpt[LogEntry]:
    ranks = {"outage": 1, "gap": 2, "injection": 3, "undo": 3}
    return excerpt(every, 100, lambda each: ranks.get(each.kind, 0))


def _log_entries(run: Run) -> Iterator[LogEntry]:
    for injection in run.faults:
        yield from _of_injection(injection)
    for outage in run.outages:
        yield LogEntry(outage.started_at, "outage", "outage", outage.in_words())
    for incident in run.incidents:
        kind = _INCIDENT_KINDS.get(incident.type, "stop")
        yield LogEntry(incident.at, kind, incident.type, incident.message)
    for decision in run.decisions:
        text = f"{decision.by} decided {decision.decision}" + (f": {decision.note}" if decision.note else "")
        yield LogEntry(decision.at, "decision", "decision", text)


def _of_injection(injection: Injection) -> Iterator[LogEntry]:
    notes = [
        f"known by {injection.how}" if injection.how != "applied" and injection.state != "in_doubt" else "",
        f"{injection.intents} attempts" if injection.intents > 1 else "",
        f"back after {show_duration(injection.ready_after)}" if injection.ready_after is not None else "",
    ]
    text = "; ".join(filter(None, [injection.description, *notes]))
    kind = "injection" if injection.state == "landed" else "doubt"
    yield LogEntry(injection.at, kind, _STATE_WORDS.get(injection.state, injection.state), text)
    if injection.undone_at:
        yield LogEntry(injection.undone_at, "undo", "undone", injection.description)


def evidence(run: Run) -> Excerpt[tuple[str, str]]:
    """Up to 100 files. Inputs and the commands' logs are kept in preference to the rest."""
    return excerpt(
        list(run.evidence.items()), 100, lambda item: not item[0].startswith(("input/", "commands/"))
    )


def collected(run: Run, collection: Collection) -> Excerpt[str]:
    """Up to 20 of its files, named from its folder."""
    folder = f"{collection.folder}/"
    return excerpt([name.removeprefix(folder) for name in run.evidence if name.startswith(folder)], 20)
