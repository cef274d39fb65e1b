"""A scenario as it is written. What verticals define, such as `setup` and actions, is still raw here."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from faultwright.scenario.expectations import Expect, Names, refuse_misplaced
from faultwright.scenario.sweep import Sweep
from faultwright.scenario.template.preamble import Preamble
from faultwright.syntax.fields import HOST_ONLY, NATIVE, NATIVE_FORMAT, Duration, Model, Name, problem_at
from faultwright.syntax.located_errors import Document

MAX_PHASES = 10_000
MAX_PLANNED_PHASES = 100_000
"""Counted with every `repeat` unrolled."""
MAX_CAPTURES = 1_000_000
MAX_ACTIONS = 64
"""In one phase."""
DEFAULT_WINDOW = 100

Unanswered = Literal["wait", "incomplete"]
OnMismatch = Literal["continue", "stop", "ask"]


_NEED_REFEREE = ("sweep", "mode", "gate", "baseline", "window", "guard")


def needs_referee(key: str) -> str:
    return f"{key!r} is about a referee, and 'referee' is missing. Name one at the top, or remove {key!r}"


def _window(raw: Any) -> Any:
    if isinstance(raw, str) and raw.isalpha() and raw != "all":
        raise ValueError(f"'window' is a number of captures, or 'all', not {raw[:40]!r}")
    return MAX_CAPTURES if raw == "all" else raw


Captures = Annotated[int, Field(ge=1, le=MAX_CAPTURES)]
Window = Annotated[Captures, BeforeValidator(_window, json_schema_input_type=int | Literal["all"])]


_LAZY = ConfigDict(defer_build=True)
_ONE_ACTION = TypeAdapter(dict[str, Any], config=_LAZY)
_ACTIONS = TypeAdapter[list[dict[str, Any]]](
    Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_ACTIONS)], config=_LAZY
)


class Phase(Model):
    """Actions, then captures, then expectations. With `phases` it is a group, to be repeated."""

    spellings: ClassVar[Mapping[str, str]] = {"walks": "captures"}

    note: Annotated[str, StringConstraints(max_length=10_000)] | None = None
    action: dict[str, Any] | list[dict[str, Any]] | None = None
    wait: Annotated[Duration, NATIVE] = 0
    captures: Captures | None = None
    interval: Annotated[Duration | None, NATIVE] = None
    duration: Annotated[Duration | None, NATIVE] = None
    window: Annotated[Window | None, NATIVE] = None
    baseline: Annotated[bool, NATIVE] = False
    expect: Expect | None = None
    repeat: Annotated[int, Field(ge=1, le=MAX_PLANNED_PHASES), NATIVE] = 1
    phases: Annotated[list["Phase"] | None, Field(min_length=1), NATIVE] = None

    @field_validator("action", mode="before")
    @classmethod
    def _one_shape(cls, raw: Any, info: ValidationInfo) -> Any:
        """It is read only as what it looks like, so that a mistake is reported once."""
        if not isinstance(raw, list):
            return raw if raw is None else _ONE_ACTION.validate_python(raw)
        if (info.context or {}).get("foreign"):
            raise ValueError(f"a list of actions needs `format: {NATIVE_FORMAT}`")
        if any("wait" in each for each in _ACTIONS.validate_python(raw)):
            raise ValueError("a list of actions cannot hold 'wait'. To pause between two, use two phases")
        return raw

    @model_validator(mode="before")
    @classmethod
    def _wait_as_action(cls, raw: Any) -> Any:
        action = raw.get("action") if isinstance(raw, Mapping) else None
        if isinstance(action, Mapping) and list(action) == ["wait"] and "wait" not in raw:
            return {**{key: value for key, value in raw.items() if key != "action"}, **action}
        return raw

    @model_validator(mode="before")
    @classmethod
    def _no_stray_key(cls, raw: Any) -> Any:
        refuse_misplaced(raw, ("within", "throughout", "outages"), "'expect: referee'")
        return raw

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        if self.phases and (own := sorted(self.model_fields_set - {"note", "repeat", "phases"})):
            raise problem_at(
                own[0], f"a group has only 'note', 'repeat' and 'phases'. Move {own[0]!r} into it"
            )
        if self.duration is not None:
            if self.interval is not None and self.captures:
                raise problem_at(
                    "duration", "give two of 'captures', 'interval' and 'duration', not all three"
                )
            if not self.interval and (self.captures or 1) < 2:
                raise problem_at("duration", "'duration' needs an 'interval', or 2 or more 'captures'")
            if self.interval and self.interval > self.duration:
                raise problem_at("interval", "'interval' is longer than 'duration'")
        return self

    def actions(self) -> list[dict[str, Any]]:
        return [self.action] if isinstance(self.action, dict) else self.action or []

    def written(self) -> Iterator["Phase"]:
        """This phase or, for a group, the phases in it. A repeated phase comes once."""
        for phase in self.phases or ():
            yield from phase.written()
        if not self.phases:
            yield self


class RefereeChoice(Model):
    shorthand = "name"

    name: Name
    options: Annotated[dict[str, Any] | None, NATIVE] = None


class ArmChoice(Model):
    """What it leaves out is as in the scenario."""

    shorthand = "mode"

    name: Annotated[str, StringConstraints(min_length=1, max_length=60)] | None = None
    referee: RefereeChoice | None = None
    mode: Name | None = None
    options: dict[str, Any] | None = None
    config: Annotated[Names, Field(min_length=1)] | None = None
    executable: Annotated[str | None, HOST_ONLY] = None


def _named_arms(raw: Any, info: ValidationInfo) -> Any:
    """Each arm is validated under its name, so that a mistake is reported at its own line."""
    if not isinstance(raw, Mapping):
        return raw
    named = {
        name: {"name": name, **(arm if isinstance(arm, Mapping) else {"mode": arm})}
        for name, arm in raw.items()
    }
    return list(TypeAdapter(dict[str, ArmChoice]).validate_python(named, context=info.context).values())


Arms = Annotated[
    list[ArmChoice],
    Field(min_length=1, max_length=8),
    BeforeValidator(_named_arms, json_schema_input_type=list[ArmChoice] | dict[str, ArmChoice]),
]


class Anchors(Model):
    """A substrate that is known to be clean, and a fault that makes it known to be faulty."""

    substrate: Name | None = None
    setup: dict[str, Any] | None = None
    config: Annotated[Names, Field(min_length=1)] | None = None
    fault: Annotated[dict[str, Any], Field(min_length=1, max_length=1)]
    captures: Annotated[int, Field(ge=1, le=100)] = 1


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


class Scenario(Preamble):
    spellings: ClassVar[Mapping[str, str]] = {"backend": "substrate", "machine": "setup"}

    format: Literal["faultwright/1", "qa-scenario/2", "qa-scenario/1"]
    name: Annotated[str, StringConstraints(max_length=1000)] | None = None
    substrate: Name
    setup: dict[str, Any] | None = None
    referee: RefereeChoice | None = None
    mode: Name | None = None
    config: Annotated[Names, Field(min_length=1)] = ()
    rig: Annotated[RigChoice | None, NATIVE] = None
    timeout: Annotated[Duration | None, NATIVE] = None
    queue_timeout: Annotated[Duration | None, NATIVE] = None
    decision_timeout: Annotated[Duration, NATIVE] = 3600
    on_unanswered: Annotated[Unanswered | None, NATIVE] = None
    on_mismatch: Annotated[OnMismatch, NATIVE] = "continue"
    window: Annotated[Window | None, NATIVE] = None
    baseline: Annotated[bool, NATIVE] = False
    arms: Annotated[Arms | None, NATIVE] = None
    gate: Annotated[Anchors | bool | None, NATIVE] = None
    guard: Annotated[Names, NATIVE, HOST_ONLY] = ()
    phases: Annotated[list[Phase], Field(min_length=1, max_length=MAX_PHASES)] = []
    sweep: Annotated[Sweep | None, NATIVE] = None

    @model_validator(mode="before")
    @classmethod
    def _no_stray_key(cls, raw: Any) -> Any:
        refuse_misplaced(raw, ("wait", "captures", "interval", "duration", "repeat"), "a phase")
        if isinstance(raw, Mapping) and raw.get("baseline") == "last-passed":
            raise problem_at("baseline", "an earlier run is named at the start: run --baseline last-passed")
        if isinstance(raw, Mapping) and "format" not in raw and all(map(cls.knows, raw)):
            raise ValueError(
                f"'format' is missing. Start a scenario with `format: {NATIVE_FORMAT}`. "
                "A file of shared keys is skipped only if a scenario includes it"
            )
        return raw

    @field_validator("gate", mode="before")
    @classmethod
    def _one_reading(cls, raw: Any, info: ValidationInfo) -> Any:
        """A mapping is read only as anchors, or a mistake in it would also be reported as a bad boolean."""
        if isinstance(raw, Mapping):
            return Anchors.model_validate(raw, context=info.context)
        return raw if raw is None else TypeAdapter(bool).validate_python(raw)

    @model_validator(mode="after")
    def _can_prove_something(self) -> Self:
        if not (self.config or self.native):
            raise problem_at("config", "'config' is missing")
        named = self.referee or (self.arms and all(arm.referee for arm in self.arms))
        if not self.refereed:
            if key := next((key for key in _NEED_REFEREE if getattr(self, key)), None):
                raise problem_at(key, needs_referee(key))
        elif not named and self.format != "qa-scenario/1":
            raise problem_at("format", f"'referee' is missing. {self.format} names the program to grade")
        if self.sweep and self.phases:
            raise problem_at("sweep", "a sweep stands in place of 'phases'. Keep one")
        if not (self.sweep or self.phases):
            raise problem_at("phases", "'phases' is missing")
        if not (self.sweep or any(phase.expect for phase in self.written())):
            raise problem_at("phases", "no phase has an 'expect', so the scenario asserts nothing")
        return self

    def written(self) -> Iterator[Phase]:
        return (each for phase in self.phases for each in phase.written())

    def referees(self) -> list[str]:
        """The referees that it names. The first one takes the captures."""
        choices = [arm.referee or self.referee for arm in self.arms] if self.arms else [self.referee]
        return list(dict.fromkeys(choice.name for choice in choices if choice))

    def verbs(self) -> set[str]:
        swept = {verb for fault in self.sweep.faults for verb in fault} if self.sweep else set()
        return swept | {verb for phase in self.written() for each in phase.actions() for verb in each}

    @property
    def refereed(self) -> bool:
        """False for a scenario that expects only of the substrate itself."""
        return bool(self.referee or self.arms or not self.native)

    @property
    def native(self) -> bool:
        return self.format == NATIVE_FORMAT

    @classmethod
    def of(cls, document: Document, *, trusted: bool = True) -> Self:
        raw = document.root.data()
        foreign = isinstance(raw, dict) and str(raw.get("format")).startswith("qa-scenario/")
        return document.validate(cls, raw, (), {"foreign": foreign, "untrusted": not trusted})
