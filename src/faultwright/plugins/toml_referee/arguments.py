"""Argument lists with placeholders, as a referee's TOML file writes them."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from faultwright.errors import Refusal
from faultwright.plugins.substrate import Endpoint
from faultwright.wording import suggest

Template = Sequence[Any]
"""Each item is an argument, or a list of arguments that are repeated together."""

_TOKEN = re.compile(r"\{\{|\}\}|\{(\w+)\}")
_PLURAL = {"captures", "configs", "options"}
_PORTS = {"http": 80, "https": 443}

PLACE = ("address", "host", "port")
LOGIN = ("username", "password")
ENDPOINT = (*PLACE, *LOGIN, "cafile")
"""The placeholders of a command that looks at the substrate."""


def placeholders(template: Template) -> set[str]:
    return {name for item in template for word in _group(item) for name in _TOKEN.findall(word) if name}


def check_template(template: Template, allowed: Collection[str]) -> None:
    for item in template:
        for word in _group(item):
            if not isinstance(word, str):
                raise Refusal(f"the argument {word!r} must be text. Put it in quotes")
            if "\0" in word:
                raise Refusal(f"the argument {word!r} holds a NUL character")
        if "options" in placeholders([item]) and item != "{options}":
            raise Refusal("{options} must be an argument of its own")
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


def with_options(template: Template) -> Template:
    """The options' arguments come last, unless the template has a place for them."""
    return template if "options" in placeholders(template) else [*template, "{options}"]


def endpoint_values(template: Template, endpoint: Endpoint) -> dict[str, object]:
    """Raises `Refusal` if the template has a placeholder that this endpoint has no value for."""
    used, login = placeholders(template), endpoint.login
    url = urlsplit(endpoint.address if used & {"host", "port"} else "")
    values: dict[str, object] = {
        "address": endpoint.address,
        "host": url.hostname,
        "port": url.port or _PORTS.get(url.scheme),
        "username": login and login.username,
        "password": login and login.password,
        "cafile": endpoint.cafile,
    }
    for name in sorted(used.intersection(values)):
        if values[name] is None:
            raise Refusal(
                f"the command needs {{{name}}}, and this tier has none: it serves {endpoint.address}"
            )
    return values


def _filled(word: str, values: Mapping[str, object]) -> str:
    return _TOKEN.sub(lambda token: str(values[token[1]]) if token[1] else token[0][0], word)


def _group(item: Any) -> list[Any]:
    return item if isinstance(item, list) else [item]
