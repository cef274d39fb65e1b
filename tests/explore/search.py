"""Chooses schedules of troubles: every one up to a length, or seeded ones. It shortens one that fails."""

import random
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from explore.fingerprint import fingerprint
from explore.run import Run
from explore.setups import SETUPS

_FEWEST_SEEDED = 4
_ENDS_THE_PLAN = ("cancel", "lost journal", "power cut", "a heals", "b heals")


class Strike(NamedTuple):
    step: str
    point: str
    passed: int
    """How often the run gets past this point first, counted from the strike before."""
    trouble: str

    def __str__(self):
        again = f" (time {self.passed + 1})" if self.passed else ""
        return f"{self.trouble}: in {self.step}, {self.point}{again}"


@dataclass(frozen=True)
class Failure:
    setup: str
    schedule: tuple
    violations: tuple

    def __str__(self):
        strikes = [f"  {number}. {each}" for number, each in enumerate(self.schedule, 1)] or ["  no trouble"]
        return "\n".join(
            [f"On a device that {self.setup}, the run {' and '.join(self.violations)}:", *strikes]
        )


class _Recorder:
    """Turns choices into a schedule that names its points, and so keeps its sense if a strike is left out."""

    def __init__(self, pick, passed=None):
        self._pick, self.passed, self.schedule = pick, Counter(passed), []

    def __call__(self, step, point, own, world):
        passed = self.passed[step, point]
        if (trouble := self._pick(step, point, passed, own, world)) is None:
            self.passed[step, point] += 1
        else:
            self.schedule.append(Strike(step, point, passed, trouble))
            self.passed.clear()
        return trouble


def play(name, schedule):
    """Returns the finished run, and those of the strikes that found their point."""

    def pick(step, point, passed, own, world):
        if (done := len(recorder.schedule)) == len(schedule):
            return None
        strike = schedule[done]
        return (
            strike.trouble
            if strike[:3] == (step, point, passed) and strike[3] in world.fitting(own)
            else None
        )

    recorder = _Recorder(pick)
    return Run.of(SETUPS[name], recorder).finish(), tuple(recorder.schedule)


def shortened(failure):
    """Leaves strikes out for as long as the run still breaks a promise."""
    schedule = failure.schedule
    for left_out in range(len(schedule)):
        rest = schedule[left_out + 1 :]
        for following in [(each._replace(passed=n), *rest[1:]) for each in rest[:1] for n in range(4)] or [
            ()
        ]:
            run, struck = play(failure.setup, (*schedule[:left_out], *following))
            if run.world.violations:
                return shortened(Failure(failure.setup, struck, run.world.violations))
    return failure


def seeded(seed, number):
    """Tries one schedule of four to ten troubles. Returns its length, its outcome and any failure."""
    dice = random.Random(f"{seed}/{number}")
    while True:
        name = dice.choice(list(SETUPS))
        run, schedule = _at_random(name, dice)
        if run.world.violations:
            return len(schedule), run.outcome, Failure(name, schedule, run.world.violations)
        if len(schedule) >= _FEWEST_SEEDED:
            return len(schedule), run.outcome, None


def _at_random(name, dice):
    most = dice.randint(_FEWEST_SEEDED, 10)
    # Each schedule has its own density, and leaves out some kinds of trouble, so that the others meet.
    odds, wanted = dice.uniform(0.08, 0.3), {}

    def pick(step, point, passed, own, world):
        if len(recorder.schedule) == most or dice.random() > odds * (1 + len(own) // 3):
            return None
        fitting = world.fitting(own)
        for each in fitting:
            if each not in wanted:
                wanted[each] = dice.random() < (0.15 if each in _ENDS_THE_PLAN else 0.6)
        return dice.choice([each for each in fitting if wanted[each]] or ["crash"])

    recorder = _Recorder(pick)
    return Run.of(SETUPS[name], recorder).finish(), tuple(recorder.schedule)


class Found(Exception):
    def __init__(self, failure):
        super().__init__(str(failure))
        self.failure = failure


@dataclass
class Exhaustive:
    """Tries every schedule on one setup. Raises `Found` at the first that breaks a promise."""

    name: str
    only: tuple = ()
    """If it is not empty, no other kind of trouble is tried."""
    _known: dict = field(default_factory=dict)

    def up_to(self, most):
        """Counts the schedules by their outcome. Shorter ones come first, so a failure is a shortest one."""
        for troubles in range(most + 1):
            outcomes = self._from(Run.of(SETUPS[self.name], None), troubles, (), {})
        return outcomes

    @property
    def states(self):
        return len({state for state, _ in self._known})

    def _from(self, run, troubles, schedule, passed):
        if run.world.violations:
            raise Found(Failure(self.name, schedule, run.world.violations))
        if run.outcome:
            return Counter([run.outcome])
        key = hash(fingerprint(run)), troubles
        if key not in self._known:
            outcomes = Counter()
            for after, recorder in self._next_attempts(run, troubles, passed):
                struck = recorder.schedule
                outcomes += self._from(after, troubles - len(struck), (*schedule, *struck), recorder.passed)
            self._known[key] = outcomes
        return self._known[key]

    def _next_attempts(self, run, troubles, passed):
        """Each way in which the next attempt can go, with up to this many troubles in it."""
        waiting = [()]
        while waiting:
            choices, position = waiting.pop(), -1

            def pick(step, point, passed, own, world, choices=choices):
                nonlocal position
                position += 1
                if choices and position <= choices[-1][0]:
                    return dict(choices).get(position)
                if len(choices) < troubles:
                    fitting = (each for each in world.fitting(own) if each in self.only or not self.only)
                    waiting.extend((*choices, (position, each)) for each in fitting)
                return None

            after = run.fork(recorder := _Recorder(pick, passed))
            after.advance()
            yield after, recorder
