"""Opens a session with a live substrate, and the injector that acts on it."""

from collections.abc import MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Context, Session, Tier
from faultwright.syntax.fields import Model
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.faults import FaultBinder
from faultwright_worker.lab.host.inventory import LabRig
from faultwright_worker.lab.host.rig_commands import RigCommandRunner, RigCommands
from faultwright_worker.lab.journal.injector import Injector, Lock
from faultwright_worker.lab.journal.prober import Prober, bind_recorded
from faultwright_worker.lab.journal.state import Journal, Notes
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.step_clock import StepClock


@dataclass(frozen=True, kw_only=True)
class SessionOpener:
    """Opens sessions of a tier. Opening one changes nothing on the substrate."""

    tier: Tier[Any]
    setup: Model
    configs: tuple[Path, ...]
    folder: Path
    catalog: Catalog
    rig: LabRig | None = None
    runner: RigCommandRunner | None = None
    lock: Lock
    clock: StepClock
    redact: Redactor
    emit: Emit

    def session(self, notes: MutableMapping[str, JsonValue], *, resumed: bool) -> Session[Any]:
        return self._open(Context(self.folder, self.configs, notes, resumed))

    def brief_session(self, journal: Journal) -> Session[Any]:
        """For one look at a rig around an install. What it notes of one image must not describe the next."""
        installed = journal.install is not None
        return self._open(Context(self.folder, self.configs, resumed=installed, run_notes=Notes(journal)))

    def injector(self, journal: Journal, *, resumed: bool) -> Injector:
        """A new session, with the injector that acts on it. The caller closes `binder.session`."""
        session = self.session(Notes(journal), resumed=resumed)
        binder = FaultBinder(self.catalog, self.tier, session, RigCommands(self.rig), self.runner)
        bind = partial(bind_recorded, runner=self.runner, binder=lambda: binder)
        prober = Prober(journal=journal, bind=bind, clock=self.clock, redact=self.redact.text)
        return Injector(binder=binder, prober=prober, lock=self.lock, emit=self.emit)

    def _open(self, context: Context) -> Session[Any]:
        with suppress(OSError):  # A restore may do without it. A session that cannot will say so.
            self.folder.mkdir(parents=True, exist_ok=True)
        return self.tier.session(self.setup, context)
