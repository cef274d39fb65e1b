"""Opens a session with a live substrate, and the injector that acts on it."""

from collections.abc import MutableMapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Context, Session
from faultwright.scenario.planning.plan import Plan
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.faults import FaultBinder
from faultwright_worker.lab.host.rig_commands import RigCommandRunner
from faultwright_worker.lab.journal.injector import Injector, Lock
from faultwright_worker.lab.journal.state import Journal, Notes
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.step_clock import StepClock


@dataclass(frozen=True, kw_only=True)
class SessionOpener:
    """Opens sessions of a plan's tier. Opening one changes nothing on the substrate."""

    plan: Plan
    folder: Path
    catalog: Catalog
    runner: RigCommandRunner
    lock: Lock
    clock: StepClock
    boot: str | None
    redact: Redactor
    emit: Emit

    def session(self, notes: MutableMapping[str, JsonValue], *, resumed: bool) -> Session[Any]:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.plan.tier.session(self.plan.setup, Context(self.folder, self.plan.paths, notes, resumed))

    def injector(self, journal: Journal, *, resumed: bool) -> Injector:
        """A new session, with the injector that acts on it. The caller closes `binder.session`."""
        session = self.session(Notes(journal), resumed=resumed)
        return Injector(
            binder=FaultBinder(self.catalog, self.plan.tier, session, self.runner),
            journal=journal,
            lock=self.lock,
            clock=self.clock,
            boot=self.boot,
            redact=self.redact.text,
            emit=self.emit,
        )
