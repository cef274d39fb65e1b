"""Chooses a host and a rig for a run, or says why it must wait. It uses no database and no clock."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from faultwright.errors import UnknownName
from faultwright.protocol.hosts import Needs, RigOffer
from faultwright.protocol.restrictions import Bar, first_binding
from faultwright.records.lab import Hold, hold_ids
from faultwright.store.lab.hosts import KnownHost
from faultwright.wording import clip, listing


@dataclass(frozen=True)
class Lease:
    """The run that has a rig, with that run's owner and host."""

    run: str
    owner: str
    host: str | None = None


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
    image: str | None = None
    """The digest of the image that it is thought to hold."""
    unchecked: bool = False
    """Its lock folder may have a quarantine that the database has lost in a restore."""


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

    Go through the queue in order. After `find`, call `occupy` for this owner's runs, and `reserve` for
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
        self._hosts = self._hosts_of(owner)
        self._rigs = {rig.name: rig for rig in rigs}
        self._offers: dict[str | None, list[tuple[KnownHost, RigOffer]]] = {}
        self._load = Counter(busy_slots)
        self._reserved: dict[str, str] = {}
        """For each free rig that another owner's run is first in line for: that run."""

    def find(self, needs: Needs, owner: str | None = None) -> Place | Wait:
        """The first of `free_rigs`, or the least loaded host if the run needs no rig."""
        if needs.rig or needs.tags:
            return next(iter(self.free_rigs(needs, owner)), None) or self._wait_for_rig(needs, owner)
        if not (capable := self._capable(needs, owner)):
            return self._no_host(needs)
        if not (usable := [host for host in capable if _takes_runs(host)]):
            return _wait_for_host(capable)
        host = min(usable, key=lambda each: self._load[each.name] / each.offer.slots)
        if self._load[host.name] >= host.offer.slots:
            return Wait("a free slot on a lab host")
        return Place(host.name)

    def free_rigs(self, needs: Needs, owner: str | None = None) -> list[Place]:
        """The rigs on which the run could start now."""
        return [place for place, wait in self._suitable(needs, owner, leased_too=False) if not wait]

    def is_taken(self, place: Place) -> bool:
        """Whether a run has the rig, or it is kept for one."""
        return bool(place.rig and (self._rigs[place.rig].lease or place.rig in self._reserved))

    def image_at(self, place: Place) -> str | None:
        return self._rigs[place.rig].image if place.rig else None

    def occupy(self, place: Place, run: str) -> None:
        """Note that the run has started there. A run on a rig uses none of its host's slots."""
        if place.rig:
            self._rigs[place.rig] = replace(self._rigs[place.rig], lease=Lease(run, self._owner, place.host))
        else:
            self._load[place.host] += 1

    def reserve(self, found: Place | Wait, run: str, owner: str) -> bool:
        """Keep the rig that was found for another owner's run, and say whether one was kept."""
        if isinstance(found, Place) and found.rig and not self._is_interrupted(owner):
            self._reserved[found.rig] = run
            return True
        return False

    def lanes(self, needs: Needs) -> dict[str, int]:
        """For a sweep: how many of its batches each host may run at once."""
        return {host.name: host.offer.cores for host in self._capable(needs) if _takes_runs(host)}

    def _hosts_of(self, owner: str | None) -> list[KnownHost]:
        return [host for host in self._all_hosts if host.owner == (owner or self._owner)]

    def _capable(self, needs: Needs, owner: str | None = None) -> list[KnownHost]:
        return [self._as_it_is_for(needs, host) for host in self._hosts_of(owner) if not _lacks(host, needs)]

    def _as_it_is_for(self, needs: Needs, host: KnownHost) -> KnownHost:
        """A drained host finishes its holds, and their commands may wait for any run that they submit."""
        holds = hold_ids(needs.hold)
        kept = (self._rigs[rig.name].hold for rig in host.offer.rigs)
        if host.drained and any(hold and hold.granted and hold.id in holds for hold in kept):
            return replace(host, drained=None)
        return host

    def _asked_for(
        self, needs: Needs, owner: str | None = None, *, leased_too: bool = True
    ) -> Iterable[tuple[KnownHost, RigOffer]]:
        """If the run's own hold keeps any of them, only those: its command may have prepared them."""
        if not (holds := hold_ids(needs.hold)):
            if owner not in self._offers:
                self._offers[owner] = self._offered(self._hosts_of(owner))
            return (
                (host, rig)
                for host, rig in self._offers[owner]
                if (rig.name == needs.rig or not needs.rig)
                and (leased_too or not self._rigs[rig.name].lease)
                and _is_asked_for(needs, rig.name, rig.tags)
            )
        offered = self._offered([self._as_it_is_for(needs, host) for host in self._hosts_of(owner)])
        asked = [(host, rig) for host, rig in offered if _is_asked_for(needs, rig.name, rig.tags)]
        held = [
            (host, rig) for host, rig in asked if _is_held_for(holds, self._rigs[rig.name], _bars(host, rig))
        ]
        return held or ([] if any(_is_held_for(holds, rig, []) for rig in self._retired(needs)) else asked)

    def _retired(self, needs: Needs) -> list[RigState]:
        """Those that the run asks for."""
        rigs = self._rigs.values()
        return [rig for rig in rigs if rig.retired and _is_asked_for(needs, rig.name, rig.retired.tags)]

    def _suitable(
        self, needs: Needs, owner: str | None, *, leased_too: bool = True
    ) -> Iterator[tuple[Place, Wait | None]]:
        """Each rig that the run could use, with what keeps it from starting there now."""
        holds = hold_ids(needs.hold)
        return (
            (Place(host.name, rig.name), self._obstacle(holds, host, self._rigs[rig.name], _bars(host, rig)))
            for host, rig in self._asked_for(needs, owner, leased_too=leased_too)
            if suits(needs, rig.name, rig.tiers, rig.tags, provisions=rig.provisions)
            and not _lacks(host, needs)
        )

    def _wait_for_rig(self, needs: Needs, owner: str | None) -> Wait:
        waits = (wait for _, wait in self._suitable(needs, owner) if wait)
        if not (first := list(islice(waits, 3))):
            return self._no_host(needs)
        reason, turn = "; or ".join(each.reason for each in first), "; or ".join(each.cause for each in first)
        needs_person = all(each.needs_person for each in chain(first, waits))
        return Wait(reason, needs_person, behind=first[0].behind, turn=turn)

    def _offered(self, hosts: list[KnownHost]) -> list[tuple[KnownHost, RigOffer]]:
        """An offline host of the service may still offer a rig that has since moved, or been retired."""
        online = {rig.name for host in hosts if host.online for rig in host.offer.rigs}
        return [
            (host, rig)
            for host in hosts
            for rig in host.offer.rigs
            if host.online
            or host.offer.local_inventory
            or not (rig.name in online or self._rigs[rig.name].retired)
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
            busy = Wait(f"{name}, which run {lease.run} has", behind=behind, turn=name)
            return _and_for_host(busy, host if host.drained else self._lost_host_of(lease) or host)
        if rig.hold and rig.hold.id not in holds:
            return _and_for_host(Wait(f"{name}, which {rig.hold.by} holds"), host)
        if not _takes_runs(host):
            return Wait(f"{name}, whose host {_unavailable(host)}", needs_person=bool(host.drained))
        if rig.unchecked and not host.offer.local_inventory:
            return Wait(f"{name}, whose host {host.name!r} has not reported since the service started")
        if ahead := self._reserved.get(rig.name):
            return Wait(f"{name}, for which run {ahead} is next", turn=name)
        return None

    def _lost_host_of(self, lease: Lease) -> KnownHost | None:
        """The run's host, if it is offline. A local run's own host may offer the same rig, and be well."""
        theirs = (host for host in self._all_hosts if (host.owner, host.name) == (lease.owner, lease.host))
        return next((host for host in theirs if not host.online), None)

    def _no_host(self, needs: Needs) -> Wait:
        offered = self._offered(self._hosts)
        if needs.rig or needs.tags:
            asked = list(self._asked_for(needs))
            if not asked and (retired := self._retired(needs)):
                left = max(retired, key=lambda each: _is_held_for(hold_ids(needs.hold), each, []))
                assert left.retired
                gone = f"rig {left.name!r}, which is no longer in the inventory of host {left.retired.host!r}"
                return Wait(gone, needs_person=True, endless=True)
            if not offered:
                cause = "none has a rig. Give the inventory with --lab"
            elif not asked and needs.rig:
                cause = str(UnknownName("rig", needs.rig, (rig.name for _, rig in offered)))
            elif not asked:
                cause = f"no rig is tagged {', '.join(needs.tags)}"
            else:
                host, rig = min(asked, key=lambda each: needs.tier not in each[1].tiers)
                cause = _lacks(host, needs) or _unfit(rig, needs)
        elif self._hosts:
            cause = _lacks(self._hosts[0], needs)
        else:
            cause = "none has registered. Start one with: faultwright worker"
        return Wait(f"a lab host that can serve it. No known host can: {cause}", needs_person=True)


def suits(needs: Needs, name: str, tiers: list[str], tags: list[str], *, provisions: bool = True) -> bool:
    """Whether a run with these needs could use this rig, once it is free."""
    return _is_asked_for(needs, name, tags) and needs.tier in tiers and (provisions or not needs.image)


def _unfit(rig: RigOffer, needs: Needs) -> str:
    """Why a rig that was asked for does not suit."""
    if needs.tier not in rig.tiers:
        return f"rig {rig.name!r} offers {listing(rig.tiers)}, not {needs.tier}"
    return f"rig {rig.name!r} cannot be given an image. Add `provision` to it in its inventory"


def _takes_runs(host: KnownHost) -> bool:
    return host.online and not host.drained


def _unavailable(host: KnownHost) -> str:
    """Completes the word "host", for one that takes no runs."""
    if not (drain := host.drained):
        return f"{host.name!r} is offline"
    why = f": {clip(drain.reason, 200)}" if drain.reason else ""
    state = "drained" if host.online else "offline and drained"
    return (
        f"{host.name!r} is {state} (by {drain.by}{why}). End that with: faultwright hosts undrain {host.name}"
    )


def _and_for_host(wait: Wait, host: KnownHost) -> Wait:
    """The wait for a rig that is in use, which is not the whole wait if its host takes no runs."""
    if _takes_runs(host):
        return wait
    too = f", and whose host {_unavailable(host)}"
    return replace(wait, reason=wait.reason + too, turn=wait.cause + too, needs_person=bool(host.drained))


def _wait_for_host(hosts: list[KnownHost]) -> Wait:
    """None of these takes runs."""
    offline = listing(host.name for host in hosts if not host.drained)
    reasons = [f"a lab host to come back online: {offline}"] if offline else []
    if drained := [host for host in hosts if host.drained]:
        reasons.append(f"a lab host that is not drained. Host {_unavailable(drained[0])}")
    return Wait("; or ".join(reasons), needs_person=not offline)


def _bars(host: KnownHost, rig: RigOffer) -> list[Bar]:
    return rig.bars if host.online else []


def _is_held_for(holds: list[str], rig: RigState, bars: list[Bar]) -> bool:
    return bool(rig.hold and rig.hold.id in holds) or any(bar.hold in holds for bar in bars)


def _is_asked_for(needs: Needs, name: str, tags: list[str]) -> bool:
    return name == needs.rig if needs.rig else bool(needs.tags) and set(needs.tags) <= set(tags)


def _lacks(host: KnownHost, needs: Needs) -> str:
    """Why the host cannot take the run, or an empty string if it can."""
    if host.offer.protocol < needs.protocol:
        what = "an image" if needs.image else "on_mismatch" if needs.on_mismatch else "this service"
        return f"host {host.name!r} runs Faultwright {host.offer.version}, which is too old for {what}"
    for kind, needed, offered in (
        ("tier", [needs.tier], host.offer.tiers),
        ("referee", needs.referees, host.offer.referees),
        ("verb", needs.verbs, host.offer.verbs),
    ):
        if missing := [name for name in needed if name not in offered]:
            return f"host {host.name!r} lacks the {kind} {missing[0]!r}"
    return ""
