"""Finds and ends all the processes that one command started, including those that left its process group."""

import os
import secrets
import signal
from contextlib import suppress
from dataclasses import dataclass

import psutil

_VARIABLE = "PROCESS_FAMILY"


def new_tag() -> str:
    return secrets.token_hex(8)


def tagged(tag: str) -> dict[str, str]:
    """What to add to the command's environment. A family inside another family keeps the outer tags too."""
    return {_VARIABLE: f"{os.environ.get(_VARIABLE, '')} {tag}".strip()}


@dataclass(frozen=True)
class Family:
    """A process belongs if it has the tag, is in the leader's group or session, or has a parent that belongs.

    So a process is lost from view only once it has dropped all three.
    """

    tag: str
    leader: int | None = None
    """The process that was started as the leader of a new group or session, if any was."""

    def members(self) -> list[psutil.Process]:
        """Those that are alive now. It looks at every process of the machine, which takes milliseconds."""
        found: list[psutil.Process] = []
        children: dict[int, list[psutil.Process]] = {}
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                # The kernel's threads have no group, and are most of a server's processes.
                if (
                    pid != os.getpid()
                    and os.getpgid(pid)
                    and (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE
                ):
                    (found if self._marks(process) else children.setdefault(process.ppid(), [])).append(
                        process
                    )
        for process in found:
            found += children.pop(process.pid, ())
        return found

    def kill(self) -> None:
        """Each is stopped first, because killing a parent would hide a child that it had just started."""
        stopped: set[psutil.Process] = set()
        while running := set(self.members()) - stopped:
            stopped |= running
            _signal(running, signal.SIGSTOP)
        _signal(stopped, signal.SIGKILL)

    def _marks(self, process: psutil.Process) -> bool:
        if self.leader in (os.getpgid(process.pid), os.getsid(process.pid)):
            return True
        try:
            return self.tag in process.environ().get(_VARIABLE, "").split()
        except (psutil.AccessDenied, psutil.ZombieProcess, ProcessLookupError):
            return False


def _signal(processes: set[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
