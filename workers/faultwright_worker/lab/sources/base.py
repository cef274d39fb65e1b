"""What steps ask of the source of their captures. A live substrate and a recording each answer it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from pydantic import JsonValue

from faultwright.errors import FaultwrightError
from faultwright.grading.verdict import Verdict
from faultwright.plugins.event_log import LogReading
from faultwright.plugins.substrate import Entity
from faultwright.protocol.stored import BaselineRun
from faultwright.protocol.workflow import Assignment
from faultwright.records.event_types import LogRead
from faultwright.records.events import (
    Capture,
    Cleanup,
    Decision,
    Injection,
    Mismatch,
    Skip,
    Stimulus,
    Unconfirmed,
)
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan
from faultwright.scenario.substrate_expectations import EntityExpectation
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.host.site import Site
from faultwright_worker.lab.journal.state import Journal, Sample
from faultwright_worker.lab.referee.commands import RefereeCalls
from faultwright_worker.lab.sources.provisioning.provisioner import Provisioner
from faultwright_worker.lab.step_errors import JournalLost
from faultwright_worker.lab.step_order import StepOrder


@dataclass(frozen=True)
class SubstrateGrade:
    """How a phase's expectations of the substrate itself fared."""

    evaluated: bool = False
    observed: Mapping[str, str] = field(default_factory=dict)
    mismatches: Sequence[Mismatch] = ()


@dataclass(frozen=True)
class NotBack:
    """The substrate has not yet come back from an interruption."""

    gave_up_after: float | None = None
    """Seconds, if the wait is over. None means that it goes on at the next call."""


class CaptureSource(Protocol):
    """What a phase needs. Every method may be called again after a crash, and then repeats no injection."""

    def open(self) -> None:
        """Before the first phase: refuse what could never work, and report the facts."""

    def act(self, phase: PlannedPhase, decision: Decision | None) -> float:
        """Carry out the phase's action. Returns the seconds that must pass before a capture."""

    def await_recovery(self, phase: PlannedPhase) -> Injection | NotBack:
        """Wait a while for the substrate after an action that interrupts it."""

    def prepare_capture(self, phase: PlannedPhase, position: int, decision: Decision | None) -> None:
        """Inject whatever the phase's action injects before each capture."""

    def capture(self, phase: PlannedPhase, position: int, referees: Sequence[RefereeCalls]) -> Capture:
        """The phase's capture at this position, from 1. Each of the referees takes its own, in turn."""

    def stimulus(self, phase: PlannedPhase, samples: Sequence[Sample], last: Capture) -> Stimulus | None:
        """Whether the standing faults reached the referee in the phase's captures. None if there are none."""

    def confirm_faults(self, phase: PlannedPhase) -> tuple[Stimulus | None, list[Unconfirmed]]:
        """Whether the standing faults are on the substrate now, and those that were not seen there."""

    def observe(self, name: str, expected: EntityExpectation) -> Entity:
        """As much of the entity as the expectation is about."""

    def read_log(self, cursor: JsonValue) -> LogReading:
        """As in `KeepsLog`."""

    def injected_at(self, phase: int) -> datetime | None: ...

    def lost_entities(self, phase: PlannedPhase) -> Sequence[str]:
        """What the substrate came back without, after the phase's action. That fails the phase."""

    def grade_substrate(self, phase: PlannedPhase) -> SubstrateGrade: ...

    def not_evaluated(self, phase: PlannedPhase) -> list[str]:
        """The phase's expectations that this source cannot evaluate."""

    def report_facts(self, key: str, phase: int | None) -> None:
        """Emit what the substrate says of itself, such as its version."""


class CaseSource(Protocol):
    """What a sweep needs, beyond running each case as a phase."""

    @property
    def in_batches(self) -> bool:
        """Whether the cases can run side by side, on any host."""

    def choose(self, healthy: Mapping[str, Verdict]) -> tuple[list[Assignment], list[Skip]]:
        """The cases, and the entities that get none. `healthy` has each arm's verdict on the baseline."""

    def source(self, case: Assignment, order: StepOrder) -> CaptureSource:
        """For the plan in `order`, whose last phase is the case or, with no `stimulus`, follows its undo."""

    def in_doubt(self, phase: PlannedPhase) -> bool:
        """Whether it is unknown if the case's fault is on real equipment."""

    def undo(self, case: Assignment, phase: PlannedPhase, decision: Decision | None) -> None:
        """Take the case's fault back. Raises `Unproved` unless its entity then reads again."""


class Substrate(Protocol):
    """A run's substrate on its lab host. This is all that differs between a live run and a rejudge."""

    @property
    def plan(self) -> Plan:
        """The scenario's plan, as it can be run here."""

    @property
    def name(self) -> str:
        """What messages call it."""

    @property
    def lock(self) -> RigLock:
        """The run's hold on whatever equipment is involved."""

    @property
    def site(self) -> Site | None:
        """What the journal must keep for a restore."""

    @property
    def baseline_run(self) -> BaselineRun | None:
        """The earlier run that this one is judged against."""

    @property
    def throwaway(self) -> bool:
        """Whether any number of copies of it can be in use at once."""

    @property
    def provisioner(self) -> Provisioner | None:
        """None unless the run has an image for its rig."""

    def check_installed(self) -> None:
        """Refuse a run that would have to start a program which this host lacks."""

    def check(self) -> None:
        """Refuse a run that could never be completed. It touches nothing."""

    def sources(self, journal: Journal, order: StepOrder) -> tuple[CaptureSource, CaseSource]:
        """It touches nothing."""

    def resume(self, journal: Journal, cause: str) -> None:
        """Make it what the journal says, unless this process has done so. `cause` is for the incident."""

    def after_pause(self, journal: Journal, pauses: int) -> None:
        """Note the pause, and raise `Unproved` if a fault or the image has gone during it."""

    def confirm_image(self, journal: Journal, after: str) -> None:
        """Raise `Unproved` if the run has an image, and the rig is seen to have another one now."""

    def rebuild(self, journal: Journal) -> None:
        """Like `resume`, for a batch. The run gets no incident."""

    def restore(self, journal: Journal | None, lost: JournalLost | None) -> Cleanup:
        """Return to the healthy state, as far as can be. If it is `lost`, `journal` is what is left."""

    def collect_log(self, journal: Journal, place: str) -> LogRead | None:
        """Store the log's entries since the last call, if its start was marked."""

    def report_interrupted(self, journal: Journal) -> None:
        """Emit the faults of a step that never finished, which the run document would otherwise lack."""

    def close(self) -> None:
        """Let go of it, and leave its faults as they are."""


def owns_equipment(substrate: Substrate) -> bool:
    """Whether an owner record names the run, and is not yet closed."""
    try:
        return substrate.lock.held()
    except (FaultwrightError, OSError):
        return False  # Without a plan or a rig, no equipment was ever taken.
