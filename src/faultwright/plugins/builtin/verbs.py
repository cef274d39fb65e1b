"""The verbs that every vertical shares, each with the small protocol that it needs of a session."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Protocol, Self, runtime_checkable

from pydantic import Field, JsonValue, model_validator

from faultwright.errors import Refusal
from faultwright.plugins.substrate import Entity, Verb
from faultwright.syntax.fields import Name, Value, problem_at
from faultwright.wording import show_number


class Observes(Protocol):
    def observe(self, name: str) -> Entity: ...
    def require(self, name: str) -> Entity: ...


@runtime_checkable
class Removes(Observes, Protocol):
    def remove(self, entity: str) -> None: ...


@runtime_checkable
class Disables(Observes, Protocol):
    def disable(self, entity: str) -> None: ...


@runtime_checkable
class Sets(Observes, Protocol):
    def check_value(self, entity: str, value: JsonValue) -> None:
        """Raise `Refusal` unless the entity can take this value."""

    def set_value(self, entity: str, value: JsonValue) -> None: ...

    def holds(self, entity: str, value: JsonValue) -> bool | None:
        """Whether the substrate now shows this value, within its own precision."""


@runtime_checkable
class Fails(Protocol):
    def check_failure(self, region: str, status: JsonValue) -> None:
        """Raise `Refusal` unless the region is served and can answer with this status."""

    def fail(self, region: str, status: JsonValue) -> None: ...

    def failing(self, region: str, status: JsonValue) -> bool | None:
        """Whether the region now answers with this status."""


class Remove(Verb[Removes]):
    """Make an entity vanish."""

    verb = "remove"
    needs = Removes
    shorthand = "entity"

    entity: Name

    @classmethod
    def aimed_at(cls, entity: Entity) -> Self:
        if not entity.removable:
            raise Refusal("it stands for the whole machine")
        return super().aimed_at(entity)

    def targets(self) -> tuple[str, ...]:
        return (self.entity,)

    def remember(self, session: Removes) -> JsonValue:
        session.require(self.entity)
        return None

    def apply(self, session: Removes, before: JsonValue) -> None:
        session.remove(self.entity)

    def landed(self, session: Removes, before: JsonValue) -> bool | None:
        return session.observe(self.entity).presence == "absent"


class Disable(Verb[Disables]):
    """Switch an entity off: it stays listed and stops reporting."""

    verb = "disable"
    needs = Disables
    shorthand = "entity"

    entity: Name

    def targets(self) -> tuple[str, ...]:
        return (self.entity,)

    def remember(self, session: Disables) -> JsonValue:
        return session.require(self.entity).presence

    def apply(self, session: Disables, before: JsonValue) -> None:
        session.disable(self.entity)

    def landed(self, session: Disables, before: JsonValue) -> bool | None:
        if session.observe(self.entity).presence != "disabled":
            return False
        return True if before == "reading" else None


class Fail(Verb[Fails]):
    """Make a region answer with an error status, so that captures are partial."""

    verb = "fail"
    needs = Fails
    spellings: ClassVar[Mapping[str, str]] = {"path": "region"}

    region: Name
    status: Value

    def describe(self) -> str:
        return f"fail {self.region} with {self.status}"

    def check(self, session: Fails) -> None:
        session.check_failure(self.region, self.status)

    def apply(self, session: Fails, before: JsonValue) -> None:
        session.fail(self.region, self.status)

    def landed(self, session: Fails, before: JsonValue) -> bool | None:
        return session.failing(self.region, self.status)


class Set(Verb[Sets]):
    """Move an entity's value, once."""

    verb = "set"
    synonyms = ("drift",)
    needs = Sets
    spellings: ClassVar[Mapping[str, str]] = {"sensor": "entity"}

    entity: Name
    to: Value

    @classmethod
    def aimed_at(cls, entity: Entity) -> Self:
        """A tenth beyond its upper limit, or else its lower one."""
        limit, side = (entity.low, -1) if entity.high is None else (entity.high, 1)
        if limit is None:
            raise Refusal("it has no threshold to derive a value from")
        return cls(entity=entity.address or entity.name, to=round(limit + side * (abs(limit) / 10 or 1), 6))

    def describe(self) -> str:
        # A history knows a fault by these words, so a value that has no exponent keeps its spelling.
        to = show_number(self.to) if isinstance(self.to, float) and "e" in repr(self.to) else self.to
        return f"set {self.entity} to {to}"

    def targets(self) -> tuple[str, ...]:
        return (self.entity,)

    def check(self, session: Sets) -> None:
        session.check_value(self.entity, self.to)

    def remember(self, session: Sets) -> JsonValue:
        return session.require(self.entity).value

    def apply(self, session: Sets, before: JsonValue) -> None:
        session.set_value(self.entity, self.to)

    def landed(self, session: Sets, before: JsonValue) -> bool | None:
        return session.holds(self.entity, self.to)

    def undo(self, session: Sets, before: JsonValue) -> None:
        session.set_value(self.entity, before)


_Values = Annotated[list[Value], Field(min_length=1)]


class Drive(Verb[Sets]):
    """Set values before each capture of the phase, in order."""

    verb = "drive"
    needs = Sets
    spellings: ClassVar[Mapping[str, str]] = {"sensor": "entity", "sensors": "entities"}

    entity: Name | None = None
    values: _Values | None = None
    entities: dict[Name, _Values] | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.entities and (self.entity or self.values):
            raise problem_at("entities", "write either 'entities', or one 'entity' with its 'values'")
        if not self._columns():
            raise ValueError("drive needs 'entities: {NAME: [...]}', or one 'entity' with its 'values'")
        return self

    def _columns(self) -> dict[str, list[JsonValue]]:
        return {self.entity: self.values} if self.entity and self.values else self.entities or {}

    def over(self, captures: int) -> Self:
        """Without its spare values, which each repeat of the phase would go through again."""
        if self.values:
            return self.model_copy(update={"values": self.values[:captures]})
        return self.model_copy(update={"entities": {k: v[:captures] for k, v in self._columns().items()}})

    def describe(self) -> str:
        return f"drive {', '.join(self.targets())}"

    def targets(self) -> tuple[str, ...]:
        return tuple(self._columns())

    def series(self) -> Sequence[Sequence[Verb[Any]]]:
        columns = self._columns()
        return [
            [Set(entity=name, to=value) for name, value in zip(columns, row, strict=True)]
            for row in zip(*columns.values(), strict=False)
        ]
