"""Chooses a sweep's cases on a live substrate, and takes each case's fault back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from faultwright.errors import Unproved
from faultwright.grading.verdict import Verdict
from faultwright.protocol.workflow import Assignment
from faultwright.records.events import Decision, Skip
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.journal.state import Intent
from faultwright_worker.lab.sources.cases.choosing import choose_cases
from faultwright_worker.lab.sources.live_captures import LiveSource
from faultwright_worker.lab.step_order import StepOrder


@dataclass(frozen=True)
class LiveCases:
    live: LiveSource
    throwaway: bool

    @property
    def in_batches(self) -> bool:
        """A sweep that stops or asks at a mismatch must take its cases in order."""
        return self.throwaway and self.live.order.plan.scenario.on_mismatch == "continue"

    def choose(self, healthy: Mapping[str, Verdict]) -> tuple[list[Assignment], list[Skip]]:
        return choose_cases(self.live.order.plan, self.live.connect().binder, healthy, self.live.redact)

    def source(self, case: Assignment, order: StepOrder) -> LiveSource:
        return replace(self.live, order=order, watched=[case.address or case.entity])

    def in_doubt(self, phase: PlannedPhase) -> bool:
        intent = self._intent(phase)
        return bool(intent and not intent.done and not self.live.order.plan.tier.self_contained)

    def undo(self, case: Assignment, phase: PlannedPhase, decision: Decision | None) -> None:
        if (intent := self._intent(phase)) is None:
            return
        injector, path = self.live.connect(), self.live.order.undo_path(phase)
        if not intent.done:
            injector.discard([intent.path])
            return
        injector.undo(path, None, [intent], decision)
        journal, confirmed = injector.journal, memos.case_undone(phase.path)
        if journal.recall(confirmed):
            return
        if undoing := journal.intents.get(f"{path}/{intent.path}"):
            injector.clock.sleep(injector.prober.capture_delay(undoing))
        name = case.address or case.entity
        if (presence := self.live.session.observe(name).presence) != "reading":
            raise Unproved(f"after undoing `{intent.done.description}`, {name} is {presence}")
        journal.remember(confirmed, True)

    def _intent(self, phase: PlannedPhase) -> Intent | None:
        return self.live.connect().journal.intents.get(self.live.order.action_path(phase))
