"""Reads every resource that a BMC links to: once, one at a time, and within limits."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from faultwright.vertical import Refusal
from faultwright_bmc.recording import links
from faultwright_bmc.recording.links import key_of
from faultwright_bmc.redfish.links import link_in, local, path_of
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.errors import Unreachable
from faultwright_bmc.redfish.remote.http.busy import BUSY
from faultwright_bmc.redfish.source import NEXT_PAGE, ROOT, Document, Reply, Unreadable, all_members

_DEEPEST_JSON = 64
_TROUBLES_IN_A_ROW = 5
_NOT_THERE = (404, 410, 501)


@dataclass(frozen=True)
class Limits:
    requests: int = 20_000
    bytes: int = 128 << 20
    pages: int = 500
    """Of one collection."""
    log_entries: int = 200
    """Of one log."""


@dataclass(frozen=True)
class Gap:
    """Why a resource, or the rest of a collection, was not read."""

    reason: str
    matters: bool = True
    """The recording is incomplete without it."""


@dataclass
class Walked:
    """Everything is by `key_of`, and in the order in which it was read."""

    documents: dict[str, Document] = field(default_factory=dict)
    gaps: dict[str, Gap] = field(default_factory=dict)
    dangling: list[str] = field(default_factory=list)
    shortened: list[str] = field(default_factory=list)
    """The logs that have more entries than were kept."""
    tops: dict[str, str] = field(default_factory=dict)
    """By name, where the BMC has `Chassis` and the other top collections."""
    stopped: str | None = None
    """Why the walk ended early."""


class _Stop(Exception):
    """No further request is to be sent."""


class _Answered(Unreadable):
    """The BMC answered, but not with a resource."""

    def __init__(self, reply: Reply) -> None:
        # The BMC's own explanation is left out, because it may quote what it was sent.
        super().__init__(f"HTTP {reply.status}{' with no JSON object' * reply.ok}")
        self.status = reply.status


class Walker:
    def __init__(self, client: Client, limits: Limits, progress: Callable[[str], None]) -> None:
        self._client, self._limits, self._progress = client, limits, progress
        self._walked = Walked()
        self._seen = {ROOT}
        self._waiting: deque[tuple[str, str]] = deque()
        self._waiting_logs: deque[tuple[str, str]] = deque()
        """Logs come last, so that a new entry changes no stand-in outside them."""
        self._kept: set[str] = set()
        self._requests = self._bytes = self._troubles = 0

    def walk(self) -> Walked:
        walked = self._walked
        with self._client.keeping_alive():
            try:
                self._begin()
                while queue := self._waiting or self._waiting_logs:
                    self._visit(*queue.popleft())
                    left = len(self._waiting) + len(self._waiting_logs)
                    self._progress(f"read {len(walked.documents)} resources, with {left} links to follow")
            except _Stop as stop:
                walked.stopped = str(stop)
        return walked

    def _begin(self) -> None:
        """`Chassis` is read first: any account may read it, and there is no mockup without it."""
        root = self._require(f"{ROOT}/")
        tops = {name: link_in(root.get(name)) or f"{ROOT}/{name}" for name in links.TOP_COLLECTIONS}
        self._walked.tops = {name: key_of(link) for name, link in tops.items()}
        chassis = self._require(tops["Chassis"])
        self._seen.add(key_of(tops["Chassis"]))
        for link in tops.values():
            self._follow(link)
        self._keep(ROOT, root)
        self._keep(key_of(tops["Chassis"]), self._with_all_pages(tops["Chassis"], chassis))

    def _require(self, link: str) -> Document:
        try:
            return self._read(link)
        except _Answered as answer:
            denied = answer.status in (401, 403)
            advice = "Give --username and --password-env of an account that may read it"
            raise Refusal(
                f"GET {self._client.origin}{path_of(link)} gave {answer}. "
                + (advice if denied else "A mockup cannot do without it")
            ) from None
        except Unreadable as trouble:
            raise Refusal(str(trouble.__cause__ or f"{path_of(link)}: {trouble}")) from None

    def _visit(self, key: str, link: str) -> None:
        if key in self._walked.documents:
            return
        try:
            self._keep(key, self._with_all_pages(link, self._read(link)))
        except _Answered as answer:
            if answer.status in _NOT_THERE:
                self._walked.dangling.append(key)
            else:
                failed = answer.status in (408, 429) or answer.status >= 500
                self._walked.gaps[key] = Gap(str(answer), failed or links.is_hardware(key))
        except Unreadable as trouble:
            self._walked.gaps[key] = Gap(str(trouble))

    def _read(self, link: str) -> Document:
        if self._troubles >= _TROUBLES_IN_A_ROW:
            raise _Stop(f"{self._troubles} requests in a row found the BMC busy or silent")
        if self._requests >= self._limits.requests:
            raise _Stop(f"the BMC has over {self._limits.requests} resources and pages")
        if self._bytes > self._limits.bytes:
            raise _Stop(f"the BMC's replies came to over {self._limits.bytes >> 20} MiB")
        self._requests += 1
        try:
            with self._client.walking():  # Each resource has its own patience with a busy BMC.
                reply = self._client.reply(link)
        except Unreachable as trouble:
            self._troubles += 1
            raise Unreadable(str(trouble).partition(" failed: ")[2] or "no answer") from trouble
        except Unreadable as trouble:
            raise Unreadable("it redirects to another host, or without end") from trouble
        self._bytes += len(reply.body)
        self._troubles = self._troubles + 1 if reply.status in BUSY else 0
        if reply.resource is None:
            raise _Answered(reply)
        if _is_deeper(reply.resource, _DEEPEST_JSON):
            raise Unreadable(f"its JSON is nested over {_DEEPEST_JSON} deep")
        return reply.resource

    def _with_all_pages(self, link: str, first: Document) -> Document:
        """A mockup has one file for a collection, so its pages are joined."""
        key = key_of(link)
        if not isinstance(first.get("Members"), list):
            return first
        most = self._limits.log_entries if _lists_log_entries(key, first) else None
        members: list[Any] = []
        if not links.is_kept_empty(key):
            try:
                pages = _Pages(self._read, link, self._limits.pages)
                for member in islice(all_members(pages, first), most and most + 1):
                    members.append(member)
            except Unreadable as trouble:
                self._walked.gaps[key] = Gap(f"a later page: {trouble}")
        if most and len(members) > most:
            self._walked.shortened.append(key)
            del members[most:]
        if members == first["Members"] and NEXT_PAGE not in first:
            return first
        joined = {name: value for name, value in first.items() if name not in (NEXT_PAGE, "@odata.etag")}
        return joined | {"Members": members, "Members@odata.count": len(members)}

    def _keep(self, key: str, document: Document) -> None:
        if own := link_in(document):
            resource = repr([path_of(key).lower(), own, document.get("Id"), document.get("Name")])
            if resource in self._kept:
                return  # The BMC serves one resource under two spellings, and the mockup will have one.
            self._kept.add(resource)
        self._walked.documents[key] = document
        if _lists_log_entries(key, document):
            for entry in document["Members"]:
                # Most logs hold their entries in full, which saves a request for each.
                link = link_in(entry)
                if link and "#" not in link and {"Id", "Message"} <= entry.keys() and self._follow(link):
                    self._walked.documents[key_of(link)] = entry
        for link in links.links_in(document.get("Members")):
            self._follow(link, later=links.is_log(key), is_part=links.is_hardware(key))
        for link in links.links_in(document):
            self._follow(link)

    def _follow(self, link: str, *, later: bool = False, is_part: bool = False) -> bool:
        """Whether the link is new, and will be read."""
        if (key := key_of(link)) in self._seen:
            return False
        self._seen.add(key)
        if links.is_bulky(key):
            return False
        if not any(links.is_below(key, top) for top in (ROOT, *self._walked.tops.values())):
            self._walked.gaps[key] = Gap(f"it is outside {ROOT}", matters=is_part)
        elif key.count("/") > links.DEEPEST_PATH:
            self._walked.gaps[key] = Gap(f"its path is over {links.DEEPEST_PATH} levels deep")
        else:
            request = local(link) if "?" in key else local(link).partition("?")[0]
            (self._waiting_logs if later or links.is_log(key) else self._waiting).append((key, request))
            return True
        return False


@dataclass
class _Pages:
    """The source of one collection's later pages. A page that is missing is an error, and not the end."""

    read: Callable[[str], Document]
    collection: str
    most: int
    count: int = 1

    def reply(self, link: str) -> Reply:
        self.count += 1
        if self.count > self.most:
            raise Unreadable(f"there are over {self.most} pages")
        return Reply(200, self.read(path_of(self.collection) + link if link.startswith("?") else link))


def _lists_log_entries(key: str, document: Document) -> bool:
    is_log = links.is_log(key) or "LogEntryCollection" in str(document.get("@odata.type"))
    return is_log and isinstance(document.get("Members"), list)


def _is_deeper(node: Any, levels: int) -> bool:
    if not isinstance(node, dict | list):
        return False
    children = node.values() if isinstance(node, dict) else node
    return levels == 0 or any(_is_deeper(each, levels - 1) for each in children)
