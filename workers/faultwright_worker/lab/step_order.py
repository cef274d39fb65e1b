"""Lays a plan out as steps: which step follows which, and under which path the journal stores each.

A retried step is recognised by its path alone. If a live run were walked under other paths, its
faults would be injected again. So a run keeps the layout that it was opened with: its journal names
the version, and `LAYOUTS` has every version that was ever released.

To change the layout, add a subclass of `StepOrder` to `LAYOUTS` under the next version. Never edit a
released one.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass

from faultwright.protocol.workflow import Assignment, Step
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan
from faultwright.wording import clip


@dataclass(frozen=True)
class StepOrder:
    """Layout 1."""

    plan: Plan

    def after(self, step: Step) -> Step | None:
        """The step that follows `open` or a step of a phase. None at the end of the plan."""
        plan = self.plan
        if step.phase is None:
            return self.first(plan.phases[0])
        phase = plan.phase(step.phase)
        if step.activity in ("judge", "ask"):
            if step.phase < len(plan.phases):
                return self.first(plan.phases[step.phase])
            return (
                Step(activity="choose", path="sweep/choose", words="choose the cases")
                if plan.faults
                else None
            )
        if step.activity == "inject" and phase.interrupts:
            return _step(phase, "recover", "wait until the substrate is back")
        if step.number < phase.captures:
            return self._capture(phase, step.number + 1)
        return _step(phase, "judge", "judge" if phase.expect else "end the phase")

    def first(self, phase: PlannedPhase) -> Step:
        if phase.action and phase.series is None and not phase.already_done:
            return _step(phase, "inject", phase.action.describe())
        return self._capture(phase, 1)

    def ask(self, phase: PlannedPhase) -> Step:
        return _step(phase, "ask", "ask whether to go on")

    def action_path(self, phase: PlannedPhase) -> str:
        return f"{phase.path}/inject"

    def fault_paths(self, phase: PlannedPhase, position: int) -> list[str]:
        """The paths of the faults that the phase has injected for its capture at this position, from 1."""
        if phase.series is None:
            return [self.action_path(phase)]
        faults = len(phase.series[position - 1])
        return [f"{phase.path}/capture-{position}/fault-{number}" for number in range(1, faults + 1)]

    def case_path(self, number: int) -> str:
        return f"case-{number}"

    def undo_path(self, case: PlannedPhase) -> str:
        return f"{case.path}/undo"

    def case(self, case: Assignment, total: int) -> Step:
        words = clip(f"case {case.number} of {total}: {case.fault} {case.entity}", 150)
        return Step(activity="case", path=self.case_path(case.number), words=words, number=case.number)

    def batch(self, first: int, last: int, total: int) -> Step:
        return Step(activity="batch", path=f"batch-{first}", words=f"cases {first} to {last} of {total}")

    def gather(self, first: int, last: int, total: int) -> Step:
        words = f"cases {first} to {last} of {total}"
        return Step(activity="gather", path=f"sweep/gather-{last}", words=words, number=last)

    def score(self) -> Step:
        return Step(activity="score", path="sweep/score", words="score the sweep")

    def digest(self) -> str:
        """Covers all that the steps depend on, so it changes if the scenario compiles to other phases."""
        outline = [
            (
                phase.path,
                phase.action.verb if phase.action else None,
                phase.action.targets() if phase.action else (),
                phase.undoes,
                phase.interrupts,
                phase.captures,
                len(phase.series[0]) if phase.series else 0,
            )
            for phase in self.plan.phases
        ]
        return hashlib.sha256(json.dumps([outline, bool(self.plan.faults)]).encode()).hexdigest()

    def _capture(self, phase: PlannedPhase, position: int) -> Step:
        words = f"capture {position} of {phase.captures}" if phase.captures > 1 else "capture"
        return _step(phase, "capture", words, position, phase.wait if position == 1 else 0)


LAYOUTS: Mapping[int, type[StepOrder]] = {1: StepOrder}

PLAN_VERSION = max(LAYOUTS)
"""The layout that a new run gets."""


def _step(phase: PlannedPhase, activity: str, words: str, number: int = 0, wait: float = 0) -> Step:
    path = f"{phase.path}/{activity}" + (f"-{number}" if number else "")
    words = clip(f"phase {phase.number}: {' '.join(words.split())}", 150)
    return Step(activity=activity, path=path, words=words, phase=phase.number, number=number, wait=wait)
