"""Lays a plan out as steps: which step follows which, and under which path the journal stores each.

A retried step is recognised by its path alone. If a live run were walked under other paths, its
faults would be injected again. So a run keeps the layout that it was opened with: its journal names
the version, and `LAYOUTS` has every version that was ever released. The layout starts after `open`,
because the steps before that inject nothing into the run's substrate.

To change the layout, add a subclass of `StepOrder` to `LAYOUTS` under the next version. Never edit a
released one.
"""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from faultwright.plugins.builtin.host_actions import Action, Inject
from faultwright.protocol.step_outcome import Proceed
from faultwright.protocol.workflow import Assignment, Step
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan
from faultwright.wording import clip

BEFORE_FAULT = "/before"
"""Ends the path of the capture that a case may take before its injection."""

_LARGEST_BATCH = 8
_ROUND = 400
"""Cases between two points at which the workflow may continue as new."""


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
        if step.activity == "inject" and phase.awaits_recovery:
            return _step(phase, "recover", "wait until the substrate is back")
        if step.number < phase.captures:
            return self._capture(phase, step.number + 1)
        return _step(phase, "judge", "judge" if phase.expect else "end the phase")

    def first(self, phase: PlannedPhase) -> Step:
        if phase.actions and phase.series is None and not phase.already_done:
            return _step(phase, "inject", phase.describe_actions())
        return self._capture(phase, 1)

    def after_mismatch(self, step: Step) -> Step | None:
        """The step that follows a `judge` that found a mismatch. None if the run ends there."""
        match self.plan.scenario.on_mismatch:
            case "ask":
                return self.ask(self.plan.phase(step.phase))
            case "stop":
                return None
        return self.after(step)

    def ask(self, phase: PlannedPhase) -> Step:
        return _step(phase, "ask", "ask whether to go on")

    def action_path(self, phase: PlannedPhase) -> str:
        return f"{phase.path}/inject"

    def fault_path(self, phase: PlannedPhase, position: int) -> str:
        """The path of the phase's action at this position, from 0. Only a list of them has numbers."""
        return self.action_path(phase) + (f"/fault-{position + 1}" if len(phase.actions) > 1 else "")

    def series_path(self, phase: PlannedPhase, position: int, number: int) -> str:
        """The path of one fault that a series injects before a capture. Both numbers count from 1."""
        return f"{phase.path}/capture-{position}/fault-{number}"

    def case_path(self, number: int) -> str:
        return f"case-{number}"

    def undo_path(self, case: PlannedPhase) -> str:
        return f"{case.path}/undo"

    def after_cases(self, cases: Sequence[Assignment], done: int, lanes: int | None) -> Proceed:
        """What follows a sweep's first `done` cases: the next case, a round of batches, or the score.

        `lanes` is how many batches can run at once, or None if the cases must run one at a time.
        """
        total = len(cases)
        if done == total:
            return Proceed(self.score())
        if lanes is None:
            case = cases[done]
            words = clip(f"case {case.number} of {total}: {case.fault} {case.entity}", 150)
            return Proceed(
                Step(activity="case", path=self.case_path(case.number), words=words, number=case.number)
            )
        end = min(done + _ROUND, total)
        # Every lane should get several batches, so that none is left working alone for long.
        size = max(1, min(_LARGEST_BATCH, math.ceil((end - done) / (4 * lanes))))
        batches = [
            Step(
                activity="batch",
                path=f"batch-{first + 1}",
                words=f"cases {first + 1} to {min(first + size, end)} of {total}",
                cases=list(cases[first : min(first + size, end)]),
            )
            for first in range(done, end, size)
        ]
        words = f"cases {done + 1} to {end} of {total}"
        gather = Step(activity="gather", path=f"sweep/gather-{end}", words=words, number=end)
        return Proceed(gather, batches=batches)

    def score(self) -> Step:
        return Step(activity="score", path="sweep/score", words="score the sweep")

    def digest(self) -> str:
        """Covers all that the steps depend on, so it changes if the scenario compiles to other phases."""
        outline = [
            (
                phase.path,
                "+".join(map(_kind_of, phase.actions)) or None,
                [name for each in phase.actions for name in sorted(map(str, each.targets()))],
                [key if key.position else key.phase for key in phase.undoes],
                phase.awaits_recovery,
                phase.captures,
                len(phase.series[0]) if phase.series else 0,
            )
            for phase in self.plan.phases
        ]
        return hashlib.sha256(json.dumps([outline, bool(self.plan.faults)]).encode()).hexdigest()

    def _capture(self, phase: PlannedPhase, position: int) -> Step:
        words = f"capture {position} of {phase.captures}" if phase.captures > 1 else "capture"
        return _step(phase, "capture", words, position, phase.wait if position == 1 else 0)


class WithSubstrateSteps(StepOrder):
    """Layout 2. It adds the steps that read the event log, and those of a scenario with no referee."""

    def after(self, step: Step) -> Step | None:
        if step.phase is None or step.activity in ("judge", "ask"):
            return super().after(step)
        phase = self.plan.phase(step.phase)
        if step.activity == "log":
            return self._judge(phase, 0)
        if step.number == phase.captures:
            return self._ending(phase)
        return super().after(step)

    def first(self, phase: PlannedPhase) -> Step:
        if not phase.actions and phase.listed_number in self.plan.log_watches:
            return _step(phase, "mark", "mark the end of the log")
        return super().first(phase)

    def digest(self) -> str:
        """As in layout 1, for a scenario that needs none of the new steps."""
        watches = [(number, each.goes_on_from) for number, each in self.plan.log_watches.items()]
        if self.plan.arms and not watches:
            return super().digest()
        return hashlib.sha256(
            json.dumps([super().digest(), len(self.plan.arms), watches]).encode()
        ).hexdigest()

    def _capture(self, phase: PlannedPhase, position: int) -> Step:
        if self.plan.arms:
            return super()._capture(phase, position)
        if phase.series is None:
            return self._ending(phase)
        words = f"{phase.describe_actions()}, {position} of {phase.captures}"
        return _step(phase, "series", words, position)

    def _ending(self, phase: PlannedPhase) -> Step:
        """With no capture to put off, the phase's `wait` comes here."""
        wait = 0 if self.plan.arms else phase.wait
        if phase.expected_log and phase.listed_number in self.plan.log_watches:
            return _step(phase, "log", "read the log", wait=wait)
        return self._judge(phase, wait)

    def _judge(self, phase: PlannedPhase, wait: float) -> Step:
        return _step(phase, "judge", "judge" if phase.expect else "end the phase", wait=wait)


LAYOUTS: Mapping[int, type[StepOrder]] = {1: StepOrder, 2: WithSubstrateSteps}

PLAN_VERSION = max(LAYOUTS)
"""The layout that a new run gets."""


def _kind_of(action: Action) -> str:
    """A rig's fault with other values is another one. Without values, released digests have only the verb."""
    return action.describe() if isinstance(action, Inject) and action.values else action.verb


def _step(phase: PlannedPhase, activity: str, words: str, number: int = 0, wait: float = 0) -> Step:
    path = f"{phase.path}/{activity}" + (f"-{number}" if number else "")
    words = clip(f"phase {phase.number}: {' '.join(words.split())}", 150)
    return Step(activity=activity, path=path, words=words, phase=phase.number, number=number, wait=wait)
