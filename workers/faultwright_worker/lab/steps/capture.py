"""The step that takes one capture. Each is validated beside the step that follows it."""

import math
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from faultwright.errors import FaultwrightError, Unproved
from faultwright.plugins.substrate import Verb
from faultwright.protocol.workflow import Step, StepRequest, StepResult
from faultwright.records.events import Capture, Event
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.syntax.fields import show_duration
from faultwright.system.clock import now
from faultwright_worker.lab.referee.commands import together
from faultwright_worker.lab.run_context import RunContext
from faultwright_worker.lab.step_errors import Stopped
from faultwright_worker.lab.steps import judge, read_back
from faultwright_worker.lab.steps.inject import unsettled


def capture(run: RunContext, call: StepRequest) -> StepResult:
    step, ledger = call.step, run.ledger
    phase = run.plan.phase(step.phase)
    number = phase.captures_before + step.number
    late_by, resumed = _lateness(phase, step), len(ledger.samples) >= number
    for position, fault in enumerate(
        phase.series[step.number - 1] if phase.series and not run.recording else (), 1
    ):
        intent = run.injector.inject(f"{step.path}/fault-{position}", phase.number, fault, call.decision)
        if run.stopping.wait(unsettled(run, intent)):
            raise Stopped

    def take_and_judge() -> None:
        # The first finished capture is the sample. No later attempt replaces it or adds one.
        if len(ledger.samples) < number:
            taken = (
                _recorded(run, phase, step.number) if run.recording else _live(run, phase, number, late_by)
            )
            ledger.write("sample", capture=taken.model_dump(mode="json"))
        assert ledger.last_capture
        _tell(run, step.path, phase, ledger.last_capture)
        judge.judge_as_it_comes(run, phase, step)

    others: list[Callable[[], None]] = []
    if step.number > 1:
        others.append(partial(run.referee(run.plan.arm).validate, ledger.samples[number - 2]))
    together(take_and_judge, *others)
    after = run.following(step)
    if after and after.activity == "capture" and phase.interval and not run.recording:
        # From this capture's start, so that one which came late moves the rest and bunches none.
        wait = min(max((ledger.samples[-1].at - now()).total_seconds() + phase.interval, 0), phase.interval)
        # A slow substrate makes no gap of ours, but a crash after the sample does.
        start, delay = (ledger.samples[-1].at, phase.interval) if resumed else (now(), wait)
        after = after.model_copy(update={"wait": wait, "due": start + timedelta(seconds=delay)})
    return StepResult(next=after)


def take(run: RunContext, number: int, faults: Sequence[Verb[Any]]) -> Capture:
    """A new capture, which says whether the referee fetched what these faults changed."""
    at = now()
    digest, is_partial = run.referee(run.plan.arm).capture(run.session.endpoint(number))
    return Capture(
        number=number,
        digest=digest,
        at=at,
        partial=is_partial,
        fetched=read_back.fetched(run.session, faults),
    )


def _live(run: RunContext, phase: PlannedPhase, number: int, late_by: float | None) -> Capture:
    taken = take(run, number, [run.injector.fault(intent) for intent in read_back.intents_of(run, phase)])
    return taken.model_copy(update={"late_by": late_by, "readings": {} if taken.partial else _readings(run)})


def _recorded(run: RunContext, phase: PlannedPhase, position: int) -> Capture:
    assert run.recording
    recorded = run.recording.run
    captures = recorded.phases[phase.number - 1].captures if phase.number <= len(recorded.phases) else []
    if position > len(captures):
        raise Unproved(f"run {recorded.id} ended before this capture was taken")
    return captures[position - 1]


def _lateness(phase: PlannedPhase, step: Step) -> float | None:
    seconds = (now() - step.due).total_seconds() if step.due else 0
    pause = phase.wait if step.number == 1 else phase.interval
    return round(seconds, 2) if seconds > max(1, pause / 4) else None


def _readings(run: RunContext) -> dict[str, float | None]:
    try:
        values = {name: run.session.observe(name).value for name in run.plan.watched}
    except FaultwrightError:
        return {}  # They are only for plots.
    return {
        name: value
        if isinstance(value, int | float) and abs(value) < 1e300 and math.isfinite(value)
        else None
        for name, value in values.items()
    }


def _tell(run: RunContext, path: str, phase: PlannedPhase, taken: Capture) -> None:
    if taken.late_by:
        message = f"capture {taken.number} is {show_duration(taken.late_by)} late: a gap of our own making"
        run.tell(Event(key=f"{path}/gap", type="gap", message=message, phase=phase.number, at=taken.at))
    run.tell(
        Event(
            key=path,
            type="outage" if taken.partial else "captured",
            message=f"capture {taken.number}" + (" is partial: an outage" if taken.partial else ""),
            phase=phase.number,
            capture=taken,
            evidence={f"capture_{taken.number:03}.json": taken.digest},
        )
    )
