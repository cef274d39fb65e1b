"""The command of a hold, with every process that it starts."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

from faultwright.errors import FaultwrightError
from faultwright.system.process_family import Family, new_tag, tagged

_PR_SET_CHILD_SUBREAPER = 36


class HeldCommand:
    """Starts it in this process's own group and session, so that it keeps the terminal.

    From then on this process outlasts the signals that stop a job: the command may be half-way through
    a flash. SIGTERM is passed on. A terminal sends the others to the command itself.
    """

    def __init__(self, command: Sequence[str], variables: Mapping[str, str]) -> None:
        self._family = Family(new_tag())
        # A shell that ran us with `exec` may have left us children, such as a `tee` that waits for our end.
        self._not_ours = set(psutil.Process().children(recursive=True))
        self._terminated = False
        if sys.platform == "linux":
            # Orphans become our children, so even one that has dropped its environment stays in view.
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._note_signal)
        try:
            self._process = subprocess.Popen(
                command, env={**os.environ, **variables, **tagged(self._family.tag)}
            )
        except OSError as error:
            raise FaultwrightError(f"{command[0]!r} cannot be run: {error.strerror}") from error

    @property
    def exit_code(self) -> int | None:
        """That of the first process, once `has_ended` has seen it exit. It is negative after a signal."""
        return self._process.returncode

    def has_ended(self) -> bool:
        """Whether its last process is gone. Call it often, because it also passes on a SIGTERM."""
        first_ended = self._process.poll() is not None
        if self._terminated:
            self._terminated = False
            self._process.terminate()
            for process in self.left_behind() if first_ended else ():
                with suppress(psutil.Error):
                    process.terminate()
        # A child that has just died still counts, because it may have started another since the listing.
        adopted = [child for child in self._children() if child.pid != self._process.pid]
        for child in adopted:
            with suppress(ChildProcessError):
                os.waitpid(child.pid, os.WNOHANG)
        return first_ended and not adopted and not self._family.members()

    def left_behind(self) -> set[psutil.Process]:
        return {*self._children(recursive=True), *self._family.members()}

    def _children(self, *, recursive: bool = False) -> set[psutil.Process]:
        return set(psutil.Process().children(recursive)) - self._not_ours

    def _note_signal(self, number: int, _: object) -> None:
        self._terminated |= number == signal.SIGTERM
