"""Runs one command, without a shell, within bounds of time and output."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from faultwright.plugins.referee import Output
from faultwright.syntax.fields import show_duration
from faultwright.system.child_cleanup import ChildCleanup
from faultwright.system.process_family import Family, new_tag, tagged
from faultwright.wording import clip
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.step_errors import Stopped

MAX_OUTPUT = 32 << 20
_ENDS = 64 << 10
_FROM_OUTSIDE = {signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT}


class Unfinished(Exception):
    """The command did not end by itself. The message reads on from the command's name."""

    output: Output | None = None
    """What it had printed by then."""


class NotStarted(Unfinished):
    """The command could not be started, so it certainly did nothing."""


class Killed(Unfinished):
    """Another process killed the command, so it may work if it is run again."""


@dataclass(frozen=True)
class Spool:
    """The file to which a `Copier` appends a command's output as it comes."""

    descriptor: int
    share: int
    """The bytes of each stream that are copied before only samples are."""


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    timeout: float
    leaves_nothing: bool = False
    """When it ends, so do the processes that have left its group."""
    may_flood: bool = False
    """For a supervised command: output beyond the limit is dropped, and the command is not killed for it."""
    outlives_supervisor: bool = False
    """For a supervised command: it is not killed if its supervisor dies. `ending` then waits for it."""
    spool: Spool | None = None
    """For a supervised command."""


def run_contained(
    command: Command, redact: Redactor, child_cleanup: ChildCleanup, stopping: threading.Event
) -> Output:
    """Like `run_into`, but it returns what the command printed."""
    with outputs(redact) as (out, err):
        return read_output(run_into(command, out, err, child_cleanup, stopping), out, err, redact)


def run_into(
    command: Command, out: IO[bytes], err: IO[bytes], child_cleanup: ChildCleanup, stopping: threading.Event
) -> int:
    """Returns its exit status. Its process group is killed when the command ends.

    At its timeout, when we die and when `stopping` is set, so is every other process that it started.
    """
    tag = new_tag()
    try:
        process = subprocess.Popen(
            command.arguments,
            cwd=command.folder,
            env={**command.environment, **tagged(tag)},
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            # It stays in our session: Linux compares priorities only within a session.
            process_group=0,
        )
    except (OSError, ValueError) as error:
        raise NotStarted(f"could not be started: {error}") from error
    child_cleanup.watch(process.pid, tag)
    with suppress(OSError):
        # Referees get a lower priority, so that the worker and the service still answer.
        os.setpriority(os.PRIO_PGRP, process.pid, min(os.getpriority(os.PRIO_PROCESS, 0) + 10, 19))
    family = Family(tag, process.pid)
    watchdog = _Watchdog(family, command.timeout, (out, err), stopping)
    status = process.wait()
    watchdog.ended.set()
    if status < 0 or command.leaves_nothing:
        family.kill()
    child_cleanup.kill(process.pid)
    if problem := (watchdog.problem if status < 0 else watchdog.flood()):
        raise problem
    return status


@contextmanager
def outputs(redact: Redactor) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Files for a command's two streams. An `Unfinished` from the block is given what they hold."""
    with _output_file() as out, _output_file() as err:
        try:
            yield out, err
        except Unfinished as problem:
            problem.output = Output(-1, _text(out, redact, cut=True), _text(err, redact, cut=True))
            raise


def _output_file() -> IO[bytes]:
    """A file, because a command that outlives us would die of a pipe. On Linux it needs no room on a disk."""
    if sys.platform == "linux":
        return os.fdopen(os.memfd_create("output"), "w+b")
    return tempfile.TemporaryFile()


def read_output(status: int, out: IO[bytes], err: IO[bytes], redact: Redactor) -> Output:
    """Raises `Unfinished` for a negative status, which is the signal that ended the command."""
    output = Output(status, _text(out, redact), _text(err, redact))
    if status < 0:
        raise (Killed if -status in _FROM_OUTSIDE else Unfinished)(signalled(status) + last_words(output))
    return output


def signalled(status: int) -> str:
    return f"was killed by signal {-status} ({signal.strsignal(-status) or 'unknown'})"


def hung(timeout: float) -> Unfinished:
    return Unfinished(f"hung: it did not end within {show_duration(timeout)}")


def flooded() -> Unfinished:
    return Unfinished(f"printed more than the limit of {MAX_OUTPUT >> 20} MiB")


def last_words(output: Output) -> str:
    lines = (output.stderr.strip() or output.stdout.strip()).splitlines()
    return f". It said: {clip(lines[-1].strip(), 300)}" if lines else ""


class _Watchdog:
    def __init__(
        self, family: Family, timeout: float, files: Sequence[IO[bytes]], stopping: threading.Event
    ) -> None:
        self.ended = threading.Event()
        self.problem: Exception | None = None
        self._files = files
        threading.Thread(target=self._watch, args=(family, timeout, stopping), daemon=True).start()

    def flood(self) -> Unfinished | None:
        return (
            flooded() if sum(os.fstat(file.fileno()).st_size for file in self._files) > MAX_OUTPUT else None
        )

    def _watch(self, family: Family, timeout: float, stopping: threading.Event) -> None:
        # Counted in short spans, so that time during which we were paused is not held against the command.
        spent, last = 0.0, time.monotonic()
        with suppress(ValueError, OSError):  # The files were closed: the command has ended.
            while not self.problem and not self.ended.wait(0.1):
                spent, last = spent + min(time.monotonic() - last, 1), time.monotonic()
                if stopping.is_set():
                    self.problem = Stopped()
                else:
                    self.problem = hung(timeout) if spent > timeout else self.flood()
        if self.problem:
            family.kill()


def _text(file: IO[bytes], redact: Redactor, *, cut: bool = False) -> str:
    """Of more than the limit, only the start and the last lines. A supervisor may have dropped the rest."""
    size, read = os.fstat(file.fileno()).st_size, partial(os.pread, file.fileno())
    if size > MAX_OUTPUT:
        last_lines = re.split(rb"[\r\n]", read(_ENDS, size - _ENDS), maxsplit=1)[1:]
        data = "…\n…".encode().join([read(_ENDS, 0), *(last_lines or [b""])])
    else:
        data = read(size, 0)
    return redact.data(data, cut=cut).decode(errors="replace")
