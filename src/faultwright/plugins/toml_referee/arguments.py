"""Argument lists with placeholders, as a referee's TOML file writes them."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from faultwright.errors import Refusal
from faultwright.wording import suggest

Template = Sequence[Any]
"""Each item is an argument, or a list of arguments that are repeated together."""

_TOKEN = re.compile(r"\{\{|\}\}|\{(\w+)\}")
_PLURAL = {"captures", "configs"}


def placeholders(template: Template) -> set[str]:
    return {name for item in template for word in _group(item) for name in _TOKEN.findall(word) if name}


def check_template(template: Template, allowed: Collection[str]) -> None:
    for item in template:
        for word in _group(item):
            if not isinstance(word, str):
                raise Refusal(f"the argument {word!r} must be text. Put it in quotes")
            if "\0" in word:
                raise Refusal(f"the argument {word!r} holds a NUL character")
        if len(placeholders([item]) & _PLURAL) > 1:
            raise Refusal("{captures} and {configs} cannot be repeated together. Give each its own argument")
    if unknown := sorted(placeholders(template).difference(allowed)):
        hint = suggest(f"{{{unknown[0]}}}", (f"{{{name}}}" for name in allowed))
        raise Refusal(f"this command has no placeholder {{{unknown[0]}}}. {hint}")


def fill(template: Template, **values: object) -> list[str]:
    """An item that names a plural placeholder is repeated for each of its values."""
    arguments = []
    for item in template:
        rounds = [values]
        for name in placeholders([item]) & _PLURAL:
            several = values[name]
            assert isinstance(several, tuple)
            rounds = [{**values, name: each} for each in several]
        arguments += [_filled(word, each) for each in rounds for word in _group(item)]
    return arguments


def _filled(word: str, values: Mapping[str, object]) -> str:
    return _TOKEN.sub(lambda token: str(values[token[1]]) if token[1] else token[0][0], word)


def _group(item: Any) -> list[Any]:
    return item if isinstance(item, list) else [item]
