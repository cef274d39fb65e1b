"""Runs one command, without a shell, within bounds of time and output."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from faultwright.plugins.referee import Output
from faultwright.syntax.fields import show_duration
from faultwright.system.child_cleanup import ChildCleanup
from faultwright.wording import clip
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.step_errors import Stopped

MAX_OUTPUT = 32 << 20
_FROM_OUTSIDE = {signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT}


class Unfinished(Exception):
    """The command did not end by itself. The message reads on from the command's name."""


class NotStarted(Unfinished):
    """The command could not be started, so it certainly did nothing."""


class Killed(Unfinished):
    """Another process killed the command, so it may work if it is run again."""


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    folder: Path
    environment: Mapping[str, str]
    timeout: float


def run_contained(
    command: Command, redact: Redactor, child_cleanup: ChildCleanup, stopping: threading.Event
) -> Output:
    """Its process group is killed when the command ends, when we die, and when `stopping` is set."""
    return _run(command, redact, child_cleanup, stopping, ())


def run_to_its_end(command: Command, redact: Redactor, locks: Sequence[int]) -> Output:
    """For a command that changes equipment. It outlives us, and holds `locks` for as long as it lives."""
    return _run(command, redact, None, threading.Event(), locks)


def last_words(output: Output) -> str:
    lines = (output.stderr.strip() or output.stdout.strip()).splitlines()
    return f". It said: {clip(lines[-1].strip(), 300)}" if lines else ""


def _run(
    command: Command,
    redact: Redactor,
    child_cleanup: ChildCleanup | None,
    stopping: threading.Event,
    locks: Sequence[int],
) -> Output:
    # Files, not pipes: a command that outlives us must not die of SIGPIPE half-way through its work.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            process = subprocess.Popen(
                command.arguments,
                cwd=command.folder,
                env=command.environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                pass_fds=locks,
                # A referee stays in our session: Linux compares priorities only within a session.
                process_group=0 if child_cleanup else None,
                start_new_session=not child_cleanup,
            )
        except (OSError, ValueError) as error:
            raise NotStarted(f"could not be started: {error}") from error
        if child_cleanup:
            child_cleanup.watch(process.pid)
            with suppress(OSError):
                # Referees get a lower priority, so that the worker and the service still answer.
                os.setpriority(os.PRIO_PGRP, process.pid, min(os.getpriority(os.PRIO_PROCESS, 0) + 10, 19))
        watchdog = _Watchdog(process.pid, command.timeout, (out, err), stopping)
        status = process.wait()
        watchdog.ended.set()
        if child_cleanup:
            child_cleanup.kill(process.pid)
        elif status < 0:
            _kill(process.pid)
        if problem := (watchdog.problem if status < 0 else watchdog.flood()):
            raise problem
        output = Output(status, _text(out, redact), _text(err, redact))
    if status < 0:
        name = signal.strsignal(-status) or "unknown"
        raise (Killed if -status in _FROM_OUTSIDE else Unfinished)(
            f"was killed by signal {-status} ({name}){last_words(output)}"
        )
    return output


class _Watchdog:
    def __init__(
        self, group: int, timeout: float, files: Sequence[IO[bytes]], stopping: threading.Event
    ) -> None:
        self.ended = threading.Event()
        self.problem: Exception | None = None
        self._files = files
        threading.Thread(target=self._watch, args=(group, timeout, stopping), daemon=True).start()

    def flood(self) -> Unfinished | None:
        if sum(os.fstat(file.fileno()).st_size for file in self._files) <= MAX_OUTPUT:
            return None
        return Unfinished(f"printed more than the limit of {MAX_OUTPUT >> 20} MiB")

    def _watch(self, group: int, timeout: float, stopping: threading.Event) -> None:
        # Counted in short spans, so that time during which we were paused is not held against the command.
        spent, last = 0.0, time.monotonic()
        with suppress(ValueError, OSError):  # The files were closed: the command has ended.
            while not self.problem and not self.ended.wait(0.05):
                spent, last = spent + min(time.monotonic() - last, 1), time.monotonic()
                if stopping.is_set():
                    self.problem = Stopped()
                elif spent > timeout:
                    self.problem = Unfinished(f"hung: it did not end within {show_duration(timeout)}")
                else:
                    self.problem = self.flood()
        if self.problem:
            _kill(group)


def _kill(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _text(file: IO[bytes], redact: Redactor) -> str:
    file.seek(0)
    return redact.data(file.read(MAX_OUTPUT)).decode(errors="replace")
