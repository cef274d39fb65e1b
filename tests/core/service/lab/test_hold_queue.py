"""Jobs that nest holds at random, on the pure queue."""

import random
from dataclasses import dataclass, field, replace

from faultwright.records.lab import Hold
from faultwright.service.scheduling.hold_queue import Holdable, HoldQueue
from faultwright.store.lab.waiting_holds import Waiter
from faultwright.system.clock import now

TAGS = {"a": ["x"], "b": ["x", "y"], "c": ["y"], "d": []}


@dataclass
class Job:
    wants: list[str]
    """Each is a rig or a tag, and is held inside the one before."""
    has: list[str] = field(default_factory=list)
    waiter: Waiter | None = None


class Lab:
    def __init__(self):
        self.rigs = {name: Holdable(name, "h", tags) for name, tags in TAGS.items()}
        self.waiters, self.made, self.refused = [], 0, 0

    def step(self, job):
        """Returns whether the job has ended."""
        if not job.waiter:
            if not job.wants:
                return self._end(job)
            want, self.made = job.wants.pop(0), self.made + 1
            asked = {"rig": want} if want in TAGS else {"tags": [want]}
            hold = Hold(id=str(self.made), by="ci", expires=now(), granted=False, within=[*job.has], **asked)
            job.waiter = Waiter(hold)
            self.waiters.append(job.waiter)
        queue, hold = HoldQueue(self.waiters, [*self.rigs.values()]), job.waiter.hold
        if queue.deadlock(job.waiter):
            self.refused += 1
            self.waiters.remove(job.waiter)
            return self._end(job)
        turns = queue.turns()
        if name := turns[hold.id].rig:
            rig, earlier = self.rigs[name], self.waiters[: self.waiters.index(job.waiter)]
            assert rig.hold is None and hold.asks_for(name, rig.tags)
            assert sum(turn.rig == name for turn in turns.values()) == 1
            assert all(turns[each.hold.id].rig for each in earlier if each.hold.asks_for(name, rig.tags))
            self.rigs[name] = replace(rig, hold=hold, hold_ids=[*rig.hold_ids, hold.id])
            self.waiters.remove(job.waiter)
            job.waiter, job.has = None, [*job.has, hold.id]
        return False

    def _end(self, job):
        for name, rig in self.rigs.items():
            if rig.hold and rig.hold.id in job.has:
                self.rigs[name] = replace(rig, hold=None)
        return True


def refusals(chance, wants):
    """Plays six jobs until all have ended."""
    lab, jobs = Lab(), [Job(wants()) for _ in range(6)]
    for _ in range(2000):
        job = chance.choice(jobs)
        if lab.step(job) and not (jobs := [each for each in jobs if each is not job]):
            return lab.refused
    raise AssertionError(f"these wait for each other: {jobs}")


def test_however_holds_are_nested_every_job_ends_and_none_is_overtaken():
    chance = random.Random(1)
    assert sum(
        refusals(chance, lambda: chance.sample([*TAGS, "x", "y"], chance.randint(1, 3))) for _ in range(100)
    )


def test_jobs_that_nest_their_holds_in_the_same_order_are_never_refused():
    chance = random.Random(2)
    for _ in range(100):
        assert not refusals(chance, lambda: sorted(chance.sample([*TAGS], chance.randint(1, 3))))
