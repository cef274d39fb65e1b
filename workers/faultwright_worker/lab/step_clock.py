"""The clock of a step, whose waits end when the run is told to stop."""

import threading
from dataclasses import dataclass, field
from datetime import datetime

from faultwright.system.clock import Clock
from faultwright_worker.lab.step_errors import Stopped


@dataclass(frozen=True)
class StepClock:
    base: Clock
    stopping: threading.Event = field(default_factory=threading.Event)

    def now(self) -> datetime:
        return self.base.now()

    def monotonic(self) -> float:
        return self.base.monotonic()

    def seconds_since(self, moment: datetime) -> float:
        return (self.now() - moment).total_seconds()

    def sleep(self, seconds: float) -> None:
        """Raises `Stopped` as soon as `stopping` is set."""
        if self.base.sleep(seconds, unless=self.stopping):
            raise Stopped

    def raise_if_stopping(self) -> None:
        self.sleep(0)
