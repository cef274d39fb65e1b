"""Observes a real BMC as it is now. It reads beyond the sensors only when a run asks about other parts."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

from faultwright.vertical import Entity, Refusal
from faultwright_bmc.redfish.index import Index, Member, Part, Place, Sensor, label_of
from faultwright_bmc.redfish.links import address_of, links_in, parents_of, path_of
from faultwright_bmc.redfish.overlay import Overlay
from faultwright_bmc.redfish.parts.inventory import Inventory, Machine
from faultwright_bmc.redfish.remote.caching_source import CachingSource
from faultwright_bmc.redfish.source import Document, Unreadable, all_members, read, within
from faultwright_bmc.tiers.part_names import only_one
from faultwright_bmc.verbs.resets.session import Resets

_SEEN = "entities seen"
"""By name, what each walk of the whole machine has found. A part that is gone can then still be named."""
_SENSORS = "sensors seen"
"""The same, for each walk of the sensors. A sensor's name stays its own, even if only its `Fan` is left."""
_PARTS_NAMED = "parts are named"


class Watch:
    def __init__(self, session: Resets) -> None:
        self._session, self._bmc = session, session.bmc
        self._latest: Inventory | None = None
        self._whole: Inventory | None = None
        """The latest that went beyond the sensors."""
        self._places: dict[str, list[Place]] = {}
        """By name and by address, every place where this process has seen each part."""
        self._above: dict[str, list[Place]] = {}

    def sensors(self, *, skip_silent: bool = False) -> list[Entity]:
        inventory = self._walk(skip_silent)
        return _present(inventory, inventory.index.sensors)

    def everything(self) -> list[Entity]:
        inventory = self._walk()
        parts = self._machine(inventory).parts
        return _present(
            inventory, (each for each in parts if isinstance(each, Sensor) or not self._was_sensor(each.name))
        )

    def main(self) -> list[Entity]:
        return self.everything() if self._session.noted(_PARTS_NAMED) else self.sensors()

    def ever_seen(self) -> list[Entity]:
        if self._session.noted(_SEEN) is None:
            # A capture may be taken while the BMC restarts.
            with suppress(Refusal):
                self.everything()
        seen = {**self._session.noted(_SENSORS, {}), **self._session.noted(_SEEN, {})}
        return [
            Entity(name, "reading", address=address, kind=kind, aliases=tuple(aliases), part=part)
            for name, found in seen.items()
            for address, kind, aliases, part in found
        ]

    def observe(self, name: str) -> Entity:
        """Look where the part was last seen, which takes a request or two. Otherwise walk again."""
        for inventory in filter(None, (self._latest, self._whole)):
            known: Sequence[Part] = inventory.index.called(name)
            if not known and inventory.walked and not self._was_sensor(name):
                known = inventory.walked.called(name)
            if len(known) == 1 and (shown := self._where_it_was(known[0])):
                return self._observed(inventory, known[0], shown)
            if known:
                break
        inventory = self._walk()
        part: Part | None = only_one(name, inventory.index.called(name))
        if part is None and inventory.index.gaps:
            raise Refusal(f"it is not known whether {name!r} is there: {inventory.index.gaps[0]}")
        if part is None and not self._was_sensor(name):
            part = self._beyond_the_sensors(inventory, name)
        return self._observed(inventory, part, part.document) if part else Entity(name, "absent")

    def places_of(self, name: str) -> list[Place] | None:
        """Where the part is or, if it has gone, where it was. None if that is not known."""
        if self._places.keys().isdisjoint((name, address_of(name))):
            with suppress(Refusal):
                self.observe(name)
        return self._places.get(name) or self._places.get(address_of(name))

    def places_above(self, name: str) -> list[Place]:
        """Where the rollups above the part are, if the run has looked beyond the sensors."""
        if self._whole is None and self._session.noted(_SEEN) is not None:
            # That walk was an earlier process's.
            with suppress(Refusal):
                self.everything()
        return self._above.get(name) or self._above.get(address_of(name), [])

    def _note_places(self, inventory: Inventory, parts: Iterable[Part]) -> None:
        for part in parts:
            entity = inventory.entity(part, part.document)
            rollups = inventory.walked.above(part) if inventory.walked else None
            for name in (entity.name, part.address, *entity.aliases):
                if rollups:
                    self._above[name] = [place for each in rollups for place in each.places]
                self._places[name] = list(dict.fromkeys([*self._places.get(name, ()), *part.everywhere]))

    def _observed(self, inventory: Inventory, part: Part, shown: Document) -> Entity:
        if not isinstance(part, Sensor):
            self._session.note(_PARTS_NAMED, True)
        return _entity(inventory, part, shown)

    def _beyond_the_sensors(self, inventory: Inventory, name: str) -> Part | None:
        if self._session.noted(_SEEN) is None:
            with suppress(Unreadable):
                return only_one(name, self._machine(inventory).called(name))
            return None
        seen = [each for each in self.ever_seen() if name in (each.name, *each.aliases)]
        addresses = [each.address or "" for each in seen] or (
            [address_of(name)] if "/redfish/" in name else []
        )
        if not addresses:
            return None
        machine = self._machine(inventory)
        # A part's name may change with its neighbours, and an element's address with its position.
        fixed = (part for each in addresses if "#" not in each for part in machine.called(each))
        if part := only_one(name, machine.called(name) or list(fixed)):
            return part
        for path in map(path_of, addresses):
            if gap := next(filter(None, map(machine.gaps.get, (path, *parents_of(path)))), None):
                raise Refusal(f"it is not known whether {name!r} is there: {gap}")
        return None

    def _walk(self, skip_silent: bool = False) -> Inventory:
        with self._bmc.walking():
            index = Index(CachingSource.from_chassis(self._bmc, skip_silent=skip_silent))
        self._latest = Inventory(index, lambda _: nullcontext(self._bmc))
        sensors = _described(self._latest, index.sensors)
        self._session.note(_SENSORS, {**sensors, **self._session.noted(_SENSORS, {})})
        self._note_places(self._latest, index.sensors)
        return self._latest

    def _machine(self, inventory: Inventory) -> Machine:
        with self._bmc.walking():
            machine = inventory.machine
        self._whole = inventory
        self._note_places(inventory, machine.parts)
        self._session.note(_SEEN, {**self._session.noted(_SEEN, {}), **_described(inventory, machine.parts)})
        return machine

    def _was_sensor(self, name: str) -> bool:
        sensors, address = self._session.noted(_SENSORS, {}), address_of(name)
        is_uri = address.startswith("/")
        return name in sensors or (
            is_uri and any(address == at for each in sensors.values() for at, *_ in each)
        )

    def _where_it_was(self, part: Part) -> Document | None:
        """A member that is no longer listed is gone, even if its URI still answers."""
        cache, place = CachingSource(self._bmc), part.places[0]
        with suppress(Unreadable), self._bmc.walking():
            if isinstance(place, Member):
                holder = read(cache, place.collection) or {}
                listings = [
                    [*all_members(cache, holder)],
                    *holder.values(),
                    *within(holder, "Links").values(),
                ]
                links = (link for each in listings for link in links_in(each))
                if place.path not in map(path_of, links):
                    return None
            shown = Overlay(cache).show(part)
            return shown if shown and label_of(shown) in (label_of(part.document), None) else None
        return None


def _entity(inventory: Inventory, part: Part, shown: Document) -> Entity:
    """Without limits, from which a sweep would derive values that no command of the rig sets."""
    return replace(inventory.entity(part, shown), low=None, high=None)


def _described(inventory: Inventory, parts: Iterable[Part]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for each in (inventory.entity(part, part.document) for part in parts):
        found.setdefault(each.name, []).append([each.address, each.kind, [*each.aliases], each.part])
    return found


def _present(inventory: Inventory, parts: Iterable[Part]) -> list[Entity]:
    every = (_entity(inventory, part, part.document) for part in parts)
    return [each for each in every if each.presence != "absent"]
