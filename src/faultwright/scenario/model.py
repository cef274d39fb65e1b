"""A scenario as it is written. What verticals define, such as `setup` and actions, is still raw here."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from faultwright.fields import NATIVE, NATIVE_FORMAT, Duration, Model, Name, problem_at
from faultwright.scenario.document import Document
from faultwright.scenario.expectations import Expect, Names

MAX_PHASES = 10_000
MAX_CAPTURES = 1_000_000

Unanswered = Literal["wait", "incomplete"]


class Phase(Model):
    spellings: ClassVar[Mapping[str, str]] = {"walks": "captures"}

    note: Annotated[str, StringConstraints(max_length=10_000)] | None = None
    action: dict[str, Any] | None = None
    captures: Annotated[int, Field(ge=1, le=MAX_CAPTURES)] | None = None
    expect: Expect | None = None


class RefereeChoice(Model):
    shorthand = "name"

    name: Name
    options: Annotated[dict[str, Any] | None, NATIVE] = None


class RigChoice(Model):
    """One rig by name, or any that has all of these tags."""

    shorthand = "name"

    name: Name | None = None
    tags: Names = ()

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.name) == bool(self.tags):
            raise ValueError("name one rig, or give {tags: [...]}")
        return self

    def __str__(self) -> str:
        return f"rig {self.name!r}" if self.name else f"a rig tagged {', '.join(self.tags)}"


class Scenario(Model):
    spellings: ClassVar[Mapping[str, str]] = {"backend": "substrate", "machine": "setup"}

    format: Literal["faultwright/1", "qa-scenario/2", "qa-scenario/1"]
    name: Annotated[str, StringConstraints(max_length=1000)] | None = None
    substrate: Name
    setup: dict[str, Any] | None = None
    referee: RefereeChoice | None = None
    mode: Name | None = None
    config: Annotated[Names, Field(min_length=1)]
    rig: Annotated[RigChoice | None, NATIVE] = None
    timeout: Annotated[Duration | None, NATIVE] = None
    queue_timeout: Annotated[Duration | None, NATIVE] = None
    decision_timeout: Annotated[Duration, NATIVE] = 3600
    on_unanswered: Annotated[Unanswered | None, NATIVE] = None
    phases: Annotated[list[Phase], Field(min_length=1, max_length=MAX_PHASES)]

    @model_validator(mode="after")
    def _can_prove_something(self) -> Self:
        if self.referee is None and self.format != "qa-scenario/1":
            raise problem_at("format", f"'referee' is missing. {self.format} names the program to grade")
        if not any(phase.expect for phase in self.phases):
            raise problem_at("phases", "no phase has an 'expect', so the scenario asserts nothing")
        return self

    @property
    def native(self) -> bool:
        return self.format == NATIVE_FORMAT

    @classmethod
    def of(cls, document: Document) -> Self:
        raw = document.root.data()
        foreign = isinstance(raw, dict) and str(raw.get("format")).startswith("qa-scenario/")
        return document.validate(cls, raw, (), {"foreign": foreign})
