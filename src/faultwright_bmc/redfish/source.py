"""Redfish replies, and where they come from."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self
from urllib.parse import unquote

from faultwright.vertical import Refusal
from faultwright_bmc.redfish.links import link_in, local, path_of

Document = Mapping[str, Any]
"""A resource's JSON. It may be shared, so copy it to change it."""

ROOT = "/redfish/v1"
CHASSIS = f"{ROOT}/Chassis"
NEXT_PAGE = "Members@odata.nextLink"
_ETAG = "@odata.etag"
_MOST_PAGES = 10_000


class Unreadable(Refusal):
    """The source gave no usable answer, so what it holds is not known."""


@dataclass(frozen=True)
class Reply:
    status: int
    document: Document | None = None
    """None if the body is not a JSON object."""
    raw: bytes | None = None
    """The body as it came, which is served while no fault changes it."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """The headers to pass on. The server writes its own `Content-Length` and `Connection`."""
    delay: float = 0
    cut_off: bool = False
    """The server announces the whole body, and hangs up half-way through it."""

    @classmethod
    def received(cls, status: int, body: bytes, headers: Mapping[str, str] | None = None) -> Self:
        """A live service's reply, with any status and any body. A stray byte spoils only its own field."""
        parsed = None
        with suppress(ValueError, RecursionError):
            parsed = json.loads(body.decode("utf-8-sig", "replace"), strict=False)
        return cls(status, parsed if isinstance(parsed, dict) else None, body, headers or {})

    @property
    def body(self) -> bytes:
        return json.dumps(self.document).encode() if self.raw is None else self.raw

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def resource(self) -> Document | None:
        """The document if the status is 2xx, and otherwise None."""
        return self.document if self.ok else None

    def showing(self, document: Document) -> Self:
        if document is self.document:
            return self
        headers = {name: value for name, value in self.headers.items() if name.lower() != "etag"}
        document = without_etag(document, self.document or {})
        return replace(self, document=document, raw=None, headers=headers)


class Source(Protocol):
    def reply(self, link: str) -> Reply:
        """The answer to a GET of a path, which may have a query. It is called from many threads.

        Raise `Unreadable` if there is no answer at all: the referee then gets a 502.
        """


def error_reply(status: int, message: str) -> Reply:
    return Reply(status, {"error": {"code": "Base.1.0.GeneralError", "message": message}})


NOT_FOUND = error_reply(404, "There is no such resource.")


def read(source: Source, link: str) -> Document | None:
    """None only if the source says that there is no such resource. Any other trouble is `Unreadable`."""
    reply = source.reply(local(link))
    if reply.resource is None and reply.status not in (404, 410):
        what = "something that is not a JSON object" if reply.status < 300 else f"status {reply.status}"
        raise Unreadable(f"{local(link)} answered with {what}")
    return reply.resource


def without_etag(changed: Document, original: Document) -> Document:
    """The original's tag would tell a client that its cached copy is still right."""
    if _ETAG not in changed or changed[_ETAG] != original.get(_ETAG):
        return changed
    return {key: value for key, value in changed.items() if key != _ETAG}


def within(document: Document, key: str) -> Document:
    """The object under this key. It is empty if there is none."""
    inner = document.get(key)
    return inner if isinstance(inner, dict) else {}


def listed(document: Document, key: str) -> list[Any]:
    items = document.get(key)
    return items if isinstance(items, list) else []


def one_or_more(document: Document, key: str) -> list[Any]:
    """Like `listed`, for an array that some firmware replaces by its only element."""
    return [document[key]] if isinstance(document.get(key), Mapping) else listed(document, key)


def top_collection(source: Source, name: str) -> tuple[str, Document | None]:
    """A collection such as `Chassis`, and its link: the standard one, or else the service root's."""
    link = f"{ROOT}/{name}"
    if (collection := read(source, link)) is None:
        with suppress(Unreadable):
            root = read(source, ROOT) or read(source, f"{ROOT}/") or {}
            link = link_in(root.get(name)) or link
        collection = read(source, link)
    return link, collection


def all_members(source: Source, page: Document | None) -> Iterator[Any]:
    """The entries on a collection's first page and all that follow. A page may name itself as the next."""
    followed: set[str] = set()
    seen: set[str] = set()
    while page is not None:
        # Firmware from before Redfish 1.0 lists the members under `Links`.
        holder = page["Links"] if "Members" not in page and isinstance(page.get("Links"), dict) else page
        fresh = [each for each in listed(holder, "Members") if repr(each) not in seen]
        seen.update(map(repr, fresh))
        yield from fresh
        link = page.get(NEXT_PAGE)
        if not (link and isinstance(link, str)) or link in followed:
            return
        if len(followed) == _MOST_PAGES:
            raise Unreadable(f"{path_of(link)[:200]} has over {_MOST_PAGES} pages")
        followed.add(link)
        page = read(source, link)


@dataclass(frozen=True)
class Tree:
    """A source that holds all its documents, by path."""

    documents: Mapping[str, Document]

    def reply(self, link: str) -> Reply:
        for key in (link, path_of(link), unquote(path_of(link))):
            if key in self.documents:
                return Reply(200, self.documents[key])
        return NOT_FOUND


class Snapshot:
    """Caches another source's replies, so that each link is requested once."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._replies: dict[str, Reply] = {}

    def reply(self, link: str) -> Reply:
        if link not in self._replies:
            self._replies[link] = self._source.reply(link)
        return self._replies[link]
