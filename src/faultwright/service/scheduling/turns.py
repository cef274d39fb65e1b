"""Decides whose turn it is among the fronts of the queues. It uses no database and no clock.

Runs go by priority and then by arrival. The one exception saves installs: a free rig first takes a run of the
same priority that is for the image which it holds.
"""

from bisect import insort
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from faultwright.service.scheduling.placement import Place, Placement, Wait
from faultwright.store.queues import QueuedRun

MOST_OVERTAKES = 10
"""How many later runs may take a rig before a run that could have had it."""


@dataclass(frozen=True)
class Turn:
    run: QueuedRun
    found: Place | Wait
    overtaken: dict[str, list[int]] = field(default_factory=dict)
    """The queues that the run goes ahead of, each with its new `overtakers`."""


class Turns:
    """The turns of one pass. Tell `placement` what came of each before taking the next.

    `overtakers` has, for each queue, the `seq` of the newest `MOST_OVERTAKES` runs that went ahead of it.
    A run's own overtakers are those that arrived after it, so the runs behind the front need no counts.
    """

    def __init__(self, placement: Placement, overtakers: Mapping[str, Sequence[int]]) -> None:
        self._placement, self._overtakers = placement, dict(overtakers)
        self._fronts: list[QueuedRun] = []
        self._once_free: dict[str, list[Place]] = {}
        """Each queue's free rigs when it was first asked. No rig becomes free during a pass."""

    def add(self, front: QueuedRun) -> None:
        """Add each queue's front run at first, and the run behind it once that one has left the queue."""
        insort(self._fronts, front, key=lambda run: (-run.priority, run.seq))

    def take(self) -> Turn | None:
        """The next turn, or None if every run that was added has had one."""
        if not self._fronts:
            return None
        first = self._fronts[0]
        if free := self._free_rigs(first):
            place = self._choose(first, free)
            turn = self._overtake(first, place) or Turn(first, place)
        else:
            turn = Turn(first, self._placement.find(first.needs, first.owner))
        self._fronts.remove(turn.run)
        self._overtakers |= turn.overtaken
        return turn

    def _choose(self, first: QueuedRun, free: list[Place]) -> Place:
        """A rig that holds the run's image, or else one whose image no other run could use now."""
        wanted = {place.rig for run in self._fronts[1:] for place in self._rigs_with_image(run)}
        return min(self._rigs_with_image(first) or free, key=lambda place: place.rig in wanted)

    def _overtake(self, first: QueuedRun, place: Place) -> Turn | None:
        """The turn of the earliest run that needs no install at `first`'s place, if it may go first."""
        peers = list(takewhile(lambda run: run.priority == first.priority, self._fronts))
        ours = (run for run in peers if run.owner == first.owner)
        run = next((each for each in ours if place in self._rigs_with_image(each)), first)
        if run is first:
            return None
        earlier = [(each, {free.rig for free in self._free_rigs(each)}) for each in peers[: peers.index(run)]]
        # Another free rig may hold the image too, and be of use to fewer of the earlier runs.
        rivals = {
            free: [each for each, rigs in earlier if free.rig in rigs] for free in self._rigs_with_image(run)
        }
        place = min(rivals, key=lambda each: len(rivals[each]))
        if any(self._times_overtaken(each) >= MOST_OVERTAKES for each in rivals[place]):
            return None
        return Turn(run, place, {each.queue: self._overtakers_with(each, run) for each in rivals[place]})

    def _free_rigs(self, run: QueuedRun) -> list[Place]:
        if run.queue not in self._once_free:
            self._once_free[run.queue] = self._placement.free_rigs(run.needs, run.owner)
        return [place for place in self._once_free[run.queue] if not self._placement.is_taken(place)]

    def _rigs_with_image(self, run: QueuedRun) -> list[Place]:
        """The rigs on which the run could start now, and would need no install of its image."""
        if not (image := run.needs.image):
            return []
        return [place for place in self._free_rigs(run) if self._placement.image_at(place) == image.sha256]

    def _times_overtaken(self, run: QueuedRun) -> int:
        return sum(seq > run.seq for seq in self._overtakers.get(run.queue, ()))

    def _overtakers_with(self, overtaken: QueuedRun, overtaker: QueuedRun) -> list[int]:
        return sorted([*self._overtakers.get(overtaken.queue, ()), overtaker.seq])[-MOST_OVERTAKES:]
