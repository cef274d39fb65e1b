"""Normalises Redfish links, which BMCs write in many forms."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_ORIGIN = re.compile(r"https?://[^/?#]*|//(?!redfish/)[^/?#]+(?=/redfish/)", re.IGNORECASE)


def local(link: str) -> str:
    """The link's path and query, without its host and fragment."""
    return _without_origin(link).partition("#")[0]


def path_of(link: str) -> str:
    """One spelling for each resource: no host, query, fragment or trailing slash."""
    return local(link).partition("?")[0].rstrip("/")


def address_of(link: str) -> str:
    """Like `path_of`, but with the fragment, which BMCs write with and without its first slash."""
    fragment = link.partition("#")[2].strip("/")
    return f"{path_of(link)}#/{fragment}" if fragment else path_of(link)


def link_in(reference: object, key: str = "@odata.id") -> str | None:
    """The link of `{"@odata.id": ...}`, or of the older `{"href": ...}`. None for anything else."""
    if not isinstance(reference, Mapping):
        return None
    link = reference.get(key, reference.get("href") if key == "@odata.id" else None)
    return link if isinstance(link, str) else None


def links_in(references: object) -> list[str]:
    """The links of one reference, or of an array of them."""
    return [*filter(None, map(link_in, references if isinstance(references, list) else [references]))]


def parents_of(path: str) -> Iterator[str]:
    """The paths above this one, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def without_hosts(node: Any, key: str = "") -> Any:
    """Make the JSON's links relative, so that a client cannot follow one past our server.

    Returns the same object if it has no absolute link.
    """
    if isinstance(node, str):
        rest = _without_origin(node)
        is_link = rest.startswith("/redfish/") or key.endswith(("@odata.id", "@odata.nextLink"))
        return (rest or "/") if is_link and rest is not node else node
    if isinstance(node, list):
        items = [without_hosts(each, key) for each in node]
        return node if all(new is old for new, old in zip(items, node, strict=True)) else items
    if isinstance(node, dict):
        values = {name: without_hosts(each, name) for name, each in node.items()}
        return node if all(values[name] is each for name, each in node.items()) else values
    return node


def _without_origin(link: str) -> str:
    return link[origin.end() :] if (origin := _ORIGIN.match(link)) else link
