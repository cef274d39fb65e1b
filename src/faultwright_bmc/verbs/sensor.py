"""Faults that firmware has in one sensor: a new name, a wrong threshold."""

import math
from collections.abc import Mapping
from typing import ClassVar, Literal, Protocol, Self, runtime_checkable

from pydantic import JsonValue, model_validator

from faultwright.vertical import Entity, Name, Number, Refusal, Verb, problem_at, show_number
from faultwright_bmc.redfish.readings import THRESHOLDS, beyond

_Which = Literal[
    "upper_warning",
    "upper_critical",
    "upper_fatal",
    "upper",
    "lower_warning",
    "lower_critical",
    "lower_fatal",
    "lower",
]


class _Observes(Protocol):
    def observe(self, name: str) -> Entity: ...
    def require(self, name: str) -> Entity: ...


@runtime_checkable
class Renames(_Observes, Protocol):
    def rename(self, entity: str, name: str) -> None: ...
    def has_name(self, name: str) -> bool: ...


@runtime_checkable
class MovesThresholds(Protocol):
    def thresholds(self, entity: str) -> Mapping[str, float]: ...

    def set_threshold(self, entity: str, which: str, value: float | None) -> None:
        """A `value` of None removes the threshold."""


class Rename(Verb[Renames]):
    """Serve a sensor under another name, at the same URI."""

    verb = "rename"
    needs = Renames
    shows_by_comparison = True
    spellings: ClassVar[Mapping[str, str]] = {"sensor": "entity", "from": "entity"}

    entity: Name
    to: Name

    @classmethod
    def aimed_at(cls, entity: Entity) -> Self:
        """Pick a name that the referee cannot match to the old one by a template, case or separators."""
        return cls(entity=entity.address or entity.name, to=f"{entity.name[:900]} (renamed)")

    def describe(self) -> str:
        return f"rename {self.entity} to {self.to}"

    def targets(self) -> tuple[str, ...]:
        return (self.entity,)

    def introduces(self) -> tuple[str, ...]:
        return (self.to,)

    def check(self, session: Renames) -> None:
        if session.has_name(self.to):
            raise Refusal(f"a sensor is already named {self.to!r}. Choose a name that none has")

    def remember(self, session: Renames) -> JsonValue:
        self.check(session)
        return session.require(self.entity).address

    def apply(self, session: Renames, before: JsonValue) -> None:
        session.rename(str(before), self.to)

    def landed(self, session: Renames, before: JsonValue) -> bool | None:
        entity = session.observe(str(before))
        return entity.presence != "absent" and entity.name == self.to


class Threshold(Verb[MovesThresholds]):
    """Move one of a sensor's thresholds, or drop it."""

    verb = "threshold"
    needs = MovesThresholds
    shows_by_comparison = True
    spellings: ClassVar[Mapping[str, str]] = {"sensor": "entity"}

    entity: Name
    which: _Which | None = None
    """`upper` and `lower` stand for the outermost threshold on that side."""
    to: Number | None = None
    drop: bool = False
    upper_warning: Number | None = None
    upper_critical: Number | None = None
    upper_fatal: Number | None = None
    lower_warning: Number | None = None
    lower_critical: Number | None = None
    lower_fatal: Number | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        short = [key for key in THRESHOLDS if key in self.model_fields_set]
        if short and (self.which or self.drop or "to" in self.model_fields_set):
            raise problem_at(short[0], f"write either {short[0]!r}, or 'which' with 'to' or 'drop'")
        if not (short or self.which):
            raise ValueError("name the threshold, as in 'upper_critical: 90' or 'which: upper_critical'")
        if self.which and self.drop == ("to" in self.model_fields_set):
            raise problem_at("which", "give either 'to: NUMBER' or 'drop: true'")
        if not all(value is None or math.isfinite(value) for value in self._changes().values()):
            raise ValueError("a threshold must be a finite number")
        return self

    def _changes(self) -> dict[str, float | None]:
        if self.which:
            return {self.which: self.to}
        return {key: value for key, value in self if key in THRESHOLDS and key in self.model_fields_set}

    @classmethod
    def aimed_at(cls, entity: Entity) -> Self:
        """Move the outermost threshold a tenth further out, so that the reading does not cross it."""
        limit, side = (entity.low, -1) if entity.high is None else (entity.high, 1)
        if limit is None:
            raise Refusal("it has no threshold to move")
        which: _Which = "upper" if side > 0 else "lower"
        return cls(entity=entity.address or entity.name, which=which, to=beyond(limit, side))

    def describe(self) -> str:
        words = (
            f"{key} {'dropped' if to is None else f'to {show_number(to, 10)}'}"
            for key, to in self._changes().items()
        )
        return f"threshold of {self.entity}: {', '.join(words)}"

    def targets(self) -> tuple[str, ...]:
        return (self.entity,)

    def check(self, session: MovesThresholds) -> None:
        self._resolved(session.thresholds(self.entity))

    def remember(self, session: MovesThresholds) -> JsonValue:
        """Each threshold that changes, with its new value."""
        served = session.thresholds(self.entity)
        changes = self._resolved(served)
        if all(_is_served(served.get(which), to) for which, to in changes.items()):
            raise Refusal(f"{self.entity!r} has that threshold already, so nothing would change")
        return {**changes}

    def apply(self, session: MovesThresholds, before: JsonValue) -> None:
        assert isinstance(before, dict)
        for which, to in before.items():
            session.set_threshold(self.entity, which, to if isinstance(to, int | float) else None)

    def landed(self, session: MovesThresholds, before: JsonValue) -> bool | None:
        assert isinstance(before, dict)
        served = session.thresholds(self.entity)
        return all(_is_served(served.get(which), to) for which, to in before.items())

    def _resolved(self, served: Mapping[str, float]) -> dict[str, float | None]:
        changes = {}
        for which, to in self._changes().items():
            side = sorted((key for key in served if key.startswith(which)), key=served.__getitem__)
            if not side and (to is None or which not in THRESHOLDS):
                has = ", ".join(served) or "none"
                raise Refusal(f"{self.entity!r} has no {which} threshold. It has: {has}")
            changes[side[-1 if which == "upper" else 0] if side else which] = to
        return changes


def _is_served(served: float | None, to: JsonValue) -> bool:
    """A threshold that was an integer stays one."""
    return served == to or (isinstance(served, int) and isinstance(to, float) and served == round(to))
