"""What a phase can expect, as it is written. An expectation that could never fail is refused."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from faultwright.scenario.substrate_expectations import EntityExpectation, LogExpectation
from faultwright.syntax.fields import (
    NATIVE,
    Count,
    Duration,
    Model,
    Name,
    Plain,
    is_null,
    parse_duration,
    problem_at,
    show_duration,
)
from faultwright.syntax.located_errors import Where
from faultwright.wording import clip, listing


def _listed(raw: Any) -> Any:
    if is_null(raw):
        return []
    return [raw] if isinstance(raw, str) else raw


Names = Annotated[tuple[Name, ...], BeforeValidator(_listed, json_schema_input_type=str | list[str])]


class _Subjects(Model):
    names: Names = ()
    not_names: Names = ()

    @model_validator(mode="after")
    def _can_hold_and_fail(self) -> Self:
        if both := [name for name in self.names if name in self.not_names]:
            raise problem_at("not_names", f"{both[0]!r} is in both 'names' and 'not_names'. Keep one")
        if not any(value for _, value in self):
            raise ValueError(f"this expects nothing. Give one of: {', '.join(type(self).model_fields)}")
        return self


class Findings(_Subjects):
    """`text` and `kind` select findings; the names are then looked for among those."""

    text: Name | None = None
    kind: Annotated[Name | None, NATIVE] = None
    only: Annotated[bool, NATIVE] = False

    @property
    def positive(self) -> bool:
        """Whether it needs a finding to hold."""
        return bool(self.names or self.text or self.kind)


class Declines(_Subjects):
    reason: Name | None = None

    @property
    def positive(self) -> bool:
        return bool(self.names or self.reason)


class Checked(Model):
    shorthand = "exact"

    exact: Count | None = None
    at_least: Count | None = None

    @model_validator(mode="after")
    def _can_hold_and_fail(self) -> Self:
        if self.exact is None and not self.at_least:
            raise ValueError("'checked' needs 'exact', or an 'at_least' of 1 or more: this could never fail")
        if self.exact is not None and self.exact < (self.at_least or 0):
            raise problem_at("at_least", "'at_least' is more than 'exact', so this could never hold")
        return self


class Outages(Model):
    """How many of a phase's captures may be partial, and for how long at a stretch."""

    shorthand = "at_most"
    spellings: ClassVar[Mapping[str, str]] = {"max": "at_most"}

    at_most: Count | None = None
    longest: Duration | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.at_most is None and self.longest is None:
            raise ValueError("'outages' needs 'at_most' or 'longest'")
        return self


def _refuse_blanks(raw: Any, keys: Iterable[str]) -> None:
    """Refuse a key with nothing under it, which looks like an expectation and would be ignored."""
    for key in keys if isinstance(raw, Mapping) else ():
        if isinstance(raw.get(key), Plain) and is_null(raw[key]):
            raise problem_at(key, f"{key!r} is empty, so it expects nothing. Fill it in or remove it")


def refuse_misplaced(raw: Any, keys: Iterable[str], home: str) -> None:
    for key in keys if isinstance(raw, Mapping) else ():
        if key in raw:
            raise problem_at(key, f"{key!r} belongs under {home}. Move it there")


_Time = Annotated[str, StringConstraints(pattern=r"[smhd] ?$")]

_FLAT = {"finding": "text", "names": "names", "not_names": "not_names"}


class RefereeExpectation(Model):
    exit: Annotated[int, Field(ge=0, le=2)] | None = None
    findings: Findings | None = None
    declines: Declines | None = None
    checked: Checked | None = None
    within: Annotated[Annotated[int, Field(ge=1)] | _Time | None, NATIVE] = None
    throughout: Annotated[bool, NATIVE] = False
    outages: Annotated[Outages | None, NATIVE] = None
    baseline: Annotated[bool | None, NATIVE] = None
    finding: Name | None = Field(None, exclude=True)
    names: Names = Field((), exclude=True)
    not_names: Names = Field((), exclude=True)
    """Format 1 writes these three beside `exit`. They are moved into `findings`."""

    @model_validator(mode="before")
    @classmethod
    def _nest(cls, raw: Any) -> Any:
        if not isinstance(raw, Mapping):
            return raw
        _refuse_blanks(raw, ("findings", "declines", "checked"))
        refuse_misplaced(raw, ("kind", "only"), "'findings'")
        refuse_misplaced(raw, ("window", "captures", "interval", "duration"), "the phase")
        if isinstance(within := raw.get("within"), str) and within[-1:].isalpha() and not is_null(within):
            try:
                parse_duration(within)
            except ValueError as error:
                raise problem_at("within", str(error)) from None
        flat = {_FLAT[key]: raw[key] for key in _FLAT if raw.get(key) != [] and not is_null(raw.get(key))}
        if not flat:
            return raw
        if not is_null(raw.get("findings")):
            key = next(key for key in _FLAT if key in raw)
            raise problem_at(key, f"{key!r} and 'findings' are two spellings of one thing. Keep 'findings'")
        return {key: value for key, value in raw.items() if key not in _FLAT} | {"findings": flat}

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if self.exit is None and not (self.findings or self.declines or self.checked):
            raise ValueError("this expects nothing of the referee. Give exit, findings, declines or checked")
        if self.outages and self.exit == 2:
            raise problem_at("outages", "a phase that expects exit 2 expects an outage. Remove 'outages'")
        return self

    @property
    def within_captures(self) -> int | None:
        return self.within if isinstance(self.within, int) else None

    @property
    def within_seconds(self) -> float | None:
        return parse_duration(self.within) if isinstance(self.within, str) else None

    def names_used(self) -> list[str]:
        return [
            name for part in (self.findings, self.declines) if part for name in (*part.names, *part.not_names)
        ]

    @property
    def positive(self) -> bool:
        """Whether it needs the referee to report something."""
        return self.exit in (1, 2) or bool(self.findings and self.findings.positive)


class Expect(Model):
    spellings: ClassVar[Mapping[str, str]] = {"audit": "referee", "firmware": "substrate"}

    referee: RefereeExpectation | None = None
    substrate: Annotated[dict[Name, EntityExpectation], Field(min_length=1)] | None = None
    log: Annotated[LogExpectation | None, NATIVE] = None
    ready_within: Annotated[Duration | None, NATIVE] = None
    arms: Annotated[dict[str, RefereeExpectation] | None, NATIVE] = None
    """An arm that is named here gets this expectation in place of `referee`."""

    @model_validator(mode="before")
    @classmethod
    def _no_blank_block(cls, raw: Any) -> Any:
        _refuse_blanks(raw, (*cls.model_fields, *cls.spellings))
        refuse_misplaced(raw, ("within", "throughout", "outages", "baseline"), "'referee'")
        refuse_misplaced(raw, ("has", "none"), "'log'")
        return raw

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not (self.referee or self.arms or self.substrate or self.log) and self.ready_within is None:
            raise ValueError(
                "this expects nothing. Give 'referee', 'substrate' or 'log', or leave 'expect' out"
            )
        return self

    def of(self, arm: str) -> RefereeExpectation | None:
        return (self.arms or {}).get(arm, self.referee)

    def of_referees(self) -> Iterator[tuple[Where, RefereeExpectation]]:
        """Each expectation of a referee, with its place below `expect`."""
        if self.referee:
            yield ("referee",), self.referee
        for arm, expected in (self.arms or {}).items():
            yield ("arms", arm), expected

    def in_words(self) -> list[str]:
        """A line for each thing that it expects, in the scenario's own terms."""
        lines = [
            clip(f"{f'[{where[1]}] ' if where[0] == 'arms' else ''}{key} {_words(value)}", 300)
            for where, expected in self.of_referees()
            for key, value in expected.model_dump(exclude_defaults=True).items()
        ]
        lines += [clip(f"{name} {state}", 300) for name, state in (self.substrate or {}).items()]
        lines += [clip(line, 300) for line in (self.log.in_words() if self.log else ())]
        timed = [] if self.ready_within is None else [f"back within {show_duration(self.ready_within)}"]
        return [*lines[:30], *timed]

    def live_only(self) -> list[str]:
        """What needs the substrate itself, and so cannot be evaluated from stored captures."""
        timed = ["ready_within"] if self.ready_within is not None else []
        return [
            *(f"substrate {name}" for name in self.substrate or ()),
            *timed,
            *(["log"] if self.log else []),
        ]

    def subjects(self) -> Iterator[tuple[Where, str]]:
        """Every name that it uses, with its place below `expect`."""
        for name in self.substrate or ():
            yield ("substrate", name), name
        for where, expected in self.of_referees():
            for key, part in (("findings", expected.findings), ("declines", expected.declines)):
                for side, names in (("names", part.names), ("not_names", part.not_names)) if part else ():
                    for index, name in enumerate(names):
                        yield (*where, key, side, index), name


def _words(value: object) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key} {_words(item)}" for key, item in value.items())
    return (
        listing(value)
        if isinstance(value, tuple)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )
