"""The named boundaries, the scenarios, and how a seed becomes a trial."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from chaos import disturbances
from support.lab import UNDO, fault

OPENING = ("after-owner-open", "after-journal", "in-health", "after-inspected", "after-step-open")
INJECTING = ("after-intent", "in-inject", "end-of-inject", "torn-applied", "after-applied", "torn-done")
AROUND = ("before-intent", "torn-intent", "in-probe", "after-done", "after-step-inject")
OBSERVING = ("in-capture", "after-sample", "after-step-capture", "in-judge", "after-step-judge")
UNDOING = ("after-undo-intent", "in-undo", "end-of-undo", "after-undo-applied", "after-undo-done")
RECOVERING = ("after-resumed", "after-torn")
RESTORING = (
    *("after-owner-restoring", "after-restoring", "before-taken_back", "after-taken_back"),
    *("in-restore", "end-of-restore", "after-closed", "after-owner-closed"),
)
ELSEWHERE = (*OPENING, "after-failed", *AROUND, *OBSERVING, *UNDOING, *RECOVERING, *RESTORING)

_WRONG = {"expect": {"referee": {"exit": 1}}}
SCENARIOS = {
    "plain": (fault("plain"), UNDO, fault("noisy")),
    "noisy": (fault("noisy"), UNDO, fault("plain")),
    "blind": (fault("blind"), UNDO, fault("murky")),
    "late": (fault("late"), UNDO, fault("blind")),
    "fleeting": (fault("blip"), fault("reset"), fault("late")),
    "native": (fault("reset"), fault("native"), fault("plain")),
    "disagreeing": (_WRONG, fault("plain"), fault("blind")),
}
"""None injects one fault twice, so two log entries for a fault are a double."""


@dataclass(frozen=True)
class Strike:
    at: str | float
    """A boundary, or the seconds since the run's start or its last strike."""
    disturbance: Callable = disturbances.worker

    def __str__(self):
        return f"{self.disturbance.__name__} at {self.at}"


@dataclass(frozen=True)
class Trial:
    scenario: str
    strikes: tuple[Strike, ...]
    rig: str = "a"

    def __str__(self):
        return f"{self.scenario} on rig {self.rig}: {', '.join(map(str, self.strikes))}"


def in_command(point):
    return str(point).startswith(("in-", "end-of-"))


def draw(seed, number):
    """Each trial depends on the seed and its own number alone, so it can be repeated by itself."""
    dice = random.Random(f"{seed}/{number}")
    moments = [
        *dice.choices(INJECTING, k=dice.randint(2, 3)),
        *dice.sample(ELSEWHERE, dice.randint(1, 3)),
        *[round(dice.uniform(0, 0.8), 3)] * dice.randint(0, 1),
        *dice.sample(RECOVERING + RESTORING, dice.randint(0, 1)),
    ]
    strikes = []
    for at in moments:
        odds = {disturbances.worker: 80, disturbances.temporal: 2, disturbances.service: 2}
        odds |= {disturbances.reboot: 3, disturbances.lost_journal: 3}
        if isinstance(at, str):
            odds[disturbances.pause] = 2
        # A command that fails three times without effect ends the run, rightly.
        if in_command(at) and sum(each.disturbance is disturbances.child for each in strikes) < 2:
            odds |= {disturbances.child: 40, disturbances.worker_and_child: 20}
        strikes.append(Strike(at, *dice.choices(list(odds), odds.values())))
    return Trial(dice.choice(list(SCENARIOS)), tuple(strikes), dice.choice(["a", "bare"]))
