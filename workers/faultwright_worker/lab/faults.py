"""Binds a fault to whatever carries it out: the tier, one of the rig's commands, or a person.

`FaultBinder` chooses among the three. Code that applies, probes or undoes a fault then uses the
`BoundFault`, whichever it is.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from faultwright.errors import FaultFailed, Refusal
from faultwright.plugins.builtin.host_actions import Fault, Inject, Manual, Undo
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Session, Tier, Verb
from faultwright_worker.lab.host.rig_commands import (
    CommandSet,
    RigCommandRunner,
    RigCommands,
    check_programs,
    check_undo,
)
from faultwright_worker.lab.processes.command_status import Ending


class BoundFault(ABC):
    """In each method, `before` is what `remember` returned before the fault was applied."""

    action: Fault
    """What the journal stores, and what a later process binds again."""

    @property
    def verb(self) -> Verb[Any] | None:
        """The fault as the tier's session knows it. None if the session has no part in it."""
        return None

    @property
    def instruction(self) -> str | None:
        """What a person is asked to do, if a person carries it out."""
        return None

    @property
    def external(self) -> bool:
        """Whether its effect outlives this process."""
        return True

    @property
    def interrupts(self) -> bool:
        """Whether the substrate goes away and comes back by itself."""
        return False

    @property
    def lasts(self) -> bool:
        """Whether its probe goes on seeing it until it is undone."""
        return True

    @property
    def stays(self) -> bool:
        """Whether it is meant to be on the substrate until it is undone, whatever its probe can see."""
        return self.lasts and not self.interrupts

    @property
    def wears_off(self) -> bool:
        """Whether its effect goes away by itself, so that a late capture may miss it."""
        return False

    @property
    def settle(self) -> float:
        """Seconds that the effect may take to show. Until then, a probe's False means nothing."""
        return 0

    @property
    def capture_delay(self) -> float:
        """Seconds from when it is known to have landed to the first capture."""
        return 0

    @property
    def probe_needs_before(self) -> bool:
        """Whether its probe could give a wrong answer if `before` were lost."""
        return True

    @property
    def commands(self) -> CommandSet | None:
        """The rig's commands that carry it out, if any do."""
        return None

    @property
    def runs_command(self) -> bool:
        return self.commands is not None

    def describe(self) -> str:
        return self.action.describe()

    def targets(self) -> tuple[str, ...]:
        return self.action.targets()

    @abstractmethod
    def check(self, undone: bool) -> None:
        """Raise `Refusal` if it can never be applied here or, where a later phase undoes it, be undone."""

    @abstractmethod
    def remember(self) -> JsonValue: ...

    def announce(self, attempt: str) -> None:
        """Called before the intent is written, so that `ending` can tell if the command never started."""
        return

    def ending(self, attempt: str) -> Ending:
        """For a fault that `runs_command`: wait until the command has ended, and say how it did."""
        raise NotImplementedError

    @abstractmethod
    def apply(self, before: JsonValue) -> None:
        """Raises `Refusal` only if certainly nothing was changed."""

    @abstractmethod
    def probe(self, before: JsonValue) -> bool | None:
        """Whether the effect shows now. None if that cannot be told. It may raise `FaultFailed`."""

    @abstractmethod
    def undo(self, before: JsonValue) -> None: ...

    def recovered(self, before: JsonValue) -> bool:
        """For a fault that `interrupts`: whether the substrate is back."""
        return True

    def interruption_seen(self, before: JsonValue) -> bool | None:
        """Whether the substrate is known to have been away, so that its return can be timed."""
        return True

    def lost_entities(self, before: JsonValue) -> Sequence[str]:
        """The entities whose absence alone keeps the substrate from being back."""
        return ()

    def back_for(self, before: JsonValue) -> float:
        """The seconds for which the substrate had been back when `recovered` first said so."""
        return 0

    def left_behind(self, attempt: "RestoreAttempt") -> str | None:
        """Why it may have survived the restore. It is asked again for a while."""
        return None


@dataclass(frozen=True)
class RestoreAttempt:
    """What a restore has done about one fault, and how to look whether that worked."""

    undone: bool
    """The fault's own undo succeeded."""
    rig_restored: bool
    """The rig's `restore` command succeeded."""
    shown_before: bool
    """The probe saw the fault even before it was injected."""
    read_back: bool
    """The probe saw the fault when it landed, so it can be expected to tell now."""
    probe: Callable[[], bool | None]


class TierFault(BoundFault):
    """A verb that the tier's session applies."""

    action: Verb[Any]

    def __init__(self, action: Verb[Any], session: Session[Any], *, external: bool) -> None:
        self.action, self._session, self._external = action, session, external

    @property
    def verb(self) -> Verb[Any]:
        return self.action

    @property
    def external(self) -> bool:
        return self._external

    @property
    def interrupts(self) -> bool:
        return self.action.interrupts

    @property
    def lasts(self) -> bool:
        return self.action.lasts(self._session)

    @property
    def settle(self) -> float:
        return self.action.settle(self._session)

    def check(self, undone: bool) -> None:
        self.action.check(self._session)
        if undone and self.external and type(self.action).undo is Verb.undo:
            raise Refusal(f"a later phase undoes {self.describe()}, which this tier cannot take back")

    def remember(self) -> JsonValue:
        return self.action.remember(self._session)

    def apply(self, before: JsonValue) -> None:
        self.action.apply(self._session, before)

    def probe(self, before: JsonValue) -> bool | None:
        try:
            return self.action.landed(self._session, before)
        except Exception as error:
            if isinstance(error, FaultFailed) or not self.external:
                raise
            return None  # Equipment that does not answer cannot tell.

    def undo(self, before: JsonValue) -> None:
        self.action.undo(self._session, before)

    def recovered(self, before: JsonValue) -> bool:
        return self.action.recovered(self._session, before)

    def interruption_seen(self, before: JsonValue) -> bool | None:
        return self.action.interruption_seen(self._session, before)

    def lost_entities(self, before: JsonValue) -> Sequence[str]:
        return self.action.lost_entities(self._session, before)

    def back_for(self, before: JsonValue) -> float:
        return self.action.back_for(self._session, before)

    def left_behind(self, attempt: RestoreAttempt) -> str | None:
        if self.external and self.stays and not attempt.shown_before and attempt.probe():
            return f"`{self.describe()}` still shows after the restore"
        return None


class CommandFault(BoundFault):
    """A fault that the rig's inventory defines by its commands."""

    action: Inject

    def __init__(self, action: Inject, commands: CommandSet, runner: RigCommandRunner) -> None:
        self.action, self._commands, self._runner = action, commands, runner

    @property
    def commands(self) -> CommandSet:
        return self._commands

    @property
    def lasts(self) -> bool:
        """A probe that compares with a mark tells whether the fault happened, not whether it still shows."""
        return not (self._commands.wears_off or self._commands.mark)

    @property
    def stays(self) -> bool:
        """With a `mark` and no `undo`, it is an event."""
        commands = self._commands
        return not commands.wears_off and bool(commands.undo or not commands.mark)

    @property
    def wears_off(self) -> bool:
        return self._commands.wears_off

    @property
    def settle(self) -> float:
        return self._commands.settle

    @property
    def capture_delay(self) -> float:
        """A probe may see the fault sooner than the referee would."""
        return self.settle

    @property
    def probe_needs_before(self) -> bool:
        """A probe that lacks its mark answers None by itself."""
        return False

    def describe(self) -> str:
        performs = self._commands.performs
        return self.action.describe() + (f" ({performs})" if performs else "")

    def targets(self) -> tuple[str, ...]:
        return self.action.targets() or tuple(self._commands.targets)

    def check(self, undone: bool) -> None:
        check_programs(self._commands)
        if undone:
            check_undo(self._commands)

    def remember(self) -> JsonValue:
        return self._runner.mark(self._commands)

    def announce(self, attempt: str) -> None:
        self._runner.processes.announce(attempt, self._commands.timeout)

    def ending(self, attempt: str) -> Ending:
        return self._runner.processes.ending(attempt)

    def apply(self, before: JsonValue) -> None:
        self._runner.carry_out(self._commands, "inject")

    def probe(self, before: JsonValue) -> bool | None:
        status = self._runner.probe(self._commands, before)
        if status == 1 and (self._commands.mark or not self._commands.wears_off):
            return False
        return True if status == 0 else None

    def undo(self, before: JsonValue) -> None:
        if not self._commands.undo:
            raise Refusal(f"the fault {self.action.fault!r} has no `undo` in the inventory")
        self._runner.carry_out(self._commands, "undo")

    def left_behind(self, attempt: RestoreAttempt) -> str | None:
        commands, name = self._commands, repr(self.action.label)
        # A probe with a mark cannot say that the fault is gone.
        status = None if commands.mark else self._runner.probe(commands, None)
        if status == 0:
            event = ". If it is an event, which a probe goes on seeing, give it a `mark`"
            return f"the probe of {name} says that it is still there{'' if commands.undo else event}"
        if status == 1:
            return None
        if attempt.read_back and not commands.mark:
            return f"the probe of {name} cannot tell whether it is gone"
        if attempt.undone or attempt.rig_restored or not self.stays:
            return None
        cause = "its undo failed" if commands.undo else "it has no `undo`"
        return f"{name} may still be there: {cause}, and no `restore` of the rig made up for that"


class ManualFault(BoundFault):
    """A step that a person carries out and confirms. No code can apply, probe or undo it."""

    action: Manual

    def __init__(self, action: Manual) -> None:
        self.action = action

    @property
    def instruction(self) -> str:
        return self.action.instruction

    @property
    def stays(self) -> bool:
        """A person may as well have put something back."""
        return False

    def check(self, undone: bool) -> None:
        """Nothing to check: any text is valid, and the plan refuses to undo a manual step."""

    def remember(self) -> JsonValue:
        return None

    def apply(self, before: JsonValue) -> None:
        raise Refusal(f"only a person can carry out `{self.describe()}`")

    def probe(self, before: JsonValue) -> bool | None:
        return None

    def undo(self, before: JsonValue) -> None:
        raise Refusal(f"only a person can take back `{self.describe()}`")


@dataclass(frozen=True)
class FaultBinder:
    catalog: Catalog
    tier: Tier[Any]
    session: Session[Any]
    offered: RigCommands
    runner: RigCommandRunner | None
    """None where there is no rig."""

    def bind(self, fault: Fault) -> BoundFault:
        """For a fault that is yet to be injected. On a `wired` tier, a command may stand in for a verb."""
        bound = self._bind(fault)
        command = self.offered.needed_for(self.tier, bound.verb) if bound.verb else None
        return self._bind(command) if command else bound

    def bind_stored(self, verb: str, parameters: Mapping[str, Any]) -> BoundFault:
        """For a fault from the journal, which already names any command that stood in for it."""
        return self._bind(load_fault(self.catalog, verb, parameters))

    def check(self, fault: Fault, undone: bool) -> None:
        """Raise `Refusal` for a fault that this substrate could never take or, if `undone`, take back."""
        for name in fault.targets():
            self.session.require(name)
        self.bind(fault).check(undone)

    def _bind(self, fault: Fault) -> BoundFault:
        match fault:
            case Inject():
                commands = self.offered.of(fault)
                assert self.runner
                return CommandFault(fault, commands, self.runner)
            case Manual():
                return ManualFault(fault)
        return TierFault(fault, self.session, external=self.tier.state == "external")


def dump_fault(fault: Fault) -> dict[str, Any]:
    """Its parameters, as `load_fault` takes them."""
    return fault.model_dump(mode="json", by_alias=True, exclude_unset=True)


def load_fault(catalog: Catalog, verb: str, parameters: Mapping[str, Any]) -> Fault:
    fault = catalog.action(verb).model_validate(parameters)
    assert not isinstance(fault, Undo), "an undo is stored under the fault that it takes back"
    return fault
