"""Simulated time."""

from datetime import UTC, datetime, timedelta

from faultwright.system.clock import Clock

START = datetime(2026, 1, 1, tzinfo=UTC)


class SimulatedClock(Clock):
    """Its time passes only in `sleep`, which returns at once."""

    def __init__(self):
        self.elapsed = 0.0

    def now(self):
        return START + timedelta(seconds=self.elapsed)

    def monotonic(self):
        return self.elapsed

    def sleep(self, seconds, unless=None):
        if unless and unless.is_set():
            return True
        self.elapsed += seconds
        return False
