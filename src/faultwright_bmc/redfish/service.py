"""Builds the replies that a client gets: sensor faults first, then errors, delays, paging and damage."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Literal
from urllib.parse import unquote

from faultwright.vertical import savepoint
from faultwright_bmc.redfish.links import local, path_of, without_hosts
from faultwright_bmc.redfish.overlay import Overlay, Shown
from faultwright_bmc.redfish.source import NEXT_PAGE, Document, Reply, Unreadable, all_members, error_reply

Damage = Literal["malformed", "truncate"]
INJECTED = "This failure was injected."


def key_of(verb: str, region: str | None) -> tuple[str, str | None]:
    """Identifies a fault of the service. With no region, the fault applies to every URI."""
    return verb, region and path_of(region)


class Service:
    def __init__(self, overlay: Overlay) -> None:
        self._overlay = overlay
        self._faults: dict[tuple[str, str | None], float] = {}

    def add(self, verb: str, region: str | None, amount: float = 1) -> None:
        self._faults[key_of(verb, region)] = amount

    def savepoint(self, verb: str, region: str | None) -> Callable[[], None]:
        """Returns what puts this one fault back as it is now."""
        return savepoint(self._faults, key_of(verb, region))

    def clear(self) -> None:
        self._faults = {}

    def reply(self, link: str, shown: Shown, *, sliced: bool = False) -> Reply:
        """The faulted reply. Each fault that a client can see in it is added to `shown`.

        This does not sleep. The server waits for the reply's `delay`. `sliced` applies the link's
        `$skip` and `$top` here, for a source that would ignore them.
        """
        link = local(link)
        try:
            reply = self._content(link, shown, sliced)
        except Unreadable as error:
            reply = error_reply(502, str(error))
        key = self._nearest("delay", link)
        if key not in self._faults:
            return reply
        shown.add(key)
        return replace(reply, delay=self._faults[key])

    def _nearest(self, verb: str, link: str) -> tuple[str, str | None]:
        own = key_of(verb, link)
        return own if own in self._faults else key_of(verb, None)

    def _content(self, link: str, shown: Shown, sliced: bool) -> Reply:
        if status := self._faults.get(key := key_of("fail", link)):
            shown.add(key)
            return error_reply(int(status), INJECTED)
        damage = {
            verb: key for verb in ("malformed", "truncate") if (key := key_of(verb, link)) in self._faults
        }
        within: Shown = set()
        reply = self._overlay.faulted(link, self._page(link, within, sliced), within)
        if reply.document is not None:
            reply = reply.showing(without_hosts(reply.document))
        shown.update(damage.values() or within)
        if "malformed" in damage:
            reply = replace(reply, document=None, raw=reply.body[: len(reply.body) // 2] + b"<html>")
        return replace(reply, cut_off=True) if "truncate" in damage else reply

    def _page(self, link: str, shown: Shown, sliced: bool) -> Reply:
        source, key = self._overlay.source, self._nearest("paginate", link)
        if not (size := int(self._faults.get(key, sys.maxsize if sliced else 0))):
            return source.reply(link)
        path, _, query = link.partition("?")
        parts = [part for part in query.split("&") if part]
        others = [part for part in parts if unquote(part).partition("=")[0] not in ("$skip", "$top")]
        reply = source.reply("?".join(filter(None, [path, "&".join(others)])))
        if reply.resource is None or not isinstance(reply.resource.get("Members"), list):
            return reply
        members = list(all_members(source, reply.resource))
        # Removed members stay in the page but do not count toward its size. The overlay drops them
        # later, and so records that this page shows their removal.
        kept = [at for at, member in enumerate(members) if self._overlay.lists(member)]
        skip, top = _option(parts, "$skip") or 0, _option(parts, "$top")
        end = skip + (size if top is None else min(size, top))
        first, last = (kept[at] if at < len(kept) else len(members) for at in (skip, end))
        page: Document = {
            **{name: value for name, value in reply.resource.items() if name != NEXT_PAGE},
            "Members": members[first if skip else 0 : last],
            "Members@odata.count": len(members),
        }
        if len(kept) > size:
            shown.add(key)
        if end < len(kept) and (top is None or top > size):
            rest = [f"$skip={end}", *([] if top is None else [f"$top={top - size}"])]
            page = {**page, NEXT_PAGE: f"{path}?{'&'.join(others + rest)}"}
        return reply.showing(page)


class AsServed:
    """A `Source` of what a client of the service gets. Reading it marks no fault as fetched."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def reply(self, link: str) -> Reply:
        if (reply := self._service.reply(link, set())).cut_off:
            raise Unreadable(f"the reply of {link} was cut off")
        return reply


def _option(parts: list[str], name: str) -> int | None:
    for part in parts:
        key, _, value = unquote(part).partition("=")
        if key == name and value.isdecimal() and len(value) < 10:
            return int(value)
    return None
