"""What a phase can expect of the substrate itself: of an entity, and of the event log."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from faultwright.plugins.substrate import Presence
from faultwright.syntax.fields import (
    NATIVE_FORMAT,
    Duration,
    Model,
    Name,
    is_null,
    problem_at,
    show_duration,
)
from faultwright.syntax.located_errors import Where
from faultwright.syntax.pasted import folded, refuse_pasted
from faultwright.wording import clip, show_number

MAX_MATCHERS = 200
"""In one list. The same limit applies to the globs of one field."""


def _as_list(raw: Any) -> Any:
    return raw if isinstance(raw, list | tuple) else [raw]


def _refuse_any_blank(raw: Any) -> None:
    for key, value in raw.items() if isinstance(raw, Mapping) else ():
        if is_null(value) or value == []:
            raise problem_at(key, f"{key!r} is empty, so it expects nothing. Fill it in or remove it")


def fits(globs: Iterable[str], text: str) -> bool:
    """Whether a glob matches the whole text, in any case. Brackets are not special, since logs hold them."""
    text = folded(text)
    return any(fnmatchcase(text, folded(each).replace("[", "[[]")) for each in globs)


def _glob(raw: Any) -> Any:
    """A glob that is misread matches nothing, and `none` would then always hold."""
    refuse_pasted(raw)
    if isinstance(raw, str) and re.search(r"[\x00-\x1f\x85\u2028\u2029]", raw := raw.strip()):
        raise ValueError(
            f"{clip(raw, 80)!r} has a control character. For a backslash use single quotes, "
            "and for a tab or a line break write ?"
        )
    return raw


Bound = Annotated[float, Field(allow_inf_nan=False)]


class EntityExpectation(Model):
    shorthand = "state"
    spellings: ClassVar[Mapping[str, str]] = {"min": "at_least", "max": "at_most"}

    state: Presence | None = None
    at_least: Bound | None = None
    at_most: Bound | None = None
    health: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_written(cls, raw: Any, info: ValidationInfo) -> Any:
        if isinstance(raw, Mapping) and (info.context or {}).get("foreign"):
            raise ValueError(f"a bound or a health needs `format: {NATIVE_FORMAT}`. Write the state alone")
        if is_null(raw) or raw == {}:
            raise ValueError("this expects nothing. Give a state, such as 'reading', a bound or a health")
        _refuse_any_blank(raw)
        return raw

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise problem_at("at_least", "the lower bound is above the upper one, so this could never hold")
        if self.bounded and self.state not in (None, "reading"):
            raise problem_at("state", f"what is {self.state} has no reading, so this could never hold")
        return self

    @property
    def bounded(self) -> bool:
        return self.at_least is not None or self.at_most is not None

    @property
    def state_only(self) -> bool:
        return not (self.bounded or self.health)

    @property
    def journal_key(self) -> str:
        """Journals have it, so its spelling must never change."""
        return self._in_words(lambda bound: repr(bound).removesuffix(".0"))

    def __str__(self) -> str:
        return self._in_words(show_number)

    def _in_words(self, spelt: Callable[[float], str]) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        words = (f"{key} {spelt(bound)}" for key, bound in bounds.items() if bound is not None)
        return ", ".join(filter(None, [self.state, *words, self.health and f"health {self.health}"]))


Globs = Annotated[
    tuple[Annotated[Name, BeforeValidator(_glob)], ...],
    Field(max_length=MAX_MATCHERS),
    BeforeValidator(_as_list, json_schema_input_type=str | list[str]),
]


class _Fields(Model):
    """An entry must match every field that is given. Of several globs for a field, it must match one."""

    spellings: ClassVar[Mapping[str, str]] = {"message": "text", "message_id": "id"}

    id: Globs = ()
    severity: Globs = ()
    text: Globs = ()

    @model_validator(mode="before")
    @classmethod
    def _no_blank_key(cls, raw: Any) -> Any:
        if isinstance(raw, str) and not cls.shorthand:
            raise ValueError(
                f"{clip(raw, 80)!r} needs a field. Write {{id: ...}}, {{severity: ...}} or {{text: ...}}"
            )
        if raw == {}:
            raise ValueError("this selects no kind of entry. Give 'id', 'severity' or 'text'")
        _refuse_any_blank(raw)
        return raw

    @property
    def tested(self) -> dict[str, tuple[str, ...]]:
        """The globs of each field that has any."""
        return {field: globs for field in ("id", "severity", "text") if (globs := getattr(self, field))}

    def covers(self, other: "_Fields") -> bool:
        """Whether it surely selects every entry that the other's fields do."""
        return all(
            "*" in globs or (field in other.tested and _folded(other.tested[field]) <= _folded(globs))
            for field, globs in self.tested.items()
        )

    def __str__(self) -> str:
        return " and ".join(f"{field} {' or '.join(globs)}" for field, globs in self.tested.items())


def _folded(globs: tuple[str, ...]) -> set[str]:
    return set(map(folded, globs))


class LogException(_Fields):
    shorthand = "id"


class LogMatcher(_Fields):
    exceptions: Annotated[
        tuple[LogException, ...],
        Field(alias="except", max_length=MAX_MATCHERS),
        BeforeValidator(_as_list, json_schema_input_type=LogException | list[LogException]),
    ] = ()

    @model_validator(mode="after")
    def _leaves_something(self) -> Self:
        if any(each.covers(self) for each in self.exceptions):
            raise problem_at("except", "'except' takes back every entry that is selected. Narrow it")
        return self

    def __str__(self) -> str:
        """As it would follow "an entry"."""
        excepted = ", ".join(map(str, self.exceptions))
        parts = [self.tested and f"with {super().__str__()}", excepted and f"except {excepted}"]
        return ", ".join(part for part in parts if part)


Matchers = Annotated[
    tuple[LogMatcher, ...],
    Field(max_length=MAX_MATCHERS),
    BeforeValidator(_as_list, json_schema_input_type=LogMatcher | list[LogMatcher]),
]


class LogExpectation(Model):
    has: Matchers = ()
    none: Matchers = ()
    within: Duration | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_written(cls, raw: Any) -> Any:
        if isinstance(raw, str | list) and not is_null(raw):
            raise ValueError("'log' takes 'has' or 'none', as in {none: {severity: Critical}}")
        _refuse_any_blank(raw)
        for key in ("except", "id", "severity", "text") if isinstance(raw, Mapping) else ():
            if key in raw:
                raise problem_at(key, f"{key!r} belongs under 'has' or 'none'. Move it there")
        return raw

    @model_validator(mode="after")
    def _can_hold_and_fail(self) -> Self:
        if not (self.has or self.none):
            raise ValueError("this expects nothing of the log. Give 'has' or 'none'")
        if self.within is not None and not self.has:
            raise problem_at("within", "'within' is for 'has'. To watch for longer, give the phase a 'wait'")
        for wanted in self.has:
            if any(each.covers(wanted) and not each.exceptions for each in self.none):
                raise problem_at(
                    "none", f"'none' forbids the entry {wanted} that 'has' needs. Add an 'except' for it"
                )
        return self

    def selectors(self) -> Iterator[tuple[Where, _Fields]]:
        """Every matcher and exception, with its place below `log`."""
        for key, matchers in (("has", self.has), ("none", self.none)):
            for index, matcher in enumerate(matchers):
                yield (key, index), matcher
                yield from (((key, index, "except", at), each) for at, each in enumerate(matcher.exceptions))

    def in_words(self) -> list[str]:
        within = "" if self.within is None else f" within {show_duration(self.within)}"
        return [
            *(f"a log entry {each}{within}" for each in self.has),
            *(f"no log entry {each}" for each in self.none),
        ]
