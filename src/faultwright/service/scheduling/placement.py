"""Chooses a host and a rig for a run, or says why it must wait. It uses no database and no clock."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from faultwright.errors import UnknownName
from faultwright.protocol.hosts import Needs, RigOffer
from faultwright.protocol.restrictions import Bar, first_binding
from faultwright.records.lab import Hold, hold_ids
from faultwright.store.lab.hosts import KnownHost
from faultwright.wording import listing


@dataclass(frozen=True)
class Lease:
    """The run that has a rig, and that run's owner."""

    run: str
    owner: str


@dataclass(frozen=True)
class Retired:
    """The host whose inventory a rig has left, and the tags that it had there."""

    host: str
    tags: list[str]


@dataclass(frozen=True)
class RigState:
    name: str
    quarantine: str | None = None
    lease: Lease | None = None
    hold: Hold | None = None
    retired: Retired | None = None


@dataclass(frozen=True)
class Place:
    host: str
    rig: str | None = None


@dataclass(frozen=True)
class Wait:
    reason: str
    """Completes the words "waiting for"."""
    needs_person: bool = False
    """Whether the wait can end only if a person acts, such as by releasing a rig."""
    endless: bool = False
    """Whether what the run waits for is gone."""
    behind: tuple[str, str] | None = None
    """The run that has the rig's lease, and the waiting run's own hold on that rig from another database."""
    turn: str | None = field(default=None, compare=False)
    """The reason without the run that is ahead, if it names one."""

    @property
    def cause(self) -> str:
        """It stays the same while other runs merely take their turns."""
        return self.turn or self.reason


class Placement:
    """The hosts and rigs during one pass over the queue, for placing the runs of one owner.

    Go through the queue in order. Call `find` and then `occupy` for this owner's runs, and `reserve` for
    the others. `hosts` are every owner's. `busy_slots` names a host once for each slot that is in use.
    `is_interrupted` says whether an owner's process has died.
    """

    def __init__(
        self,
        owner: str,
        hosts: Sequence[KnownHost],
        rigs: Iterable[RigState],
        busy_slots: Iterable[str],
        is_interrupted: Callable[[str], bool],
    ) -> None:
        self._owner, self._all_hosts, self._is_interrupted = owner, hosts, is_interrupted
        self._hosts = [host for host in hosts if host.owner == owner]
        self._rigs = {rig.name: rig for rig in rigs}
        self._load = Counter(busy_slots)
        self._reserved: dict[str, str] = {}
        """For each free rig that another owner's run is first in line for: that run."""

    def find(self, needs: Needs) -> Place | Wait:
        """The first free rig that suits the run, or the least loaded host if it needs no rig.

        A rig that the run's own hold keeps comes before the others.
        """
        capable = _capable(self._hosts, needs)
        if needs.rig or needs.tags:
            return self._find_rig(needs, capable)
        if not capable:
            return self._no_host(needs)
        online = [host for host in capable if host.online]
        if not online:
            return Wait(f"a lab host to come back online: {listing(host.name for host in capable)}")
        host = min(online, key=lambda each: self._load[each.name] / each.offer.slots)
        if self._load[host.name] >= host.offer.slots:
            return Wait("a free slot on a lab host")
        return Place(host.name)

    def occupy(self, place: Place, run: str) -> None:
        """Note that the run has started there. A run on a rig uses none of its host's slots."""
        if place.rig:
            self._rigs[place.rig] = replace(self._rigs[place.rig], lease=Lease(run, self._owner))
        else:
            self._load[place.host] += 1

    def reserve(self, run: str, owner: str, needs: Needs) -> bool:
        """Keep a rig for another owner's run, if it could start now, and say whether one was kept."""
        if needs.rig or needs.tags:
            theirs = [host for host in self._all_hosts if host.owner == owner]
            found = self._find_rig(needs, _capable(theirs, needs))
            if isinstance(found, Place) and found.rig and not self._is_interrupted(owner):
                self._reserved[found.rig] = run
                return True
        return False

    def lanes(self, needs: Needs) -> dict[str, int]:
        """For a sweep: how many of its batches each host may run at once."""
        return {host.name: host.offer.cores for host in _capable(self._hosts, needs) if host.online}

    def _find_rig(self, needs: Needs, capable: list[KnownHost]) -> Place | Wait:
        holds, waits = hold_ids(needs.hold), []
        suitable = [
            (host, self._rigs[rig.name], rig.bars if host.online else [])
            for host, rig in self._offered(capable)
            if suits(needs, rig.name, rig.tiers, rig.tags)
        ]
        for host, rig, bars in sorted(suitable, key=lambda each: not _is_held_for(holds, *each[1:])):
            if (wait := self._obstacle(holds, host, rig, bars)) is None:
                return Place(host.name, rig.name)
            waits.append(wait)
        if not waits:
            return self._no_host(needs)
        reason = "; or ".join(each.reason for each in waits[:3])
        turn = "; or ".join(each.cause for each in waits[:3])
        return Wait(reason, all(each.needs_person for each in waits), behind=waits[0].behind, turn=turn)

    def _offered(self, hosts: list[KnownHost]) -> list[tuple[KnownHost, RigOffer]]:
        """An offline host of the service may still offer a rig that has since moved, and been retired."""
        return [
            (host, rig)
            for host in hosts
            for rig in host.offer.rigs
            if host.online or host.offer.local_inventory or not self._rigs[rig.name].retired
        ]

    def _obstacle(self, holds: list[str], host: KnownHost, rig: RigState, bars: list[Bar]) -> Wait | None:
        name = f"rig {rig.name!r}"
        if rig.quarantine:
            remedy = f"Release it with: faultwright rigs release {rig.name}"
            return Wait(f"{name}, which is quarantined ({rig.quarantine}). {remedy}", needs_person=True)
        if bar := first_binding(bars, holds):
            return Wait(f"{name}, which {bar.reason}", bar.needs_person)
        if lease := rig.lease:
            if self._is_interrupted(lease.owner):
                remedy = f"Finish that with: faultwright resume {lease.run}"
                return Wait(f"{name}, which the interrupted run {lease.run} has. {remedy}", needs_person=True)
            behind = next(((lease.run, bar.hold) for bar in bars if bar.hold and bar.secured), None)
            return Wait(f"{name}, which run {lease.run} has", behind=behind, turn=name)
        if rig.hold and rig.hold.id not in holds:
            return Wait(f"{name}, which {rig.hold.by} holds")
        if not host.online:
            return Wait(f"{name}, whose host {host.name!r} is offline")
        if ahead := self._reserved.get(rig.name):
            return Wait(f"{name}, for which run {ahead} is next", turn=name)
        return None

    def _no_host(self, needs: Needs) -> Wait:
        offered = self._offered(self._hosts)
        if needs.rig or needs.tags:
            asked = [(host, rig) for host, rig in offered if _is_asked_for(needs, rig.name, rig.tags)]
            for name, state in () if asked else self._rigs.items():
                if (last := state.retired) and _is_asked_for(needs, name, last.tags):
                    gone = f"rig {name!r}, which is no longer in the inventory of host {last.host!r}"
                    return Wait(gone, needs_person=True, endless=True)
            if not offered:
                cause = "none has a rig. Give the inventory with --lab"
            elif not asked and needs.rig:
                cause = str(UnknownName("rig", needs.rig, (rig.name for _, rig in offered)))
            elif not asked:
                cause = f"no rig is tagged {', '.join(needs.tags)}"
            else:
                host, rig = asked[0]
                cause = (
                    _lacks(host, needs) or f"rig {rig.name!r} offers {listing(rig.tiers)}, not {needs.tier}"
                )
        elif self._hosts:
            cause = _lacks(self._hosts[0], needs)
        else:
            cause = "none has registered. Start one with: faultwright worker"
        return Wait(f"a lab host that can serve it. No known host can: {cause}", needs_person=True)


def suits(needs: Needs, name: str, tiers: list[str], tags: list[str]) -> bool:
    """Whether a run with these needs could use this rig, once it is free."""
    return _is_asked_for(needs, name, tags) and needs.tier in tiers


def _is_held_for(holds: list[str], rig: RigState, bars: list[Bar]) -> bool:
    return bool(rig.hold and rig.hold.id in holds) or any(bar.hold in holds for bar in bars)


def _is_asked_for(needs: Needs, name: str, tags: list[str]) -> bool:
    return name == needs.rig if needs.rig else bool(needs.tags) and set(needs.tags) <= set(tags)


def _capable(hosts: Iterable[KnownHost], needs: Needs) -> list[KnownHost]:
    return [host for host in hosts if not _lacks(host, needs)]


def _lacks(host: KnownHost, needs: Needs) -> str:
    """Why the host cannot take the run, or an empty string if it can."""
    if host.offer.protocol < needs.protocol:
        return f"host {host.name!r} runs Faultwright {host.offer.version}, which is too old for this service"
    for kind, needed, offered in (
        ("tier", [needs.tier], host.offer.tiers),
        ("referee", needs.referees, host.offer.referees),
        ("verb", needs.verbs, host.offer.verbs),
    ):
        if missing := [name for name in needed if name not in offered]:
            return f"host {host.name!r} lacks the {kind} {missing[0]!r}"
    return ""
