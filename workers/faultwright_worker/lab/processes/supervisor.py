"""A program that runs one of a rig's commands and sees it to its end, even if the worker dies meanwhile.

It holds the descriptors that it inherits, such as the rig's lock, and the command gets none of them. On
Linux it adopts the command's orphans, so none can hide from it. It reports in lines, on its standard
output and in the status file: `started PID`, and then `exited STATUS`, `hung`, `flooded` or `failed WHY`.
It also copies the command's output to a spool, from which this worker or the next one reads it.

It is started for every command and probe, so it imports next to nothing.
"""

# ruff: noqa: PTH123, PTH208, SIM105
import _thread
import ctypes
import os
import signal
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36
_GRACE = 1
"""Seconds from SIGTERM to SIGKILL. `sudo` can pass only the first on to a child that we may not signal."""
_PUNCH_HOLE = 3
"""`FALLOC_FL_PUNCH_HOLE`, with the `FALLOC_FL_KEEP_SIZE` that it needs."""
_KEPT_OF_FLOOD = 1 << 20
"""At each end of an output."""
_FLOOD_WITHOUT_HOLES = 4 << 30
_TICK = 0.05
_TIME_FOR_SPOOL = 2
"""Seconds that the end of a command waits for its last output to be copied."""


class Copier:
    """Appends a bounded part of two growing files to a spool, in frames: `KIND TIME SIZE`, and the bytes.

    Each stream is copied whole until it has used its `share`. Then come samples of its latest bytes, which
    take as much again over the whole `timeout`, and at the end its last bytes. It raises no `OSError`.
    """

    _EVERY, _FRAME, _SAMPLE, _HEAD = 0.2, 16 << 10, 512, 4096
    _PER_FRAME = 200
    """About what a frame adds to the run's log beside its bytes."""

    def __init__(self, spool: int, share: int, outputs: list[int], timeout: float) -> None:
        self._spool, self._outputs = spool, dict(zip(("out", "err"), outputs, strict=True))
        self._tail = max(share // 16, 2048)
        self._sample_every = max(timeout * self._SAMPLE / share, 1)
        self._copied, self._room = dict.fromkeys(self._outputs, 0), dict.fromkeys(self._outputs, share)
        self._due = dict.fromkeys(self._outputs, 0.0)
        self._heads = dict.fromkeys(self._outputs, b"")
        """The first bytes of each stream, as they were last seen."""
        self._broken = False

    def copy(self) -> None:
        for kind in self._outputs:
            if time.monotonic() >= self._due[kind] and self._copy(kind, self._SAMPLE):
                pause = self._EVERY if self._room[kind] > 0 else self._sample_every
                self._due[kind] = time.monotonic() + pause

    def end(self, report: str) -> None:
        for kind in self._outputs:
            self._copy(kind, self._tail)
        self._write("report", report.encode(errors="replace"))

    def _copy(self, kind: str, latest: int) -> bool:
        """Whether there was anything new. Beyond the stream's share, only its `latest` bytes are copied."""
        try:
            size, head = os.fstat(self._outputs[kind]).st_size, self._head(kind)
            # `> /dev/stderr` empties the file. The old position could then lie inside a secret.
            if size < self._copied[kind] or not head.startswith(self._heads[kind]):
                self._write(f"{kind}-anew", b"")
                self._copied[kind] = 0
            self._heads[kind] = head
            if size == self._copied[kind]:
                return False
            self._copy_until(kind, min(size, self._copied[kind] + self._room[kind]))
            if (gap := size - latest - self._copied[kind]) > 0:
                self._write(f"{kind}-gap", b"%d" % gap)
                self._copied[kind] += gap
            self._copy_until(kind, size)
        except OSError:
            return False
        return True

    def _head(self, kind: str) -> bytes:
        return os.pread(self._outputs[kind], self._HEAD, 0)

    def _copy_until(self, kind: str, end: int) -> None:
        for start in range(self._copied[kind], end, self._FRAME):
            size = min(self._FRAME, end - start)
            data = os.pread(self._outputs[kind], size, start)
            if len(data) < size or not self._head(kind).startswith(self._heads[kind]):
                raise OSError("the file has just been emptied")
            self._write(kind, data)
            self._copied[kind] += size
            self._room[kind] -= size + self._PER_FRAME

    def _write(self, kind: str, data: bytes) -> None:
        """After a frame that the disk took only in part, no other could be read."""
        frame = f"{kind} {time.time():.3f} {len(data)}\n".encode() + data
        try:
            self._broken = self._broken or os.write(self._spool, frame) < len(frame)
        except OSError:
            self._broken = True


class _Copying:
    """Runs a `Copier` in a thread, so that no stalled disk and no error in it can affect the command."""

    def __init__(self, copier: Copier) -> None:
        self._copier, self._report = copier, ""
        self._running, self._copying = _thread.allocate_lock(), _thread.allocate_lock()
        self._running.acquire()
        self._copying.acquire()
        # The thread inherits the mask. If it took the timer's signal, no wait would be interrupted.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
        try:
            _thread.start_new_thread(self._copy, ())
        except RuntimeError:
            self._copying.release()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def end(self, report: str) -> None:
        self._report = report
        self._running.release()
        self._copying.acquire(timeout=_TIME_FOR_SPOOL)

    def _copy(self) -> None:
        try:
            while not self._running.acquire(timeout=_TICK):
                self._copier.copy()
            self._copier.end(self._report)
        finally:
            self._copying.release()


class _Over(Exception):
    """A limit was reached. The argument is the report."""


class _Supervisor:
    def __init__(
        self,
        status_file: int,
        outputs: list[int],
        copier: Copier | None,
        most_output: int,
        timeout: float,
        *,
        may_flood: bool,
    ) -> None:
        self._status_file, self._outputs, self._most_output = status_file, outputs, most_output
        self._copier, self._may_flood, self._checking = copier, may_flood, False
        self._deadline = time.monotonic() + timeout

    def run(self, arguments: list[str], *, await_leftovers: bool) -> None:
        copying = self._copier and _Copying(self._copier)
        self._report(f"started {os.getpid()}")
        self._report(ending := self._see_through(arguments, await_leftovers=await_leftovers))
        if copying:
            copying.end(ending)

    def _see_through(self, arguments: list[str], *, await_leftovers: bool) -> str:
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
            return f"failed {error}"
        try:
            with self:
                while (ended := os.wait())[0] != command:
                    pass
                status = os.waitstatus_to_exitcode(ended[1])
                if status > 0 and await_leftovers:
                    _reap_all()
            if status < 0:
                self._kill_all(command)
        except _Over as over:
            self._kill_all(command)
            return str(over)
        return f"exited {status}"

    def __enter__(self) -> None:
        """Inside, a wait is interrupted by `_Over`."""
        signal.signal(signal.SIGALRM, self._check_limits)
        signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)

    def __exit__(self, *error: object) -> None:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)

    def _check_limits(self, *_: object) -> None:
        if self._checking:  # The timer can interrupt its own handler.
            return
        self._checking = True
        flooded = self._is_flooded()
        if flooded or time.monotonic() > self._deadline:
            self.__exit__()
            raise _Over("flooded" if flooded else "hung")
        self._checking = False

    def _is_flooded(self) -> bool:
        sizes = {each: os.fstat(each).st_size for each in self._outputs}
        if not self._may_flood:
            return sum(sizes.values()) > self._most_output
        kept = [size for each, size in sizes.items() if size > self._most_output and not _hollow(each, size)]
        return sum(kept) > _FLOOD_WITHOUT_HOLES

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


def _hollow(file: int, size: int) -> bool:
    """Free all but the two ends of a file, while its writer goes on. Only Linux can."""
    if sys.platform != "linux":
        return False
    libc = ctypes.CDLL(None)
    fallocate = getattr(libc, "fallocate64", None) or libc.fallocate
    middle = map(ctypes.c_int64, (_KEPT_OF_FLOOD, size - 2 * _KEPT_OF_FLOOD))
    return not fallocate(file, _PUNCH_HOLE, *middle)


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


def main(
    descriptors: str,
    spool: str,
    most_output: str,
    may_flood: str,
    timeout: str,
    await_leftovers: str,
    *arguments: str,
) -> None:
    """`descriptors` are the status file, the command's two outputs, and any that are only to be held.

    `spool` is empty, or a descriptor and the share of each stream.
    """
    status_file, out, err, *held = map(int, descriptors.split(","))
    copier = None
    if spool:
        descriptor, share = map(int, spool.split(","))
        copier = Copier(descriptor, share, [out, err], float(timeout))
        held.append(descriptor)
    for each in (status_file, out, err, *held):
        os.set_inheritable(each, False)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)  # Unlike SIG_IGN, a handler is not passed on to the command.
    supervisor = _Supervisor(
        status_file, [out, err], copier, int(most_output), float(timeout), may_flood=bool(may_flood)
    )
    supervisor.run(list(arguments), await_leftovers=bool(await_leftovers))


if __name__ == "__main__":
    main(*sys.argv[1:])
