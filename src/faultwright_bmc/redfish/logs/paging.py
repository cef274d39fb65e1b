"""Reads the entries of one log, through pages that may shift, loop or miscount."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

from faultwright_bmc.redfish.links import link_in, local
from faultwright_bmc.redfish.logs.entries import boot_of, in_one_direction
from faultwright_bmc.redfish.source import NEXT_PAGE, Document, Source, Unreadable, read

MOST_ENTRIES = 50_000
MOST_REQUESTS = 5000
_ATTEMPTS = 4
_KEPT_SHIFTING = "its entries kept shifting while they were read"
_SAYS_SOMETHING = ("Message", "MessageId", "Severity", "Created", "EntryType")


class _Shifted(Unreadable):
    """The log may have moved so far between two requests that their replies cannot be joined."""


@dataclass(frozen=True)
class _Page:
    link: str
    members: list[Document]
    count: int | None
    next: str | None


class Listing:
    """A log's entries during one reading. Raises `Unreadable` for whatever may hide one of them."""

    def __init__(self, source: Source, link: str) -> None:
        self._source, self._requests = source, 0
        self._fetched: dict[str, Document] = {}
        self.highest_count = 0
        """The most entries that it has claimed on any page."""
        self._first = self._page(local(link))
        self.count = self.highest_count
        """How many it had as this reading began."""

    @property
    def cost(self) -> int:
        """About how many requests it takes to read every entry."""
        members = self._first.members
        links_only = members and _is_link(members[0])
        return self.count if links_only else -(-self.count // max(len(members), 1))

    def sample(self) -> list[Document]:
        """Some of the entries that are listed first."""
        members = self._first.members
        return in_one_direction(
            [self._entry(each) for at, each in enumerate(members) if at < 10 or not _is_link(each)]
        )

    def read(self, newest: int | None = None, *, backwards: bool = False) -> tuple[list[Document], bool]:
        """Every entry, or at least so many of the `newest`, as listed. Also whether those are all."""
        for _ in range(_ATTEMPTS - 1):
            with suppress(_Shifted):
                return self._read(newest, backwards)
            self._first, self._fetched = self._page(self._first.link), {}
        return self._read(newest, backwards)

    def _read(self, size: int | None, backwards: bool) -> tuple[list[Document], bool]:
        members, whole = self._head(size) if backwards else self._tail(size)
        entries = [self._entry(each) for each in members]
        if links := [link_in(each) for each in members if _is_link(each)]:
            if len(set(links)) < len(links):
                raise _Shifted("it lists several entries at one address")
            # A wrap may have given an address to another entry since it was listed.
            if self._page(self._first.link).members[:1] != self._first.members[:1]:
                raise _Shifted(_KEPT_SHIFTING)
        return in_one_direction(entries), whole

    def _head(self, size: int | None) -> tuple[list[Document], bool]:
        members: list[Document] = []
        for member in self._members(self._first, 0):
            # A boot's POST codes are listed oldest first, so they are read to their end.
            if size and len(members) >= size:
                boot = boot_of(self._entry(member))
                if boot is None or boot != boot_of(self._entry(members[-1])):
                    return members, False
            members.append(member)
        return members, True

    def _tail(self, size: int | None) -> tuple[list[Document], bool]:
        first, skip = self._first, self.count - size if size else 0
        if skip > 0 and "$skip=" in unquote(first.next or "") and (page := self._skipping(skip)):
            return list(self._members(page, skip)), False
        members = list(self._members(first, 0))
        return members[-size:] if size else members, not size or len(members) <= size

    def _members(self, page: _Page, skipped: int) -> Iterator[Document]:
        """Those of this page and of all that follow it."""
        followed, counts, taken, fresh = {page.link}, [page.count], skipped, page.members
        moved = False
        while True:
            yield from fresh
            taken += len(fresh)
            if taken - skipped > MOST_ENTRIES:
                raise Unreadable(f"it would take more than {MOST_ENTRIES:,} entries to find the new ones")
            # The count may change between pages, and the log had at least the lowest all along.
            least = min((each for each in counts if each is not None), default=None)
            if (following := self._following(page, taken, least, followed, moved)) is None:
                return
            fresh, page = self._after(page, following), following
            moved = moved or fresh != page.members
            followed.add(page.link)
            counts.append(page.count)

    def _following(
        self, page: _Page, taken: int, least: int | None, followed: set[str], moved: bool
    ) -> _Page | None:
        complete = least is not None and taken >= least
        if page.next and page.next not in followed:
            # Some firmware links a page after the last, and then refuses it.
            following = self._page_if_any(page.next)
            if following and not (page.members and following.members == page.members):
                return following
            if not (following or complete):
                raise Unreadable(f"its page {page.next} is not served")
        if complete or (least is None and not page.next):
            return None
        following = None if moved else self._skipping(taken)
        if following and following.link not in followed and following.members != page.members:
            return following
        if least is None:
            raise Unreadable("its pages lead in a circle, and it does not say how many entries it has")
        raise _Shifted(f"it counts {least:,} entries, but lists only {taken:,}")

    def _after(self, page: _Page, following: _Page) -> list[Document]:
        """The entries after a page's last. The log may have moved between the two requests."""
        if not page.members:
            return following.members
        again = self._page(page.link).members
        if again == page.members and "$skip=" in unquote(following.link):
            return following.members
        if again[: len(page.members)] == page.members:
            return _joined(again, following.members)[len(page.members) :]
        last = page.members[-1]
        if following.members.count(last) == 1 and last not in again:
            return following.members[following.members.index(last) + 1 :]
        if again.count(last) == 1 and last not in following.members:
            return _joined(again, following.members)[again.index(last) + 1 :]
        raise _Shifted(_KEPT_SHIFTING)

    def _skipping(self, skip: int) -> _Page | None:
        """None if `$skip` is refused or ignored, or leaves nothing."""
        link = re.sub(r"(\$|%24)skip=\d+", f"$skip={skip}", self._first.next or "")
        if f"$skip={skip}" not in link:
            link = f"{self._first.link.partition('?')[0]}?$skip={skip}"
        page = self._page_if_any(link)
        return page if page and page.members and page.members[0] not in self._first.members[:1] else None

    def _page_if_any(self, link: str) -> _Page | None:
        reply = self._source.reply(self._counted(link))
        if reply.status in (400, 404, 410, 501):
            return None
        if reply.resource is None:
            raise Unreadable(f"{link} gave no page, with status {reply.status}")
        return self._noted(_as_page(link, reply.resource))

    def _page(self, link: str) -> _Page:
        if (document := read(self._source, self._counted(link))) is None:
            raise Unreadable(f"{link} is not served")
        return self._noted(_as_page(link, document))

    def _noted(self, page: _Page) -> _Page:
        self.highest_count = max(self.highest_count, page.count or 0, len(page.members))
        return page

    def _entry(self, member: Document) -> Document:
        if not _is_link(member):
            return member
        link = link_in(member) or ""
        if link not in self._fetched:
            if (document := read(self._source, self._counted(link))) is None:
                raise _Shifted(f"it lists {local(link)}, which is not served")
            self._fetched[link] = {**member, **document}
        return self._fetched[link]

    def _counted(self, link: str) -> str:
        self._requests += 1
        if self._requests > MOST_REQUESTS:
            raise Unreadable(f"it would take more than {MOST_REQUESTS:,} requests to find the new entries")
        return link


def _as_page(link: str, document: Document) -> _Page:
    members, count = document.get("Members"), document.get("Members@odata.count")
    if members is None and count == 0:
        members = []
    if not isinstance(members, list) or not all(isinstance(each, dict) for each in members):
        raise Unreadable(f"{link} has no list of entries")
    following = document.get(NEXT_PAGE) or document.get("@odata.nextLink")
    return _Page(
        link,
        members,
        count if isinstance(count, int) else None,
        local(following) if isinstance(following, str) else None,
    )


def _is_link(member: Document) -> bool:
    return link_in(member) is not None and not any(key in member for key in _SAYS_SOMETHING)


def _joined(first: list[Document], second: list[Document]) -> list[Document]:
    """Two pages that may overlap."""
    starts = (at for at, each in enumerate(first) if each in second[:1])
    start = next((at for at in starts if first[at:] == second[: len(first) - at]), len(first))
    return [*first[:start], *second]
