"""Standard streams whose trouble never reaches the code that prints: a write neither fails nor hangs.

`flush_output` says afterwards whether standard output was lost.
"""

import errno
import io
import os
import select
import stat
import sys
import threading
from collections import deque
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
        self._backlog: deque[tuple[bytes, bool]] = deque()
        self._size = 0
        self._stalled = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._pump, name="output", daemon=True)
        self.failure: OSError | None = None
        """The first error that lost data which was not expendable, and which a reader still wanted."""
        mode = os.fstat(descriptor).st_mode
        # A terminal that has hung up answers with EIO, and so does a broken disk.
        self._reader_left = {errno.EPIPE, errno.ECONNRESET} | ({errno.EIO} if stat.S_ISCHR(mode) else set())
        if not stat.S_ISREG(mode):
            self._thread.start()

    def write(self, data: bytes, *, expendable: bool) -> None:
        """Data that is `expendable` is dropped while the backlog is full."""
        # A file needs no thread, and a forked child has lost it.
        if not self._thread.is_alive():
            self._send(data, expendable)
            return
        with self._changed:
            if expendable and self._size > _MAX_BACKLOG:
                return
            self._backlog.append((data, expendable))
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
                data, expendable = self._changed.wait_for(lambda: self._backlog)[0]
            self._send(data, expendable)
            with self._changed:
                self._backlog.popleft()
                self._size -= len(data)
                self._stalled = self._stalled and bool(self._backlog)
                self._changed.notify_all()

    def _send(self, data: bytes, expendable: bool) -> None:
        left = memoryview(data)
        try:
            while left:
                try:
                    left = left[os.write(self._descriptor, left) :]
                except BlockingIOError:
                    select.select([], [self._descriptor], [])
        except OSError as error:
            if not expendable and error.errno not in self._reader_left:
                self.failure = self.failure or error


_outlets: dict[int, Outlet] = {}
"""By descriptor, once they are installed."""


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


def install() -> None:
    """Replace `sys.stdout` and `sys.stderr`. Do that before any file is opened."""
    # A closed descriptor would go to the next file that is opened, such as a lock or a journal.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    _outlets[1] = Outlet(1)
    _outlets[2] = _outlets[1] if os.path.sameopenfile(1, 2) else Outlet(2)
    sys.stdout = _text(_Stream(1, _outlets[1]), sys.stdout)
    sys.stderr = _text(_Stream(2, _outlets[2]), sys.stderr)


def flush_output(*, patient: bool = True) -> str | None:
    """Why some of standard output was lost, if it was.

    If `patient`, results wait for their reader for as long as it takes, since it may be a pager.
    """
    if (outlet := _outlets.get(1)) is None:
        return None
    outlet.drain(None if patient else _PATIENCE)
    return outlet.failure.strerror if outlet.failure else None


def flush_errors(*, patient: bool) -> None:
    _outlets[2].drain(5 * _PATIENCE if patient else _PATIENCE)


def _text(raw: _Stream, replaced: TextIO | None) -> TextIO:
    encoding = replaced.encoding if replaced else "utf-8"
    return io.TextIOWrapper(raw, encoding, errors="backslashreplace", write_through=True)
