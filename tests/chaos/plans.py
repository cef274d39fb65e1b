"""The named boundaries, the scenarios, and how a seed becomes a trial."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from chaos import disturbances
from chaos.sled import MANAGER_STARTS_WITHIN
from support.lab import HEALTHY, UNDO, fault

OPENING = ("after-owner-open", "after-journal", "in-health", "after-inspected", "after-step-open")
INJECTING = ("after-intent", "in-inject", "end-of-inject", "torn-applied", "after-applied", "torn-done")
ENDED = ("before-ended", "torn-ended", "after-ended")
AROUND = ("before-intent", "torn-intent", "in-probe", "after-done", "after-step-inject")
OBSERVING = ("in-capture", "after-sample", "after-step-capture", "in-judge", "after-step-judge")
UNDOING = ("after-undo-intent", "in-undo", "end-of-undo", "after-undo-applied", "after-undo-done")
RECOVERING = ("after-resumed", "after-torn")
RESTORING = (
    *("after-owner-restoring", "after-restoring", "before-taken_back", "after-taken_back"),
    *("in-restore", "end-of-restore", "after-closed", "after-owner-closed"),
)
ELSEWHERE = (*OPENING, "after-failed", *AROUND, *OBSERVING, *UNDOING, *RECOVERING, *RESTORING)
REQUESTING = ("holding-request", "holding-reply")
NOTING = ("before-note", "torn-note", "after-note")
RESETTING = ("after-intent", *REQUESTING, *REQUESTING, "torn-applied", "after-applied", "torn-done")
"""What `INJECTING` is for a Redfish reset."""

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


def _reset(verb, kind, starts_within=0.5, expected=HEALTHY):
    return {"action": {verb: {"type": kind, "starts_within": f"{starts_within}s"}}, **expected}


_WARM = _reset("system_reset", "ForceRestart")
_DARK = {"expect": {"referee": {"exit": 1, "findings": {"names": ["FAN0", "P12V"]}}}}
_OFF, _ON = _reset("system_reset", "ForceOff", expected=_DARK), _reset("system_reset", "ForceOn")
_MANAGER = _reset("manager_reset", "GracefulRestart", MANAGER_STARTS_WITHIN)
RESETS = {"warm": (_WARM, _MANAGER), "power": (_OFF, _ON, _WARM), "left off": (_MANAGER, _OFF)}
"""The scenarios of rig `sled`."""

KINDS = {
    "a": "plain commands",
    "ssh": "ssh",
    "sled": "Redfish resets",
    "closing": "commands that close their descriptors",
    "bare": "plain commands",
}
"""Trials take the rigs in turn."""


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
    linger: float = 2
    """Seconds for which a command or a request that has outlived a strike still waits before it acts."""

    @property
    def phases(self):
        return (RESETS if self.rig == "sled" else SCENARIOS)[self.scenario]

    @property
    def keys(self):
        """Those of the scenario's file."""
        redfish = {"substrate": "testbed", "referee": "sensor-eye"} if self.rig == "sled" else {}
        return {"rig": self.rig, **redfish}

    def __str__(self):
        return f"{self.scenario} on rig {self.rig}: {', '.join(map(str, self.strikes))}"


def in_command(point):
    return str(point).startswith(("in-", "end-of-"))


def draw(seed, number):
    """Each trial depends on the seed and its own number alone, so it can be repeated by itself."""
    dice, rig = random.Random(f"{seed}/{number}"), list(KINDS)[number % len(KINDS)]
    strikes = []
    if rig == "ssh":
        strikes.append(
            Strike(dice.choice(["in-inject", "in-inject", "end-of-inject", "in-undo"]), disturbances.cut)
        )
    for at in _moments(dice, rig):
        odds = _odds(at, rig, strikes)
        strikes.append(Strike(at, *dice.choices(list(odds), odds.values())))
    return Trial(dice.choice(list(RESETS if rig == "sled" else SCENARIOS)), tuple(strikes), rig)


def _moments(dice, rig):
    injecting, elsewhere, later = INJECTING, ELSEWHERE, ENDED
    if rig == "sled":
        commandless = [
            each for each in ELSEWHERE if each in OBSERVING or not (in_command(each) or each in UNDOING)
        ]
        injecting, elsewhere, later = RESETTING, commandless, NOTING
    return [
        *dice.choices(injecting, k=dice.randint(2, 3)),
        *dice.sample(later, dice.randint(0, 1)),
        *dice.sample(elsewhere, dice.randint(1, 3)),
        *[round(dice.uniform(0, 3 if rig == "sled" else 0.8), 3)] * dice.randint(0, 1),
        *dice.sample(RECOVERING + RESTORING, dice.randint(0, 1)),
    ]


def _odds(at, rig, earlier):
    odds = {disturbances.worker: 80, disturbances.temporal: 2, disturbances.service: 2}
    odds |= {disturbances.reboot: 3, disturbances.lost_journal: 3}
    if isinstance(at, str):
        odds[disturbances.pause] = 2
    if not in_command(at):
        return odds
    # A command that fails three times ends the run, rightly. So does a health command that fails once.
    if sum(each.disturbance in (disturbances.child, disturbances.cut) for each in earlier) < 2:
        odds |= {disturbances.child: 40, disturbances.worker_and_child: 20}
        if rig == "ssh" and at not in (*OBSERVING, "in-health"):
            odds[disturbances.cut] = 60
    if at not in OBSERVING:
        odds |= {disturbances.supervisor: 25, disturbances.worker_and_supervisor: 40}
    return odds
