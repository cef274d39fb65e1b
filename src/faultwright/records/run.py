"""The run document: what `--json`, the API and every report show. It is folded from the run's events."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any, Literal

from pydantic import Field

from faultwright.records.case_groups import CaseGroup, group_cases
from faultwright.records.event_types import (
    CaptureLate,
    PhaseStarted,
    RefereeRetried,
    RunMoved,
    RunPaused,
    RunStopping,
    RunUnpaused,
    RunWaiting,
    WorkerRecovered,
)
from faultwright.records.events import (
    BaselineAlarms,
    Capture,
    Case,
    Cleanup,
    Collection,
    Comparison,
    Decision,
    Event,
    Gate,
    Injection,
    Judgement,
    LogExcerpt,
    NeverQuiet,
    Outcome,
    Outline,
    Pause,
    PhaseResult,
    Provenance,
    Question,
    Ruling,
    RunImage,
    Score,
    SilentDetector,
    Skip,
)
from faultwright.records.wire import Wire
from faultwright.syntax.fields import show_duration
from faultwright.syntax.plain_text import unwrapped
from faultwright.wording import clip, listing

State = Literal["queued", "running", "waiting", "finished"]
_MOST_VARIABLES = 4
_LONGEST_VALUE = 40


class Links(Wire):
    temporal_ui: str | None = None
    self: str | None = None
    events: str | None = None
    junit: str | None = None
    report: str | None = None
    page: str | None = None
    """The report's whole URL for a person's browser, if the service knows its public URL."""


def page_link(public_url: str | None, id: str) -> str | None:
    """For a run or a suite. The console shows the report after signing in, so the link holds no token."""
    return public_url and f"{public_url}/?report={id}"


class RunSummary(Wire):
    """`outcome` and `exit_code` are None until the run has finished."""

    id: str
    name: str
    state: State
    outcome: Outcome | None = None
    exit_code: int | None = None
    reason: str | None = None
    doing: str | None = None
    """What a live run does or waits for, in one phrase with no clock time."""
    progress: str | None = None
    resumes_at: datetime | None = None
    """When the run goes on, while it waits on a timer."""
    stopping: str | None = None
    """Why a live run is being stopped."""
    host_offline_since: datetime | None = None
    """When a live run's lab host was last heard, while that is offline."""
    waiting_for: str | None = None
    question: Question | None = None
    paused: Pause | None = None
    suite: str | None = None
    variables: dict[str, str] = {}
    """The value of each of the scenario's variables in this run."""
    image: RunImage | None = None
    rig: str | None = None
    host: str | None = None
    priority: int = 0
    labels: dict[str, str] = {}
    submitted_by: str | None = None
    cancelled_by: str | None = None
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    cleanup: Cleanup | None = None
    rejudges: str | None = None
    """The run whose captures this one grades again."""
    scorecard: Score | None = None
    links: Links = Links()

    @property
    def title(self) -> str:
        """Its name, with its first few variables. `titles` chooses those that tell several runs apart."""
        return titles([self])[0]

    def doing_in_words(self) -> str:
        """`doing`, with the time that goes with it. A service of an earlier release sends no `doing`."""
        said = self.doing or (f"waiting for {self.waiting_for}" if self.waiting_for else self.progress or "")
        if self.host_offline_since:
            return f"{said} (last heard at {self.host_offline_since:%Y-%m-%d %H:%M:%S} UTC)"
        if self.resumes_at and not self.waiting_for:
            return f"{said}, until {self.resumes_at:%Y-%m-%d %H:%M:%S} UTC"
        return said


def titles(runs: Sequence[RunSummary], *, name: int | None = None, brief: bool = False) -> list[str]:
    """Each run's title, with the variables first that differ among the runs of its name.

    It has at most so many characters of the `name`. If `brief`, it has no other variables.
    """
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for run in runs:
        for key, value in run.variables.items():
            values[run.name, key].add(value)

    def title(run: RunSummary) -> str:
        keys = [key for key in run.variables if len(values[run.name, key]) > 1]
        keys += [] if brief else [key for key in run.variables if len(values[run.name, key]) == 1]
        shown = listing(
            (f"{key}={clip(run.variables[key], _LONGEST_VALUE)}" for key in keys), _MOST_VARIABLES
        )
        return (clip(unwrapped(run.name), name) if name else run.name) + (f" [{shown}]" if shown else "")

    return [title(run) for run in runs]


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


class RunPage(Wire):
    """Newest first. Pass `next` as `cursor` for the following page."""

    runs: list[RunSummary]
    next: str | None = None


INCIDENTS = frozenset(
    each.type
    for each in (
        WorkerRecovered,
        RefereeRetried,
        CaptureLate,
        RunStopping,
        RunWaiting,
        RunPaused,
        RunUnpaused,
        RunMoved,
    )
)


def fold(summary: RunSummary, events: Iterable[Event]) -> Run:
    run = Run.model_validate({**dict(summary), "scorecard": None})
    latest: dict[str, Any] = {}
    phases: dict[int, PhaseRecord] = {}
    injections: dict[str, Injection] = {}
    cases: list[Case] = []
    silent: list[SilentDetector] = []
    sweep: Event | None = None
    minimum: float | None = None
    outline: Outline | None = None
    for event in events:
        if event.type == RunMoved.type:  # The document describes the rig that was tested.
            latest.clear()
            run.facts.clear()
        _collect(run, event)
        parts = {"provenance": event.provenance, "baseline": event.comparison, "gate": event.gate}
        latest.update({name: part for name, part in parts.items() if part})
        cases += event.cases
        silent += event.silent
        sweep = sweep if event.planned is None else event
        minimum = minimum if event.minimum is None else event.minimum
        outline = event.outline or outline
        if event.provenance and not outline:  # The first release stored no outline.
            outline = Outline(phases=event.provenance.phases)
        if event.injection:
            injections[event.injection.path] = event.injection
        if event.phase and event.type == PhaseStarted.type:
            phases[event.phase] = PhaseRecord(number=event.phase, title=event.message, started_at=event.at)
        elif phase := phases.get(event.phase or 0):
            phases[phase.number] = _advance(phase, event)
    if summary.state == "finished":
        cut = {"outcome": "incomplete", "reason": summary.reason, "finished_at": summary.finished_at}
        phases = {n: each if each.finished_at else each.model_copy(update=cut) for n, each in phases.items()}
        latest["not_run"] = _not_run(outline, max(phases, default=0)) if outline else []
    if sweep:
        latest["scorecard"] = _scorecard(sweep, sorted(cases, key=lambda case: case.number), silent, minimum)
        if any(each.unknown for each in sweep.never_quiet):
            latest["outages"] = []  # The baseline is partial because of the monitor, not the substrate.
    return run.model_copy(
        update={**latest, "phases": [*phases.values()], "injections": [*injections.values()]}
    )


def _collect(run: Run, event: Event) -> None:
    run.evidence.update(event.evidence)
    run.recorded_injections.extend(event.recorded_injections)
    if event.decision:
        run.decisions.append(event.decision)
    if event.collection:
        run.collections.append(event.collection)
    if event.ruling:
        run.rulings.append(event.ruling)
    if event.facts:
        run.facts.append(Facts(at=event.at, phase=event.phase, values=event.facts))
    if event.type in INCIDENTS:
        run.incidents.append(Incident(type=event.type, at=event.at, message=event.message, phase=event.phase))
    if capture := event.capture:
        if run.outages and not run.outages[-1].ended_at:
            change = {"last_capture": capture.number} if capture.partial else {"ended_at": capture.at}
            run.outages[-1] = run.outages[-1].model_copy(update=change)
        elif capture.partial:
            number = capture.number
            run.outages.append(
                Outage(first_capture=number, last_capture=number, started_at=capture.at, phase=event.phase)
            )


def _not_run(outline: Outline, begun: int) -> list[NotRun]:
    titled = enumerate(outline.titles[begun:], begun + 1)
    entries = [NotRun(first_phase=number, last_phase=number, title=title) for number, title in titled]
    if (untitled := begun + len(entries) + 1) <= outline.phases:
        entries.append(NotRun(first_phase=untitled, last_phase=outline.phases))
    return entries


def changed_facts(run: Run) -> list[Facts]:
    """Its `facts`, without the readings that only repeat the one before, as after each reboot of a soak."""
    return [next(alike) for _, alike in groupby(run.facts, lambda facts: facts.values)]


def not_run_within(run: Run, most: int) -> list[NotRun]:
    """Its `not_run` in at most so many entries. The last then spans all that are left."""
    if len(entries := run.not_run) <= most:
        return entries
    rest = NotRun(first_phase=entries[most - 1].first_phase, last_phase=entries[-1].last_phase)
    return [*entries[: most - 1], rest]


def _scorecard(
    sweep: Event, cases: list[Case], silent: list[SilentDetector], minimum: float | None
) -> Scorecard:
    arms = dict.fromkeys(case.arm for case in cases if case.arm)
    groups = group_cases(cases)
    return Scorecard(
        **dict(tally(cases)),
        planned=sweep.planned or 0,
        arms={arm: tally([case for case in cases if case.arm == arm]) for arm in arms},
        results=cases,
        skipped=sweep.skipped,
        never_quiet=sweep.never_quiet,
        baseline_alarms=sweep.baseline_alarms,
        silent=silent,
        blind_spots=groups.blind_spots,
        differences=groups.differences,
        minimum=minimum,
    )


def tally(cases: Sequence[Case]) -> Score:
    results: Counter[str] = Counter(case.result for case in cases)
    return Score(cases=len(cases), false_alarms=sum(case.false_alarm_count for case in cases), **results)


def _advance(phase: PhaseRecord, event: Event) -> PhaseRecord:
    if event.capture:
        phase.captures.append(event.capture)
    if event.judgement:
        phase.judgements.append(event.judgement)
    if event.log:
        return phase.model_copy(update={"log": event.log})
    if event.result:
        return phase.model_copy(update={**dict(event.result), "finished_at": event.at})
    return phase
