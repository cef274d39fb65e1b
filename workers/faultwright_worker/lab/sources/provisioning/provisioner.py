"""One run's image on its lab host: what the steps and the restore ask about it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from faultwright.errors import Refusal, Unproved
from faultwright.plugins.substrate import Session
from faultwright.records.event_types import IMAGE_KEY, ImageReady, InstallDue
from faultwright.records.events import Decision, RunImage
from faultwright.records.wire import updated
from faultwright.syntax.image_names import without_query
from faultwright_worker.lab.event_sink import Emit
from faultwright_worker.lab.host.inventory import LabRig
from faultwright_worker.lab.host.rig_commands import InstallCommands, RigCommandRunner
from faultwright_worker.lab.images.transfer import Progress
from faultwright_worker.lab.journal import memos, records
from faultwright_worker.lab.journal.injector import Lock, NoLock
from faultwright_worker.lab.journal.state import Journal
from faultwright_worker.lab.sources.provisioning.download import Download
from faultwright_worker.lab.sources.provisioning.installer import Installer, shown_version
from faultwright_worker.lab.sources.provisioning.readiness import Watch, check_can_open, look_at
from faultwright_worker.lab.step_clock import StepClock

_LONGEST_CALL = 10
"""Seconds of polling in one activity, so that a worker that is shutting down need not wait for a reboot."""


@dataclass(kw_only=True)
class Provisioner:
    """The callables are asked late, because a restore must do without an inventory."""

    image: RunImage
    obtain: Callable[[Progress, threading.Event], Path]
    """Gives the verified file. It is quick if the run has it already."""
    rig: Callable[[], LabRig | None]
    runner: Callable[[], RigCommandRunner]
    lock: Callable[[], Lock]
    open_session: Callable[[Journal], Session[Any]]
    clock: StepClock
    redact: Callable[[str], str]
    emit: Emit
    _download: Download | None = field(default=None, init=False)
    _commands: InstallCommands | None = field(default=None, init=False)
    _watch: Watch | None = field(default=None, init=False)

    def check(self) -> None:
        """Refuse a rig that could never be given the image. It touches nothing."""
        InstallCommands.of(self._rig(), Path("image"), self.image.sha256).check_programs()

    def download(self) -> Download:
        """It is begun at the first call."""
        self._download = self._download or Download(self.obtain, self.clock)
        return self._download

    def check_rig(self, journal: Journal) -> None:
        """Before the install, the rig must be healthy. Its substrate need not answer."""
        self.runner().check_health(self._rig())
        check_can_open(open_session := partial(self.open_session, journal))
        with suppress(Refusal):  # The new image may be the one that takes the password.
            look = look_at(open_session)
            if look.reading is not None:
                journal.remember(memos.READING_BEFORE_INSTALL, sorted(look.reading))
            if look.version:
                journal.remember(memos.VERSION_BEFORE_INSTALL, True)

    def advance(self, journal: Journal, decision: Decision | None, granted: int) -> int | None:
        """Work towards a ready rig for a while. Returns None once it is, and else the next `granted`.

        `granted` is the number of the install whose time the service has added to the run's timeout.
        """
        installer, until = self._installer(journal), self.clock.monotonic() + _LONGEST_CALL
        try:
            while not (journal.install and journal.install.ready):
                if journal.install and journal.install.failure:
                    raise Unproved(journal.install.failure)
                if self.clock.monotonic() > until:
                    return granted
                move = installer.next_move(self._offered, decision)
                if move == "install" and granted != (number := journal.next_install_number()):
                    self._announce(number)
                    return number
                installer.make(move, self._offered)
        finally:
            self._watch = installer.watch
        self.report(journal)
        return None

    def conclude(self, journal: Journal | None) -> str | None:
        """For the restore: see an install to its end. Returns why the rig is unfit, if it is.

        Call it with the rig's lock held.
        """
        if journal is None or journal.install is None:
            # The journal may be lost, or lack its end.
            began = self.runner().processes.latest_attempt().startswith(records.Install.PREFIX)
            return f"the install of image {self.image.name} may be unfinished" if began else None
        journal.write(records.Restoring())
        installer = replace(self._installer(journal), clock=self.clock.unstoppable(), lock=NoLock())
        while not ((install := journal.install).ready or install.failure):
            move = installer.next_move(self._offered, None)
            if move in ("install", "assume"):
                # Its own command never started, but an earlier one was in doubt.
                return "an install is unfinished" if journal.touched_by_install else None
            if move == "ask":
                return installer.doubt
            with suppress(Unproved):
                installer.make(move, self._offered)
        self.report(journal)
        return install.failure

    def confirm(self, journal: Journal, session: Session[Any], after: str) -> None:
        """Raise `Unproved` if the rig is seen to have another image now. `after` is for the message."""
        if not ((install := journal.install) and install.ready):
            return
        if self.runner().holds_image(install.commands) is False:
            raise Unproved(
                f"after {after}, the probe says that the rig does not hold image {self.image.name}"
            )
        version = None
        with suppress(Refusal):  # A fault may keep it from answering.
            version = shown_version(session.image_version(), self.redact) if install.version else None
        if version not in (None, install.version):
            had = f"Image {self.image.name} had version {install.version}"
            raise Unproved(f"after {after}, the rig runs version {version}. {had}")

    def report(self, journal: Journal) -> None:
        if (install := journal.install) and install.ready:
            found = {"installed": bool(install.number), "version": install.version}
            image = updated(self.image, url=without_query(self.image.url), **found)
            how = "installed" if install.number else "the rig already holds"
            version = f", version {install.version}" if install.version else ""
            self.emit(ImageReady(key=IMAGE_KEY, message=f"{how} image {image.name}{version}", image=image))

    def wait_afresh(self) -> None:
        """What was seen of the rig before a pause says nothing now."""
        self._watch = None

    def _rig(self) -> LabRig:
        if (rig := self.rig()) is None:
            raise Refusal("an image needs a rig, and this run has none. Name one with `rig` or --rig")
        return rig

    def _offered(self) -> InstallCommands:
        if self._commands is None:
            file = self.obtain(lambda done, total: None, self.clock.stopping)
            self._commands = InstallCommands.of(self._rig(), file, self.image.sha256)
        return self._commands

    def _announce(self, number: int) -> None:
        commands = self._offered()
        grace = commands.timeout + commands.ready_timeout + 2 * commands.settle
        self.emit(
            InstallDue(key=f"install/{number}", message=f"installing image {self.image.name}", grace=grace)
        )

    def _installer(self, journal: Journal) -> Installer:
        return Installer(
            journal=journal,
            image=self.image.name,
            runner=self.runner(),
            open_session=partial(self.open_session, journal),
            lock=self.lock(),
            clock=self.clock,
            redact=self.redact,
            emit=self.emit,
            watch=self._watch,
        )
