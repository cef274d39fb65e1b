"""The substrate of a run that injects its faults and takes its captures now."""

import logging
from functools import cached_property, partial

from faultwright.errors import Refusal, Unavailable, explain
from faultwright.plugins.builtin.host_actions import Inject, Manual
from faultwright.protocol.stored import BaselineRun
from faultwright.protocol.workflow import Job
from faultwright.records.event_types import FaultInDoubt, FaultInjected, WorkerRecovered
from faultwright.records.events import Cleanup
from faultwright.scenario.dry_run import dry_run
from faultwright.scenario.planning.plan import Plan
from faultwright.wording import clip, count
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.rig_commands import RigCommandRunner, rig_settings
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.host.run_folder import RunFolder
from faultwright_worker.lab.journal import records
from faultwright_worker.lab.journal.injector import Injector
from faultwright_worker.lab.journal.state import Journal
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.run_inputs import RunInputs
from faultwright_worker.lab.sources.base import owns_equipment
from faultwright_worker.lab.sources.live_captures import LiveSource
from faultwright_worker.lab.sources.live_cases import LiveCases
from faultwright_worker.lab.sources.recovery import RecoveryWatch
from faultwright_worker.lab.sources.restore import Restoration
from faultwright_worker.lab.sources.session import SessionOpener
from faultwright_worker.lab.step_clock import StepClock
from faultwright_worker.lab.step_errors import Blocked, JournalLost
from faultwright_worker.lab.step_order import StepOrder

_log = logging.getLogger(__name__)


class LiveSubstrate:
    def __init__(
        self,
        host: LabHost,
        job: Job,
        inputs: RunInputs,
        folder: RunFolder,
        clock: StepClock,
        redact: Redactor,
        emit: Emit,
    ) -> None:
        self._host, self._job, self._inputs, self._folder = host, job, inputs, folder
        self._clock, self._redact, self._emit = clock, redact, emit
        self._injector: Injector | None = None
        self._recovery = RecoveryWatch()
        self._had_session = False
        self._matches_journal = False
        """The open session is known to have the faults that the journal lists."""

    @property
    def plan(self) -> Plan:
        return self._inputs.plan

    @property
    def name(self) -> str:
        return f"the {self.plan.tier.name} tier"

    @cached_property
    def lock(self) -> RigLock:
        host, rig = self._host, self._inputs.rig
        addresses = rig.equipment if rig else filter(None, [self.plan.tier.equipment(self.plan.setup)])
        timeout = rig_settings(rig).command_timeout + 5
        return RigLock(host.lock_dir, list(addresses), self._job, host.lock_file, timeout)

    @property
    def baseline_run(self) -> BaselineRun | None:
        return self._job.baseline

    @property
    def throwaway(self) -> bool:
        return self.plan.tier.self_contained and not self._job.rig

    def check(self) -> None:
        plan, error = self.plan, self.plan.document.error
        dry_run(plan)
        for phase in plan.phases:
            if isinstance(phase.action, Inject):
                with plan.document.at((*phase.where, "action", "inject")):
                    self._runner.check(phase.action.fault)
        self._runner.check_program("the rig's restore command", self._runner.rig_settings.restore)
        for index, path in enumerate(plan.guards):
            if not path.parent.is_dir():
                raise error(("guard", index), f"{path.parent} is not a folder, so nothing is guarded")
        if self.baseline_run and not plan.healthy:
            raise error(
                ("phases", 0),
                "a baseline needs a healthy phase to compare. Start with one that has no action",
            )

    def sources(self, journal: Journal, order: StepOrder) -> tuple[LiveSource, LiveCases]:
        source = LiveSource(
            order=order,
            connect=partial(self._connect, journal),
            runner=self._runner,
            watched=self.plan.watched,
            recovery=self._recovery,
            redact=self._redact,
            emit=self._emit,
        )
        return source, LiveCases(source, self.throwaway)

    def resume(self, journal: Journal, cause: str) -> None:
        injector, tier = self._connect(journal), self.plan.tier
        if self._matches_journal:
            return
        journal.write(records.Resumed())
        faults = count(sum(bool(each.done) for each in journal.standing()), "fault")
        how = "reattached to" if tier.state == "external" else "rebuilt"
        message = f"{cause}, and {how} the {tier.name} substrate with {faults}"
        self._emit(WorkerRecovered(key=f"recovered/{journal.resumes}", message=message))
        injector.replay()
        injector.confirm_standing()
        self._matches_journal = True

    def rebuild(self, journal: Journal) -> None:
        self._connect(journal).replay()

    def restore(self, journal: Journal | JournalLost) -> Cleanup:
        problems = [str(journal)] if isinstance(journal, JournalLost) else []
        try:
            if not self.lock.addresses and self.plan.tier.self_contained:
                return Cleanup(state="restored")
            with self.lock.locked():
                if other := self.lock.other_owner():
                    detail = f"the equipment has passed to run {other.run or 'unknown'}"
                    faulted = isinstance(journal, JournalLost) or bool(journal.standing())
                    return Cleanup(state="failed", detail=detail, quarantined=faulted and bool(self._job.rig))
                restoration = Restoration(self.lock, self._runner, self._host.clock, problems)
                if isinstance(journal, JournalLost):
                    restoration.without_journal(lambda: self._opener().session({}, resumed=True))
                else:
                    restoration.by_journal(journal, partial(self._connect, journal))
                self.lock.disown_children()
        except (Blocked, Unavailable):
            raise
        except Exception as error:
            problems.append(explain(error))
        if not problems:
            return Cleanup(state="restored")
        detail = clip(self._redact.text("; ".join(problems)), 1000)
        return Cleanup(state="failed", detail=detail, quarantined=bool(self._job.rig or owns_equipment(self)))

    def report_interrupted(self, journal: Journal) -> None:
        for intent in journal.standing():
            path, phase = intent.path, intent.record.phase
            if (
                not (journal.expected and path.startswith(journal.expected))
                or intent.record.verb == Manual.verb
            ):
                continue
            if landed := intent.done:
                self._emit(FaultInjected(key=path, message=landed.description, phase=phase, injection=landed))
            else:
                doubt = self._connect(journal).describe(intent, "in_doubt", "unknown")
                message = f"`{doubt.description}` was cut short"
                self._emit(FaultInDoubt(key=path, message=message, phase=phase, injection=doubt))

    def close(self) -> None:
        injector, self._injector = self._injector, None
        try:
            if injector:
                injector.binder.session.close()
        except Exception as error:
            cause = self._redact.text(explain(error))
            _log.warning("closing its session failed: %s", cause, extra={"run_id": self._job.run})

    @cached_property
    def _runner(self) -> RigCommandRunner:
        rig, clock = self._inputs.rig, self._host.clock
        return RigCommandRunner(rig, self._job.run, self._redact, lambda: self.lock.locks, clock)

    def _opener(self) -> SessionOpener:
        return SessionOpener(
            plan=self.plan,
            folder=self._folder.work / "session",
            catalog=self._host.catalog,
            runner=self._runner,
            lock=self.lock,
            clock=self._clock,
            boot=self._host.boot_id,
            redact=self._redact,
            emit=self._emit,
        )

    def _connect(self, journal: Journal) -> Injector:
        """The session is opened at the first call, and kept until `close`."""
        if self._injector is None:
            if journal.header.equipment != self.lock.addresses:
                raise Refusal("the rig's address was changed in the inventory during the run")
            first = journal.created_here and not self._had_session
            self._injector = self._opener().injector(journal, resumed=not first)
            self._matches_journal, self._had_session = first, True
        return self._injector
