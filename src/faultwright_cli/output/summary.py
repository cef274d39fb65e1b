"""Prints a run for a person: its outcome, the reasons, and where its evidence is."""

from collections.abc import Callable, Iterator
from typing import TextIO

from faultwright.grading.outcome import only_the_restore_failed
from faultwright.records.event_types import CaptureLate, RunMoved, RunPaused, WorkerRecovered
from faultwright.records.events import Comparison
from faultwright.records.run import PhaseRecord, Run, changed_facts, not_run_within
from faultwright.reports import endings, images
from faultwright.syntax.fields import show_duration
from faultwright.wording import clip, count
from faultwright_cli.output import terminal
from faultwright_cli.output.scorecard import scorecard_lines

Locate = Callable[[str, str], str]
_PHASE = {"passed": "held", "failed": "MISMATCH", "incomplete": "UNPROVED"}
_GATE = {
    "passed": "gate: the referee was silent on the clean anchor, and fired on the faulty one",
    "no_anchors": "no gate: neither the referee's vertical nor the scenario has anchors",
}
_ALL_PHASES = 40
_LISTED = 10


def show(run: Run, locate: Locate, stream: TextIO, title: str | None = None) -> None:
    about = [f"run {run.id}" if run.id else "not submitted", *([f"rig {run.rig}"] if run.rig else [])]
    if run.started_at and run.finished_at:
        about.append(show_duration((run.finished_at - run.started_at).total_seconds()))
    headline = terminal.headline(
        run.outcome or run.state, f"{title or run.title}  ({', '.join(about)})", stream
    )
    terminal.write(stream, headline)
    terminal.write(stream, *(f"  {line}" for line in _phases(run, locate)))
    if run.scorecard:
        proved, allowed = run.outcome != "incomplete", endings.allowed_misses(run)
        terminal.write(stream, *scorecard_lines(run.scorecard, stream, proved=proved, allowed=allowed))
    terminal.write(stream, *(f"  {line}" for line in _ending(run, locate)))


def _phases(run: Run, locate: Locate) -> Iterator[str]:
    if run.rejudges:
        yield f"grades the captures of run {run.rejudges} again"
    if image := images.of_run(run):
        yield image
    for facts in changed_facts(run):
        when = f" after phase {facts.phase}" if facts.phase else ""
        yield ", ".join(f"{key}{when}: {value}" for key, value in facts.values.items())
    if run.gate and run.gate.state in _GATE:
        yield _GATE[run.gate.state]
    if run.baseline:
        yield from _comparison(run, run.baseline)
    long = len(run.phases) > _ALL_PHASES
    if long:
        yield f"{count(sum(phase.outcome == 'passed' for phase in run.phases), 'phase')} held"
    back_after = {each.phase: each.ready_after for each in run.injections if each.ready_after is not None}
    for phase in run.phases:
        if not (long and phase.finished_at and phase.outcome in ("passed", None)):
            yield from _phase(run, phase, back_after.get(phase.number), locate)
    for phases in not_run_within(run, _LISTED if run.phases else 1):
        yield f"{'not run':<8}  {phases.in_words()}"


def _ending(run: Run, locate: Locate) -> Iterator[str]:
    for outage in run.outages[:_LISTED]:
        yield f"outage: {outage.in_words()}"
    if gaps := sum(incident.type == CaptureLate.type for incident in run.incidents):
        yield f"{count(gaps, 'gap')} where a capture was late, because the run was held up"
    for ruling in run.rulings:
        yield ruling.in_words()
    for decision in run.decisions:
        yield f"{decision.by} decided {decision.decision} at {decision.at:%Y-%m-%d %H:%M:%S} UTC"
    yield from (incident.message for incident in run.incidents if incident.type == RunMoved.type)
    if pauses := sum(incident.type == RunPaused.type for incident in run.incidents):
        yield f"held by {count(pauses, 'pause')}"
    if recoveries := sum(incident.type == WorkerRecovered.type for incident in run.incidents):
        yield f"recovered from {count(recoveries, 'worker restart')}"
    if run.scorecard and run.outcome == "failed":
        yield f"failed: {run.reason}"
    if run.outcome == "incomplete":
        yield str(run.reason) if only_the_restore_failed(run) else f"nothing was proved: {run.reason}"
        if digest := run.evidence.get("referee-output.json"):
            yield f"the referee's output: {locate(run.id, digest)}"
    yield from _evidence(run)
    yield from _current_state(run)
    if step := endings.next_step(run):
        yield f"next: {step.in_words()}"
    if run.links.temporal_ui:
        yield f"Temporal UI: {run.links.temporal_ui}"


def _evidence(run: Run) -> Iterator[str]:
    for collection in run.collections:
        yield collection.in_words()
        yield from (f"  {problem}" for problem in collection.problems[:3])
    logged = any(name.startswith("commands/") for name in run.evidence)
    if run.collections or (run.rig and logged and run.outcome != "passed"):
        yield f"to save the evidence: faultwright evidence {run.id} --out DIR"


def _phase(run: Run, phase: PhaseRecord, back_after: float | None, locate: Locate) -> Iterator[str]:
    word = _PHASE.get(phase.outcome or "", "done" if phase.finished_at else "running")
    yield f"{word:<8}  phase {phase.number}: {phase.title}"
    indent = " " * 10
    if back_after is not None:
        yield f"{indent}back after {show_duration(back_after)}"
    yield from (indent + note for note in phase.notes())
    for last in {each.arm: each for each in phase.judgements}.values():
        if command := endings.saving(run, last.all_findings):
            yield f"{indent}all {last.finding_count} findings: {command}"
    for mismatch in phase.mismatches:
        yield f"{indent}{f'[{mismatch.arm}] ' if mismatch.arm else ''}{mismatch.what}"
        yield f"{indent}  expected  {mismatch.expected}"
        yield f"{indent}  observed  {mismatch.observed}"
    if phase.outcome in ("failed", "incomplete"):
        if phase.captures:
            yield f"{indent}capture   {locate(run.id, phase.captures[-1].digest)}"
        if phase.judgements:
            yield f"{indent}report    {locate(run.id, phase.judgements[-1].report)}"


def _comparison(run: Run, baseline: Comparison) -> Iterator[str]:
    yield baseline.in_words()
    for word, flags, total in (
        ("new", baseline.new, baseline.new_count),
        ("fixed", baseline.fixed, baseline.fixed_count),
    ):
        for flag in flags[:_LISTED]:
            yield f"  {word:<6}{flag.subject}: {clip(flag.text, 100)}"
        if total > _LISTED:
            yield f"  and {total - _LISTED} more {word}"
    if command := endings.saving(run, baseline.all_findings):
        yield f"  all of them: {command}"


def _current_state(run: Run) -> Iterator[str]:
    if run.paused:
        yield run.paused.in_words()
        yield f"to go on: faultwright unpause {run.id}" if run.paused.held else "do not touch the rig yet"
    if run.waiting_for and (run.paused or run.question):
        yield f"waiting for {run.waiting_for}"
    elif run.question:
        until = f" by {run.question.deadline:%Y-%m-%d %H:%M:%S} UTC" if run.question.deadline else ""
        yield f"waiting for a decision: {run.question.in_words()}"
        yield f"answer{until} with: faultwright decide {run.id} {'|'.join(run.question.answers)}"
    elif step := run.progress if run.paused and run.paused.held else run.doing_in_words():
        yield f"now: {step}"
    if run.cleanup and run.cleanup.state == "failed":
        if unfit := images.left_unfit(run):
            yield unfit
        if not (unfit and run.cleanup.detail == run.reason):
            yield f"RESTORE FAILED: {run.cleanup.detail}"
    if run.cleanup and run.cleanup.quarantined:
        if run.rig:
            yield f"rig {run.rig} is QUARANTINED. Once it is healthy: faultwright rigs release {run.rig}"
        else:
            yield "the equipment is QUARANTINED. The next run on it says how to release it"
