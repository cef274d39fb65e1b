"""Lets a pass of the scheduler leave out the queues that only wait for a run to finish with their rig.

A large lab has such a queue for each rig. None of them could start a run in this pass, so leaving one out
can at worst leave its reason stale. It uses no database and no clock.
"""

from collections.abc import Mapping, Sequence

from faultwright.protocol.hosts import Offer
from faultwright.service.runs import SERVICE
from faultwright.service.scheduling.placement import RigState, Wait
from faultwright.store.lab.hosts import KnownHost
from faultwright.store.queues import QueuedRun


class UnchangedWaits:
    """Kept from one pass to the next. A wait is forgotten as soon as anything that it rests on changes."""

    def __init__(self) -> None:
        self._waits: dict[str, tuple[RigState, str]] = {}
        """By queue: the state of its rig, and its reason."""
        self._rigs: dict[str, RigState] = {}
        self._hosts: list[object] = []
        self._offers: list[Offer] = []

    def others(
        self, queues: Mapping[str, str | None], hosts: Sequence[KnownHost], rigs: Sequence[RigState]
    ) -> list[str]:
        """Begin a pass, and return the queues that it must look at. `queues` has their stored reasons."""
        self._rigs = {rig.name: rig for rig in rigs}
        reoffered = self._reoffered(hosts)
        self._waits = {
            key: wait
            for key, wait in self._waits.items()
            if queues.get(key) == wait[1]
            and self._rigs.get(name := wait[0].name) is wait[0]
            and name not in reoffered
        }
        return [key for key in queues if key not in self._waits]

    def note(self, front: QueuedRun, wait: Wait) -> None:
        """The queue's wait has been stored."""
        rig = self._rigs.get(front.needs.rig or "")
        # Holds depend on other rigs, and a local run's lease on whether its process lives.
        if (
            rig
            and rig.lease
            and rig.lease.owner == SERVICE
            and wait.turn
            and not (front.needs.hold or wait.behind)
        ):
            self._waits[front.queue] = rig, wait.reason

    def _reoffered(self, hosts: Sequence[KnownHost]) -> set[str]:
        """The rigs whose hosts may now say something else of them."""
        states: list[object] = [(host.owner, host.name, host.online, host.drained) for host in hosts]
        offers = [host.offer for host in hosts]
        if states != self._hosts:
            names = set(self._rigs)
        else:
            pairs = zip(self._offers, offers, strict=True)
            names = {name for old, new in pairs if old is not new for name in _differing(old, new)}
        self._hosts, self._offers = states, offers
        return names


def _differing(old: Offer, new: Offer) -> set[str]:
    """Each run changes its own rig's part of an offer, and that must not count for the host's other rigs."""
    before, after = ({rig.name: rig for rig in each.rigs} for each in (old, new))
    same_host = old.model_copy(update={"rigs": []}) == new.model_copy(update={"rigs": []})
    return {name for name in before | after if not same_host or before.get(name) != after.get(name)}
