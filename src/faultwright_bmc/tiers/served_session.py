"""A session that serves a source of Redfish replies, with faults."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from pydantic import JsonValue

from faultwright.vertical import (
    Applied,
    Context,
    Disable,
    Endpoint,
    Fail,
    Freeze,
    LogReading,
    Needs,
    Refusal,
    Remove,
    Set,
    Trip,
    Verb,
)
from faultwright_bmc.redfish.index import Member, Sensor, firmware_of
from faultwright_bmc.redfish.logs.reader import LogReader
from faultwright_bmc.redfish.overlay import Shown
from faultwright_bmc.redfish.service import AsServed, Damage, Service, key_of
from faultwright_bmc.redfish.serving.endpoints import Endpoints
from faultwright_bmc.redfish.source import (
    NEXT_PAGE,
    ROOT,
    Document,
    Reply,
    Source,
    all_members,
    listed,
    read,
)
from faultwright_bmc.tiers.served_parts import ServedParts, SetupT
from faultwright_bmc.verbs.part import Absent, Health
from faultwright_bmc.verbs.sensor import Rename, Threshold
from faultwright_bmc.verbs.service import Damaging, Delay, Malformed, Paginate, Patch, Truncate

__all__ = ["RedfishSession", "SetupT"]

_PART_VERBS = (Remove, Disable, Set, Freeze, Rename, Threshold, Health, Trip, Absent)
_PART_PROTOCOLS = tuple(each.needs for each in _PART_VERBS)
_OWN_VERBS = (*_PART_VERBS, Fail, Delay, Paginate, Malformed, Truncate, Patch)
_WRITES = (
    *("restore", "remove", "disable", "set_value", "freeze", "rename", "set_threshold", "set_health", "pull"),
    *("apply_trip", "fail", "delay", "paginate", "damage", "patch"),
)


class RedfishSession(ServedParts[SetupT]):
    """Indexes the source's sensors when one is first named, and starts its server at the first `endpoint`.

    Once its part is found, an injection makes no request, so it can be replayed while the source is down.
    If the source cannot be read, observing raises `Unreadable` and never reports a sensor as `absent`.
    """

    _source_waits = True
    """False if the source is all in memory."""

    def __init__(self, setup: SetupT, context: Context, source: Source) -> None:
        super().__init__(setup, context, source)
        self._service = Service(self._overlay)
        self._endpoints = Endpoints(self._answer, context.folder, waits=self._source_waits)
        self._logs = LogReader(AsServed(self._service), context.notes, self._walking)

    def endpoint(self, capture: int) -> Endpoint:
        return self._serve(capture, Needs())

    def endpoint_for(self, capture: int, needs: Needs) -> Endpoint:
        if type(self).endpoint is RedfishSession.endpoint:
            return self._serve(capture, needs)
        # This subclass may learn of the capture, and give its options, in `endpoint`.
        options = self.endpoint(capture).options
        return replace(self._serve(capture, needs), options=options)

    def close(self) -> None:
        self._endpoints.close()

    def restore(self, faults: Sequence[Applied]) -> None:
        self._overlay.clear()
        self._service.clear()
        self._names.clear()

    def savepoints_for(self, fault: Verb[Any]) -> Mapping[Hashable, Callable[[], None]] | None:
        if self._has_own_ways or type(fault) not in _OWN_VERBS:
            return None
        if isinstance(fault, Fail | Delay | Paginate | Damaging):
            return {key_of(fault.verb, fault.region): self._service.savepoint(fault.verb, fault.region)}
        if isinstance(fault, Patch):
            return {key_of(fault.verb, fault.region): self._overlay.patch_savepoint(fault.region)}
        saved: dict[Hashable, Callable[[], None]] = {}
        # Which part a name means depends on every part that has ever had it.
        for name in (*fault.targets(), *fault.introduces()):
            parts = self._names.ever_called(name, walk=name in fault.targets())
            saved |= self._names.savepoints(name, parts)
            saved.update((part, self._overlay.savepoint(part)) for part in parts)
        return saved

    def facts(self) -> Mapping[str, str]:
        with self._walking():
            return {"firmware": version} if (version := firmware_of(self._source)) else {}

    def image_version(self) -> str | None:
        return self.facts().get("firmware")

    def read_log(self, cursor: JsonValue) -> LogReading:
        return self._logs.read(cursor)

    def fetched(self, fault: Verb[Any]) -> bool | None:
        if (shown := self._endpoints.shown) is None:
            return None
        if isinstance(fault, Fail | Delay | Paginate | Damaging | Patch):
            return key_of(fault.verb, fault.region) in shown
        if fault.needs not in _PART_PROTOCOLS:
            return None
        return all(
            any(part in shown or ("near", part) in shown for part in self._names.ever_called(name))
            for name in fault.targets()
        )

    def fetched_indirectly(self, fault: Verb[Any]) -> bool:
        shown = self._endpoints.shown or set()
        return any(shown.isdisjoint(self._names.ever_called(name)) for name in fault.targets())

    def check_region(self, region: str) -> None:
        is_uri = region.lower().startswith(("/", "http://", "https://"))
        if is_uri and "#" not in region and "?" not in region and read(self._overlay, region) is not None:
            return
        if parts := [each for each in self._names.called(region) if not self._overlay.is_removed(each)]:
            what = "a sensor" if isinstance(parts[0], Sensor) else "a part"
            path = parts[0].places[0].path
            raise Refusal(f"{region!r} is {what}, and a region is a resource's URI. It is served at {path}")
        wide = sorted(self._inventory.index.regions)
        parts = [each for each in self._inventory.machine.parts if not self._overlay.is_removed(each)]
        nearest = get_close_matches(region[:200], [*wide, *(each.places[0].path for each in parts)], n=1)
        hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
        raise Refusal(f"nothing is served at {region!r}. {hint}Regions include {', '.join(wide[:8])}")

    def check_failure(self, region: str, status: JsonValue) -> None:
        _error_status(status)
        self.check_region(region)

    def fail(self, region: str, status: JsonValue) -> None:
        self._service.add("fail", region, _error_status(status))

    def failing(self, region: str, status: JsonValue) -> bool:
        return self._read_back(region).status == _error_status(status)

    def delay(self, region: str | None, seconds: float) -> None:
        self._service.add("delay", region, seconds)

    def delayed_by(self, region: str | None) -> float:
        # `/` can have no delay of its own, so reading it shows the delay that applies to every reply.
        return self._read_back(region or "/").delay

    def check_paging(self, region: str | None, size: int) -> None:
        if region:
            self.check_region(region)
        with self._walking():
            sizes = [
                sum(1 for _ in all_members(self._overlay, first))
                for link in self._collections(region)
                if "Members" in (first := read(self._overlay, link) or {})
            ]
        if not sizes:
            raise Refusal(
                f"{region!r} is not a collection. These are: {', '.join(self._collections(None)[:8])}"
            )
        if max(sizes) <= size:
            what = repr(region) if region else "the largest collection"
            raise Refusal(f"pages of {size} would change nothing: {what} has only {max(sizes)}")

    def paginate(self, region: str | None, size: int) -> None:
        self._service.add("paginate", region, size)

    def paged(self, region: str | None, size: int) -> bool | None:
        with self._walking():
            pages = [self._read_back(link).resource for link in self._collections(region)]
        if any(page and NEXT_PAGE in page and len(listed(page, "Members")) == size for page in pages):
            return True
        return None if None in pages else False

    def damage(self, region: str, how: Damage) -> None:
        self._service.add(how, region)

    def damaged(self, region: str, how: Damage) -> bool:
        reply = self._read_back(region)
        return reply.cut_off if how == "truncate" else reply.document is None

    def patch(self, region: str, merge: Document) -> None:
        self._overlay.patch(region, merge)

    def patches(self, region: str) -> Sequence[Document]:
        return self._overlay.patches(region)

    def resource(self, region: str) -> Document | None:
        return read(self._overlay, region)

    @cached_property
    def _has_own_ways(self) -> bool:
        """A subclass that replaces one of these methods may keep state that no savepoint covers."""
        return any(getattr(type(self), name) is not getattr(RedfishSession, name) for name in _WRITES)

    def _serve(self, capture: int, needs: Needs) -> Endpoint:
        return self._endpoints.for_capture(needs)

    def _answer(self, link: str, shown: Shown) -> Reply:
        with self._walking():
            return self._service.reply(link, shown)

    def _read_back(self, link: str) -> Reply:
        """The reply that the referee would get. Reading it here does not mark its faults as fetched."""
        with self._walking():
            return self._service.reply(link, set())

    def _collections(self, region: str | None) -> list[str]:
        if region:
            return [region]
        places = (place for sensor in self._inventory.index.sensors for place in sensor.places)
        return sorted({f"{ROOT}/Chassis", *(each.collection for each in places if isinstance(each, Member))})


def _error_status(status: JsonValue) -> int:
    text = str(status)
    if len(text) == 3 and text.isascii() and text.isdigit() and 400 <= int(text) <= 599:
        return int(text)
    raise Refusal(
        f"the status must be an HTTP error from 400 to 599, such as 503, not {json.dumps(status)[:60]}"
    )
