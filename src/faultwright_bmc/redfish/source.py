"""Redfish documents, and where they come from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import urlsplit

Document = Mapping[str, Any]
"""A resource's JSON. It may be shared, so copy it to change it."""

ROOT = "/redfish/v1"


class Source(Protocol):
    def get(self, link: str) -> Document | None:
        """The resource at a link, which may be absolute and have a query. None if there is none."""


@dataclass(frozen=True)
class Reply:
    status: int
    body: Document


def error_reply(status: int, message: str) -> Reply:
    return Reply(status, {"error": {"code": "Base.1.0.GeneralError", "message": message}})


def path_of(link: str) -> str:
    """One spelling for each resource: no host, query, fragment or trailing slash."""
    try:
        return urlsplit(link).path.rstrip("/")
    except ValueError:
        return link


def link_in(reference: object) -> str | None:
    """The link of `{"@odata.id": ...}`. None for anything else."""
    link = reference.get("@odata.id") if isinstance(reference, Mapping) else None
    return link if isinstance(link, str) else None


@dataclass(frozen=True)
class Tree:
    """A source that holds all its documents, by path."""

    documents: Mapping[str, Document]

    def get(self, link: str) -> Document | None:
        return self.documents.get(path_of(link))
