"""Replaces `{name}` in the inventory's texts."""

import re
from collections.abc import Iterable, Mapping

from faultwright.errors import Refusal
from faultwright.wording import suggest

NAME = r"[^\W\d][\w-]*"
_TOKEN = re.compile(rf"\{{\{{|\$?\{{(?P<name>{NAME})\}}|\{{|\}}")


def fill(text: str, values: Mapping[str, str]) -> str:
    """A value is never searched for braces itself. Raises `Refusal` for a name that `values` lacks.

    `{{` and `}}` stand for one brace each. Other braces are text, so the `}}` that ends nested JSON stays.
    """
    parts, position, still_open = [], 0, 0
    while token := _TOKEN.search(text, position):
        parts += [text[position : token.start()], _value(token, values) if token["name"] else token[0][0]]
        position = token.end()
        if token[0] == "{":
            still_open += 1
        elif token[0] == "}" and still_open:
            still_open -= 1
        elif token[0] == "}" and text.startswith("}", position):
            position += 1
    return "".join(parts) + text[position:]


def names(texts: Iterable[str]) -> set[str]:
    """Those that `fill` would replace."""
    return {token["name"] for text in texts for token in _TOKEN.finditer(text) if token["name"]}


def _value(token: re.Match[str], values: Mapping[str, str]) -> str:
    name, braced = token["name"], token[0].lstrip("$")
    if token[0] != braced:
        meant = f"Write {braced} for its value, or " if name in values else "Write "
        raise Refusal(f"{token[0]} is not replaced here. {meant}${{{braced}}} for a shell's variable")
    if name not in values:
        hint = suggest(braced, (f"{{{each}}}" for each in values))
        raise Refusal(f"{braced} stands for nothing here. {hint} For the braces as text, write {{{braced}}}")
    return values[name]
