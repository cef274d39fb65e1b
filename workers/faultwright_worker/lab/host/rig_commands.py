"""Carries out a rig's commands, as its inventory defines them or as a journal has recorded them."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field, JsonValue

from faultwright.errors import FaultwrightError, Refusal
from faultwright.plugins.builtin.host_actions import Action, Inject
from faultwright.plugins.referee import Output
from faultwright.plugins.substrate import Tier, Verb
from faultwright.records.wire import Wire
from faultwright.system.retries import retry
from faultwright.wording import listing
from faultwright_worker.lab.host.inventory import LabRig
from faultwright_worker.lab.host.inventory.rig import Variant
from faultwright_worker.lab.host.inventory.tables import ROLES
from faultwright_worker.lab.host.site import RestoreSettings
from faultwright_worker.lab.processes.run import Command, Killed, NotStarted, Unfinished, last_words
from faultwright_worker.lab.processes.supervised import SupervisedCommands
from faultwright_worker.lab.processes.transcript import Transcript
from faultwright_worker.lab.step_errors import RigUnfit

_ATTEMPTS_IF_KILLED = 5
_INSTALL, _IMAGE_PROBE = "the install command", "the probe of the image"


class CommandFailed(FaultwrightError):
    """The command ran, so it may have had its effect all the same."""


class CommandSet(Wire):
    """All that is needed to inject, probe and undo one of a rig's faults. The journal keeps it.

    A fault is then dealt with by the commands that injected it, whatever becomes of the inventory.
    """

    fault: str
    label: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """With its parameters' values, if it has any. They are in the commands already."""
    folder: str
    timeout: float
    inject: list[str]
    probe: list[str] | None = None
    undo: list[str] | None = None
    mark: list[str] | None = None
    settle: float = 0
    wears_off: bool = False
    performs: str | None = None
    """The verb that it stands in for, in words."""
    targets: list[str] = []
    """Those of that verb."""


class InstallCommands(Wire):
    """All that is needed to install an image and see the rig ready. The journal keeps it."""

    folder: str
    install: list[str]
    probe: list[str] | None = None
    health: list[str] | None = None
    timeout: float
    """Of `install`. The others have `command_timeout`."""
    command_timeout: float
    ready_timeout: float
    settle: float

    @classmethod
    def of(cls, rig: LabRig, image: Path, sha256: str) -> Self:
        return cls(
            **rig.provision(image, sha256).model_dump(include={"install", "probe", "timeout", "settle"}),
            **rig.entry.model_dump(include={"health", "command_timeout", "ready_timeout"}),
            folder=str(rig.folder),
        )

    def check_programs(self) -> None:
        _check_program(_INSTALL, self.install, Path(self.folder))
        _check_program(_IMAGE_PROBE, self.probe, Path(self.folder))


@dataclass(frozen=True)
class RigCommands:
    """What a rig's inventory offers. It runs nothing."""

    rig: LabRig | None

    @property
    def performs(self) -> Mapping[Variant, Action]:
        """The verbs that the rig's faults stand in for."""
        return self.rig.performs if self.rig else {}

    def standing_in_for(self, fault: Verb[Any]) -> Inject | None:
        """The rig's command that `performs` this fault."""
        for variant, performed in self.performs.items():
            if type(performed) is type(fault) and performed.model_dump() == fault.model_dump():
                return Inject.of(variant.fault, dict(variant.values), fault.targets())
        return None

    def needed_for(self, tier: Tier[Any], fault: Verb[Any]) -> Inject | None:
        """The command that stands in for the verb on this tier. Raises `Refusal` if neither can apply it."""
        command = self.standing_in_for(fault) if tier.wired else None
        if tier.wired and not (command or tier.accepts(type(fault))):
            raise Refusal(self.lacks(fault.describe()))
        return command

    def lacks(self, fault: str) -> str:
        known = listing(each.describe() for each in self.performs.values())
        hint = f". It performs: {known}" if known else ""
        return f"no fault in the rig's inventory has `performs` for `{fault}`{hint}"

    def of(self, action: Inject) -> CommandSet:
        """Every injection gets its commands here, so none is given a value that the inventory lacks."""
        fault = action.fault
        if (rig := self.rig) is None:
            raise Refusal(
                f"{fault!r} is a command of a rig, and this run has no rig. Name one with `rig` or --rig"
            )
        commands = rig.fault(fault, action.values)
        performed = rig.performs.get(Variant.of(fault, action.values))
        return CommandSet(
            **commands.model_dump(exclude={"performs", "parameters"}),
            fault=fault,
            label=action.label if action.values else None,
            folder=str(rig.folder),
            timeout=rig.entry.command_timeout,
            performs=performed.describe() if performed else None,
            targets=list(performed.targets()) if performed else [],
        )

    def check_restore(self) -> None:
        if self.rig:
            _check_program("the rig's restore command", self.rig.entry.restore, self.rig.folder)


def check_programs(commands: CommandSet) -> None:
    for role in ROLES:
        _check_program(_name(role, commands), getattr(commands, role), Path(commands.folder))


def check_undo(commands: CommandSet) -> None:
    if not commands.undo:
        raise Refusal(f"a later phase undoes {commands.fault!r}, which has no `undo` in the inventory")


@dataclass(frozen=True)
class RigCommandRunner:
    run: str
    rig: str
    processes: SupervisedCommands
    transcript: Transcript

    def check_health(self, rig: LabRig) -> None:
        if rig.entry.health:
            command = Command(
                rig.entry.health, rig.folder, command_variables(self.run, self.rig), rig.entry.command_timeout
            )
            try:
                self._repeatable("its health command", command)
            except CommandFailed as failure:
                raise RigUnfit(f"rig {rig.name!r} is not healthy: {failure}") from failure

    def restore(self, settings: RestoreSettings) -> None:
        assert settings.command
        environment = command_variables(self.run, self.rig)
        command = Command(settings.command, Path(settings.folder), environment, settings.command_timeout)
        self._repeatable("the restore command", _in_its_folder(command))

    def mark(self, commands: CommandSet) -> JsonValue:
        """What the fault's `mark` command prints, for its probe to compare with."""
        if not commands.mark:
            return None
        try:
            return self._repeatable(_name("mark", commands), self._of(commands, commands.mark)).stdout.strip()
        except CommandFailed as failure:
            raise Refusal(str(failure)) from failure

    def carry_out(self, commands: CommandSet, role: str) -> None:
        """Run the fault's `inject` or `undo`, once. It must have been announced."""
        self._once(_name(role, commands), self._of(commands, getattr(commands, role)))

    def install(self, commands: InstallCommands) -> None:
        """It must have been announced. Nothing but its timeout stops it."""
        command = replace(self._for_image(commands, commands.install), timeout=commands.timeout)
        self._once(_INSTALL, replace(command, may_flood=True, outlives_supervisor=True))

    def holds_image(self, commands: InstallCommands) -> bool | None:
        status = (
            self._look(_IMAGE_PROBE, self._for_image(commands, commands.probe)) if commands.probe else None
        )
        return {0: True, 1: False, None: None}.get(status)

    def health_after(self, commands: InstallCommands) -> str | None:
        """How the rig's `health` fails after an install, if it does."""
        try:
            if commands.health:
                self._repeatable("its health command", self._for_image(commands, commands.health))
        except CommandFailed as failure:
            return str(failure)
        return None

    def take_back(self, commands: CommandSet) -> None:
        """Run the fault's `undo` in a restore, where it needs no intent."""
        assert commands.undo
        self._repeatable(_name("undo", commands), _in_its_folder(self._of(commands, commands.undo)))

    def probe(self, commands: CommandSet, mark: JsonValue) -> int | None:
        """The probe's exit status. None if the fault has no probe, or that could not run to its end."""
        if commands.probe is None or (commands.mark and mark is None):
            return None
        return self._look(_name("probe", commands), self._of(commands, commands.probe, mark))

    def _look(self, what: str, command: Command) -> int | None:
        try:
            return self._again_if_killed(what, self.processes.look, command).exit_code
        except (Unfinished, OSError):
            return None

    def _once(self, what: str, command: Command) -> None:
        try:
            _succeeded(what, self.transcript.follow(what, self.processes.carry_out, command))
        except NotStarted as problem:
            raise Refusal(f"{what} {problem}") from problem
        except Unfinished as problem:
            raise CommandFailed(f"{what} {problem}") from problem

    def _repeatable(self, what: str, command: Command) -> Output:
        """Raises `CommandFailed` unless it exits 0."""
        try:
            return _succeeded(what, self._again_if_killed(what, self.processes.repeat, command))
        except Unfinished as problem:
            raise CommandFailed(f"{what} {problem}") from problem

    def _again_if_killed(self, what: str, run: Callable[[Command], Output], command: Command) -> Output:
        return retry(
            lambda: self.transcript.follow(what, run, command),
            self.processes.clock,
            on=lambda error: isinstance(error, Killed),
            attempts=_ATTEMPTS_IF_KILLED,
        )

    def _for_image(self, commands: InstallCommands, arguments: Sequence[str]) -> Command:
        environment = command_variables(self.run, self.rig)
        return Command(arguments, Path(commands.folder), environment, commands.command_timeout)

    def _of(self, commands: CommandSet, arguments: Sequence[str], mark: JsonValue = None) -> Command:
        return Command(
            arguments,
            Path(commands.folder),
            command_variables(self.run, self.rig, commands.fault, mark),
            commands.timeout,
        )


def command_variables(run: str, rig: str, fault: str = "", mark: JsonValue = None) -> dict[str, str]:
    return {
        "FAULTWRIGHT_RUN": run,
        "FAULTWRIGHT_RIG": rig,
        "FAULTWRIGHT_FAULT": fault,
        "FAULTWRIGHT_MARK": str(mark or ""),
    }


def _name(role: str, commands: CommandSet) -> str:
    return f"the {role} command of {commands.label or commands.fault!r}"


def _in_its_folder(command: Command) -> Command:
    """For a restore, which must go on even if the inventory's folder was deleted, as a CI job's may be."""
    with suppress(OSError):
        command.folder.mkdir(parents=True, exist_ok=True)
    return command


def _check_program(what: str, arguments: Sequence[str] | None, folder: Path) -> None:
    program = arguments[0] if arguments else None
    if program and not shutil.which(folder / program if "/" in program else program):
        raise Refusal(f"{what} cannot run: {program!r} is not an executable on this host")


def _succeeded(what: str, output: Output) -> Output:
    if output.exit_code:
        raise CommandFailed(f"{what} exited {output.exit_code}{last_words(output)}")
    return output
