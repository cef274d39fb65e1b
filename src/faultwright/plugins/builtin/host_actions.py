"""Actions that the lab host carries out itself, on any tier: a rig's command, a manual step, an undo.

A scenario writes them where it would write a verb, but they only hold their parameters. The lab host
binds `Inject` and `Manual` to something that it can apply. The plan resolves `Undo` to earlier phases.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import Field

from faultwright.plugins.substrate import Verb
from faultwright.syntax.fields import Model, Name


class HostAction(Model):
    verb: ClassVar[str]
    """Its key under `action`."""
    synonyms: ClassVar[tuple[str, ...]] = ()

    def describe(self) -> str:
        raise NotImplementedError

    def targets(self) -> tuple[str, ...]:
        """The entities that it is known to affect."""
        return ()


class Inject(HostAction):
    """Run one of the fault commands in the rig's inventory."""

    verb = "inject"
    shorthand = "fault"

    fault: Name
    values: dict[Name, str] = Field(default={}, alias="with")
    """For the fault's parameters. The lab host refuses a value that its inventory does not list."""
    affects: tuple[Name, ...] = ()

    @classmethod
    def of(cls, fault: str, values: Mapping[str, str], affects: tuple[str, ...] = ()) -> Self:
        return cls.model_validate({"fault": fault, "affects": affects} | ({"with": values} if values else {}))

    @property
    def label(self) -> str:
        """It tells this fault from the same one with other values."""
        return " ".join([self.fault, *(f"{key}={value}" for key, value in sorted(self.values.items()))])

    def describe(self) -> str:
        return f"inject {self.label}"

    def targets(self) -> tuple[str, ...]:
        return self.affects


class Manual(HostAction):
    """Ask a person to do something, and wait until they say that it is done."""

    verb = "manual"
    shorthand = "instruction"

    instruction: Name

    def describe(self) -> str:
        return f"by hand: {self.instruction}"


class Undo(HostAction):
    """Take back the `last` fault, `all` of them, or those with a name or on an entity."""

    verb = "undo"
    shorthand = "which"

    which: Name

    def describe(self) -> str:
        return f"undo {self.which}"


HOST_ACTIONS = (Inject, Manual, Undo)

Fault = Verb[Any] | Inject | Manual
"""What can be injected."""

Action = Fault | Undo
"""What a phase can do."""
