"""What a step is given."""

from dataclasses import dataclass
from pathlib import Path

from faultwright.plugins.catalog import Catalog
from faultwright.protocol.step_outcome import Complete, Proceed
from faultwright.protocol.workflow import Step
from faultwright.records.event_types import CollectionDue, EvidenceCollected
from faultwright.records.wire import updated
from faultwright.scenario.planning.plan import Plan
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.evidence.collector import Collector
from faultwright_worker.lab.journal.state import Journal
from faultwright_worker.lab.judging.baselines import Baselines
from faultwright_worker.lab.judging.capture_log import CaptureLog
from faultwright_worker.lab.judging.grader import Grader, VerdictSource
from faultwright_worker.lab.judging.log_watcher import LogWatcher
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.referee.commands import RefereeCalls, Referees
from faultwright_worker.lab.sources.base import CaptureSource, CaseSource, Substrate
from faultwright_worker.lab.sources.provisioning.provisioner import Provisioner
from faultwright_worker.lab.step_clock import StepClock
from faultwright_worker.lab.step_order import StepOrder

_LONGEST_SLEEP = 2
"""Seconds that a step waits by itself. The workflow does any longer wait."""


@dataclass(frozen=True, kw_only=True)
class SetupContext:
    """For `prepare`, `gate` and `fetch`, which run before there is a journal."""

    substrate: Substrate
    catalog: Catalog
    referees: Referees
    scratch: Path
    clock: StepClock
    redact: Redactor
    emit: Emit


@dataclass(frozen=True, kw_only=True)
class PhaseContext:
    """For the steps of a phase. A sweep's case and an anchor of the gate each make one of their own."""

    order: StepOrder
    source: CaptureSource
    log: CaptureLog
    verdicts: VerdictSource
    referees: Referees
    clock: StepClock
    emit: Emit

    @property
    def plan(self) -> Plan:
        return self.order.plan

    @property
    def capturing(self) -> list[RefereeCalls]:
        return [self.referees.of(arm) for arm in self.plan.capturing]

    @property
    def grader(self) -> Grader:
        return Grader(self.plan, self.log, self.verdicts, self.referees, self.clock, self.emit)

    def await_due(self, step: Step) -> Proceed | None:
        """Returns the step again, if it is far from due.

        The workflow's timers go by the Temporal server's wall clock, and end early if that is stepped.
        """
        early = max(0, (step.due - self.clock.now()).total_seconds()) if step.due else 0
        if early > _LONGEST_SLEEP:
            return Proceed(updated(step, wait=early))
        self.clock.sleep(early)
        return None

    def go_on_after(self, step: Step, reason: str | None = None) -> Proceed | Complete:
        """Go on with whatever follows the step. `reason` is used only at the end of the plan."""
        following = self.order.after(step)
        return Proceed(following) if following else Complete(reason=reason)


@dataclass(frozen=True, kw_only=True)
class StepContext(PhaseContext):
    """For any step of a run that has been opened."""

    journal: Journal
    baselines: Baselines
    cases: CaseSource
    log_watcher: LogWatcher
    collector: Collector
    provisioner: Provisioner | None
    catalog: Catalog
    redact: Redactor

    def announce_collection(self, place: str, phase: int | None = None) -> None:
        """The run's timeout grows once the step has returned this event, so collect in a later call."""
        grace = self.collector.longest
        self.emit(
            CollectionDue(key=f"{place}/collect", message="collecting evidence", phase=phase, grace=grace)
        )

    def collect(self, place: str) -> None:
        """Collect evidence from the rig for the mismatch of this phase or case, unless that has been done."""
        if event := self.collector.collect(place, self.clock.stopping):
            self.emit(EvidenceCollected.from_stored(event))
