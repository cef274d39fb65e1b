"""Which step follows which. A step's path names it in the journal, so it must never change."""

from faultwright.contracts import Step
from faultwright.errors import clip
from faultwright.scenario.plan import Plan, PlannedPhase


def following(plan: Plan, step: Step) -> Step | None:
    if step.phase is None:
        return _first(plan.phases[0])
    phase = plan.phases[step.phase - 1]
    if step.activity == "judge":
        return _first(plan.phases[step.phase]) if step.phase < len(plan.phases) else None
    if step.activity == "inject" and phase.action and phase.action.interrupts:
        return _step(phase, "recover", "wait until the substrate is back")
    if step.number < phase.captures:
        return _capture(phase, step.number + 1)
    return _step(phase, "judge", "judge" if phase.expect else "end the phase")


def injection_path(phase: PlannedPhase) -> str:
    return f"phase-{phase.number}/inject"


def _first(phase: PlannedPhase) -> Step:
    if phase.action and phase.series is None:
        return _step(phase, "inject", phase.action.describe())
    return _capture(phase, 1)


def _capture(phase: PlannedPhase, number: int) -> Step:
    words = f"capture {number} of {phase.captures}" if phase.captures > 1 else "capture"
    return _step(phase, "capture", words, number)


def _step(phase: PlannedPhase, activity: str, words: str, number: int = 0) -> Step:
    path = f"phase-{phase.number}/{activity}" + (f"-{number}" if number else "")
    words = clip(f"phase {phase.number}: {' '.join(words.split())}", 150)
    return Step(activity=activity, path=path, words=words, phase=phase.number, number=number)
