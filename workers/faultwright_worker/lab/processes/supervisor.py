"""A program that runs one of a rig's commands and sees it to its end, even if the worker dies meanwhile.

It holds the descriptors that it inherits, such as the rig's lock, and the command gets none of them. On
Linux it adopts the command's orphans, so none can hide from it. It reports in lines, on its standard
output and in the status file: `started PID`, and then `exited STATUS`, `hung`, `flooded` or `failed WHY`.

It is started for every command and probe, so it imports next to nothing.
"""

# ruff: noqa: PTH123, PTH208, SIM105
import ctypes
import os
import signal
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36
_GRACE = 1
"""Seconds from SIGTERM to SIGKILL. `sudo` can pass only the first on to a child that we may not signal."""


class _Over(Exception):
    """A limit was reached. The argument is the report."""


class _Supervisor:
    def __init__(self, status_file: int, outputs: list[int], most_output: int, timeout: float) -> None:
        self._status_file, self._outputs, self._most_output = status_file, outputs, most_output
        self._deadline = time.monotonic() + timeout

    def run(self, arguments: list[str], *, await_leftovers: bool) -> None:
        self._report(f"started {os.getpid()}")
        try:
            command = os.posix_spawnp(
                arguments[0],
                arguments,
                os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, each, n) for n, each in enumerate(self._outputs, 1)],
                setpgroup=0,
                setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],
            )
        except (OSError, ValueError) as error:
            self._report(f"failed {error}")
            return
        try:
            with self:
                while (ended := os.wait())[0] != command:
                    pass
                status = os.waitstatus_to_exitcode(ended[1])
                if status > 0 and await_leftovers:
                    _reap_all()
            if status < 0:
                self._kill_all(command)
            self._report(f"exited {status}")
        except _Over as over:
            self._kill_all(command)
            self._report(str(over))

    def __enter__(self) -> None:
        """Inside, a wait is interrupted by `_Over`."""
        signal.signal(signal.SIGALRM, self._check_limits)
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)

    def __exit__(self, *error: object) -> None:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)

    def _check_limits(self, *_: object) -> None:
        flooded = sum(os.fstat(each).st_size for each in self._outputs) > self._most_output
        if flooded or time.monotonic() > self._deadline:
            self.__exit__()
            raise _Over("flooded" if flooded else "hung")

    def _kill_all(self, group: int) -> None:
        """Returns only once nothing is left. Until then the rig stays locked."""
        _signal_all(group, signal.SIGTERM)
        grace = time.monotonic() + _GRACE
        try:
            while True:
                if not os.waitpid(-1, os.WNOHANG)[0]:
                    if time.monotonic() > grace:
                        _signal_all(group, signal.SIGKILL)
                    time.sleep(0.02)
        except ChildProcessError:
            _signal_all(group, signal.SIGKILL)

    def _report(self, words: str) -> None:
        line = f"{words}\n".encode(errors="replace")
        try:
            os.write(self._status_file, line)
        except OSError:
            # A file that lacks `started` would say that the command never ran. An empty one says nothing.
            os.ftruncate(self._status_file, 0)
        try:
            os.write(1, line)
        except OSError:
            pass  # The worker has died.


def _reap_all() -> None:
    try:
        while True:
            os.wait()
    except ChildProcessError:
        pass


def _signal_all(group: int, number: int) -> None:
    """The command's group, and our own children. The children of those become ours as their parents die."""
    for target in (-group, *_children()):
        try:
            os.kill(target, number)
        except OSError:
            pass


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            pass
    return found


def main(descriptors: str, most_output: str, timeout: str, await_leftovers: str, *arguments: str) -> None:
    """`descriptors` are the status file, the command's two outputs, and any that are only to be held."""
    status_file, out, err, *held = map(int, descriptors.split(","))
    for each in (status_file, out, err, *held):
        os.set_inheritable(each, False)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)  # Unlike SIG_IGN, a handler is not passed on to the command.
    supervisor = _Supervisor(status_file, [out, err], int(most_output), float(timeout))
    supervisor.run(list(arguments), await_leftovers=bool(await_leftovers))


if __name__ == "__main__":
    main(*sys.argv[1:])
