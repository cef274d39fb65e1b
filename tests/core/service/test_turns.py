"""The order in which runs start, in labs that are simulated without a database."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import count

import pytest

from faultwright.protocol.hosts import Needs, Offer, RigOffer
from faultwright.records.events import RunImage
from faultwright.service.scheduling.placement import Lease, Place, Placement, RigState
from faultwright.service.scheduling.turns import MOST_OVERTAKES, Turns
from faultwright.store.lab.hosts import KnownHost
from faultwright.store.queues import QueuedRun, key_of
from support.clocks import START


@dataclass
class Lab:
    """`images` has what each rig holds. If `forgetful`, the scheduler is not told, and so goes by arrival."""

    images: dict
    forgetful: bool = False
    queues: dict = field(default_factory=lambda: defaultdict(list))
    running: dict = field(default_factory=dict)
    overtakers: dict = field(default_factory=dict)
    overtaken: Counter = field(default_factory=Counter)
    installs: int = 0
    seqs: count = field(default_factory=count)

    def submit(self, image=None, rig=None, priority=0, owner="us"):
        seq = next(self.seqs)
        wanted = image and RunImage(url=f"https://builds.example/{seq}", sha256=image, build=str(seq))
        needs = Needs(tier="wire", referees=[], rig=rig, tags=[] if rig else ["any"], image=wanted)
        run = QueuedRun(f"run{seq}", key_of(owner, needs), owner, needs, priority, seq)
        self.queues[run.queue] = sorted([*self.queues[run.queue], run], key=lambda each: -each.priority)
        return run.id

    def waiting_for(self, rig):
        return [run for queue in self.queues.values() for run in queue if run.needs.rig in (None, rig)]

    def place(self):
        """One pass. Returns the rig of each run that it starts."""
        placement, started = self._placement(), {}
        turns = Turns(placement, self.overtakers)
        for queue in filter(None, self.queues.values()):
            turns.add(queue[0])
        while turn := turns.take():
            run = turn.run
            if run.owner != "us":
                placement.reserve(turn.found, run.id, run.owner)
            elif isinstance(turn.found, Place):
                placement.occupy(turn.found, run.id)
                self.overtakers |= turn.overtaken
                self._start(run, started.setdefault(run.id, turn.found.rig))
                if behind := self.queues[run.queue]:
                    turns.add(behind[0])
        return started

    def _placement(self):
        rigs = [
            RigOffer(name=rig, tiers=["wire"], tags=["any"], equipment=[rig], provisions=True)
            for rig in self.images
        ]
        offer = Offer(version="1", folder="f", tiers=["wire"], verbs=[], referees=[], slots=1, rigs=rigs)
        host = KnownHost("us", "h", offer, START, online=True)
        states = [
            RigState(rig, lease=self.running.get(rig), image=None if self.forgetful else image)
            for rig, image in self.images.items()
        ]
        return Placement("us", [host, replace(host, owner="other")], states, [], lambda owner: False)

    def _start(self, run, rig):
        self.queues[run.queue].remove(run)
        rivals = self.waiting_for(rig)
        assert rig not in self.running and run.needs.rig in (None, rig)
        assert all(each.priority <= run.priority for each in rivals)
        passed = [each.id for each in rivals if each.priority == run.priority and each.seq < run.seq]
        image = run.needs.image and run.needs.image.sha256
        assert not passed or (image and image == self.images[rig]), "only a saved install excuses it"
        self.overtaken.update(passed)
        self.running[rig] = Lease(run.id, "us")
        if image and image != self.images[rig]:
            self.installs, self.images[rig] = self.installs + 1, image

    def run_all(self):
        """Each rig's run ends before the next pass. Returns the runs in the order of their starts."""
        order = []
        while started := self.place():
            order += started
            self.running.clear()
        return order


def simulate(seed, *, forgetful=False):
    """Runs arrive faster than they end, and most of them are for one image."""
    chance = random.Random(seed)
    lab = Lab(dict.fromkeys("abc"[: chance.randint(1, 3)]), forgetful)
    for _ in range(70):
        lab.submit(
            image=chance.choice(["x", "x", "x", "y", "z", None]),
            rig=chance.choice([None, None, None, chance.choice([*lab.images])]),
            priority=chance.choice([0] * 8 + [1, -1]),
        )
        if chance.random() < 0.4:
            lab.running.pop(chance.choice([*lab.images]), None)
            lab.place()
            assert not [rig for rig in lab.images if rig not in lab.running and lab.waiting_for(rig)]
    lab.running.clear()
    lab.run_all()
    assert not any(lab.queues.values())
    return lab


def test_random_labs_keep_priority_idle_no_rig_starve_no_run_and_install_less():
    most = 0
    for seed in range(20):
        lab, by_arrival = simulate(seed), simulate(seed, forgetful=True)
        assert lab.installs < by_arrival.installs, seed
        assert not by_arrival.overtaken
        most = max(most, *lab.overtaken.values())
    assert most == MOST_OVERTAKES


def test_two_builds_that_arrive_in_turns_are_each_installed_once():
    lab = Lab({"a": None})
    runs = [lab.submit(image) for image in "xyxyxy"]
    assert (lab.run_all(), lab.installs) == (runs[0::2] + runs[1::2], 2)


@pytest.mark.parametrize("image", ["y", None])
def test_an_endless_stream_for_the_rigs_image_delays_other_runs_only_up_to_the_bound(image):
    lab = Lab({"a": "x"})
    others, order = [lab.submit(image), lab.submit(image)], []
    for _ in range(MOST_OVERTAKES + 2):
        lab.submit("x")
        order += lab.place()
        lab.running.clear()
    assert order[MOST_OVERTAKES:] == others


def test_a_higher_priority_comes_before_the_rigs_image():
    lab = Lab({"a": "x"})
    held, urgent = lab.submit("x"), lab.submit("y", priority=1)
    assert lab.run_all() == [urgent, held]


def test_a_run_takes_the_free_rig_that_holds_its_image():
    lab = Lab({"a": None, "b": "y", "c": "x"})
    run = lab.submit("x")
    assert lab.place() == {run: "c"}


@pytest.mark.parametrize("image", ["z", None])
def test_a_run_leaves_a_rig_to_a_later_one_that_wants_its_image(image):
    lab = Lab({"a": "x", "b": "y"})
    first, later = lab.submit(image), lab.submit("x", priority=-1)
    assert lab.place() == {first: "b", later: "a"}


def test_a_run_overtakes_nobody_while_another_free_rig_holds_its_image():
    lab = Lab({"a": "x", "b": "x"})
    named, later = lab.submit("y", rig="a"), lab.submit("x")
    assert (lab.place(), lab.overtaken) == ({named: "a", later: "b"}, {})


def test_a_rig_is_kept_for_another_owners_earlier_run_whatever_it_holds():
    lab = Lab({"a": "x"})
    lab.submit("y", owner="other")
    lab.submit("x")
    assert lab.place() == {}
