"""Writes down how each of a run's commands ended, and what it printed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from faultwright.plugins.referee import Output
from faultwright.syntax.fields import show_duration
from faultwright.syntax.plain_text import escaped
from faultwright_worker.lab.processes.run import Command, Spool, Unfinished
from faultwright_worker.lab.step_clock import StepClock
from faultwright_worker.lab.step_errors import Stopped

LONGEST = 64 << 10
"""The characters that are kept of one stream of one command: half from its start, and half from its end."""
BRIEF = 1 << 10
_WORTH_NOT_REPEATING = 200


class Spools(Protocol):
    def spool(self, step: str, command: str) -> AbstractContextManager[Spool | None]:
        """For a command that runs inside the block. None if there can be no spool."""


class Transcript:
    """It is appended to a file, so that it outlives a crash. A disk that is full loses entries, and no more.

    Arguments are left out: an inventory's may hold a password that nothing names as a secret.
    """

    def __init__(self, file: Path, clock: StepClock) -> None:
        self._file, self._clock, self._writing = file, clock, threading.Lock()
        self._latest: dict[str, int] = {}
        """A hash of each command's last output in this file."""
        self.step = ""
        """The path of the step in hand."""
        self.longest = LONGEST
        self.live: Spools | None = None
        """Set by whoever sends the run's output on."""

    def record(self, what: str, run: Callable[[], Output], *, kept_elsewhere: bool = False) -> Output:
        """`run` must redact. With `kept_elsewhere`, other evidence has its standard output."""
        began = self._clock.now()

        def write(ending: str, output: Output | None = None, *, brief: bool = False) -> None:
            took = show_duration(round(self._clock.seconds_since(began), 2))
            heading = f"{began:%Y-%m-%dT%H:%M:%S.%f}"[:-3] + f"Z {self.step} ({took}): {what} {ending}"
            printed = _lines("out", output.stdout, BRIEF if brief else self.longest) if output else ()
            errors = _lines("err", output.stderr, self.longest) if output else ()
            self._append(what, heading, "".join([*printed, *errors]))

        try:
            output = run()
        except Unfinished as problem:
            write(str(problem), problem.output)
            raise
        except Stopped:
            write("was stopped with the run")
            raise
        write(f"exited {output.exit_code}", output, brief=kept_elsewhere)
        return output

    def follow(self, what: str, run: Callable[[Command], Output], command: Command) -> Output:
        """Like `record`, for a rig's command, whose output can also be read while it runs."""
        with self.live.spool(self.step, what) if self.live else nullcontext() as spool:
            return self.record(what, lambda: run(replace(command, spool=spool)))

    @contextmanager
    def taken(self, at_least: int) -> Iterator[bytes]:
        """What has been written, or nothing if that is less. It is forgotten once the block has succeeded."""
        with self._writing:
            enough = self._file.exists() and self._file.stat().st_size >= at_least
            yield self._file.read_bytes() if enough else b""
            if enough:
                self._file.unlink()
                self._latest.clear()

    def _append(self, what: str, heading: str, printed: str) -> None:
        with self._writing, suppress(OSError):
            repeated, self._latest[what] = self._latest.get(what) == hash(printed), hash(printed)
            if repeated and len(printed) > _WORTH_NOT_REPEATING:
                printed = "  the same output as its last call\n"
            with self._file.open("a", encoding="utf-8") as file:
                file.write(f"{escaped(heading)}\n{printed}")


def _lines(stream: str, text: str, longest: int) -> Iterator[str]:
    """Each has a prefix, so that no output can pass for a heading."""
    half, left_out = longest // 2, len(text) - longest
    for index, part in enumerate([text[:half], text[-half:]] if left_out > 0 else [text]):
        if index:
            yield f"  {left_out:,} characters left out\n"
        yield from (escaped(f"  {stream}| {line}") + "\n" for line in part.splitlines())
