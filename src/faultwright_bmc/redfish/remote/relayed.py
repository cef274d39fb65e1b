"""What a referee read of a real BMC through the relay, and whether that showed a part."""

from collections.abc import Collection, Iterator
from typing import Any

from faultwright_bmc.redfish.index import Member, Place
from faultwright_bmc.redfish.links import link_in, path_of
from faultwright_bmc.redfish.overlay import Shown
from faultwright_bmc.redfish.source import Reply


def note_reply(link: str, reply: Reply, shown: Shown) -> None:
    """An error shows nothing, unless it says that the resource is gone."""
    if reply.resource is not None or reply.status in (404, 410):
        shown.update([("read", path_of(link)), *_resources_in(reply.resource)])


def shows(shown: Shown, places: Collection[Place]) -> bool:
    """Whether one of a part's places was read, or a collection that no longer lists it."""
    return any(
        ("read", place.path) in shown
        or (
            isinstance(place, Member)
            and ("read", place.collection) in shown
            and ("linked", place.path) not in shown
        )
        for place in places
    )


def _resources_in(node: Any) -> Iterator[tuple[str, str]]:
    """An expanded resource and an excerpt count as read."""
    if isinstance(node, dict):
        if source := link_in(node, "DataSourceUri"):
            yield "read", path_of(source)
        if (link := link_in(node)) and "#" not in link:
            yield "read" if len(node) > 1 else "linked", path_of(link)
        node = list(node.values())
    for each in node if isinstance(node, list) else ():
        yield from _resources_in(each)
