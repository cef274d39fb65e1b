"""The substrate of a rejudge: an earlier run's captures. Nothing is injected, and nothing is waited for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NoReturn

from pydantic import JsonValue

from faultwright.errors import Unproved
from faultwright.grading.verdict import Verdict
from faultwright.protocol.stored import BaselineRun, Recording
from faultwright.protocol.workflow import Assignment, Job
from faultwright.records.event_types import OutputKept
from faultwright.records.events import Capture, Case, Cleanup, Decision, Injection, Skip, Stimulus
from faultwright.records.run import Run
from faultwright.scenario.planning.phases import PlannedPhase
from faultwright.scenario.planning.plan import Plan
from faultwright.scenario.substrate_expectations import EntityExpectation
from faultwright.wording import listing
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.journal.state import Journal, Sample, unconfirmed_in
from faultwright_worker.lab.referee.commands import RefereeCalls
from faultwright_worker.lab.run_inputs import RunInputs
from faultwright_worker.lab.sources.base import SubstrateGrade
from faultwright_worker.lab.sources.rejudge_check import check_against_recording
from faultwright_worker.lab.step_errors import JournalLost
from faultwright_worker.lab.step_order import BEFORE_FAULT, StepOrder


@dataclass(frozen=True)
class RecordedSource:
    run: Run
    emit: Emit

    def open(self) -> None:
        for position, facts in enumerate(self.run.facts):
            self.emit(
                OutputKept(
                    key=f"facts/{position}", message="as recorded", phase=facts.phase, facts=facts.values
                )
            )
        self._report_faults(None)

    def act(self, phase: PlannedPhase, decision: Decision | None) -> NoReturn:
        raise Unproved("a rejudge injects nothing")

    def await_recovery(self, phase: PlannedPhase) -> NoReturn:
        raise Unproved("a rejudge interrupts nothing")

    def prepare_capture(self, phase: PlannedPhase, position: int, decision: Decision | None) -> None:
        """The recorded run has injected the phase's faults. They are only reported."""
        if position == 1 and phase.listed_number:
            self._report_faults(phase.listed_number)

    def capture(self, phase: PlannedPhase, position: int, referees: Sequence[RefereeCalls]) -> Capture:
        phases = self.run.phases
        captures = phases[phase.number - 1].captures if phase.number <= len(phases) else []
        if position > len(captures):
            raise Unproved(f"run {self.run.id} ended before this capture was taken")
        return captures[position - 1]

    def stimulus(self, phase: PlannedPhase, samples: Sequence[Sample], last: Capture) -> Stimulus | None:
        if recorded := self.run.phases[phase.number - 1].stimulus:
            return recorded
        # The recorded run may have ended between this phase's captures and its verdict.
        if found := unconfirmed_in(samples):
            return Stimulus(read_back=found[0].read_back, fault=found[0].fault)
        return Stimulus() if phase.stimulus else None

    def confirm_faults(self, phase: PlannedPhase) -> NoReturn:
        raise Unproved("a rejudge probes nothing")

    def observe(self, name: str, expected: EntityExpectation) -> NoReturn:
        raise Unproved("a rejudge observes nothing")

    def read_log(self, cursor: JsonValue) -> NoReturn:
        raise Unproved("a rejudge reads no log")

    def injected_at(self, phase: int) -> datetime | None:
        return min((each.at for each in self._faults.get(phase, ())), default=None)

    @cached_property
    def _faults(self) -> dict[int | None, list[Injection]]:
        """By phase. A sweep's have none."""
        found: dict[int | None, list[Injection]] = {}
        for each in self.run.faults:
            found.setdefault(each.phase, []).append(each)
        return found

    def _report_faults(self, phase: int | None) -> None:
        if faults := self._faults.get(phase):
            key = f"recorded-faults/{phase or 0}"
            self.emit(OutputKept(key=key, message="as recorded", phase=phase, recorded_injections=faults))

    def lost_entities(self, phase: PlannedPhase) -> Sequence[str]:
        """A rejudge grades the referee alone."""
        return ()

    def grade_substrate(self, phase: PlannedPhase) -> SubstrateGrade:
        return SubstrateGrade()

    def not_evaluated(self, phase: PlannedPhase) -> list[str]:
        lost = [name for each in self._faults.get(phase.number, ()) for name in each.lost]
        live = phase.expect.live_only() if phase.expect else []
        return [*live, f"the loss of {listing(lost)}"] if lost else live

    def report_facts(self, key: str, phase: int | None) -> None:
        """`open` has reported them all."""


@dataclass(frozen=True)
class _RecordedCase(RecordedSource):
    case: Assignment

    def capture(self, phase: PlannedPhase, position: int, referees: Sequence[RefereeCalls]) -> Capture:
        without_fault = self.case.before_fault if phase.path.endswith(BEFORE_FAULT) else self.case.after_undo
        captures = self.case.captures if phase.stimulus else [*filter(None, [without_fault])]
        if not captures:
            raise Unproved("it has no recorded capture")
        return captures[position - 1]

    def stimulus(self, phase: PlannedPhase, samples: Sequence[Sample], last: Capture) -> Stimulus:
        return self.case.stimulus


@dataclass(frozen=True)
class RecordedCases:
    run: Run
    emit: Emit
    in_batches: bool = True

    def choose(self, healthy: Mapping[str, Verdict]) -> tuple[list[Assignment], list[Skip]]:
        scorecard = self.run.scorecard
        if scorecard is None or scorecard.cases < scorecard.planned:
            raise Unproved(f"run {self.run.id} did not finish its sweep, so its cases cannot be graded again")
        kept = Assignment.model_fields.keys() & Case.model_fields.keys()
        cases: dict[int, Assignment] = {}
        for case in scorecard.results:  # The first arm's stimulus is that of the listed captures.
            cases.setdefault(case.number, Assignment(**case.model_dump(include=kept)))
        return list(cases.values()), scorecard.skipped

    def source(self, case: Assignment, order: StepOrder) -> RecordedSource:
        return _RecordedCase(self.run, self.emit, case)

    def in_doubt(self, phase: PlannedPhase) -> bool:
        return False

    def undo(self, case: Assignment, phase: PlannedPhase, decision: Decision | None) -> None:
        """Nothing was injected."""


class RecordedSubstrate:
    """It has no state, so there is nothing to resume, restore or close."""

    throwaway = True
    site = None
    provisioner = None

    def __init__(self, host: LabHost, job: Job, inputs: RunInputs, recording: str, emit: Emit) -> None:
        self._host, self._inputs, self._digest, self._emit = host, inputs, recording, emit
        self.lock = RigLock([], job, host.lock_file, 0, host.clock)

    @cached_property
    def plan(self) -> Plan:
        """With no action to carry out, no pause, no gate, no log, and no fault for a person to look at."""
        plan, scenario = self._inputs.plan, self._inputs.plan.scenario
        phases = tuple(
            replace(each, already_done=True, wait=0, interval=0, note=each.title.removesuffix(each.rounds))
            for each in plan.phases
        )
        if scenario.on_mismatch == "ask":
            scenario = scenario.model_copy(update={"on_mismatch": "continue"})
        return replace(plan, phases=phases, gates=None, log_watches={}, scenario=scenario)

    @property
    def name(self) -> str:
        return f"the recording of run {self._recording.run.id}"

    @property
    def baseline_run(self) -> BaselineRun | None:
        return self._recording.baseline

    def check_installed(self) -> None:
        """It starts no simulator and no exporter."""

    def check(self) -> None:
        original = self._host.evidence_cache.bundle(self._recording.manifest)
        check_against_recording(self._inputs.plan, self._recording.run.id, original, self._host.catalog)

    def sources(self, journal: Journal, order: StepOrder) -> tuple[RecordedSource, RecordedCases]:
        return self._sources

    def resume(self, journal: Journal, cause: str) -> None: ...

    def after_pause(self, journal: Journal, pauses: int) -> None: ...

    def confirm_image(self, journal: Journal, after: str) -> None: ...

    def rebuild(self, journal: Journal) -> None: ...

    def restore(self, journal: Journal | None, lost: JournalLost | None) -> Cleanup:
        return Cleanup(state="not_needed")

    def collect_log(self, journal: Journal, place: str) -> None: ...

    def report_interrupted(self, journal: Journal) -> None: ...

    def close(self) -> None: ...

    @cached_property
    def _sources(self) -> tuple[RecordedSource, RecordedCases]:
        return RecordedSource(self._recording.run, self._emit), RecordedCases(self._recording.run, self._emit)

    @cached_property
    def _recording(self) -> Recording:
        return Recording.model_validate_json(self._host.evidence_cache.fetch(self._digest))
