"""The simulated device. All that the checks believe about faults, they read from here."""

from dataclasses import dataclass, replace

SETTLE = 2
"""What the inventory says. Every honest delay of the device fits into it."""


@dataclass(frozen=True)
class Habits:
    """How a device treats every fault, before any trouble."""

    acts_after: float = 0
    """From the end of the command to its effect."""
    shows_after: float = 0
    """From the effect, which the probe sees at once, to when the referee can see it."""
    reports_failure: bool = False
    """Its inject command exits 1 even when it works."""
    probe: str = "honest"
    """Or `none`, or `unsure` for one that can never tell."""
    heals_after: float | None = None
    """For the second fault, which the inventory then declares with `wears_off`."""
    down_for: float | None = None
    """If it is set, the second fault is a reset that takes this long."""
    image: str | None = None
    """If it is set, the run has an image, and this is what the device holds at first: `ours` or `other`."""


@dataclass
class Device:
    habits: Habits
    faulty: frozenset = frozenset()
    shown: frozenset = frozenset()
    """The faults that the referee can see."""
    log: tuple = ()
    """Each `(what, part)` that a command or a request has done to it."""
    pending: tuple = ()
    """Each `(time, what, part)` that is still to happen, in order."""
    down: bool = False
    reported: frozenset = frozenset()
    """The faults whose command has exited 0, or that the journal knows to have landed."""

    image: str | None = None
    """`ours`, `other`, or `half` of one."""
    spare_installs: int = 1
    """How many more may start. A person who says that none has landed allows another."""

    def copy(self):
        return replace(self)

    def later(self, time, what, part):
        self.pending = tuple(sorted([*self.pending, (time, what, part)], key=lambda each: each[0]))

    def advance(self, now):
        while self.pending and self.pending[0][0] <= now:
            (time, what, part), self.pending = self.pending[0], self.pending[1:]
            self._happen(time, what, part)

    def heal(self, parts):
        self.faulty, self.shown = self.faulty - parts, self.shown - parts

    @property
    def healable(self):
        """A fault that came and went unseen after a failed command is doubled, unless it has `wears_off`.

        docs/guarantee.md states that limit. Any other fault may heal at any point.
        """
        return sorted(self.faulty & (self.reported | ({"b"} if self.habits.heals_after else set())))

    def count(self, what, part):
        return self.log.count((what, part))

    @property
    def healthy(self):
        """Now, and with no fault on its way."""
        coming = any(what in ("inject", "reset", "install", "leave") for _, what, _ in self.pending)
        return not (self.faulty or self.down or coming or self.image == "half")

    @property
    def runs_our_image(self):
        booting = self.down or any(what in ("install", "leave") for _, what, _ in self.pending)
        return not self.habits.image or (self.image == "ours" and not booting)

    def fingerprint(self, now):
        pending = tuple((round(time - now, 3), what, part) for time, what, part in self.pending)
        done = frozenset((each, self.log.count(each) if each[0] == "inject" else 1) for each in self.log)
        return (
            self.faulty,
            self.shown,
            done,
            pending,
            self.down,
            self.reported,
            self.image,
            self.spare_installs,
        )

    def _happen(self, time, what, part):
        habits = self.habits
        match what:
            case "inject":
                self.log, self.faulty = (*self.log, (what, part)), self.faulty | {part}
                self.later(time + habits.shows_after, "show", part)
                if part == "b" and habits.heals_after:
                    self.later(time + habits.heals_after, "heal", part)
            case "undo":
                self.log, self.faulty = (*self.log, (what, part)), self.faulty - {part}
                self.later(time + habits.shows_after, "show", part)
            case "show":
                self.shown = self.shown - {part} | (self.faulty & {part})
            case "heal":
                self.heal({part})
            case "reset":
                self.log, self.down = (*self.log, ("inject", part)), True
                self.later(time + habits.down_for, "up", part)
            case "install":
                self.image = "ours"
                self.later(time + 1, "leave", part)  # It looks ready just before it restarts.
            case "leave":
                self.down = True
                self.later(time + 3, "up", part)
            case "up":
                self.down = False
