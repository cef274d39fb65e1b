"""Takes from a finished run's document the little that its history needs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from statistics import median

from faultwright.records.events import Detection, Injection, Provenance
from faultwright.records.history import Timing
from faultwright.records.run import PhaseRecord, Run, RunSummary
from faultwright.records.wire import Wire, updated

VERSION = 2
"""Measures are stored. Raise this when a run would be measured differently, and they are taken again."""
_MOST_TIMES = 50

TimeKey = tuple[str, str, str | None]


class Measures(Wire):
    facts: dict[str, list[str]] = {}
    """Each fact's first reading and, if it was read again, its last."""
    tools: dict[str, str | None] = {}
    times: list[Timing] = []
    swept: bool = False
    revision: str | None = None
    file: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Measured:
    """A finished run. `rig` and `tags` are what it asked for, and `summary.rig` is what it got."""

    position: int
    """It rises with each submission."""
    summary: RunSummary
    measures: Measures
    rig: str | None = None
    tags: tuple[str, ...] = ()
    refused: bool = False
    """It was never queued, so what it would have asked for is not known."""
    rerun: bool = False


def measure(run: Run, referees: Collection[str] = ()) -> Measures:
    """`referees` are the names of those that the scenario uses."""
    facts: dict[str, list[str]] = {}
    for reading in run.facts:
        for name, value in reading.values.items():
            facts.setdefault(name, [])[1:] = [value]
    samples: dict[TimeKey, list[Timing]] = {}
    for timing in (*_detections(run), *_recoveries(run)):
        samples.setdefault(key_of(timing), []).append(timing)
    tools = _tools(run.provenance, referees) if run.provenance else {}
    times = [*map(typical, islice(samples.values(), _MOST_TIMES))]
    return Measures(facts=facts, tools=tools, times=times, swept=run.scorecard is not None)


def key_of(timing: Timing) -> TimeKey:
    return timing.to, timing.action, timing.arm


def typical(samples: list[Timing]) -> Timing:
    seconds, step = median(each.seconds for each in samples), median(each.step for each in samples)
    return updated(samples[0], seconds=round(seconds, 3), step=round(step, 3), samples=len(samples))


def _tools(made: Provenance, referees: Collection[str]) -> dict[str, str | None]:
    # An arm whose referee gave no version has that referee's name in its place.
    nameless = tuple(f"{name} in " for name in referees)
    arms = {f"arm {name}": None if words.startswith(nameless) else words for name, words in made.arms.items()}
    referee = {f"referee {made.referee}": made.referee_version} if made.referee else {}
    return {**(arms or referee), **{f"vertical {name}": each for name, each in made.verticals.items()}}


def _recoveries(run: Run) -> Iterator[Timing]:
    for each in run.injections:
        if each.ready_after is not None:
            yield Timing(to="be ready", action=each.description, seconds=each.ready_after)


def _detections(run: Run) -> Iterator[Timing]:
    """Each is named for the latest fault, since a phase's number and note change when the file is edited."""
    faults: dict[int | None, list[Injection]] = {}
    for each in run.injections:
        faults.setdefault(each.phase, []).append(each)
    latest: list[Injection] = []
    for phase in run.phases:
        latest = faults.get(phase.number, latest)
        action = ", ".join(each.description for each in latest) or f"in phase {phase.number}"
        ended = phase.finished_at
        if undone := any(each.undone_at and ended and each.undone_at <= ended for each in latest):
            action = f"the undo of {action}"
        for found in phase.detections:
            step = _step(phase, found.captures)
            to = "detect" if undone or not _without_alarm(phase, found) else "be as expected"
            yield Timing(to=to, action=action, arm=found.arm, seconds=found.seconds, step=step)


def _without_alarm(phase: PhaseRecord, found: Detection) -> bool:
    """Whether it is known to have held by silence, or with no new finding on a faulted entity."""
    own = (each for each in phase.judgements if (each.last_capture, each.arm) == (found.capture, found.arm))
    return not found.alarm and any(each.named == [] or each.exit_code == 0 for each in own)


def _step(phase: PhaseRecord, position: int) -> float:
    """The gap before the capture at this position or, for the first, after it."""
    around = phase.captures[max(position - 2, 0) :][:2]
    return max(0, (around[-1].at - around[0].at).total_seconds()) if around else 0
