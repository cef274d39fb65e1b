"""Faults of hardware, as its firmware reports them: a failed part, an empty slot."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Protocol, Self, TypeVar, runtime_checkable

from pydantic import BeforeValidator, JsonValue

from faultwright.vertical import Entity, Name, Refusal, Verb
from faultwright_bmc.redfish.parts.states import Level

_NeedsT = TypeVar("_NeedsT")


class _HasParts(Protocol):
    def require_status(self, entity: str) -> None:
        """Raise `Refusal` unless the part is there, and has a status that a fault can change."""


@runtime_checkable
class SetsHealth(_HasParts, Protocol):
    def health(self, entity: str) -> str | None:
        """As the substrate shows it now. None if the part has none, or is gone."""

    def set_health(self, entity: str, level: Level) -> None: ...


@runtime_checkable
class Pulls(_HasParts, Protocol):
    def is_pulled(self, entity: str) -> bool: ...

    def pull(self, entity: str) -> None: ...


def _any_case(raw: object) -> object:
    return {"ok": "OK", "warning": "Warning", "critical": "Critical"}.get(str(raw).lower(), raw)


class OnPart(Verb[_NeedsT]):
    for_parts = True
    shorthand = "entity"
    spellings: ClassVar[Mapping[str, str]] = {"sensor": "entity"}

    entity: Name

    def targets(self) -> tuple[str, ...]:
        return (self.entity,)


class Health(OnPart[SetsHealth]):
    """Change a part's health, with the rollups and the redundancy above it."""

    verb = "health"
    needs = SetsHealth

    to: Annotated[Level, BeforeValidator(_any_case)] = "Critical"

    def describe(self) -> str:
        return f"health of {self.entity} to {self.to}"

    def check(self, session: SetsHealth) -> None:
        # `OK` may follow another fault, which is not there yet.
        if self.to != "OK":
            self.remember(session)

    def remember(self, session: SetsHealth) -> JsonValue:
        session.require_status(self.entity)
        if session.health(self.entity) == self.to:
            raise Refusal(f"{self.entity!r} is {self.to} already, so nothing would change")
        return None

    def apply(self, session: SetsHealth, before: JsonValue) -> None:
        session.set_health(self.entity, self.to)

    def landed(self, session: SetsHealth, before: JsonValue) -> bool | None:
        return session.health(self.entity) == self.to


class Absent(OnPart[Pulls]):
    """Pull a part: its slot is still listed, and says that it is empty."""

    verb = "absent"
    needs = Pulls

    @classmethod
    def aimed_at(cls, entity: Entity) -> Self:
        if not entity.removable:
            raise Refusal("it stands for the whole machine")
        return cls(entity=entity.address or entity.name)

    def check(self, session: Pulls) -> None:
        session.require_status(self.entity)
        if session.is_pulled(self.entity):
            raise Refusal(f"{self.entity!r} is absent already, so nothing would change")

    def remember(self, session: Pulls) -> JsonValue:
        self.check(session)
        return None

    def apply(self, session: Pulls, before: JsonValue) -> None:
        session.pull(self.entity)

    def landed(self, session: Pulls, before: JsonValue) -> bool | None:
        return session.is_pulled(self.entity)
