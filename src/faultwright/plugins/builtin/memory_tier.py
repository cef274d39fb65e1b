"""The `memory` tier: entities in a dictionary, shown to the referee as a `qa-memory/1` file."""

import copy
import json
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import ConfigDict, Field, JsonValue, model_validator

from faultwright.plugins.applied_faults import savepoint
from faultwright.plugins.builtin.verbs import Disable, Fail, Remove, Set
from faultwright.plugins.substrate import Applied, Context, Endpoint, Entity, Session, Tier, Verb
from faultwright.syntax.fields import HOST_ONLY, Model, Name, Value, problem_at

_READS = ("entities", "observe", "require", "record")
_WRITES = ("restore", "remove", "disable", "set_value", "fail")


class MemoryEntity(Model):
    """Keys beyond `name` and `value` ride along into the snapshot, for the referee to read."""

    model_config = ConfigDict(extra="allow")
    shorthand = "name"
    spellings: ClassVar[Mapping[str, str]] = {"reading": "value"}

    __pydantic_extra__: dict[str, Value]
    name: Name
    value: Value = 1.0

    @model_validator(mode="after")
    def _no_misspelt_value(self) -> Self:
        if "value" not in self.model_fields_set:
            for key in self.__pydantic_extra__:
                for meant in ("value", "reading"):
                    if _resembles(key.casefold(), meant):
                        raise problem_at(
                            key, f"unknown key {key!r}. Did you mean {meant!r}? If not, give 'value' as well"
                        )
        return self


def _resembles(key: str, word: str) -> bool:
    """The same letters in another order, or about one letter off."""
    return sorted(key) == sorted(word) or SequenceMatcher(None, key[:20], word).ratio() >= 0.8


class MemorySetup(Model):
    spellings: ClassVar[Mapping[str, str]] = {"sensors": "entities"}

    entities: Annotated[list[MemoryEntity], Field(min_length=1)]
    state_file: Annotated[Path | None, HOST_ONLY] = None

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        for name, times in Counter(entity.name for entity in self.entities).items():
            if times > 1:
                raise problem_at("entities", f"{times} entities are named {name!r}. Give each its own name")
        return self


class MemorySession(Session[MemorySetup]):
    """Subclass it for a tier with verbs of its own; they work on `record(name)`."""

    _in_order = True

    def __init__(self, setup: MemorySetup, context: Context) -> None:
        super().__init__(setup, context)
        self.restore(())

    def restore(self, faults: Sequence[Applied]) -> None:
        self._errors: dict[str, JsonValue] = {}
        self._records: dict[str, dict[str, JsonValue]] = {
            entity.name: copy.deepcopy({**entity.__pydantic_extra__, "value": entity.value})
            for entity in self.setup.entities
        }

    def endpoint(self, capture: int) -> Endpoint:
        path = self.setup.state_file or self.context.folder / "snapshot.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(self.snapshot(), indent=1), encoding="utf-8")
        return Endpoint(str(path.absolute()))

    def snapshot(self) -> Mapping[str, object]:
        """What the referee would be shown now."""
        return {"format": "qa-memory/1", "entities": self._ordered(), "errors": self._errors}

    def entities(self) -> Sequence[Entity]:
        return [_entity(name, record) for name, record in self._ordered().items()]

    def observe(self, name: str) -> Entity:
        if type(self).entities is not MemorySession.entities:
            return super().observe(name)
        return _entity(name, self._records[name]) if name in self._records else Entity(name, "absent")

    def savepoints_for(self, fault: Verb[Any]) -> Mapping[Hashable, Callable[[], None]] | None:
        if self._has_own_ways or type(fault) not in (Remove, Disable, Set, Fail):
            return None
        if isinstance(fault, Fail):
            # The errors are one part, because the snapshot lists them in the order in which they came.
            return {("errors",): savepoint(self._errors, fault.region)}
        records = {name: self._records[name] for name in fault.targets() if name in self._records}
        return {name: partial(self._put_back, name, each, each["value"]) for name, each in records.items()}

    def record(self, entity: str) -> dict[str, JsonValue]:
        """The entity's live record, as it goes into the snapshot."""
        return self._records[self.require(entity).name]

    def remove(self, entity: str) -> None:
        del self._records[self.require(entity).name]

    def disable(self, entity: str) -> None:
        self.set_value(entity, None)

    def check_value(self, entity: str, value: JsonValue) -> None:
        """Any value will do."""

    def set_value(self, entity: str, value: JsonValue) -> None:
        self.record(entity)["value"] = value

    def holds(self, entity: str, value: JsonValue) -> bool:
        # Compared as text, so that NaN equals itself.
        return entity in self._records and json.dumps(self._records[entity]["value"]) == json.dumps(value)

    def check_failure(self, region: str, status: JsonValue) -> None:
        """Regions mean something only to the referee, which finds them under `errors`."""

    def fail(self, region: str, status: JsonValue) -> None:
        self._errors[region] = status

    def failing(self, region: str, status: JsonValue) -> bool:
        return region in self._errors and self._errors[region] == status

    @cached_property
    def _has_own_ways(self) -> bool:
        """A subclass that replaces one of these methods may keep state that no savepoint covers."""
        own = type(self)
        return any(getattr(own, name) is not getattr(MemorySession, name) for name in (*_READS, *_WRITES))

    def _put_back(self, name: str, record: dict[str, JsonValue], value: JsonValue) -> None:
        self._in_order &= name in self._records
        self._records[name], record["value"] = record, value

    def _ordered(self) -> dict[str, dict[str, JsonValue]]:
        """An entity that was put back returns to its place in the setup."""
        if not self._in_order:
            listed = (each.name for each in self.setup.entities if each.name in self._records)
            self._records, self._in_order = (
                {name: self._records[name] for name in listed} | self._records,
                True,
            )
        return self._records


def _entity(name: str, record: Mapping[str, JsonValue]) -> Entity:
    value, health = record["value"], record.get("health")
    return Entity(
        name,
        "disabled" if value is None else "reading",
        value,
        health=health if isinstance(health, str) else None,
    )


MEMORY = Tier(
    name="memory",
    summary="Entities in a dictionary, written to a snapshot file before each capture",
    setup=MemorySetup,
    session=MemorySession,
    state="process",
    self_contained=True,
)
