"""The step that takes one capture. To save time, each capture is validated during the step after it."""

from datetime import timedelta
from functools import partial

from faultwright.protocol.step_outcome import Proceed
from faultwright.protocol.workflow import Step, StepRequest
from faultwright.records.event_types import CaptureLate, CaptureTaken, PartialCaptureTaken
from faultwright.records.events import Capture
from faultwright.records.wire import updated
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.syntax.fields import show_duration
from faultwright_worker.lab.judging.grader import expectations
from faultwright_worker.lab.processes.together import together
from faultwright_worker.lab.steps.context import PhaseContext

_SHORTEST_TIMER = 1
"""By default, Temporal fires no timer in less than a second."""


def capture(context: PhaseContext, request: StepRequest) -> Proceed:
    step, log, source = request.step, context.log, context.source
    phase, position, referees = context.plan.phase(step.phase), step.number, context.capturing
    number = phase.captures_before + position
    if later := context.await_due(step):
        return later
    # The first finished capture counts. No later attempt replaces it or adds one.
    earlier_attempt, late_by = log.recall(number), _lateness(context, phase, step)
    source.prepare_capture(phase, position, request.decision)

    def take_and_grade() -> Capture:
        if (taken := earlier_attempt) is None:
            taken = source.capture(phase, position, referees)
            taken = updated(taken, late_by=late_by) if late_by else taken
            log.add(taken)
        _report(context, step, phase, taken)
        for arm, expected in expectations(context.plan, phase):
            if expected.outages or expected.throughout or expected.within:
                context.referees.of(arm).require_answer(log.samples[-1])
        context.grader.grade_new_capture(phase, position)
        return taken

    previous = log.between(number - 1, number - 1) if position > 1 else ()
    taken = together(take_and_grade, *(partial(by.validate, each) for each in previous for by in referees))
    following = context.order.after(step)
    assert following
    if following.activity != "capture" or not (phase.interval or _times_outages(phase)):
        return Proceed(following)
    # The interval counts from this capture's start, so a late capture delays the rest and none are bunched.
    wait = min(max(phase.interval - context.clock.seconds_since(taken.at), 0), phase.interval)
    # A slow substrate does not make the next capture late. A crash after this capture does.
    start, delay = (taken.at, phase.interval) if earlier_attempt else (context.clock.now(), wait)
    # The next capture sleeps until it is due, so a short interval needs no timer.
    timer = wait if wait >= _SHORTEST_TIMER else 0
    return Proceed(updated(following, wait=timer, due=start + timedelta(seconds=delay)))


def _times_outages(phase: PlannedPhase) -> bool:
    expected = (each for _, each in phase.expect.of_referees()) if phase.expect else ()
    return any(each.outages and each.outages.longest is not None for each in expected)


def _lateness(context: PhaseContext, phase: PlannedPhase, step: Step) -> float | None:
    """Seconds since the capture was due, if that is more than a second and a quarter of its pause."""
    seconds = (context.clock.now() - step.due).total_seconds() if step.due else 0
    pause = phase.wait if step.number == 1 else phase.interval
    on_schedule = pause or step.number > 1
    return round(seconds, 2) if on_schedule and seconds > max(1, pause / 4) else None


def _report(context: PhaseContext, step: Step, phase: PlannedPhase, taken: Capture) -> None:
    if taken.late_by:
        message = (
            f"capture {taken.number} is {show_duration(taken.late_by)} late, because the run was held up"
        )
        context.emit(
            CaptureLate(key=f"{step.path}/gap", message=message, phase=phase.listed_number, at=taken.at)
        )
    spoilt = " is neither quiet nor an alarm" if context.plan.arm.one_shot else " is partial: an outage"
    context.emit(
        (PartialCaptureTaken if taken.partial else CaptureTaken)(
            key=step.path,
            message=f"capture {taken.number}" + (spoilt if taken.partial else ""),
            phase=phase.listed_number,
            capture=taken,
            evidence=taken.evidence(),
        )
    )
