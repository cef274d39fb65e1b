"""Actions that the lab host carries out itself, on any tier: a rig's command, a person's hand, an undo."""

from typing import Protocol

from pydantic import JsonValue

from faultwright.plugins.substrate import Verb
from faultwright.syntax.fields import Name


class RigCommands(Protocol):
    """The faults that a rig's inventory defines, by name."""

    def check(self, fault: str) -> None: ...
    def remember(self, fault: str) -> JsonValue: ...
    def inject(self, fault: str) -> None: ...
    def probe(self, fault: str, before: JsonValue) -> bool | None: ...
    def undo(self, fault: str) -> None: ...
    def settle(self, fault: str) -> float: ...
    def lasts(self, fault: str) -> bool: ...


class Inject(Verb[RigCommands]):
    """Run one of the fault commands in the rig's inventory."""

    verb = "inject"
    shorthand = "fault"

    fault: Name
    affects: tuple[Name, ...] = ()

    def describe(self) -> str:
        return f"inject {self.fault}"

    def targets(self) -> tuple[str, ...]:
        return self.affects

    def check(self, session: RigCommands) -> None:
        session.check(self.fault)

    def remember(self, session: RigCommands) -> JsonValue:
        return session.remember(self.fault)

    def apply(self, session: RigCommands, before: JsonValue) -> None:
        session.inject(self.fault)

    def landed(self, session: RigCommands, before: JsonValue) -> bool | None:
        return session.probe(self.fault, before)

    def settle(self, session: RigCommands) -> float:
        return session.settle(self.fault)

    def lasts(self, session: RigCommands) -> bool:
        return session.lasts(self.fault)

    def undo(self, session: RigCommands, before: JsonValue) -> None:
        session.undo(self.fault)


class Manual(Verb[object]):
    """Ask a person to do something, and wait until they say that it is done."""

    verb = "manual"
    shorthand = "instruction"

    instruction: Name

    def describe(self) -> str:
        return f"by hand: {self.instruction}"


class Undo(Verb[object]):
    """Take back the `last` fault, `all` of them, or those with a name or on an entity."""

    verb = "undo"
    shorthand = "which"

    which: Name

    def describe(self) -> str:
        return f"undo {self.which}"
