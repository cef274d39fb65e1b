"""The base model and field types for what users write: scenarios, setups and inventories.

The YAML reader leaves every unquoted scalar as text, and the field's type decides what it means.
A `str` field therefore gets `NO`, `1e3` or `007` exactly as typed.
"""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, ClassVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError

from faultwright.wording import suggest


class Plain(str):
    """An unquoted YAML scalar. The field that receives it decides its type."""

    __slots__ = ()


def _spellings(*words: str) -> frozenset[str]:
    return frozenset(form for word in words for form in (word, word.title(), word.upper()))


_NULL = _spellings("", "~", "null")
_TRUE = _spellings("true", "yes", "on")
_FALSE = _spellings("false", "no", "off")
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9_]{0,99}|0x_{0,9}[0-9a-fA-F][0-9a-fA-F_]{0,99})")
_DECIMAL = re.compile(r"[-+]?([0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?")
_SPECIAL = {".nan": math.nan, ".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf}


def is_null(raw: object) -> bool:
    """Whether the user wrote nothing, `~` or `null`."""
    return raw is None or (isinstance(raw, Plain) and raw in _NULL)


def _typed(raw: Any) -> Any:
    """What a YAML 1.1 reader makes of `raw`, except that `007` and dates stay text."""
    if isinstance(raw, Mapping):
        return {str(key): _typed(item) for key, item in raw.items()}
    if isinstance(raw, list):
        return [_typed(item) for item in raw]
    if not isinstance(raw, Plain):
        return raw
    if raw in _NULL:
        return None
    if raw in _TRUE or raw in _FALSE:
        return raw in _TRUE
    if _INTEGER.fullmatch(raw):
        return int(raw.replace("_", ""), 0)
    if _DECIMAL.fullmatch(raw):
        return float(raw.replace("_", ""))
    return _SPECIAL.get(raw.lower(), str(raw))


def is_text(raw: str) -> bool:
    """Whether even a field that takes anything reads this scalar as text."""
    return isinstance(_typed(raw), str)


def _number(raw: Any) -> Any:
    return _SPECIAL.get(raw.lower(), raw) if isinstance(raw, Plain) else raw


_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d+(?:\.\d+)?) ?(ms|s|m|h|d) ?"
_LONGEST = 3660 * _UNITS["d"]


def parse_duration(raw: object) -> float:
    """Seconds, from a number of them or from text such as `90s` or `1h30m`."""
    text = f"{Decimal(str(raw)):f}" if isinstance(raw, float) else str(raw).strip()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        seconds = float(text)
    elif re.fullmatch(f"(?:{_SPAN})+", text):
        seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_SPAN, text))
    else:
        raise ValueError(f"{text[:40]!r} is not a duration. Write it like 500ms, 30s, 5m, 1h30m or 2d")
    if seconds > _LONGEST:
        raise ValueError(f"{text[:40]!r} is more than ten years")
    return seconds


def show_duration(seconds: float) -> str:
    """The inverse of `parse_duration`, rounded for reading."""
    if seconds < 60:
        return format(Decimal(f"{seconds:.3g}"), "f") + "s"
    rest, parts = round(seconds), []
    for unit in "dhms":
        amount, rest = divmod(rest, int(_UNITS[unit]))
        if amount:
            parts.append(f"{amount}{unit}")
    return "".join(parts)


def _located(path: Path, info: ValidationInfo) -> Path:
    locate = (info.context or {}).get("locate")
    return Path(locate(str(path))) if locate else path


def _on_host(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("base", ""), path).absolute()


def _not_blank(name: str) -> str:
    if not name.strip():
        raise ValueError("a name cannot be empty")
    return name


Name = Annotated[str, StringConstraints(max_length=1000), AfterValidator(_not_blank)]
"""The name of an entity or subject, exactly as typed."""

Number = Annotated[float, BeforeValidator(_number)]
"""A number, `.nan` and `.inf` included."""

Value = Annotated[JsonValue, BeforeValidator(_typed)]
"""Anything: a number, a boolean, null, text, or lists and mappings of them."""

Duration = Annotated[float, BeforeValidator(parse_duration), WithJsonSchema({"type": ["string", "number"]})]
"""Seconds, written as `30s` or `1h30m`."""

InputPath = Annotated[Path, AfterValidator(_located)]
"""A file or folder named relative to the scenario. It is sent to the lab host with the scenario."""

HostPath = Annotated[Path, AfterValidator(_on_host)]
"""A path on the lab host, relative to the inventory or, in a local run, to the working folder."""


class _HostOnly:
    pass


HOST_ONLY = _HostOnly()
"""Marks an address, a credential or a path on the lab host: `Annotated[str | None, HOST_ONLY]`.

A scenario may set such a field in a local run. On a service the value must come from the inventory,
and a scenario that sets it is refused. A mark inside a union or a container applies to the whole key.
"""


class _Native:
    pass


NATIVE = _Native()
"""Marks a scenario key that qa-orchestrator's formats lack."""

NATIVE_FORMAT = "faultwright/1"

Count = Annotated[int, Field(ge=0)]


def problem_at(key: str | int, message: str) -> PydanticCustomError:
    """An error for a model validator to raise, which points at one of the model's keys."""
    return PydanticCustomError("at_key", "{message}", {"key": key, "message": message})


@cache
def _marked(model: type[BaseModel], key: str, mark: object) -> bool:
    """Whether the mark is anywhere in the key's type. A nested model checks its own keys."""
    field = next(field for name, field in model.model_fields.items() if key == (field.alias or name))
    parts: list[object] = [field.annotation, *field.metadata]
    for part in parts:
        # A type alias keeps its meaning in `__value__`, and may refer to itself.
        inner = (*get_args(part), getattr(part, "__value__", None))
        parts += [each for each in inner if not any(each is seen for seen in parts)]
    return any(part is mark for part in parts)


class Model(BaseModel):
    """A frozen model that refuses unknown keys, and accepts the aliases in `spellings`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, ser_json_inf_nan="constants")

    spellings: ClassVar[Mapping[str, str]] = {}
    """Maps each alias to the key that it stands for. Writing both is refused."""

    shorthand: ClassVar[str | None] = None
    """The key that a bare value stands for: `remove: FAN3` for `remove: {entity: FAN3}`."""

    @classmethod
    def knows(cls, key: str) -> bool:
        """Whether the model has this key, in any spelling."""
        return key in cls.spellings or any(key == (f.alias or name) for name, f in cls.model_fields.items())

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, raw: Any, info: ValidationInfo) -> Any:
        if cls.shorthand and not isinstance(raw, Mapping | BaseModel):
            raw = {cls.shorthand: raw}
        if not isinstance(raw, Mapping):
            return raw
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        context = info.context or {}
        values: dict[str, Any] = {}
        typed_as: dict[str, str] = {}
        for written, value in raw.items():
            key = cls.spellings.get(written, written)
            if key in typed_as:
                raise problem_at(written, f"{typed_as[key]!r} and {written!r} mean the same. Keep one")
            typed_as[key] = written
            if key in fields:
                if context.get("foreign") and _marked(cls, key, NATIVE):
                    raise problem_at(written, f"{written!r} needs `format: {NATIVE_FORMAT}`")
                if is_null(value) and NoneType in get_args(fields[key].annotation):
                    value = None
                elif context.get("untrusted") and _marked(cls, key, HOST_ONLY):
                    raise problem_at(
                        written,
                        f"{written!r} works in a local run only. On a service, name a rig, "
                        "and put this in the lab host's inventory",
                    )
            elif cls.model_config.get("extra") == "forbid":
                raise problem_at(
                    written, f"unknown key {written!r}. {suggest(str(written), fields, cls.spellings)}"
                )
            values[key] = value
        return values
