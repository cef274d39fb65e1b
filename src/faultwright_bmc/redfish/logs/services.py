"""Finds the log services of every system and manager."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from faultwright_bmc.redfish.links import link_in, path_of
from faultwright_bmc.redfish.logs.entries import instant
from faultwright_bmc.redfish.source import (
    ROOT,
    Document,
    Source,
    Unreadable,
    all_members,
    read,
    top_collection,
)

MOST_SERVICES = 200


def short(link: str) -> str:
    return path_of(link).removeprefix(f"{ROOT}/")


@dataclass
class Services:
    """Each is under its path below the service root, as in `Systems/1/LogServices/SEL`."""

    links: dict[str, str] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)
    unlisted: dict[str, str] = field(default_factory=dict)
    """Why the logs of a system or manager are not known, under a path such as `Systems/1/*`."""
    reset_times: list[str] = field(default_factory=list)
    """The managers'."""
    clock: float | None = None
    """The first that a manager shows."""


def is_ignored(name: str, patterns: Sequence[str]) -> bool:
    """A pattern is for a service's path, or for the last part of it."""
    return any(fnmatchcase(each, short(glob)) for glob in patterns for each in (name, name.split("/")[-1]))


def find_services(source: Source, ignore: Sequence[str]) -> Services:
    """Raises `Unreadable` if the systems or the managers cannot be listed."""
    found = Services()
    for kind in ("Systems", "Managers"):
        for owner in _links(source, top_collection(source, kind)[1]):
            try:
                _add_owner(found, source, owner, ignore, is_manager=kind == "Managers")
            except Unreadable as trouble:
                if not is_ignored(name := f"{short(owner)}/*", ignore):
                    found.unlisted[name] = str(trouble)
    return found


def require(source: Source, link: str) -> Document:
    if (document := read(source, link)) is None:
        raise Unreadable(f"{path_of(link)} is not served")
    return document


def _add_owner(
    found: Services, source: Source, link: str, ignore: Sequence[str], *, is_manager: bool
) -> None:
    owner = require(source, link)
    if is_manager:
        found.reset_times.append(str(owner.get("LastResetTime")))
        found.clock = instant(owner.get("DateTime")) if found.clock is None else found.clock
    if (listing := link_in(owner.get("LogServices"))) is None:
        return
    if "Members" not in (collection := require(source, listing)):
        raise Unreadable(f"{path_of(listing)} has no list of services")
    for service in _links(source, collection):
        if is_ignored(short(service), ignore):
            found.ignored.append(short(service))
        elif len(found.links) == MOST_SERVICES:
            raise Unreadable(f"there are more than {MOST_SERVICES} log services")
        else:
            found.links[short(service)] = service


def _links(source: Source, collection: Document | None) -> Iterator[str]:
    return filter(None, map(link_in, all_members(source, collection)))
