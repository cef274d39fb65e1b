"""Carries out a rig's commands, as its inventory defines them."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from faultwright.errors import FaultwrightError, Refusal, UnknownName
from faultwright.plugins.builtin.host_actions import Action, Inject
from faultwright.plugins.referee import Output
from faultwright.plugins.substrate import Verb
from faultwright.system.clock import Clock
from faultwright.system.retries import retry
from faultwright_worker.lab.host.inventory import FaultCommands, LabRig, RigEntry
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import (
    Command,
    Killed,
    NotStarted,
    Unfinished,
    last_words,
    run_to_its_end,
)
from faultwright_worker.lab.step_errors import RigUnfit

_SECRET_SUFFIXES = ("TOKEN", "SECRET", "KEY", "DATABASE_URL")
"""A `FAULTWRIGHT_*` variable that ends so is a secret, and is kept from commands."""

_ATTEMPTS_IF_KILLED = 5


class CommandFailed(FaultwrightError):
    """The command ran, so it may have had its effect all the same."""


def rig_settings(rig: LabRig | None) -> RigEntry:
    """A run with no rig has no commands, and the default timeouts."""
    return rig.entry if rig else RigEntry(tiers=["any"])


@dataclass(frozen=True)
class RigCommandRunner:
    rig: LabRig | None
    run: str
    redact: Redactor
    locks: Callable[[], Sequence[int]]
    """The descriptors of the rig's locks. A command that changes the rig inherits them."""
    clock: Clock

    @property
    def rig_settings(self) -> RigEntry:
        return rig_settings(self.rig)

    @property
    def performs(self) -> Mapping[str, Action]:
        """The verbs that the rig's faults stand in for, by the fault's name."""
        return self.rig.performs if self.rig else {}

    def standing_in_for(self, fault: Verb[Any]) -> Inject | None:
        """The rig's command that `performs` this fault."""
        for name, performed in self.performs.items():
            if type(performed) is type(fault) and performed.model_dump() == fault.model_dump():
                return Inject(fault=name, affects=fault.targets())
        return None

    def performed_by(self, fault: str) -> Action | None:
        return self.performs.get(fault)

    def commands(self, fault: str) -> FaultCommands:
        if self.rig is None:
            raise Refusal(
                f"{fault!r} is a command of a rig, and this run has no rig. Name one with `rig` or --rig"
            )
        if fault not in self.rig.entry.faults:
            raise UnknownName("fault", fault, self.rig.entry.faults, f"on rig {self.rig.name!r}")
        return self.rig.entry.faults[fault]

    def check(self, fault: str) -> None:
        commands = self.commands(fault)
        for role in ("inject", "probe", "undo", "mark"):
            self.check_program(f"the {role} command of {fault!r}", getattr(commands, role))

    def check_program(self, what: str, arguments: Sequence[str] | None) -> None:
        if arguments and self.rig:
            program = arguments[0]
            if not shutil.which(self.rig.folder / program if "/" in program else program):
                raise Refusal(f"{what} cannot run: {program!r} is not an executable on this host")

    def check_health(self) -> None:
        if self.rig and self.rig.entry.health:
            try:
                self.repeatable("its health command", self.rig.entry.health)
            except CommandFailed as failure:
                raise RigUnfit(f"rig {self.rig.name!r} is not healthy: {failure}") from failure

    def mark(self, fault: str) -> JsonValue:
        """What the fault's `mark` command prints, for its probe to compare with."""
        mark = self.commands(fault).mark
        try:
            return (
                self.repeatable(f"the mark command of {fault!r}", mark, fault).stdout.strip()
                if mark
                else None
            )
        except CommandFailed as failure:
            raise Refusal(str(failure)) from failure

    def inject(self, fault: str) -> None:
        self._once(f"the inject command of {fault!r}", self.commands(fault).inject, fault)

    def undo(self, fault: str) -> None:
        if (undo := self.commands(fault).undo) is None:
            raise Refusal(f"the fault {fault!r} has no `undo` in the inventory")
        self._once(f"the undo command of {fault!r}", undo, fault)

    def probe(self, fault: str, before: JsonValue) -> bool | None:
        commands = self.commands(fault)
        if commands.probe is None or (commands.mark and before is None):
            return None
        try:
            status = self._run_again_if_killed(commands.probe, fault, before, ()).exit_code
        except Unfinished:
            return None
        if status == 1 and (commands.mark or not commands.wears_off):
            return False
        return True if status == 0 else None

    def repeatable(self, what: str, arguments: Sequence[str], fault: str = "") -> Output:
        """Run a command that may be repeated. Raises `CommandFailed` unless it exits 0."""
        try:
            return _succeeded(what, self._run_again_if_killed(arguments, fault, None, self.locks()))
        except Unfinished as problem:
            raise CommandFailed(f"{what} {problem}") from problem

    def _once(self, what: str, arguments: Sequence[str], fault: str) -> None:
        try:
            _succeeded(what, self._run(arguments, fault, None, self.locks()))
        except NotStarted as problem:
            raise Refusal(f"{what} {problem}") from problem
        except Unfinished as problem:
            raise CommandFailed(f"{what} {problem}") from problem

    def _run_again_if_killed(
        self, arguments: Sequence[str], fault: str, mark: JsonValue, locks: Sequence[int]
    ) -> Output:
        return retry(
            lambda: self._run(arguments, fault, mark, locks),
            self.clock,
            on=lambda error: isinstance(error, Killed),
            attempts=_ATTEMPTS_IF_KILLED,
        )

    def _run(self, arguments: Sequence[str], fault: str, mark: JsonValue, locks: Sequence[int]) -> Output:
        assert self.rig
        environment = {
            name: value
            for name, value in os.environ.items()
            if not (name.startswith("FAULTWRIGHT_") and name.endswith(_SECRET_SUFFIXES))
        } | {
            "FAULTWRIGHT_RUN": self.run,
            "FAULTWRIGHT_RIG": self.rig.name,
            "FAULTWRIGHT_FAULT": fault,
            "FAULTWRIGHT_MARK": str(mark or ""),
        }
        command = Command(arguments, self.rig.folder, environment, self.rig.entry.command_timeout)
        return run_to_its_end(command, self.redact, locks)


def _succeeded(what: str, output: Output) -> Output:
    if output.exit_code:
        raise CommandFailed(f"{what} exited {output.exit_code}{last_words(output)}")
    return output
