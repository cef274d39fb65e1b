"""Reads a request's query, and refuses what the service root does not advertise."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from faultwright_bmc.redfish.serving.messages import refusal
from faultwright_bmc.redfish.serving.queries.filtering import Test, parse_filter
from faultwright_bmc.redfish.source import Document

FEATURES = "ProtocolFeaturesSupported"
_ADVERTISED_BY = {
    "$expand": "ExpandQuery",
    "$filter": "FilterQuery",
    "$select": "SelectQuery",
    "only": "OnlyMemberQuery",
}
_ALWAYS = ("$skip", "$top")
"""The link to a collection's next page has these."""
_EXPANSIONS = {"*": "ExpandAll", ".": "NoLinks", "~": "Links"}
_NOT_HONOURED = ("ExcerptQuery", "IncludeOriginOfConditionQuery")
"""These would take the schemas. They do not begin with `$`, so a service that lacks them ignores them."""


class BadQuery(Exception):
    def __init__(self, status: int, key: str, text: str, *arguments: str) -> None:
        super().__init__(text)
        self.reply = refusal(status, key, text, *arguments)


@dataclass(frozen=True)
class Query:
    expand: str | None = None
    """`*` is every link, `~` those under `Links`, and `.` all others."""
    levels: int = 1
    filter: Test | None = None
    select: tuple[tuple[str, ...], ...] = ()
    skip: int | None = None
    top: int | None = None
    only: bool = False

    @property
    def slices(self) -> bool:
        return self.skip is not None or self.top is not None


def honest_root(root: Document) -> Document:
    """The service root, advertising no query that is not honoured."""
    features = _object(root, FEATURES)
    withdrawn = {key: False for key in _NOT_HONOURED if features.get(key)}
    return {**root, FEATURES: {**features, **withdrawn}} if withdrawn else root


def parse_query(text: str, root: Document) -> Query:
    """Raises `BadQuery`. A parameter that is not supported is ignored unless it begins with `$`."""
    features, given = _object(root, FEATURES), {}
    for name, value in parse_qsl(text, keep_blank_values=True):
        if name in _ALWAYS or (name in _ADVERTISED_BY and features.get(_ADVERTISED_BY[name])):
            if name in given:
                raise BadQuery(400, "QueryCombinationInvalid", f"{name} is given twice.")
            given[name] = value
        elif name.startswith("$"):
            raise _unsupported(name)
    if given.get("only"):
        raise _malformed("only", given["only"])
    if "only" in given and len(given) > 1:
        raise BadQuery(400, "QueryCombinationInvalid", "only cannot be combined with another parameter.")
    expand, levels = _expand(given.get("$expand"), _object(features, "ExpandQuery"))
    return Query(
        expand,
        levels,
        _filter(given.get("$filter")),
        _select(given.get("$select")),
        _count("$skip", given.get("$skip")),
        _count("$top", given.get("$top")),
        "only" in given,
    )


def _expand(value: str | None, supported: Document) -> tuple[str | None, int]:
    if value is None:
        return None, 1
    if not any(map(supported.get, _EXPANSIONS.values())):
        raise _unsupported("$expand")
    if not (found := re.fullmatch(r"([*.~])(?:\(\$levels=([0-9]{1,9})\))?", value)):
        raise _malformed("$expand", value)
    if not supported.get(_EXPANSIONS[found[1]]):
        raise _unsupported(f"$expand={found[1]}")
    if found[2] is None:
        return found[1], 1
    if not supported.get("Levels"):
        raise _unsupported("$levels")
    most = min(stated if isinstance(stated := supported.get("MaxLevels"), int) else 1, 20)
    if not 1 <= int(found[2]) <= most:
        text = f"$levels must be from 1 to {most}."
        raise BadQuery(400, "QueryParameterOutOfRange", text, found[2], "$levels", f"1-{most}")
    return found[1], int(found[2])


def _filter(value: str | None) -> Test | None:
    try:
        return None if value is None else parse_filter(value)
    except ValueError:
        raise _malformed("$filter", value or "") from None


def _select(value: str | None) -> tuple[tuple[str, ...], ...]:
    paths = tuple(tuple(each.strip().split("/")) for each in value.split(",")) if value is not None else ()
    if not all(map(all, paths)):
        raise _malformed("$select", value or "")
    return paths


def _count(name: str, value: str | None) -> int | None:
    if value is not None and not re.fullmatch("[0-9]{1,9}", value):
        raise _malformed(name, value)
    return None if value is None else int(value)


def _unsupported(name: str) -> BadQuery:
    return BadQuery(501, "QueryParameterUnsupported", f"This service does not support {name}.", name)


def _malformed(name: str, value: str) -> BadQuery:
    return BadQuery(400, "QueryParameterValueFormatError", f"{name} cannot be {value!r}.", value, name)


def _object(document: Document, key: str) -> Mapping[str, Any]:
    return found if isinstance(found := document.get(key), Mapping) else {}
