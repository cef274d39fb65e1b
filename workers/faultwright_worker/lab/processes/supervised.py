"""Runs a rig's commands under `supervisor`, and finds out what became of one that outlived its worker."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from faultwright.errors import Unproved
from faultwright.plugins.referee import Output
from faultwright.syntax.fields import show_duration
from faultwright.system.clock import Clock
from faultwright.system.process_family import Family, new_tag, tagged
from faultwright.system.retries import poll
from faultwright_worker.lab.processes.command_status import CommandStatus, Ending
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import (
    MAX_OUTPUT,
    Command,
    Killed,
    NotStarted,
    Unfinished,
    flooded,
    hung,
    outputs,
    read_output,
)

TIME_TO_KILL = 5
"""Seconds beyond a command's timeout in which its supervisor should have ended it."""

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_SECRET_SUFFIXES = ("TOKEN", "SECRET", "KEY", "DATABASE_URL")
"""A `FAULTWRIGHT_*` variable that ends so is a secret, and is kept from commands."""


@dataclass(frozen=True, kw_only=True)
class SupervisedCommands:
    """One run's commands. Each gets the worker's environment beside its own.

    A command that changes the rig can be seen in two ways, so that losing one is no danger. Its
    supervisor holds the rig's lock, and the status file names its processes.
    """

    status_file: Path
    """It is about the latest command that changes the rig."""
    locks: Callable[[], Sequence[int]]
    """The descriptors that hold the rig's locks now."""
    boot: str
    redact: Redactor
    clock: Clock

    def look(self, command: Command) -> Output:
        """Run a command that changes nothing."""
        return self._supervise(command, None, changes=False)

    def announce(self, attempt: str, timeout: float) -> None:
        """Record that the command for this attempt has not started. `carry_out` starts it."""
        self.await_latest()
        self._write(CommandStatus(attempt, self.boot, new_tag(), timeout).heading())

    def carry_out(self, command: Command) -> Output:
        """Run the command that was announced. It is never interrupted, except by its timeout."""
        if (announced := self._status()) is None:
            # Unannounced, it could leave a file that says that it never started.
            raise OSError(f"{self.status_file} cannot be read")
        return self._supervise(command, announced, changes=True)

    def repeat(self, command: Command) -> Output:
        """Run a command that changes the rig and is safe to repeat. A full disk does not stop it."""
        try:
            self.announce("", command.timeout)
            return self.carry_out(command)
        except OSError:
            return self._supervise(command, None, changes=True)

    def ending(self, attempt: str) -> Ending:
        """How the command for this attempt ended, once it has."""
        self.await_latest()
        status = self._status()
        return status.ending if status and status.attempt == attempt else "cut_off"

    def never_started(self, attempt: str) -> bool:
        """Whether the command for this attempt certainly did not run. Ask `ending` first."""
        status = self._status()
        return bool(status and status.attempt == attempt and status.supervisor is None)

    def left_running(self, attempt: str) -> bool:
        """Whether a process of the command for this attempt is still there, though the command has ended."""
        status = self._status()
        return bool(
            status and status.attempt == attempt and self._lives(Family(status.tag, status.supervisor))
        )

    def latest_attempt(self) -> str:
        """The attempt of the latest command that changes the rig, if that was started. Else empty."""
        return status.attempt if (status := self._status()) and status.supervisor else ""

    def await_latest(self) -> None:
        """Raises `Unproved` if a process of the latest command is still there after its timeout."""
        if (status := self._status()) and not status.report:
            family, seconds = Family(status.tag, status.supervisor), status.timeout + TIME_TO_KILL
            if not poll(lambda: not self._lives(family), self.clock, seconds=seconds, pause=0.1):
                raise Unproved(f"an earlier command is still running after {show_duration(seconds)}")

    def _status(self) -> CommandStatus | None:
        """The file is not synced, so what it says after a reboot may be out of date."""
        status = CommandStatus.parse(self._read())
        return status if status and status.boot == self.boot else None

    def _read(self) -> str:
        with suppress(OSError):
            return self.status_file.read_text(encoding="utf-8", errors="replace")
        return ""

    def _write(self, text: str) -> None:
        self.status_file.unlink(missing_ok=True)  # An earlier supervisor must not add to the new file.
        self.status_file.write_text(text, encoding="utf-8")

    def _lives(self, family: Family) -> bool:
        return bool(family.members())

    def _supervise(self, command: Command, announced: CommandStatus | None, *, changes: bool) -> Output:
        tag = announced.tag if announced else new_tag()
        command = replace(
            command, environment={**inherited_environment(), **command.environment, **tagged(tag)}
        )
        reports_to = self.status_file if announced else Path(os.devnull)
        with outputs(self.redact) as (out, err), reports_to.open("ab") as reports:
            descriptors = [reports.fileno(), out.fileno(), err.fileno(), *(self.locks() if changes else ())]
            process = _start(command, descriptors, await_leftovers=changes)
            match _last_report(process, command.timeout).partition(" "):
                case "exited", _, status:
                    return read_output(int(status), out, err, self.redact)
                case "failed", _, why:
                    raise NotStarted(f"could not be started: {why}")
                case "hung", _, _:
                    raise hung(command.timeout)
                case "flooded", _, _:
                    raise flooded()
            if command.outlives_supervisor:
                raise Unfinished("lost the process that supervised it")
            Family(tag, process.pid).kill()
            raise Killed("was killed, because the process that supervised it had died")


def inherited_environment() -> dict[str, str]:
    """What a rig's commands get of the worker's own. Python would hold back what it prints to a file."""
    return {"PYTHONUNBUFFERED": "1"} | {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith("FAULTWRIGHT_") and name.endswith(_SECRET_SUFFIXES))
    }


def _start(command: Command, descriptors: list[int], *, await_leftovers: bool) -> "subprocess.Popen[bytes]":
    spool = [command.spool.descriptor, command.spool.share] if command.spool else []
    options = [
        *(",".join(map(str, each)) for each in (descriptors, spool)),
        *(str(MAX_OUTPUT), "y" * command.may_flood, str(command.timeout), "y" * await_leftovers),
    ]
    try:
        return subprocess.Popen(
            [sys.executable, "-I", "-S", _SUPERVISOR, *options, *command.arguments],
            cwd=command.folder,
            env=command.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[*descriptors, *spool[:1]],
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise NotStarted(f"could not be started: {error}") from error


def _last_report(process: "subprocess.Popen[bytes]", timeout: float) -> str:
    try:
        said = process.communicate(timeout=timeout + TIME_TO_KILL)[0]
    except subprocess.TimeoutExpired:
        if process.poll() is None:
            raise Unfinished(f"{hung(timeout)}, and could not be killed") from None
        said = process.communicate()[0]  # We were paused.
    return said.decode(errors="replace").rstrip("\n").split("\n", 1)[-1]
