"""How a run reaches its equipment: its lock, its commands, its image and its sessions."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from faultwright.errors import FaultwrightError, Refusal
from faultwright.plugins.substrate import Tier
from faultwright.protocol.workflow import Job
from faultwright.syntax.fields import Model
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.inventory import LabRig
from faultwright_worker.lab.host.rig_commands import RigCommandRunner
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.host.run_folder import RunFolder
from faultwright_worker.lab.host.site import RestoreSettings, Site
from faultwright_worker.lab.images import ImageCache
from faultwright_worker.lab.images.transfer import Progress
from faultwright_worker.lab.journal.records import Opened
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.supervised import TIME_TO_KILL, SupervisedCommands
from faultwright_worker.lab.processes.transcript import Transcript
from faultwright_worker.lab.run_inputs import RunInputs
from faultwright_worker.lab.sources.session import SessionOpener
from faultwright_worker.lab.step_clock import StepClock


@dataclass
class RigAccess:
    """Where today's inventory no longer fits, it goes by what the journal recorded at the run's opening."""

    host: LabHost
    job: Job
    inputs: RunInputs
    folder: RunFolder
    clock: StepClock
    redact: Redactor
    emit: Emit
    transcript: Transcript
    opened: Callable[[], Opened | None]

    @cached_property
    def lock(self) -> RigLock:
        """Of the equipment that the run was opened on, whatever the inventory says now."""
        host, opened = self.host, self.opened()
        equipment = host.equipment(opened.equipment if opened else self._addresses())
        settings = self.restore_settings()
        timeouts = [each.command_timeout for each in settings]
        timeouts += [each.install_timeout for each in settings if self.job.image]
        return RigLock(
            equipment, self.job, host.lock_file, max(timeouts, default=0) + TIME_TO_KILL, host.clock
        )

    @cached_property
    def runner(self) -> RigCommandRunner:
        if site := self._recorded_site():
            self.redact.add(site.secrets())
        processes = SupervisedCommands(
            status_file=self.folder.command_status,
            locks=lambda: self.lock.locks,
            boot=self.clock.boot,
            redact=self.redact,
            clock=self.host.clock,
        )
        return RigCommandRunner(self.job.run, self.job.rig or "", processes, self.transcript)

    def obtain_image(self, progress: Progress, stopping: threading.Event) -> Path:
        image, rig = self.job.image, self.inputs.rig
        assert image
        if not (rig and rig.entry.provision):
            raise Refusal("the rig's `provision` was removed from the inventory during the run")
        return ImageCache(self.host.folder / "images", self.host.inventory.image_cache).obtain(
            image,
            rig.entry.provision,
            self.folder.image,
            local=self.host.local,
            progress=progress,
            stopping=stopping,
        )

    def _addresses(self) -> list[str]:
        """Where the equipment is by today's inventory."""
        rig = self.inputs.rig
        return sorted(
            rig.equipment if rig else filter(None, [self.inputs.plan.tier.equipment(self.inputs.plan.setup)])
        )

    def check_unmoved(self) -> None:
        if (opened := self.opened()) and opened.equipment != self._addresses():
            raise Refusal("the rig's address was changed in the inventory during the run")

    def _recorded_site(self) -> Site | None:
        return opened.site if (opened := self.opened()) else None

    def self_contained(self) -> bool:
        return (self._recorded_site() or self.inputs.plan.tier).self_contained

    def restore_settings(self) -> list[RestoreSettings]:
        """Those that the run was opened with, and then any that the same rig has been given since."""
        found = [site.restore] if (site := self._recorded_site()) else []
        with suppress(FaultwrightError, OSError):
            self.check_unmoved()
            if (current := RestoreSettings.of(self.inputs.rig)) not in found:
                found.append(current)
        return found

    def opener_for_restore(self) -> SessionOpener:
        try:
            return self.opener_by_plan()
        except Exception:
            if (site := self._recorded_site()) is None:
                raise
        return self._opener(*site.tier_and_setup(self.host.catalog), (), None)

    def opener_by_plan(self) -> SessionOpener:
        self.check_unmoved()
        return self._opener(
            self.inputs.plan.tier, self.inputs.plan.setup, self.inputs.plan.paths, self.inputs.rig
        )

    def _opener(
        self, tier: Tier[Any], setup: Model, configs: tuple[Path, ...], rig: LabRig | None
    ) -> SessionOpener:
        return SessionOpener(
            tier=tier,
            setup=setup,
            configs=configs,
            folder=self.folder.work / "session",
            catalog=self.host.catalog,
            rig=rig,
            runner=self.runner,
            lock=self.lock,
            clock=self.clock,
            redact=self.redact,
            emit=self.emit,
        )
