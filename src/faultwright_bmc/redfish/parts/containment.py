"""Works out which rollups and redundant groups are above each part."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from faultwright_bmc.redfish.index import Part, Sensor
from faultwright_bmc.redfish.links import address_of, link_in, links_in, path_of
from faultwright_bmc.redfish.parts.rollups import Rollup
from faultwright_bmc.redfish.parts.states import is_in_service, is_pulled
from faultwright_bmc.redfish.parts.views import View
from faultwright_bmc.redfish.parts.walk import Resource
from faultwright_bmc.redfish.source import Document, listed, within

_BOTH = ("Health", "HealthRollup")
_SUBSYSTEMS = {"fan": "Thermal", "temperature": "Thermal", "power supply": "Power"}
_SPARE_DRIVES = {"None": 0, "RAID0": 0, "NonRedundant": 0, "RAID6": 2, "RAID60": 2}


class Containment:
    def __init__(
        self,
        resources: Mapping[str, Resource],
        parts: Mapping[Part, Sequence[View]],
        kinds: Mapping[Part, str],
        derived: Iterable[View],
    ) -> None:
        self._resources, self._parts, self._kinds = resources, parts, kinds
        self._part_at = {
            address: part
            for part, views in parts.items()
            for view in views
            for address in (view.place.address, address_of(link_in(view.document) or view.place.address))
        }
        self._containers: dict[str, list[str]] = {}
        """By address, the addresses of what is directly above it."""
        self._rollup_at: dict[str, Rollup] = {}
        self._groups: dict[Part, list[Rollup]] = {}
        self._alike: dict[tuple[str, str], dict[Part, None]] = {}
        """By the path of a chassis and a kind, its parts."""
        for resource in resources.values():
            self._place_resource(resource)
        for part, views in parts.items():
            self._place_part(part, views)
        for view in derived:
            self._add_derived(view)

    def above(self, part: Part) -> list[Rollup]:
        groups = self._groups.get(part, [])
        waiting = [
            place.address for places in (part.places, *(each.places for each in groups)) for place in places
        ]
        reached = dict.fromkeys(waiting)
        for address in waiting:
            fresh = [each for each in self._containers.get(address, ()) if each not in reached]
            reached.update(dict.fromkeys(fresh))
            waiting += fresh
        rollups = [*groups, *filter(None, map(self._rollup_at.get, reached))]
        return [each for each in dict.fromkeys(rollups) if each.owner is not part]

    def _add(self, inner: str, outer: Iterable[str]) -> None:
        self._containers.setdefault(inner, []).extend(map(address_of, outer))

    def _place_resource(self, resource: Resource) -> None:
        path, links = resource.path, within(resource.document, "Links")
        self._add(path, [resource.parent.path] if resource.parent else [])
        self._add(path, links_in(links.get("ContainedBy")) + links_in(links.get("ManagerInChassis")))
        if resource.key != "Systems":
            self._add(path, links_in(links.get("Chassis")))
        for link in links_in(links.get("Contains")):
            self._add(path_of(link), [path])
        # A system sums up its chassis, unless it shares that with other systems.
        if resource.key == "Chassis" and len(systems := links_in(links.get("ComputerSystems"))) == 1:
            self._add(path, systems)

    def _place_part(self, part: Part, views: Sequence[View]) -> None:
        kind = self._kinds[part]
        for view in views:
            top = view.holder.top
            self._add(part.address, [view.place.path, view.holder.path])
            self._alike.setdefault((top.path, kind), {})[part] = None
            if subsystem := _SUBSYSTEMS.get(kind):
                self._add(part.address, links_in(top.document.get(f"{subsystem}Subsystem")))
            if view.sensor:
                related = map(address_of, links_in(view.document.get("RelatedItem")))
                self._add(part.address, (each for each in related if each in self._resources))
        if isinstance(part, Sensor):
            return
        if any(map(_sums_up, (view.document for view in views))):
            rollup = Rollup(part.everywhere, ("HealthRollup",), owner=part)
            self._rollup_at.update({view.place.address: rollup for view in views})
        if kind == "volume":
            layout = part.document.get("RAIDType") or part.document.get("VolumeType")
            group = Rollup(part.everywhere, _BOTH, _SPARE_DRIVES.get(str(layout), 1), part)
            self._join(group, self._parts_at(links_in(within(part.document, "Links").get("Drives"))))

    def _add_derived(self, view: View) -> None:
        document = view.document
        if not is_in_service(document):
            return
        self._add(view.place.address, [view.holder.path])
        if view.schema.endswith("Redundancy"):
            links = links_in(document.get("RedundancySet")) + links_in(document.get("RedundancyGroup"))
            members = self._parts_at(links) if links else list(self._implied_members(view))
            needed = document.get("MinNumNeeded") or document.get("MinNeededInGroup")
            present = sum(not is_pulled(each.document) for each in members)
            spare = max(present - needed, 0) if isinstance(needed, int) else 1
            self._join(Rollup([view.place], _BOTH, spare), members)
        elif view.schema.endswith("Group"):
            sources = filter(None, (link_in(each, "DataSourceUri") for each in listed(document, "Detectors")))
            self._join(Rollup([view.place], _BOTH), self._parts_at(sources))
        else:
            self._rollup_at[view.place.address] = Rollup([view.place], _BOTH)

    def _implied_members(self, group: View) -> Iterator[Part]:
        """A group that lists no members, as on a Dell, is of all the fans or supplies of its chassis."""
        for kind in ("fan", "power supply"):
            if group.holder.key.startswith(_SUBSYSTEMS[kind]):
                yield from self._alike.get((group.holder.top.path, kind), ())

    def _parts_at(self, links: Iterable[str]) -> list[Part]:
        return list(dict.fromkeys(filter(None, (self._part_at.get(address_of(each)) for each in links))))

    def _join(self, group: Rollup, members: Iterable[Part]) -> None:
        for member in members:
            self._groups.setdefault(member, []).append(group)


def _sums_up(document: Document) -> bool:
    has_rollup = any(key.lower() == "healthrollup" for key in within(document, "Status"))
    return has_rollup or "MemorySummary" in document or "ProcessorSummary" in document
