"""Binds a fault to whatever carries it out: the tier, one of the rig's commands, or a person.

`FaultBinder` chooses among the three. Code that applies, probes or undoes a fault then uses the
`BoundFault`, whichever it is.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from faultwright.errors import Refusal
from faultwright.plugins.builtin.host_actions import Fault, Inject, Manual, Undo
from faultwright.plugins.catalog import Catalog
from faultwright.plugins.substrate import Session, Tier, Verb
from faultwright.system.clock import Clock
from faultwright.system.retries import poll
from faultwright.wording import listing
from faultwright_worker.lab.host.rig_commands import RigCommandRunner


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
    def settle(self) -> float:
        """Seconds that the effect may take to show. Until then, a probe's False means nothing."""
        return 0

    @property
    def capture_delay(self) -> float:
        """Seconds from applying it to the first capture, however early its probe sees it."""
        return 0

    @property
    def probe_needs_before(self) -> bool:
        """Whether its probe could give a wrong answer if `before` were lost."""
        return True

    @property
    def has_undo_command(self) -> bool:
        """Whether the restore must call `undo`. The session restores the tier's own faults."""
        return False

    def describe(self) -> str:
        return self.action.describe()

    def targets(self) -> tuple[str, ...]:
        return self.action.targets()

    @abstractmethod
    def check(self, undone: bool) -> None:
        """Raise `Refusal` if it can never be applied here or, where a later phase undoes it, be undone."""

    @abstractmethod
    def remember(self) -> JsonValue: ...

    @abstractmethod
    def apply(self, before: JsonValue) -> None:
        """Raises `Refusal` only if certainly nothing was changed."""

    @abstractmethod
    def probe(self, before: JsonValue) -> bool | None:
        """Whether the effect shows now. None if that cannot be told."""

    @abstractmethod
    def undo(self, before: JsonValue) -> None: ...

    def recovered(self, before: JsonValue) -> bool:
        """For a fault that `interrupts`: whether the substrate is back."""
        return True

    def left_behind(self, attempt: "RestoreAttempt") -> str | None:
        """Why it may have survived the restore. The session answers for the tier's own faults."""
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
    probe: Callable[[], bool | None]
    clock: Clock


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
        except Exception:
            if not self.external:
                raise
            return None  # Equipment that does not answer cannot tell.

    def undo(self, before: JsonValue) -> None:
        self.action.undo(self._session, before)

    def recovered(self, before: JsonValue) -> bool:
        return self.action.recovered(self._session, before)


class CommandFault(BoundFault):
    """A fault that the rig's inventory defines by its commands."""

    action: Inject

    def __init__(self, action: Inject, runner: RigCommandRunner) -> None:
        self.action, self._name, self._runner = action, action.fault, runner

    @property
    def lasts(self) -> bool:
        """A probe that compares with a mark tells whether the fault happened, not whether it still shows."""
        commands = self._runner.commands(self._name)
        return not (commands.wears_off or commands.mark)

    @property
    def settle(self) -> float:
        return self._runner.commands(self._name).settle

    @property
    def capture_delay(self) -> float:
        """A probe may see the fault sooner than the referee would."""
        return self.settle

    @property
    def probe_needs_before(self) -> bool:
        """A probe that lacks its mark answers None by itself."""
        return False

    @property
    def has_undo_command(self) -> bool:
        return bool(self._runner.commands(self._name).undo)

    def describe(self) -> str:
        performed = self._runner.performed_by(self._name)
        return self.action.describe() + (f" ({performed.describe()})" if performed else "")

    def targets(self) -> tuple[str, ...]:
        performed = self._runner.performed_by(self._name)
        return self.action.targets() or (performed.targets() if performed else ())

    def check(self, undone: bool) -> None:
        self._runner.check(self._name)
        if undone and not self.has_undo_command:
            raise Refusal(f"a later phase undoes {self._name!r}, which has no `undo` in the inventory")

    def remember(self) -> JsonValue:
        return self._runner.mark(self._name)

    def apply(self, before: JsonValue) -> None:
        self._runner.inject(self._name)

    def probe(self, before: JsonValue) -> bool | None:
        try:
            return self._runner.probe(self._name, before)
        except Exception:
            return None  # A probe that cannot be run cannot tell.

    def undo(self, before: JsonValue) -> None:
        self._runner.undo(self._name)

    def left_behind(self, attempt: RestoreAttempt) -> str | None:
        commands, restored = self._runner.commands(self._name), attempt.undone or attempt.rig_restored
        cause = "its undo failed" if commands.undo else "it has no `undo`"
        doubt = f"{self._name!r} may still be there: {cause}, and the rig has no `restore`"
        if not self.lasts:
            # A probe with a mark cannot say that the fault is gone, so only its undo can.
            return doubt if commands.undo and not (restored or commands.wears_off) else None
        # A fault with no `undo` or `performs` may be a one-off event that its probe always reports.
        if restored and (attempt.shown_before or not (commands.undo or commands.performs)):
            return None
        if not poll(lambda: not attempt.probe(), attempt.clock, seconds=commands.settle, pause=0.25):
            return f"the probe of {self._name!r} says that it is still there"
        return doubt if not restored and attempt.probe() is None else None


class ManualFault(BoundFault):
    """A step that a person carries out and confirms. No code can apply, probe or undo it."""

    action: Manual

    def __init__(self, action: Manual) -> None:
        self.action = action

    @property
    def instruction(self) -> str:
        return self.action.instruction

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
    runner: RigCommandRunner

    def bind(self, fault: Fault) -> BoundFault:
        """For a fault that is yet to be injected. On a `wired` tier, a command may stand in for a verb."""
        bound = self._bind(fault)
        if not (self.tier.wired and (verb := bound.verb)):
            return bound
        if command := self.runner.standing_in_for(verb):
            return self._bind(command)
        if not self.tier.accepts(type(verb)):
            known = listing(each.describe() for each in self.runner.performs.values())
            raise Refusal(
                f"no fault in the rig's inventory has `performs` for `{verb.describe()}`"
                + (f". It performs: {known}" if known else "")
            )
        return bound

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
                return CommandFault(fault, self.runner)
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
