"""Standard streams whose trouble never reaches the code that prints: a write neither fails nor hangs."""

import io
import os
import select
import stat
import sys
import threading
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_PATIENCE = 1.0
"""Seconds for which a write waits for the reader, before it is left in the backlog."""
_MAX_BACKLOG = 64 << 20


class Outlet:
    """Writes to a descriptor, in order. What a slow reader has not taken waits in a backlog."""

    def __init__(self, descriptor: int, patience: float = _PATIENCE) -> None:
        self._descriptor, self._patience = descriptor, patience
        self._backlog: deque[bytes] = deque()
        self._size = 0
        self._stalled = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._pump, name="output", daemon=True)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            self._thread.start()

    def write(self, data: bytes, *, expendable: bool) -> None:
        """Data that is `expendable` is dropped while the backlog is full."""
        # A file needs no thread, and a forked child has lost it.
        if not self._thread.is_alive():
            self._send(data)
            return
        with self._changed:
            if expendable and self._size > _MAX_BACKLOG:
                return
            self._backlog.append(data)
            self._size += len(data)
            self._changed.notify_all()
            if not self._stalled:
                self._stalled = not self.drain(self._patience)

    def drain(self, seconds: float | None) -> bool:
        """Wait for the backlog to be written, and say whether it was."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._backlog, seconds)

    def _pump(self) -> None:
        while True:
            with self._changed:
                data = self._changed.wait_for(lambda: self._backlog)[0]
            self._send(data)
            with self._changed:
                self._size -= len(self._backlog.popleft())
                self._stalled = self._stalled and bool(self._backlog)
                self._changed.notify_all()

    def _send(self, data: bytes) -> None:
        left = memoryview(data)
        with suppress(OSError):
            while left:
                try:
                    left = left[os.write(self._descriptor, left) :]
                except BlockingIOError:
                    select.select([], [self._descriptor], [])


class _Stream(io.RawIOBase):
    def __init__(self, descriptor: int, outlet: Outlet) -> None:
        self._descriptor, self._outlet = descriptor, outlet
        self.name = "<stdout>" if descriptor == 1 else "<stderr>"

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer") -> int:
        self._outlet.write(whole := bytes(data), expendable=self._descriptor == 2)
        return len(whole)


class StandardStreams:
    """Making one replaces `sys.stdout` and `sys.stderr`. Do that before any file is opened."""

    def __init__(self) -> None:
        # A closed descriptor would go to the next file that is opened, such as a lock or a journal.
        while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
            os.set_inheritable(spare, True)
        os.close(spare)
        self._out = Outlet(1)
        self._err = self._out if os.path.sameopenfile(1, 2) else Outlet(2)
        sys.stdout = _text(_Stream(1, self._out), sys.stdout)
        sys.stderr = _text(_Stream(2, self._err), sys.stderr)

    def drain(self, *, patient: bool) -> None:
        """If `patient`, results wait for their reader for as long as it takes, since it may be a pager."""
        self._out.drain(None if patient else _PATIENCE)
        self._err.drain(5 * _PATIENCE if patient else _PATIENCE)


def _text(raw: _Stream, replaced: TextIO | None) -> TextIO:
    encoding = replaced.encoding if replaced else "utf-8"
    return io.TextIOWrapper(raw, encoding, errors="backslashreplace", write_through=True)
