"""The keys that are read before the rest of a scenario: `include`, `vars`, `matrix` and `tags`."""

import re
import unicodedata
from collections import Counter
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from faultwright.scenario.expectations import Names
from faultwright.syntax.fields import NATIVE, Model, is_null, problem_at
from faultwright.syntax.pasted import refuse_pasted
from faultwright.syntax.plain_text import is_word
from faultwright.wording import clip

MAX_VARIABLES = 64
MAX_VALUE_LENGTH = 1000
MAX_COMBINATIONS = 256
EXTENSION = "x-"
"""The start of a top-level key that only holds YAML anchors."""
VARIABLE_NAME = "[A-Za-z_][A-Za-z0-9_-]{0,63}"


def checked_name(name: str) -> str:
    if not re.fullmatch(VARIABLE_NAME, name):
        raise ValueError(
            f"{clip(name, 80)!r} cannot name a variable. Use up to 64 ASCII letters, digits, '_' and '-', "
            "and start with a letter"
        )
    return name


def checked_value(value: str) -> str:
    if len(value) > MAX_VALUE_LENGTH:
        raise ValueError(f"the value is longer than the limit of {MAX_VALUE_LENGTH:,} characters")
    if re.search("[\0\ud800-\udfff]", value):
        raise ValueError("the value holds a NUL, or bytes that are not UTF-8")
    return value


def checked_tag(tag: str) -> str:
    """A tag that is misread would drop its scenario from a selection, so only a word is one."""
    if not (tag and is_word(tag, also="_-.:/+=")):
        raise ValueError(
            f"{clip(tag, 80)!r} is not a tag. A tag is one word, and several are a list: [nightly, smoke]"
        )
    return unicodedata.normalize("NFC", tag)


def _single(raw: Any) -> Any:
    if is_null(raw):
        raise ValueError('a value is missing here. For empty text, write ""')
    if not isinstance(raw, str):
        raise ValueError("a variable holds one value. For a list or a mapping, use a YAML anchor")
    refuse_pasted(raw)
    return raw


def _optional(raw: Any) -> Any:
    return None if is_null(raw) else raw


def _distinct(values: list[str]) -> list[str]:
    [(commonest, times)] = Counter(values).most_common(1)
    if times > 1:
        raise ValueError(f"{clip(commonest, 80)!r} is listed twice. Keep one")
    return values


_Value = Annotated[str, BeforeValidator(_single), AfterValidator(checked_value)]
_Default = Annotated[_Value | None, BeforeValidator(_optional)]
_Values = Annotated[list[_Value], Field(min_length=1), AfterValidator(_distinct)]


class Preamble(Model):
    include: Annotated[Names, NATIVE] = ()
    vars: Annotated[dict[str, _Default], NATIVE] = {}
    matrix: Annotated[dict[str, _Values], Field(min_length=1), NATIVE] = {}
    tags: Annotated[Names, NATIVE] = ()

    @field_validator("vars", "matrix", mode="before")
    @classmethod
    def _names_fit(cls, raw: Any) -> Any:
        for name in raw if isinstance(raw, dict) else ():
            try:
                checked_name(name)
            except ValueError as error:
                raise problem_at(name, str(error)) from None
        return raw

    @field_validator("tags")
    @classmethod
    def _tags_fit(cls, tags: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(checked_tag, tags))

    @model_validator(mode="after")
    def _declared_once(self) -> Self:
        if both := next((name for name in self.matrix if name in self.vars), None):
            raise problem_at("matrix", f"{both!r} is in both 'vars' and 'matrix'. Keep one")
        return self
