"""Follows a tree's links to whatever may be hardware, and leaves logs, settings and services alone."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from faultwright_bmc.redfish.links import link_in, local, parents_of, path_of
from faultwright_bmc.redfish.source import ROOT, Document, Source, Unreadable, all_members, within

_ROOTS = ("Systems", "Chassis", "Managers")
_FURTHER_ROOTS = ("Storage", "Fabrics", "Cables", "PowerEquipment", "ThermalEquipment")
_NOT_HARDWARE = re.compile(
    r"[@#].*|Oem|Actions|Links|RelatedItem|Sensors|Controls|Assembly|Bios|Boot|SecureBoot|Entries|VirtualMedia"
    r"|NetworkProtocol|VLANs|Zones|Endpoints|Connections|OperatingConfigs|AppliedOperatingConfig"
    r"|.*(Services?|Certificates?|Metrics|Images?|Data|Policy|Policies|Settings)"
)
"""Properties that are not followed. The sensors are known already."""
_MOST_RESOURCES = 5000
_DEEPEST_NESTING = 3
_MOST_SILENT = 3
"""After so many requests in a row with no reply, the service is taken to be down."""


@dataclass(eq=False)
class Resource:
    link: str
    document: Document
    key: str
    """The property that led to it, such as `Fans`."""
    listing: str
    """The path of the collection or resource that links to it."""
    position: int
    parent: "Resource | None"
    """What it is a part of. Collections do not count."""

    @property
    def path(self) -> str:
        return path_of(self.link)

    @property
    def top(self) -> "Resource":
        """Its system, chassis or manager."""
        resource = self
        while resource.parent:
            resource = resource.parent
        return resource


@dataclass(frozen=True)
class _Step:
    link: str
    key: str
    listing: str
    position: int
    origin: Resource | None


class Walk:
    """Reads each resource once, one at a time. A link that answers 404 is passed over."""

    def __init__(self, source: Source, known: Mapping[str, Document]) -> None:
        self._source, self._known = source, known
        self.resources: dict[str, Resource] = {}
        self.gaps: dict[str, str] = {}
        """By path, why it and what is under it could not be read."""
        self._tried: set[str] = set()
        self._silent = 0

    def everything(self) -> None:
        """Raises `Unreadable` if the service stops answering."""
        root = self._read(ROOT) or {}
        links = {key: link_in(root.get(key)) for key in (*_ROOTS, *_FURTHER_ROOTS)}
        starts = {key: link or f"{ROOT}/{key}" for key, link in links.items() if link or key in _ROOTS}
        for key, link in starts.items():
            self._follow([_Step(link, key, ROOT, 0, None)])
        # Some parts, such as PCIe functions, are only ever named under `Links`.
        roots, done = tuple(f"{path_of(link)}/" for link in starts.values()), 0
        while fresh := list(self.resources.values())[done:]:
            done += len(fresh)
            steps = (step for each in fresh for step in _steps(each, within(each.document, "Links")))
            self._follow([each for each in steps if local(each.link).startswith(roots)], by_links=True)

    def subsystems(self, chassis: str) -> None:
        """Only what is under a chassis' `ThermalSubsystem` and `PowerSubsystem`."""
        self._tried.add(chassis)
        self.resources[chassis] = top = Resource(chassis, self._known[chassis], "Chassis", ROOT, 0, None)
        steps = [each for each in _steps(top, top.document) if each.key.endswith("Subsystem")]
        self._follow(steps)

    def _follow(self, first: list[_Step], *, by_links: bool = False) -> None:
        steps = deque(first)
        while steps:
            step = steps.popleft()
            path = path_of(step.link)
            if path in self._tried or (by_links and path in self._known):
                continue
            if len(self._tried) == _MOST_RESOURCES:
                self.gaps[ROOT] = f"only the first {_MOST_RESOURCES} resources were read"
                return
            self._tried.add(path)
            if (document := self._read(step.link)) is None:
                continue
            if "Members" in document or "Members" in within(document, "Links"):
                steps.extend(self._members(step, document))
                continue
            above = (self.resources[each] for each in parents_of(path) if each in self.resources)
            parent = next(above, step.origin)
            resource = Resource(local(step.link), document, step.key, step.listing, step.position, parent)
            self.resources[path] = resource
            steps.extend(_steps(resource, document))

    def _members(self, step: _Step, collection: Document) -> Iterator[_Step]:
        try:
            links = filter(None, map(link_in, all_members(self._source, collection)))
            for position, link in enumerate(links):
                yield _Step(link, step.key, path_of(step.link), position, step.origin)
        except Unreadable as gap:
            self.gaps[path_of(step.link)] = str(gap)

    def _read(self, link: str) -> Document | None:
        if (known := self._known.get(path_of(link))) is not None:
            return known
        try:
            reply = self._source.reply(local(link))
        except Unreadable as gap:
            self.gaps[path_of(link)] = str(gap)
            self._silent += 1
            if self._silent == _MOST_SILENT:
                raise
            return None
        self._silent = 0
        if reply.resource is None and reply.status not in (404, 410):
            self.gaps[path_of(link)] = f"{local(link)} gave no resource, with status {reply.status}"
        return reply.resource


def _steps(origin: Resource, node: Mapping[str, Any], depth: int = 1) -> Iterator[_Step]:
    for key, value in node.items():
        if _NOT_HARDWARE.fullmatch(key):
            continue
        for position, item in enumerate(value if isinstance(value, list) else [value]):
            if not isinstance(item, Mapping) or "DataSourceUri" in item:
                continue
            link = link_in(item)
            if link and "#" not in link:
                yield _Step(link, key, origin.path, position, origin)
            elif depth < _DEEPEST_NESTING:
                yield from _steps(origin, item, depth + 1)
