"""A sweep, as it is written: which entities meet which faults, and what counts as a pass."""

import hashlib
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from faultwright.plugins.substrate import Entity
from faultwright.scenario.expectations import Names, refuse_misplaced
from faultwright.syntax.fields import Duration, Model, Name, is_null


def matches(pattern: str, *names: str | None) -> bool:
    """A glob match, except that a name with brackets or stars still matches itself."""
    return any(name == pattern or fnmatchcase(name, pattern) for name in names if name)


class Sample(Model):
    shorthand = "size"
    spellings: ClassVar[Mapping[str, str]] = {"count": "size"}

    size: Annotated[int, Field(ge=1)]
    seed: str | None = None


class KnownMiss(Model):
    shorthand = "entity"

    entity: Name
    fault: Name | None = None


def _one_or_more(raw: Any) -> Any:
    return [] if is_null(raw) else [raw] if isinstance(raw, str | Mapping) else raw


def _faults(raw: Any) -> Any:
    listed = _one_or_more(raw)
    if not isinstance(listed, list):
        return raw
    named: list[Any] = [{fault: {}} if isinstance(fault, str) else fault for fault in listed]
    return [
        {verb: {} if is_null(given) else given for verb, given in fault.items()}
        if isinstance(fault, Mapping)
        else fault
        for fault in named
    ]


def _share(raw: Any) -> Any:
    text = str(raw).strip()
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = -1
    if not 0 < share <= 1:
        raise ValueError(f"{text[:40]!r} is not a share above 0% and up to 100%. Write it like 90% or 0.9")
    return share


_Fault = Annotated[dict[str, dict[str, Any]], Field(min_length=1, max_length=1)]


class Sweep(Model):
    spellings: ClassVar[Mapping[str, str]] = {"min_caught": "minimum", "sensors": "entities"}

    entities: Annotated[Names, Field(min_length=1)] = ("*",)
    exclude: Names = ()
    parts: bool | None = None
    """Whether parts get cases too. Left out, they do only where the sweep has something meant for them."""
    sample: Sample | None = None
    seed: str = "0"
    faults: Annotated[
        list[_Fault],
        Field(min_length=1, max_length=50),
        BeforeValidator(_faults, json_schema_input_type=str | list[str | dict[str, Any]]),
    ]
    captures: Annotated[int, Field(ge=1, le=1000)] | None = None
    baseline_captures: Annotated[int, Field(ge=1, le=1000)] | None = None
    minimum: Annotated[float, BeforeValidator(_share, json_schema_input_type=str | float)] | None = None
    within: Duration | None = None
    """In virtual time: a fault that is detected later than this is missed."""
    known_misses: Annotated[
        list[KnownMiss], BeforeValidator(_one_or_more, json_schema_input_type=str | list[KnownMiss])
    ] = []

    @model_validator(mode="before")
    @classmethod
    def _no_stray_key(cls, raw: Any) -> Any:
        refuse_misplaced(raw, ("arms", "gate", "window", "on_mismatch"), "the scenario, beside 'sweep'")
        return raw

    @model_validator(mode="after")
    def _one_seed(self) -> Self:
        if self.sample and self.sample.seed is not None and "seed" in self.model_fields_set:
            raise ValueError("'seed' is given twice. Keep one")
        return self

    def chooses(self, *names: str | None) -> bool:
        wanted = any(matches(pattern, *names) for pattern in self.entities)
        return wanted and not any(matches(pattern, *names) for pattern in self.exclude)

    def chosen(self, entities: Sequence[Entity], *, with_parts: bool) -> list[Entity]:
        """Without `with_parts`, a pattern reaches parts and aliases only if it matches nothing else."""

        def matched(patterns: Sequence[str]) -> set[int]:
            found: set[int] = set()
            for pattern in patterns:
                plain = {
                    at
                    for at, each in enumerate(entities)
                    if not (with_parts or each.part) and matches(pattern, each.name, each.address)
                }
                found |= plain or {
                    at
                    for at, each in enumerate(entities)
                    if matches(pattern, each.name, each.address, *each.aliases)
                }
            return found

        kept = (entities[at] for at in sorted(matched(self.entities) - matched(self.exclude)))
        return [each for each in kept if not (each.part and self.parts is False)]

    def sampled(self, names: Sequence[str]) -> set[str]:
        """Names are ranked by a seeded hash, so neither their order nor Python's version matters."""
        if self.sample is None:
            return set(names)
        seed = self.seed if self.sample.seed is None else self.sample.seed
        drawn = sorted(set(names), key=lambda name: hashlib.sha256(f"{seed}\0{name}".encode()).digest())
        return set(drawn[: self.sample.size])

    def knows_miss(self, fault: str, *names: str | None) -> bool:
        return any(each.fault in (None, fault) and matches(each.entity, *names) for each in self.known_misses)
