"""Turns a model's validation errors into plain messages with the file, line and column."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from faultwright.errors import Refusal
from faultwright.syntax.encoding import ScenarioError, decode
from faultwright.syntax.fields import Model
from faultwright.syntax.yaml_tree import Node, Place, parse
from faultwright.wording import clip, suggest

Where = tuple[str | int, ...]
"""Keys and indexes from the top of the file, in any of their spellings."""

ModelT = TypeVar("ModelT", bound=BaseModel)

FROM_FLAGS = "# Written from a command's flags. A comment at the end of a line names the flag.\n"
"""The first line of a scenario that its user never sees. An error in it names a flag, and not a line."""

_SHAPES = {
    "model_type": "a mapping of keys",
    "model_attributes_type": "a mapping of keys",
    "dict_type": "a mapping of keys",
    "list_type": "a list",
    "tuple_type": "a list",
    "string_type": "text",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


@dataclass(frozen=True)
class Document:
    file: str
    text: str
    root: Node
    origins: Mapping[str, "Document"] = field(default_factory=dict)
    """For a scenario, the file that each top-level key comes from."""
    folder: str = ""
    """For an included file, its folder relative to the scenario's."""

    @classmethod
    def of(cls, data: bytes, file: str) -> Self:
        text = decode(data, file)
        return cls(file, text, parse(text, file))

    def origin(self, where: Where) -> "Document":
        """The file in which `where` is written."""
        names = _spellings(str(where[0])) if where and self.origins else ()
        return next((self.origins[name] for name in names if name in self.origins), self)

    def path(self, where: Where, name: str) -> str:
        """A path that is written at `where`, made relative to the scenario."""
        return posixpath.join(self.origin(where).folder, name)

    def place(self, where: Where, *, key: bool = False) -> Place:
        """The line and column of `where` or, if the file lacks that key, of its nearest parent."""
        node = self.root
        for part in where:
            if isinstance(node.value, list) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
            elif isinstance(node.value, dict):
                written = node.value
                node = next((written[name] for name in _spellings(str(part)) if name in written), node)
        return node.key_place if node.key_place and (key or not isinstance(node.value, str)) else node.place

    def error(self, where: Where, problem: str, *, key: bool = False) -> ScenarioError:
        origin = self.origin(where)
        if origin.text.startswith(FROM_FLAGS):
            line = origin.text.split("\n")[self.place(where, key=key)[0] - 1]
            flag = re.search(r"  # ([A-Za-z0-9-]+)$", line)
            return ScenarioError(flag[1] if flag else "the command line", problem)
        if len(where) > 1 and where[0] == "phases" and isinstance(where[1], int):
            problem = f"phase {where[1] + 1}: {problem}"
        return ScenarioError(origin.file, problem, *self.place(where, key=key))

    @contextmanager
    def at(self, where: Where, *, key: bool = False) -> Iterator[None]:
        """Turn a `Refusal` raised in the block into a `ScenarioError` that points at `where`."""
        try:
            yield
        except Refusal as refusal:
            raise self.error(where, str(refusal), key=key) from refusal

    def validate(self, model: type[ModelT], raw: Any, where: Where, context: Mapping[str, Any]) -> ModelT:
        if locate := context.get("locate"):
            context = {**context, "locate": lambda name: locate(self.path(where, name))}
        try:
            with self.at(where):
                return model.model_validate(raw, context=context)
        except ValidationError as error:
            inner, problem, key = first_problem(error, where)
            raise self.error(inner, problem, key=key) from error


def first_problem(error: ValidationError, where: Where = ()) -> tuple[Where, str, bool]:
    """The first error's location, its message, and whether it is about the key rather than the value.

    A union gives an error for each of its members. The most deeply nested one is chosen.
    """
    errors = error.errors(include_url=False)
    stem = errors[0]["loc"][:-1]
    found = max(
        (each for each in errors if each["loc"][: len(stem)] == stem),
        key=lambda each: _is_branch(errors[0]["loc"][-1:]) and len(each["loc"]),
    )
    inner = (*where, *(part for part in found["loc"] if not _is_branch([part])))
    if found["type"] == "at_key":
        return (*inner, found["ctx"]["key"]), found["ctx"]["message"], True
    name = next((part for part in reversed(inner) if isinstance(part, str)), None)
    return inner, _problem_text(found, repr(name) if name else "the file"), False


def _is_branch(parts: Sequence[str | int]) -> bool:
    """Whether a part of an error's location is pydantic's label for a union's member, and not a key."""
    return any(
        isinstance(part, str) and ("[" in part or part in ("str", "int", "float", "bool")) for part in parts
    )


def _problem_text(error: ErrorDetails, name: str) -> str:
    kind, given, detail = error["type"], error["input"], error.get("ctx", {})
    if kind == "missing":
        return f"{name} is missing"
    if kind in _SHAPES:
        return f"{name} must be {_SHAPES[kind]}, not {_shown(given)}"
    if kind == "literal_error":
        choices = [part.strip("' ") for part in detail["expected"].replace(" or ", ",").split(",")]
        return f"{name} cannot be {_shown(given)}. {suggest(str(given), choices)}"
    if kind == "too_short" and detail["min_length"] == 1:
        return f"{name} cannot be empty"
    if kind == "too_long":
        return f"{name} has more than the limit of {detail['max_length']:,} items"
    if kind == "value_error":
        return str(detail["error"])
    return f"{name} {error['msg'].removeprefix('Input ').removeprefix('String ')}, not {_shown(given)}"


def _shown(given: object) -> str:
    if isinstance(given, Mapping):
        return "a mapping"
    if isinstance(given, list):
        return "a list"
    return "empty" if given in ("", None) else clip(repr(given), 80)


def _spellings(key: str) -> Iterator[str]:
    yield key
    pending: list[type[Model]] = [Model]
    while pending:
        model = pending.pop()
        pending += model.__subclasses__()
        yield from (other for other, meant in model.spellings.items() if meant == key)
