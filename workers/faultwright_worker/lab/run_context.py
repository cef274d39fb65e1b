"""One run, as a lab host holds it. All of it can be rebuilt from the job and the journal."""

import logging
import shutil
import threading
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from faultwright.errors import FaultwrightError, Refusal, UnknownName, Unproved, explain
from faultwright.plugins.substrate import Context, Session
from faultwright.protocol.stored import BaselineRun, Recording
from faultwright.protocol.workflow import Job, Step
from faultwright.records.events import Cleanup, Event
from faultwright.scenario.planning.arms import Arm
from faultwright.scenario.planning.plan import Plan, compile_plan
from faultwright.syntax.encoding import ScenarioError
from faultwright.wording import count
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.inventory import LabRig, RigEntry, secrets_in
from faultwright_worker.lab.host.rig_commands import RigCommandRunner
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.journal.file import Damaged
from faultwright_worker.lab.journal.injector import Injector
from faultwright_worker.lab.journal.state import Journal, Notes
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.referee.commands import Judged, RefereeCalls
from faultwright_worker.lab.referee.tamper_check import fingerprint, first_change
from faultwright_worker.lab.step_errors import Blocked, Tampered
from faultwright_worker.lab.step_order import following

_log = logging.getLogger(__name__)


class JournalLost(Unproved):
    def __init__(self, how: str) -> None:
        super().__init__(f"the run's journal on its lab host is lost ({how}), so nothing more was injected")


class RunContext:
    """Hold `mutex` to use it: a timed-out attempt may still be running beside its retry."""

    def __init__(self, station: LabHost, job: Job, batch: int | None = None) -> None:
        if not job.run.isalnum():
            raise Unproved(f"{job.run!r} is not a run's id")
        self.station, self.job = station, job
        self.folder = station.folder / "runs" / job.run
        if batch is not None:
            self.folder /= f"batch-{batch}"
        self.mutex = threading.Lock()
        self.stopping = threading.Event()
        self.redact = Redactor([*station.secrets, *station.inventory.secrets()], f"{self.folder}/work/input/")
        self.events: list[Event] = []
        """What has happened and is not yet part of a step's result."""
        self.troubles = 0
        """Failures of this host since the last step that went through."""
        self.watched = False
        """Whether this process saw the substrate down during its latest interruption."""
        self.reports: dict[str, Judged] = {}
        """The baselines' reports, as they were last read."""
        self._configs: dict[str, str] = {}
        self._guarded: dict[str, str] = {}
        self._ledger: Journal | None = None
        self._injector: Injector | None = None
        self._fresh = False
        self._confirmed = False

    def tell(self, event: Event) -> None:
        self.events.append(event)

    @cached_property
    def rig(self) -> LabRig | None:
        rigs = self.station.inventory.rigs
        if self.job.rig and self.job.rig not in rigs:
            raise UnknownName("rig", self.job.rig, rigs, "in this host's inventory")
        return rigs[self.job.rig] if self.job.rig else None

    @cached_property
    def limits(self) -> RigEntry:
        return self.rig.entry if self.rig else RigEntry(tiers=["any"])

    @cached_property
    def plan(self) -> Plan:
        station, bundle = self.station, self.station.bundle(self.job.manifest)
        inputs = self.folder / "work" / "input"
        shutil.rmtree(inputs, ignore_errors=True)
        bundle.unpack(inputs)
        plan = compile_plan(
            bundle.document(),
            station.catalog,
            partial(bundle.locate, inputs),
            trusted=station.local,
            rig=self.rig.settings if self.rig else None,
            base=station.base,
            rig_base=self.rig.folder if self.rig else None,
        )
        self.redact.add(secrets_in(dict(plan.setup)))
        self._configs = fingerprint(path for arm in plan.arms for path in arm.inputs)
        self._guarded = fingerprint(plan.guards)
        return plan

    @cached_property
    def recording(self) -> Recording | None:
        """For a rejudge, which has no session."""
        digest = self.job.recording
        return Recording.model_validate_json(self.station.fetch(digest)) if digest else None

    @property
    def earlier(self) -> BaselineRun | None:
        return self.recording.baseline if self.recording else self.job.baseline

    def following(self, step: Step) -> Step | None:
        return following(self.plan, step, recorded=bool(self.job.recording))

    def guard(self) -> None:
        """Keep the guarded paths' fingerprints, so that a restart does not take them anew."""
        if self.plan.guards and "guarded" not in self.ledger.memos:
            self.ledger.write("memo", key="guarded", value=self._guarded)

    def check_untouched(self) -> None:
        configs = fingerprint(path for arm in self.plan.arms for path in arm.inputs)
        if changed := first_change(self._configs, configs):
            raise Tampered(f"the referee changed its config {changed}, which it was only to read")
        guarded = self._ledger.memos.get("guarded", self._guarded) if self._ledger else self._guarded
        if changed := first_change(guarded, fingerprint(self.plan.guards)):
            raise Tampered(f"the guarded path {changed} was changed while the referee ran")

    @cached_property
    def equipment(self) -> list[str]:
        if self.job.recording:
            return []
        if self.rig:
            return sorted(self.rig.equipment)
        return [address] if (address := self.plan.tier.equipment(self.plan.setup)) else []

    @cached_property
    def claim(self) -> RigLock:
        patience = self.limits.command_timeout + 5
        return RigLock(
            self.station.lock_dir, self.equipment, self.job, self.station.folder / "lock", patience
        )

    @cached_property
    def wiring(self) -> RigCommandRunner:
        return RigCommandRunner(self.rig, self.job.run, self.redact, lambda: self.claim.locks)

    def referee(self, arm: Arm) -> RefereeCalls:
        known = self._ledger.referees.get(arm.name) if self._ledger else None
        parts = (self.redact, self.stopping, self.tell, self.check_untouched)
        return RefereeCalls(self.station, arm, self.folder / "work" / "referee", *parts, known)

    def find_ledger(self, token: str | None) -> Journal | None:
        """None only for a run that was never opened. With a token, the journal must be there and match."""
        if self._ledger is None or not self._ledger.unchanged():
            self.close()
            self._ledger = None
            try:
                self._ledger = Journal(self._journal)
            except FileNotFoundError:
                if token:
                    raise JournalLost("its file is gone") from None
            except Damaged as damage:
                raise JournalLost(str(damage)) from None
        if self._ledger and token not in (None, self._ledger.token):
            raise JournalLost("another one is in its place")
        return self._ledger

    def check_readable(self) -> None:
        """A run that was opened could be read then. If it cannot now, this worker lacks what that one had."""
        if self._ledger and not self.station.local:
            try:
                _ = self.rig, self.plan
            except (ScenarioError, UnknownName) as error:
                lacking = "Start the worker with the release, plug-ins and inventory that it had"
                raise Blocked(f"the worker cannot read the run ({error}). {lacking}") from error

    def unsent(self, token: str | None) -> list[str]:
        """The digests to upload. Delete from its front what has been sent. It needs no `mutex`."""
        if self._ledger is None:
            with self.mutex, suppress(FaultwrightError):
                self.find_ledger(token)
        return ledger.unsent if (ledger := self._ledger) else []

    def open_ledger(self, referees: dict[str, str]) -> None:
        self._ledger, self._fresh = Journal.create(self._journal, self.equipment, referees), True

    @property
    def ledger(self) -> Journal:
        assert self._ledger, "only `prepare` and `open` run without a journal"
        return self._ledger

    @property
    def injector(self) -> Injector:
        """Its session is made at the first use, with the faults that a `process` tier had."""
        if self._injector is None:
            if self.ledger.equipment != self.equipment:
                raise Refusal("the rig's address was changed in the inventory during the run")
            session = self.new_session(Notes(self.ledger), resumed=not self._fresh)
            parts = (self.wiring, self.ledger, self.claim, self.redact, self.stopping, self.tell)
            self._injector = Injector(self.station.catalog, self.plan.tier, session, *parts)
            self._confirmed, self._fresh = self._fresh, False
        return self._injector

    @property
    def session(self) -> Session[Any]:
        return self.injector.session

    def new_session(self, notes: Any, *, resumed: bool) -> Session[Any]:
        folder = self.folder / "work" / "session"
        folder.mkdir(parents=True, exist_ok=True)
        return self.plan.tier.session(self.plan.setup, Context(folder, self.plan.paths, notes, resumed))

    def attach(self) -> None:
        """Make the substrate what the journal says it is, or find that it no longer is."""
        if self.job.recording:
            return
        injector = self.injector
        if self._confirmed:
            return
        self.ledger.write("resumed")
        faults = count(sum(bool(each.done) for each in self.ledger.standing()), "fault")
        how = "reattached to" if self.plan.tier.state == "external" else "rebuilt"
        cause = "the worker had trouble with its disk" if self.troubles else "the worker was restarted"
        message = f"{cause}, and {how} the {self.plan.tier.name} substrate with {faults}"
        self.tell(Event(key=f"recovered/{self.ledger.resumes}", type="recovered", message=message))
        injector.replay()
        injector.confirm_standing()
        self._confirmed = True

    def ending(self) -> Cleanup | None:
        """How the run's restore went, once it is over."""
        try:
            return Cleanup.model_validate_json((self.folder / "closed").read_bytes())
        except FileNotFoundError:
            return None

    def close(self) -> None:
        """Let go of the session. Its faults stay as they are."""
        if injector := self._injector:
            self._injector = None
            try:
                injector.session.close()
            except Exception as error:
                _log.warning(
                    "closing its session failed: %s",
                    self.redact.text(explain(error)),
                    extra={"run_id": self.job.run},
                )

    def tidy(self) -> None:
        self.close()
        shutil.rmtree(self.folder / "work", ignore_errors=True)

    @property
    def _journal(self) -> Path:
        return self.folder / "journal"
