"""All of a simulated run that outlives the worker's process, and the trouble that can befall it.

The stand-ins call `World.point` wherever trouble can strike: at each write, in each command and request,
and before each attempt of a step. Whoever drives the world chooses what happens there, if anything.
"""

from dataclasses import dataclass, field, replace
from datetime import timedelta

from explore.device import Device
from faultwright.system.clock import Clock
from support.clocks import START

OUTAGE = 20
"""Seconds for which a reboot, a slow restart, a person or a runaway command takes."""

DEATHS = ("crash", "long crash", "reboot", "power cut")
PAUSES = (
    "pause",
    "pause, in which a person mends the device",
    "pause, in which a person flashes it",
    "pause, in which a person holds it in reset",
)
CLOCK_STEPS = {"clock step forward": 3600, "clock step back": -3600}


class Crash(BaseException):
    """The worker's process dies. No `except Exception` may see it."""


@dataclass(frozen=True)
class Orphan:
    """A command that has outlived its worker."""

    until: float
    effect: tuple | None
    supervised: bool
    """Its supervisor lives too. That holds the rig's lock, and will report."""


@dataclass
class World:
    device: Device
    now: float = 0
    wall_offset: float = 0
    boot: int = 0
    booted_at: float = -1000

    journal: tuple | None = None
    torn: bool = False
    command_status: str = ""
    closed: object = None
    owner: object = None
    orphan: Orphan | None = None
    rival_until: float | None = None
    """Another run has the rig until then."""

    cancelled: bool = False
    pauses: int = 0
    violations: tuple = ()

    choose: object = field(default=None, compare=False)
    """Given a point's name and the troubles that fit it, returns one of them or None."""
    step: str = ""
    on_cancel: object = None
    dying: bool = False
    """A `Crash` is on its way up, so `finally` blocks must have no effect."""

    def copy(self):
        return replace(self, device=self.device.copy())

    def point(self, name, *own):
        """Returns the trouble, if it is one of `own`. The caller then brings it about."""
        if self.dying:
            raise Crash
        trouble = self.choose(self.step, name, own, self)
        if trouble is None or trouble in own:
            return trouble
        self.befall(trouble)
        return None

    def fitting(self, own):
        """`own`, and the troubles that can strike at any point and would change something.

        Between two writes of the journal, only the worker's death differs from the same trouble a moment
        earlier or later.
        """
        if "torn write" in own:
            return [*own, *DEATHS]
        others = [
            *DEATHS,
            *CLOCK_STEPS,
            *["cancel"] * (not self.cancelled),
            *["lost journal"] * bool(self.journal),
        ]
        others += [f"{part} heals" for part in self.device.healable]
        return [*own, *(each for each in others if each not in own)]

    def befall(self, trouble):
        if trouble == "cancel":
            self.cancelled = True
            self.on_cancel()
        elif trouble in CLOCK_STEPS:
            self.wall_offset += CLOCK_STEPS[trouble]
        elif trouble.endswith(" heals"):
            self.device.heal({trouble.removesuffix(" heals")})
        else:
            self.die(trouble)

    @property
    def pauses_that_fit(self):
        """Only a probe can notice another image. docs/reference/images.md states that limit."""
        device = self.device
        resets = any(what in ("reset", "up") for _, what, _ in device.pending) and device.habits.down_for
        fits = (True, device.healable, device.image == "ours" and device.habits.probe == "honest", resets)
        return [each for each, fit in zip(PAUSES, fits, strict=True) if fit]

    def pause(self, how):
        self.pauses += 1
        self.sleep(OUTAGE)
        if "mends" in how:
            self.device.heal(set(self.device.healable))
        if "holds" in how:
            self.device.down = True
            self.device.later(self.now + 2, "up", "b")
        if "flashes" in how:
            self.device.image = "other"

    def die(self, how="crash"):
        if how == "lost journal":
            self.journal, self.torn = None, False
        if how in ("reboot", "power cut"):
            # The lock folder is wiped. The status file was not synced, and has lost the supervisor's reports.
            self.boot, self.booted_at, self.owner, self.orphan = self.boot + 1, self.now, None, None
            self.rival_until, self.command_status = None, "".join(self.command_status.partition("\n")[:2])
        if how == "power cut":
            self.device.heal({"a", "b"})
        if how in ("long crash", "reboot", "power cut"):
            self.sleep(OUTAGE)
        self.dying = True
        raise Crash

    def sleep(self, seconds):
        self.now = round(self.now + seconds, 6)
        if (orphan := self.orphan) and orphan.until <= self.now:
            self.orphan = None
            self.command_status += "exited 0\n" * orphan.supervised
            if orphan.effect:
                self.act(orphan.until, *orphan.effect)
        self.device.advance(self.now)

    def act(self, time, what, parts):
        for part in parts:
            self.device.later(time + self.device.habits.acts_after, what, part)

    def quieten(self):
        """Let whatever is under way come to its end."""
        while self.orphan or self.device.pending:
            self.sleep(max(0, (self.orphan.until if self.orphan else self.device.pending[0][0]) - self.now))

    def violate(self, promise):
        self.violations += (promise,) * (promise not in self.violations)


class WorldClock(Clock):
    def __init__(self, stage):
        self._stage = stage

    def now(self):
        world = self._stage.world
        return START + timedelta(seconds=world.now + world.wall_offset)

    def monotonic(self):
        world = self._stage.world
        return round(world.now - world.booted_at, 6)

    def sleep(self, seconds, unless=None):
        if unless and unless.is_set():
            return True
        if seconds:
            self._stage.world.sleep(max(seconds, 0.5))  # Polling more often would only cost time.
        return False
