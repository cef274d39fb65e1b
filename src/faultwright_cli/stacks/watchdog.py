"""Restores the rigs when the embedded Temporal server or the database can no longer drive their runs.

Both live in the state folder. While that cannot be written, no timeout and no cancel can be recorded.
"""

import logging
import os
import tempfile
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path

from faultwright.errors import FaultwrightError, Unavailable, WithDetails, explain
from faultwright.protocol.workflow import RunControl
from faultwright.service.runs import SERVICE, Runs
from faultwright_cli.signals import Interrupts, interrupts
from faultwright_worker.lab.direct_restore import DirectRestore
from faultwright_worker.lab.host.host import LabHost

_log = logging.getLogger("faultwright")

PATIENCE = 60
"""Seconds for which trouble is waited out."""
_PATIENCE_AFTER_A_SIGNAL = 2
_LOOK_EVERY = 2
_ROOM = 256 << 10
"""A folder with less free space than this counts as full."""


class Watchdog:
    """Watches one lab host, whose runs belong to the owner of `runs`.

    `halt` must stop Temporal, so that no further step begins. `folders` must stay in place and writable.
    Each has a file `lock`, which this process keeps open.
    """

    def __init__(
        self,
        runs: Runs,
        host: LabHost,
        folders: Sequence[Path],
        halt: Callable[[], None],
        signals: Interrupts = interrupts,
    ) -> None:
        self._runs, self._host, self._halt, self._signals = runs, host, halt, signals
        self._local = runs.owner != SERVICE
        self._folders = {folder: (folder / "lock").stat() for folder in folders}
        self._direct = DirectRestore(host)
        self.contexts = self._direct.runs
        """For the host's worker."""
        self._live: list[RunControl] = []
        self._since: dict[str, float] = {}
        self._cause: str | None = None
        self._woken = threading.Event()
        self._thread: threading.Thread | None = None

    def stop_given_up(self) -> None:
        """Stop the runs that an earlier process gave up. Call it before the worker starts."""
        self._live = self._runs.controls(self._host.name)
        for control in self._live:
            if control.job and (cause := self._direct.fence(control.job)):
                self._runs.stop(control.job.run, f"it was given up, because {cause}")

    def start(self, gave_up: Callable[[FaultwrightError], object]) -> None:
        """`gave_up` is called in another thread, once the runs are restored. The process must then end."""

        def watch() -> None:
            while not self._woken.wait(_LOOK_EVERY) and not self._cause:
                if cause := self.look():
                    self.fail(cause)
            if self._cause:
                gave_up(self.give_up(self._cause))

        self._thread = threading.Thread(target=watch, name="watchdog", daemon=True)
        self._thread.start()

    def fail(self, cause: str) -> None:
        """From any thread: give up now."""
        self._cause = self._cause or cause
        self._woken.set()

    async def guard(self, work: Awaitable[None]) -> None:
        """Give up if the work fails. Raising would first wait for workers that cannot stop without it."""
        try:
            await work
        except Exception as error:
            self.fail(explain(error))

    def close(self, error: BaseException | None = None) -> None:
        """Stop watching, and wait for a restore that is under way.

        Runs that are still live are restored if an `error` ends the process, or if it could not start again.
        """
        live = self._refresh() or self._live
        if live and (cause := explain(error) if error else self._deleted() or self._unwritable()):
            self.fail(cause)
        self._woken.set()
        while self._thread and self._thread.is_alive():
            self._thread.join(0.2)

    def look(self) -> str | None:
        """The cause, once trouble has lasted too long."""
        unreadable = self._refresh()
        # An idle service has nothing to lose, and a local command must end.
        if not (self._live or self._local):
            self._since = {}
            return None
        if deleted := self._deleted():
            return deleted
        troubles = dict(self._troubles(unreadable))
        if "storage" in troubles and "storage" not in self._since:
            _log.warning("%s. In %d s, the runs are restored and given up", troubles["storage"], PATIENCE)
        now = self._host.clock.monotonic()
        self._since = {key: self._since.get(key, now) for key in troubles}
        for key, since in self._since.items():
            hurried = key == "storage" and self._signals.received
            if now - since >= (_PATIENCE_AFTER_A_SIGNAL if hurried else PATIENCE):
                return troubles[key]
        return None

    def give_up(self, cause: str) -> FaultwrightError:
        """Restore every live run of the host, and return the error to end with."""
        self._halt()
        if self._refresh():
            known = {each.job.stay for each in self._live if each.job}
            self._live += [
                RunControl(job=run.job) for id, run in dict(self.contexts).items() if id not in known
            ]
        if self._live:
            _log.error("Giving up, because %s. The substrate is restored first", cause)
        for run, cleanup in self._direct.restore(self._live, cause).items():
            if cleanup.state == "failed":
                _log.error("RESTORE FAILED: %s", cleanup.detail, extra={"run_id": run})
            elif cleanup.state == "restored":
                _log.warning("its substrate is restored", extra={"run_id": run})
        again = "run `faultwright resume`" if self._local else "start the service again"
        return WithDetails(cause, f"Once that is put right, {again}")

    def _refresh(self) -> str | None:
        """Read the host's live runs. If that fails, keep the earlier ones and say why."""
        try:
            self._live = self._runs.controls(self._host.name)
        except Exception as error:
            return explain(error)
        return None

    def _troubles(self, unreadable: str | None) -> Iterator[tuple[str, str]]:
        """Each with a key that stays the same for as long as it lasts."""
        trouble = self._unwritable()
        # A service waits for a database on another machine for as long as it takes, like `serve`.
        if self._local or self._runs.uow.database.sqlite:
            trouble = trouble or unreadable or self._unrecordable()
        if trouble:
            yield "storage", trouble
        for control in self._live if self._local else ():
            if control.job and control.stop and not self._direct.has_begun(control.job):
                run = control.job.run
                yield run, f"the embedded Temporal server did not end run {run} ({control.stop})"

    def _unrecordable(self) -> str | None:
        try:
            self._host.register()
        except Exception as error:
            # The worker registers too, and reports any other trouble with that.
            return str(error) if isinstance(error, Unavailable) else None
        return None

    def _deleted(self) -> str | None:
        """Our own writes make a deleted folder again, so its name alone says nothing."""
        for folder, before in self._folders.items():
            try:
                gone = not os.path.samestat((folder / "lock").stat(), before)
            except OSError as error:
                gone = isinstance(error, FileNotFoundError | NotADirectoryError)
            if gone:
                return f"the state folder {folder} was deleted"
        return None

    def _unwritable(self) -> str | None:
        for folder in self._folders:
            try:
                with tempfile.TemporaryFile(dir=folder) as file:
                    file.write(bytes(_ROOM))
            except OSError as error:
                return f"the state folder {folder} cannot be written: {error.strerror}"
        return None
