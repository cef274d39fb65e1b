"""What a lab host keeps of one run between steps. It can all be rebuilt from the job and the journal."""

import threading
from dataclasses import replace
from functools import cached_property

from faultwright.errors import UnknownName, Unproved
from faultwright.protocol.workflow import Job
from faultwright.records.event_types import LogRead
from faultwright.syntax.encoding import ScenarioError
from faultwright_worker.lab.event_sink import EventBuffer
from faultwright_worker.lab.evidence.collector import Collector
from faultwright_worker.lab.evidence.command_log import CommandLog
from faultwright_worker.lab.evidence.ledger import Ledger
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.run_folder import RunFolder
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.journal.file import Damaged, JournalFile
from faultwright_worker.lab.journal.records import Opened, later_version
from faultwright_worker.lab.journal.state import Journal
from faultwright_worker.lab.judging.baselines import Baselines
from faultwright_worker.lab.judging.capture_log import RunLog
from faultwright_worker.lab.judging.log_watcher import LogWatcher
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.transcript import Transcript
from faultwright_worker.lab.referee.capture_folder import CaptureFolders
from faultwright_worker.lab.referee.commands import Referees
from faultwright_worker.lab.referee.tamper_check import TamperCheck
from faultwright_worker.lab.referee.verdicts import Judged
from faultwright_worker.lab.run_inputs import RunInputs
from faultwright_worker.lab.sources.base import Substrate
from faultwright_worker.lab.sources.live import LiveSubstrate
from faultwright_worker.lab.sources.recorded import RecordedSubstrate
from faultwright_worker.lab.step_clock import StepClock
from faultwright_worker.lab.step_errors import Blocked, JournalLost
from faultwright_worker.lab.step_order import LAYOUTS, PLAN_VERSION, StepOrder
from faultwright_worker.lab.steps.context import SetupContext, StepContext


class RunContext:
    """Builds the contexts that the plan's steps are given, so that none of them needs this class.

    Hold `mutex` to use it: an attempt that has timed out may still be running beside its retry.
    """

    def __init__(self, host: LabHost, job: Job, batch: int | None = None) -> None:
        """`batch` is the number of a batch's first case. A batch has a folder and a journal of its own."""
        if not job.run.isalnum():
            raise Unproved(f"{job.run!r} is not a run's id")
        self.host, self.job = host, job
        self.folder = RunFolder(host.runs_folder / job.stay / ("" if batch is None else f"batch-{batch}"))
        self.mutex = threading.Lock()
        self.clock = StepClock(host.clock, host.boot_id)
        self.redact = Redactor([*host.secrets, *host.inventory.secrets()], f"{self.folder.inputs}/")
        self.events = EventBuffer()
        self.disk_errors = 0
        """How many attempts in a row have failed with an `OSError`."""
        self.journal: Journal | None = None
        """As `find_journal` or `create_journal` last left it."""
        self.last_seen: Journal | None = None
        """The run's own journal as this process last had it, even if its file has been lost since."""
        self.transcript, self.ledger = (
            Transcript(self.folder.transcript, self.clock),
            Ledger(self.folder.ledger),
        )
        self.command_log = CommandLog(self.transcript, self.ledger, host.evidence_cache, batch)
        inputs, emit = RunInputs(host, job, self.folder.inputs, self.redact), self.events.emit
        self.substrate: Substrate = (
            RecordedSubstrate(host, job, inputs, job.recording, emit)
            if job.recording
            else LiveSubstrate(
                host, job, inputs, self.folder, self.clock, self.redact, emit, self.transcript, self._opened
            )
        )
        self.collector = Collector(
            host=host,
            run=job.run,
            folder=self.folder.collecting,
            ledger=self.ledger,
            redact=self.redact,
            rig=lambda: inputs.rig,
            lock=lambda: self.substrate.lock,
            log=self._collect_log,
        )
        self._order: StepOrder | None = None
        self._baseline_reports: dict[str, Judged] = {}
        self._capture_folders = CaptureFolders()

    def stop(self) -> None:
        """Interrupt the step in hand at its next wait. It needs no `mutex`."""
        self.clock.stopping.set()

    def find_journal(self, token: str | None) -> Journal | None:
        """None only for a run that was never opened. With a token, the journal must be there and match."""
        if self.journal is None or not self.journal.unchanged():
            self.substrate.close()
            self.journal = self._order = None
            self.journal = self._read_journal()
        if token and self.journal is None:
            raise JournalLost("its file is gone")
        if self.journal and token not in (None, self.journal.header.token):
            raise JournalLost("another one is in its place")
        if self.journal and self.journal is not self.last_seen:
            self.last_seen = self.journal
            self.clock.continue_from(self.journal.anchor, self.journal.latest_time)
        return self.journal

    def create_journal(self, referees: dict[str, str], pauses: int = 0) -> Journal:
        self._order = LAYOUTS[PLAN_VERSION](self.substrate.plan)
        self.journal = self.last_seen = Journal.create(
            JournalFile(self.folder.journal),
            version=2 if self.job.image else 1,
            plan=PLAN_VERSION,
            layout=self._order.digest(),
            equipment=self.substrate.lock.addresses,
            referees=referees,
            clock=self.clock.anchor,
            site=self.substrate.site,
            renews_baseline=True,
            pauses=pauses,
        )
        return self.journal

    def check_readable(self) -> None:
        """A run that was opened could be read then. If it cannot be now, this worker lacks something."""
        if self.journal and not self.host.local:
            try:
                _ = self.substrate.plan
            except (ScenarioError, UnknownName) as error:
                way_out = "Start the worker with the release, plug-ins and inventory that it had"
                raise Blocked(f"the worker cannot read the run ({error}). {way_out}") from error

    def setup_context(self) -> SetupContext:
        return SetupContext(
            substrate=self.substrate,
            catalog=self.host.catalog,
            referees=self._referees(),
            scratch=self.folder.work,
            clock=self.clock,
            redact=self.redact,
            emit=self.events.emit,
        )

    def step_context(self, journal: Journal) -> StepContext:
        order = self._order = self._order or self._order_as_opened(journal)
        if order.plan.guards and journal.recall(memos.GUARDED) is None:
            # Kept, so that a change made while the worker was down is noticed too.
            journal.remember(memos.GUARDED, dict(self._guarded.contents))
        source, cases = self.substrate.sources(journal, order)
        baselines = Baselines(
            plan=order.plan,
            earlier_run=self.substrate.baseline_run,
            journal=journal,
            referees=self._referees(),
            evidence=self.host.evidence_cache,
            emit=self.events.emit,
            cache=self._baseline_reports,
        )
        return StepContext(
            order=order,
            source=source,
            log=RunLog(journal),
            verdicts=baselines,
            referees=baselines.referees,
            clock=self.clock,
            emit=self.events.emit,
            journal=journal,
            baselines=baselines,
            cases=cases,
            log_watcher=LogWatcher(
                plan=order.plan,
                journal=journal,
                read=source.read_log,
                store=self.host.evidence_cache.put,
                clock=self.clock,
                redact=self.redact,
                emit=self.events.emit,
            ),
            collector=self.collector,
            provisioner=self.substrate.provisioner,
            catalog=self.host.catalog,
            redact=self.redact,
        )

    def close(self) -> None:
        self.substrate.close()
        self.folder.delete_work()

    def _collect_log(self, place: str) -> LogRead | None:
        return self.substrate.collect_log(self.journal, place) if self.journal else None

    def _opened(self) -> Opened | None:
        return self.last_seen.header if self.last_seen else None

    def _read_journal(self) -> Journal | None:
        try:
            journal = Journal(JournalFile(self.folder.journal))
        except FileNotFoundError:
            return None
        except Damaged as damage:
            raise JournalLost(str(damage)) from None
        if journal.header.plan not in LAYOUTS:
            raise later_version("plan", journal.header.plan, PLAN_VERSION)
        return journal

    def _order_as_opened(self, journal: Journal) -> StepOrder:
        plan = replace(self.substrate.plan, renews_baseline=journal.header.renews_baseline)
        order = LAYOUTS[journal.header.plan](plan)
        if journal.header.layout not in (None, order.digest()):
            raise Unproved(
                "the scenario now compiles to other steps than when the run was opened, so nothing more was "
                "injected. Was a plug-in changed during the run?"
            )
        return order

    def _referees(self) -> Referees:
        kept = self.journal.recall(memos.GUARDED) if self.journal else None
        return Referees(
            host=self.host,
            scratch=self.folder.work / "referee",
            folders=self._capture_folders,
            redact=self.redact,
            clock=self.clock,
            emit=self.events.emit,
            transcript=self.transcript,
            tamper_checks=[
                self._configs,
                self._guarded if kept is None else replace(self._guarded, contents=kept),
            ],
            fingerprints=self.journal.header.referees if self.journal else {},
        )

    @cached_property
    def _configs(self) -> TamperCheck:
        return TamperCheck.of_configs(path for arm in self.substrate.plan.arms for path in arm.inputs)

    @cached_property
    def _guarded(self) -> TamperCheck:
        return TamperCheck.of_guarded(self.substrate.plan.guards)
