"""A run's timeline: a lane for each sort of thing that happened."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from faultwright.records.events import Capture
from faultwright.records.run import Run
from faultwright.reports.endings import allowed_misses
from faultwright.reports.html import excerpts
from faultwright.reports.html.axis import Axis, Mark, Span, binned, merged
from faultwright.reports.html.excerpts import Excerpt, LogEntry

_NUMBERED_PHASES = 40
_TICKED_VERDICTS = 30
_PHASE_SIGNS = {"passed": " ✓", "failed": " ✗", "incomplete": " ?"}
# Each kind with its legend text, in drawing order. Problems come later, so that nothing covers them.
_KINDS = {
    "done": "",
    "passed": "",
    "running": "",
    "failed": "",
    "incomplete": "",
    "standing": "fault in place",
    "injection": "injection",
    "undo": "undo",
    "doubt": "in doubt, or not landed",
    "capture": "capture",
    "gap": "capture delayed by the run",
    "outage": "outage of the substrate",
    "steady": "many verdicts as expected",
    "uncounted-band": "many verdicts as expected, but the run is incomplete",
    "waiting": "not yet, with time left",
    "uncounted": "as expected, but the run is incomplete",
    "allowed": "missed, which the sweep allows",
    "held": "as expected",
    "unheld": "not as expected",
    "detected": "detected",
    "question": "question or pause",
    "decision": "decision",
    "stop": "told to stop",
    "move": "moved to another rig",
    "crash": "crash and recovery",
}
_BANDS = {"held": "steady", "uncounted": "uncounted-band"}
_ORDER = {kind: n for n, kind in enumerate(_KINDS)}


@dataclass(frozen=True)
class Lane:
    name: str
    spans: list[Span]
    marks: list[Mark]


@dataclass(frozen=True)
class Timeline:
    axis: Axis
    lanes: list[Lane]
    log: Excerpt[LogEntry]

    def legend(self) -> dict[str, str]:
        used = {each.kind for lane in self.lanes for each in lane.spans}
        used |= {each.kind for lane in self.lanes for each in lane.marks}
        return {kind: words for kind, words in _KINDS.items() if words and kind in used}


def timeline(run: Run) -> Timeline | None:
    """None if nothing has happened. A rejudged run is drawn at the times of the original captures."""
    captures, log_entries = _captures(run), excerpts.log_entries(run)
    moments = [capture.at for capture in captures]
    if run.rejudges:
        moments += [each.at for each in run.faults]
        # A recording has no end, and its last phase needs some width.
        moments += [max(moments) + (max(moments) - min(moments)) / 10] if moments else []
    else:
        moments += [each.at for each in log_entries] + [phase.started_at for phase in run.phases]
        moments += [each for each in (run.started_at, run.finished_at) if each and moments]
    if not moments:
        return None
    axis = Axis(min(moments), max((max(moments) - min(moments)).total_seconds(), 0.01))

    def marks(*kinds: str) -> list[Mark]:
        return [
            Mark(each.kind, axis.x(each.at), f"{each.word}: {each.text}")
            for each in log_entries
            if each.kind in kinds
        ]

    taken = (Mark("capture", axis.x(each.at), f"capture {each.number}") for each in captures)
    outages = (
        axis.span("outage", each.started_at, each.ended_at, f"outage: {each.in_words()}")
        for each in run.outages
    )
    lanes = [
        _lane("Phases", _phases(run, axis)),
        _lane("Faults", merged(_faults_in_place(run, axis)), marks("injection", "undo", "doubt")),
        _lane("Captures", marks=taken),
        _lane("Outages", merged(outages)),
        _lane("Our gaps", merged(_gaps(captures, axis))),
        _verdict_lane("Verdicts", binned(_verdicts(run, axis))),
        _lane("Crashes", marks=marks("crash")),
        _lane("Decisions", marks=marks("question", "decision", "stop", "move")),
    ]
    return Timeline(axis, [lane for lane in lanes if lane.spans or lane.marks], excerpts.log(log_entries))


def capture_times(run: Run) -> dict[int, datetime]:
    return {capture.number: capture.at for phase in run.phases for capture in phase.captures}


def _lane(name: str, spans: Iterable[Span] = (), marks: Iterable[Mark] = ()) -> Lane:
    return Lane(
        name,
        sorted(spans, key=lambda span: _ORDER[span.kind]),
        sorted(binned(marks), key=lambda mark: _ORDER[mark.kind]),
    )


def _verdict_lane(name: str, verdicts: Sequence[Mark]) -> Lane:
    """If many verdicts were as expected, draw them as a pale band, so that the others stand out."""
    held = [mark for mark in verdicts if mark.kind in _BANDS]
    if len(held) <= _TICKED_VERDICTS:
        return _lane(name, marks=verdicts)
    band = merged(Span(_BANDS[mark.kind], min(mark.x, 99), 1, "as expected") for mark in held)
    band = [replace(span, title="as expected") for span in band]
    return _lane(name, band, (mark for mark in verdicts if mark.kind not in _BANDS))


def _captures(run: Run) -> list[Capture]:
    cases = {case.number: case for case in run.scorecard.results} if run.scorecard else {}
    of_phases = [capture for phase in run.phases for capture in phase.captures]
    return of_phases + [capture for case in cases.values() for capture in case.captures]


def _phases(run: Run, axis: Axis) -> list[Span]:
    if run.rejudges:
        phases = [phase for phase in run.phases if phase.captures]
        injected = {each.phase: each.at for each in reversed(run.faults)}
        starts = [injected.get(phase.number, phase.captures[0].at) for phase in phases]
        # A sweep's cases follow its one phase.
        ends = [*starts[1:], min((each.at for each in run.faults if each.phase is None), default=None)]
    else:
        phases = run.phases
        starts, ends = [phase.started_at for phase in phases], [phase.finished_at for phase in phases]
    spans = []
    for phase, start, end in zip(phases, starts, ends, strict=False):
        state = excerpts.phase_state(phase)
        tone, word = excerpts.tone(run, state), "held" if state == "passed" else state
        label = f"{phase.number}{_PHASE_SIGNS.get(tone, '')}"
        spans.append(axis.span(tone, start, end, f"phase {phase.number}, {word}: {phase.title}", label))
    return spans if len(spans) <= _NUMBERED_PHASES else merged(spans)


def _faults_in_place(run: Run, axis: Axis) -> Iterator[Span]:
    """A span for each fault whose end was recorded. Any other may have worn off, or been replaced."""
    for each in run.faults:
        if each.state == "landed" and each.ready_after is not None:
            yield axis.span(
                "standing", each.at, each.at + timedelta(seconds=each.ready_after), each.description
            )
        elif each.state == "landed" and each.undone_at:
            yield axis.span("standing", each.at, each.undone_at, each.description)


def _gaps(captures: Sequence[Capture], axis: Axis) -> Iterator[Span]:
    for each in captures:
        if each.late_by:
            due = each.at - timedelta(seconds=each.late_by)
            yield axis.span("gap", due, each.at, f"capture {each.number} was late")


def _verdicts(run: Run, axis: Axis) -> Iterator[Mark]:
    """A mark for each verdict, at the time of the newest capture that it judged."""
    times, allowed = capture_times(run), allowed_misses(run)
    held = "uncounted" if run.outcome == "incomplete" else "held"
    for phase in run.phases:
        for each in phase.judgements:
            if each.held is not None and each.last_capture in times:
                title = f"{f'[{each.arm}] ' if each.arm else ''}exit {each.exit_code}, {each.in_words()}"
                kind = held if each.held else "waiting" if phase.waited_for(each) else "unheld"
                yield Mark(kind, axis.x(times[each.last_capture]), title)
        for found in phase.detections:
            if found.alarm and found.capture in times:
                yield Mark("detected", axis.x(times[found.capture]), f"detected at capture {found.capture}")
    for case in run.scorecard.results if run.scorecard else ():
        wrong = case.false_alarms or (case.result == "missed" and not case.known)
        if case.captures and (wrong or case.result == "caught"):
            kind = ("allowed" if allowed else "unheld") if wrong else held
            yield Mark(kind, axis.x(case.captures[-1].at), f"{case.title}: {case.result}")
