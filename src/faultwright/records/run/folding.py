"""Makes a run's document from its events."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from faultwright.records.case_groups import group_cases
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
    Case,
    Event,
    Injection,
    Outline,
    Score,
    SilentDetector,
)
from faultwright.records.run.document import Facts, Incident, NotRun, Outage, PhaseRecord, Run, Scorecard
from faultwright.records.run.summary import RunSummary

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
