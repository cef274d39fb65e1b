"""Verbs on readings that several verticals have. A vertical that lists one in its `verbs` shares it."""

from collections.abc import Mapping
from typing import ClassVar, Protocol, Self, runtime_checkable

from pydantic import JsonValue

from faultwright.errors import Refusal
from faultwright.plugins.builtin.verbs import Observes
from faultwright.plugins.substrate import Entity, Verb
from faultwright.syntax.fields import Name


@runtime_checkable
class Trips(Protocol):
    def plan_trip(self, entity: str) -> JsonValue:
        """What the other two are given, such as the new reading. Raise `Refusal` if it cannot trip."""

    def apply_trip(self, entity: str, plan: JsonValue) -> None: ...

    def shows_trip(self, entity: str, plan: JsonValue) -> bool | None: ...


@runtime_checkable
class Freezes(Observes, Protocol):
    def freeze(self, entity: str, reading: JsonValue) -> None: ...

    def holds(self, entity: str, value: JsonValue) -> bool | None: ...


class Trip(Verb[Trips]):
    """Move a reading past its critical limit, with the alarms that follow from that."""

    verb = "trip"
    needs = Trips
    for_parts = True
    shorthand = "entity"
    spellings: ClassVar[Mapping[str, str]] = {"sensor": "entity"}

    entity: Name

    @classmethod
    def aimed_at(cls, entity: Entity) -> Self:
        if entity.part:
            raise Refusal("it has no reading")
        if entity.low is None and entity.high is None:
            raise Refusal("it has no critical limit to pass")
        return cls(entity=entity.address or entity.name)

    def targets(self) -> tuple[str, ...]:
        return (self.entity,)

    def check(self, session: Trips) -> None:
        self.remember(session)

    def remember(self, session: Trips) -> JsonValue:
        return session.plan_trip(self.entity)

    def apply(self, session: Trips, before: JsonValue) -> None:
        session.apply_trip(self.entity, before)

    def landed(self, session: Trips, before: JsonValue) -> bool | None:
        return session.shows_trip(self.entity, before)


class Freeze(Verb[Freezes]):
    """Keep an entity at the reading that it has now."""

    verb = "freeze"
    needs = Freezes
    shows_by_comparison = True
    shorthand = "entity"
    spellings: ClassVar[Mapping[str, str]] = {"sensor": "entity"}

    entity: Name

    @classmethod
    def aimed_at(cls, entity: Entity) -> Self:
        if entity.part or entity.presence != "reading":
            raise Refusal("it has no reading to freeze")
        return cls(entity=entity.address or entity.name)

    def targets(self) -> tuple[str, ...]:
        return (self.entity,)

    def check(self, session: Freezes) -> None:
        self.remember(session)

    def remember(self, session: Freezes) -> JsonValue:
        entity = session.require(self.entity)
        if entity.part:
            raise Refusal(f"{self.entity!r} has a state, and no reading to freeze")
        if entity.presence != "reading":
            raise Refusal(f"{self.entity!r} is disabled, and has no reading to freeze")
        return entity.value

    def apply(self, session: Freezes, before: JsonValue) -> None:
        session.freeze(self.entity, before)

    def landed(self, session: Freezes, before: JsonValue) -> bool | None:
        return session.holds(self.entity, before)
