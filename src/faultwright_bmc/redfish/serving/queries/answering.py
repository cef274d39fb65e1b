"""Answers a query from the faulted replies, so that a fault shows in it as in a plain request."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from faultwright_bmc.redfish.links import link_in, local, path_of
from faultwright_bmc.redfish.overlay import Shown
from faultwright_bmc.redfish.service import Service, key_of
from faultwright_bmc.redfish.serving.queries.filtering import Test
from faultwright_bmc.redfish.serving.queries.parameters import BadQuery, Query, parse_query
from faultwright_bmc.redfish.source import NEXT_PAGE, ROOT, Document, Reply, Tree, all_members

_LARGEST_EXPANSION = 8_000_000
"""In bytes. Each level of links can multiply a reply's size."""
_ALWAYS_SELECTED = ("@odata.id", "@odata.type", "@odata.context", "@odata.etag")


class Queries:
    """`service` serves `tree`, with faults. The tree's root says which queries there are."""

    def __init__(self, service: Service, tree: Tree) -> None:
        self._service, self._root = service, tree.documents.get(ROOT, {})
        pages = (each.get(NEXT_PAGE) for each in tree.documents.values())
        self._next_pages = {local(each) for each in pages if isinstance(each, str)}

    def reply(self, link: str, shown: Shown) -> Reply:
        link = local(link)
        if not (text := link.partition("?")[2]):
            return self._service.reply(link, shown)
        try:
            answer = _Answer(self._service, parse_query(text, self._root))
            reply = answer.to(link)
        except BadQuery as bad:
            # A recording's own links are never refused, whatever parameters its BMC put in them.
            return self._service.reply(link, shown) if link in self._next_pages else bad.reply
        shown.update(answer.shown)
        return reply


class _Answer:
    """For one request. It is a `Source` of the faulted replies that go into the answer."""

    def __init__(self, service: Service, query: Query) -> None:
        self._service, self._query = service, query
        self.shown: Shown = set()
        self._replies: dict[str, Reply] = {}
        self._room = _LARGEST_EXPANSION

    def to(self, link: str) -> Reply:
        query = self._query
        # A filter comes before `$skip` and `$top`, so it needs the collection from its start.
        asked = path_of(link) if query.filter else link
        reply = self._service.reply(asked, self.shown, sliced=query.slices and not query.filter)
        if (document := reply.resource) is None or reply.cut_off:
            return reply
        if (query.only or query.slices or query.filter) and not isinstance(document.get("Members"), list):
            raise BadQuery(400, "QueryNotSupportedOnResource", "This query needs a collection.")
        if query.only and len(members := document["Members"]) == 1 and NEXT_PAGE not in document:
            member = self.reply(link_in(members[0]) or link)
            return replace(member, delay=max(reply.delay, member.delay))
        if query.filter:
            document = self._filtered(link, document, query.filter)
        if query.expand:
            document = self._expanded(document, query.levels, (path_of(link),), False)
        if query.select:
            document = _selected(document, query.select)
        delay = max(each.delay for each in (reply, *self._replies.values()))
        return replace(reply.showing(document), delay=delay)

    def reply(self, link: str) -> Reply:
        if link not in self._replies:
            self._replies[link] = self._service.reply(link, self.shown)
        return self._replies[link]

    def _resource(self, reference: Document) -> Document | None:
        """What a link or an inlined copy stands for. None if that cannot be read, as with a failed URI."""
        link = link_in(reference)
        if link is None or "#" in link:
            return reference
        reply = self.reply(local(link))
        if reply.status == 404 and len(reference) > 1:
            return reference  # A recording may have it only here.
        return None if reply.cut_off else reply.resource

    def _filtered(self, link: str, first: Document, test: Test) -> Document:
        """A member that cannot be read is kept, so that the client comes to see its error."""
        members = [
            each
            for each in all_members(self, first)
            if not isinstance(each, dict) or (whole := self._resource(each)) is None or test(whole)
        ]
        self.shown -= {key_of("paginate", link), key_of("paginate", None)}
        return {
            **{key: value for key, value in first.items() if key != NEXT_PAGE},
            "Members@odata.count": len(members),
            "Members": members[self._query.skip :][: self._query.top],
        }

    def _expanded(self, document: Document, levels: int, above: tuple[str, ...], in_links: bool) -> Document:
        return {
            key: self._within(value, levels, above, in_links or key == "Links")
            for key, value in document.items()
        }

    def _within(self, node: Any, levels: int, above: tuple[str, ...], in_links: bool) -> Any:
        """`above` has the resources that hold this node. A link back to one of them stays a link."""
        if isinstance(node, list):
            return [self._within(each, levels, above, in_links) for each in node]
        if not isinstance(node, dict):
            return node
        link = link_in(node)
        if link is None or "#" in link or path_of(link) in above:
            return self._expanded(node, levels, above, in_links)
        if self._query.expand not in ("*", "~" if in_links else "."):
            return node
        if (whole := self._resource(node)) is None:
            return {"@odata.id": link}
        self._room -= len(json.dumps(whole))
        if self._room < 0:
            raise BadQuery(
                507, "InsufficientStorage", "The expanded reply is too large. Ask for fewer levels."
            )
        return whole if levels == 1 else self._expanded(whole, levels - 1, (*above, path_of(link)), False)


def _selected(document: Document, paths: Sequence[Sequence[str]]) -> Document:
    """On a collection, names other than `Members` select among its members' properties too."""
    if "Members" in document and all(path[0] != "Members" for path in paths):
        paths = [*paths, *(("Members", *path) for path in paths)]
    selected: Document = _picked(document, paths)
    return selected


def _picked(node: Any, paths: Sequence[Sequence[str]]) -> Any:
    if isinstance(node, list):
        return [_picked(each, paths) for each in node]
    if not isinstance(node, dict) or not all(paths):
        return node
    picked = {}
    for key, value in node.items():
        # An annotation, such as `Members@odata.count`, goes with its property.
        below = [path[1:] for path in paths if path[0] in ("*", key, key.partition("@")[0])]
        if below or key in _ALWAYS_SELECTED:
            picked[key] = _picked(value, below)
    return picked
