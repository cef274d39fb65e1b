"""Ends our children's process groups when we die, however we die.

A small watcher process holds the other end of a pipe and is told of each group. The kernel closes
the pipe when we are killed, and the watcher then kills the groups that are left. Unlike
`PR_SET_PDEATHSIG`, this reaches grandchildren and needs no code between fork and exec.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_WATCHER = """
import os, sys
groups = {}
for line in sys.stdin:
    group, *tag = line[1:].split()
    groups.update({group: tag}) if line[0] == "+" else groups.pop(group, None)
try:
    sys.path += sys.argv[1:]
    for group, tag in groups.items():
        if tag:
            from faultwright.system.process_family import Family
            Family(*tag, int(group)).kill()
finally:
    for group in groups:
        try:
            os.killpg(int(group), 9)
        except OSError:
            pass
"""


class ChildCleanup:
    """Each child must be started as the leader of a process group of its own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: dict[int, str] = {}
        self._watcher = _start_watcher()

    def watch(self, group: int, tag: str = "") -> None:
        """With the tag of a `Family`, our death also ends the processes that have left the group."""
        with self._lock:
            self._groups[group] = tag
            self._tell(f"+{group} {tag}\n")

    def kill(self, group: int) -> None:
        """End the whole group now, and stop watching it."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
        with self._lock:
            self._groups.pop(group, None)
            self._tell(f"-{group}\n")

    def close(self) -> None:
        """End every group that is left, and the watcher."""
        with self._lock:
            self._watcher.communicate()

    def _tell(self, line: str) -> None:
        pipe = self._watcher.stdin
        assert pipe
        if pipe.closed:
            return
        try:
            pipe.write(line.encode())
        except BrokenPipeError:
            self._watcher.communicate()
            self._watcher = _start_watcher()
            self._tell("".join(f"+{group} {tag}\n" for group, tag in self._groups.items()))


def _start_watcher() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _WATCHER, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )
