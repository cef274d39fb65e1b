"""The clock of a run's steps. It is never stepped, and its waits end when the run is told to stop."""

import secrets
import threading
from copy import copy
from datetime import datetime, timedelta
from typing import Self

from faultwright.records.wire import Wire
from faultwright.system.clock import Clock
from faultwright_worker.lab.step_errors import Stopped

_THIS_PROCESS = secrets.token_hex(8)


class ClockAnchor(Wire):
    """One moment, by the wall clock and by the monotonic clock of one boot."""

    boot: str
    wall: datetime
    monotonic: float


class StepClock:
    """Its `now` is the wall time of an anchor, plus the monotonic time since then.

    The journal keeps the anchor, so the difference of two of a run's times is a true duration, also
    across a crash. A reboot needs a new anchor, and how long ago an earlier time was is then unknown.
    """

    def __init__(self, base: Clock, boot_id: str | None = None) -> None:
        self.base, self.stopping = base, threading.Event()
        self.boot_id = boot_id
        self.boot = boot_id or _THIS_PROCESS
        """Names the monotonic clock. On a host with no boot id, it is trusted only within one process."""
        self.anchor = ClockAnchor(boot=self.boot, wall=base.now(), monotonic=base.monotonic())

    def continue_from(self, anchor: ClockAnchor | None, latest: datetime | None) -> None:
        """Take up a journal's anchor. If that is of another boot, begin after the journal's `latest` time."""
        if anchor is None or anchor.boot != self.boot:
            wall = max(filter(None, [self.base.now(), latest and latest + timedelta(microseconds=1)]))
            anchor = ClockAnchor(boot=self.boot, wall=wall, monotonic=self.base.monotonic())
        self.anchor = anchor

    def unstoppable(self) -> Self:
        """For a restore, which comes after the stop and must do all of its waiting."""
        twin = copy(self)
        twin.stopping = threading.Event()
        return twin

    def now(self) -> datetime:
        return self.anchor.wall + timedelta(seconds=self.base.monotonic() - self.anchor.monotonic)

    def monotonic(self) -> float:
        return self.base.monotonic()

    def knows(self, moment: datetime) -> bool:
        """Whether it is known how long ago that was."""
        return moment >= self.anchor.wall

    def seconds_since(self, moment: datetime) -> float:
        """If that is not known: the least that it can be."""
        return (self.now() - max(moment, self.anchor.wall)).total_seconds()

    def sleep(self, seconds: float) -> None:
        """Raises `Stopped` as soon as `stopping` is set."""
        if self.base.sleep(seconds, unless=self.stopping):
            raise Stopped

    def raise_if_stopping(self) -> None:
        self.sleep(0)
