"""The substrate of a run that injects its faults and takes its captures now."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial

from faultwright.errors import explain
from faultwright.plugins.builtin.host_actions import Inject, Manual
from faultwright.plugins.evaluator import Evaluator
from faultwright.plugins.event_log import KeepsLog
from faultwright.protocol.stored import BaselineRun
from faultwright.protocol.workflow import Job
from faultwright.records.event_types import (
    FaultInDoubt,
    FaultInjected,
    FaultsProbed,
    LogRead,
    WorkerRecovered,
)
from faultwright.records.events import Cleanup
from faultwright.scenario.dry_run import dry_run
from faultwright.scenario.planning.plan import Plan
from faultwright.wording import clip, count
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.faults import FaultBinder
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.rig_commands import RigCommands, check_programs
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.host.run_folder import RunFolder
from faultwright_worker.lab.host.site import RestoreSettings, Site
from faultwright_worker.lab.journal import memos, records
from faultwright_worker.lab.journal.file import LinesInMemory
from faultwright_worker.lab.journal.injector import Injector
from faultwright_worker.lab.journal.prober import Prober, bind_recorded
from faultwright_worker.lab.journal.records import Opened
from faultwright_worker.lab.journal.state import Journal
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.transcript import Transcript
from faultwright_worker.lab.referee.scrapers import Scrapers
from faultwright_worker.lab.run_inputs import RunInputs
from faultwright_worker.lab.sources.base import owns_equipment
from faultwright_worker.lab.sources.cases.live import LiveCases
from faultwright_worker.lab.sources.collected_log import CollectedLog
from faultwright_worker.lab.sources.live_captures import LiveSource
from faultwright_worker.lab.sources.provisioning.provisioner import Provisioner
from faultwright_worker.lab.sources.recovery import RecoveryWatch
from faultwright_worker.lab.sources.restore import Restoration
from faultwright_worker.lab.sources.rig_access import RigAccess
from faultwright_worker.lab.step_clock import StepClock
from faultwright_worker.lab.step_errors import JournalLost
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
        transcript: Transcript,
        opened: Callable[[], Opened | None],
    ) -> None:
        """`opened` gives the first record of the run's journal, once there is one."""
        self._host, self._job, self._inputs = host, job, inputs
        self._clock, self._redact, self._emit = clock, redact, emit
        self._access = RigAccess(host, job, inputs, folder, clock, redact, emit, transcript, opened)
        self._injector: Injector | None = None
        self._recovery = RecoveryWatch()
        self._scrapers = Scrapers(folder.work)
        self._had_session = False
        self._without_session: Journal | None = None
        """An earlier process's journal, if that process had not yet opened the run's session."""
        self._matches_journal = False
        """The open session is known to have the faults that the journal lists."""

    @property
    def plan(self) -> Plan:
        return self._inputs.plan

    @property
    def name(self) -> str:
        return f"the {self.plan.tier.name} tier"

    @property
    def lock(self) -> RigLock:
        return self._access.lock

    @cached_property
    def provisioner(self) -> Provisioner | None:
        if self._job.image is None:
            return None
        return Provisioner(
            image=self._job.image,
            obtain=self._access.obtain_image,
            rig=lambda: self._inputs.rig,
            runner=lambda: self._access.runner,
            lock=lambda: self.lock,
            open_session=lambda journal: self._access.opener_for_restore().brief_session(journal),
            clock=self._clock,
            redact=self._redact.text,
            emit=self._emit,
        )

    @property
    def site(self) -> Site:
        return Site.of(self.plan, self._inputs.rig, self._host.inventory.secret_variables)

    @property
    def baseline_run(self) -> BaselineRun | None:
        return self._job.baseline

    @property
    def throwaway(self) -> bool:
        return self.plan.tier.self_contained and not self._job.rig

    def check_installed(self) -> None:
        plan = self.plan
        for each in (*plan.tier.requires, *(each for arm in plan.arms for each in arm.referee.requires)):
            each.require()
        for arm in plan.arms:
            if isinstance(arm.referee, Evaluator):
                self._scrapers.of(arm, plan, self._inputs.rig)

    def check(self) -> None:
        plan, error = self.plan, self.plan.document.error
        offered = RigCommands(self._inputs.rig)
        self.check_installed()
        dry_run(plan)
        for phase in plan.phases:
            for position, action in enumerate(phase.actions):
                if isinstance(action, Inject):
                    with plan.document.at(phase.place_of(position)):
                        check_programs(offered.of(action))
        offered.check_restore()
        if self.provisioner:
            self.provisioner.check()
        for index, path in enumerate(plan.guards):
            if not path.parent.is_dir():
                raise error(("guard", index), f"{path.parent} is not a folder, so nothing is guarded")
        if self.baseline_run and not plan.arms:
            raise error((), "--baseline compares a referee's findings, and this scenario has no referee")
        if self.baseline_run and not plan.healthy:
            raise error(
                ("phases", 0),
                "a baseline needs a healthy phase to compare. Start with one that has no action",
            )

    def sources(self, journal: Journal, order: StepOrder) -> tuple[LiveSource, LiveCases]:
        source = LiveSource(
            order=order,
            connect=partial(self._connect, journal),
            rig=self._inputs.rig,
            runner=self._access.runner,
            watched=self.plan.watched,
            recovery=self._recovery,
            scrapers=self._scrapers,
            redact=self._redact,
            emit=self._emit,
        )
        return source, LiveCases(source, self.throwaway)

    def resume(self, journal: Journal, cause: str) -> None:
        if self._awaits_image(journal):
            self._resume_install(journal, cause)
            return
        injector, tier = self._connect(journal), self.plan.tier
        if self._matches_journal:
            return
        if journal.anchor and journal.anchor.boot != self._clock.boot:
            self.confirm_image(journal, "the lab host's reboot")  # That has wiped the owner record.
        journal.write(records.Resumed(clock=self._clock.anchor))
        faults = count(sum(bool(each.done) for each in journal.standing()), "fault")
        how = "reattached to" if tier.state == "external" else "rebuilt"
        message = f"{cause}, and {how} the {tier.name} substrate with {faults}"
        self._emit(WorkerRecovered(key=f"recovered/{journal.resumes}", message=message))
        injector.replay()
        injector.confirm_standing()
        self._matches_journal = True

    def after_pause(self, journal: Journal, pauses: int) -> None:
        if self.provisioner and self._awaits_image(journal):
            self.provisioner.wait_afresh()
        else:
            self._connect(journal).confirm_standing("the run was paused")
            self.confirm_image(journal, "the pause")
            faults = count(len(journal.in_force()), "standing fault")
            self._emit(
                FaultsProbed(key=f"probed/{pauses}", message=f"going on after the pause, with {faults}")
            )
        journal.write(records.Resumed(clock=self._clock.anchor, pauses=pauses))

    def confirm_image(self, journal: Journal, after: str) -> None:
        if self.provisioner:
            self.provisioner.confirm(journal, self._connect(journal).binder.session, after)

    def rebuild(self, journal: Journal) -> None:
        self._connect(journal).replay()

    def restore(self, journal: Journal | None, lost: JournalLost | None) -> Cleanup:
        problems = [str(lost)] if lost else []
        try:
            if not self.lock.addresses and self._access.self_contained():
                return Cleanup(state="restored")
            with self.lock.locked():
                if other := self.lock.other_owner():
                    detail = f"the equipment has passed to run {other.run or 'unknown'}"
                    faulted = bool(lost or (journal and (journal.standing() or journal.install_is_open)))
                    return Cleanup(state="failed", detail=detail, quarantined=faulted and bool(self._job.rig))
                if closed := self.lock.closed_as():
                    # An earlier restore could record its end only there.
                    problems += [closed.detail] if closed.detail else []
                else:
                    with suppress(OSError):
                        self.lock.mark("restoring")
                    # The rig's `restore` could cut the power of a rig that is still being written to.
                    unfit = self.provisioner and self.provisioner.conclude(journal)
                    problems += [unfit] if unfit else self._restoration(journal).carry_out()
        except Exception as error:
            problems.append(explain(error))
        if not problems:
            return Cleanup(state="restored")
        detail = clip(self._redact.text("; ".join(dict.fromkeys(problems))), 1000)
        return Cleanup(state="failed", detail=detail, quarantined=bool(self._job.rig or owns_equipment(self)))

    def collect_log(self, journal: Journal, place: str) -> LogRead | None:
        if (mark := journal.recall(memos.COLLECTED_LOG)) is None:
            return None
        session, put = self._connect(journal).binder.session, self._host.evidence_cache.put
        assert isinstance(session, KeepsLog)
        log = CollectedLog(
            session=session,
            journal=journal,
            redact=self._redact,
            put=put,
            stopping=self._clock.stopping,
            abandon=self._abandon,
        )
        return log.since(mark.cursor, place)

    def report_interrupted(self, journal: Journal) -> None:
        for intent in journal.standing():
            path, phase = intent.path, intent.record.phase
            if (
                not (journal.expected and path.startswith(journal.expected))
                or intent.record.verb == Manual.verb
            ):
                continue
            if intent.rejected:
                continue
            if landed := intent.done:
                self._emit(FaultInjected(key=path, message=landed.description, phase=phase, injection=landed))
            else:
                doubt = self._restoration(journal).prober.describe(intent, "in_doubt", "unknown")
                message = f"`{doubt.description}` was cut short"
                self._emit(FaultInDoubt(key=path, message=message, phase=phase, injection=doubt))

    def close(self) -> None:
        self._abandon()()

    def _abandon(self) -> Callable[[], None]:
        """Forget the session. Returns what closes it."""
        injector, self._injector = self._injector, None
        self._scrapers.close()

        def close() -> None:
            try:
                if injector:
                    injector.binder.session.close()
            except Exception as error:
                cause = self._redact.text(explain(error))
                _log.warning("closing its session failed: %s", cause, extra={"run_id": self._job.run})

        return close

    def _awaits_image(self, journal: Journal) -> bool:
        """Until the rig is ready, the run has no session and no fault."""
        return bool(self._job.image) and not (journal.install and journal.install.ready)

    def _resume_install(self, journal: Journal, cause: str) -> None:
        self._access.check_unmoved()
        if not (journal.created_here or journal is self._without_session):
            journal.write(records.Resumed(clock=self._clock.anchor))
            message = f"{cause}, and went on with the image"
            self._emit(WorkerRecovered(key=f"recovered/{journal.resumes}", message=message))
            self._without_session = journal

    def _restoration(self, journal: Journal | None) -> Restoration:
        known = journal or Journal.create(LinesInMemory(), plan=0, layout=None, equipment=[], referees={})

        def binder() -> FaultBinder:
            self._injector = self._injector or self._access.opener_for_restore().injector(known, resumed=True)
            return self._injector.binder

        bind = partial(bind_recorded, runner=self._access.runner, binder=binder)
        return Restoration(
            prober=Prober(
                journal=known, bind=bind, clock=self._clock.unstoppable(), redact=self._redact.text
            ),
            session=lambda: binder().session,
            runner=self._access.runner,
            settings=self._access.restore_settings() or [RestoreSettings.of(None)],
            touched=journal is None or bool(journal.intents or journal.notes),
        )

    def _connect(self, journal: Journal) -> Injector:
        """The session is opened at the first call, and kept until `close`."""
        if self._injector is None:
            first = (journal.created_here or journal is self._without_session) and not self._had_session
            self._injector = self._access.opener_by_plan().injector(journal, resumed=not first)
            self._matches_journal, self._had_session = first, True
        return self._injector
