"""Which step follows which. A step's path names it in the journal, so it must never change."""

from faultwright.protocol.workflow import Step
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan
from faultwright.wording import clip

PLAN_VERSION = 1
"""Raised when a scenario would be laid out in other steps. Runs that are open must keep their own layout."""


def following(plan: Plan, step: Step, *, recorded: bool = False) -> Step | None:
    """Going through a `recorded` run, nothing is injected and nothing is waited for."""
    if step.phase is None:
        return _first(plan.phases[0], recorded)
    phase = plan.phases[step.phase - 1]
    if step.activity in ("judge", "ask"):
        if step.phase < len(plan.phases):
            return _first(plan.phases[step.phase], recorded)
        return Step(activity="choose", path="sweep/choose", words="choose the cases") if plan.faults else None
    if step.activity == "inject" and phase.action and phase.action.interrupts:
        return step_of(phase, "recover", "wait until the substrate is back")
    if step.number < phase.captures:
        return _capture(phase, step.number + 1, recorded)
    return step_of(phase, "judge", "judge" if phase.expect else "end the phase")


def injection_path(phase: PlannedPhase) -> str:
    return f"phase-{phase.number}/inject"


def step_of(phase: PlannedPhase, activity: str, words: str, number: int = 0, wait: float = 0) -> Step:
    path = f"phase-{phase.number}/{activity}" + (f"-{number}" if number else "")
    words = clip(f"phase {phase.number}: {' '.join(words.split())}", 150)
    return Step(activity=activity, path=path, words=words, phase=phase.number, number=number, wait=wait)


def _first(phase: PlannedPhase, recorded: bool) -> Step:
    if phase.action and phase.series is None and not recorded:
        return step_of(phase, "inject", phase.action.describe())
    return _capture(phase, 1, recorded)


def _capture(phase: PlannedPhase, number: int, recorded: bool) -> Step:
    words = f"capture {number} of {phase.captures}" if phase.captures > 1 else "capture"
    return step_of(phase, "capture", words, number, phase.wait if number == 1 and not recorded else 0)
