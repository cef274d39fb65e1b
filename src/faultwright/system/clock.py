"""The time, and waiting for it to pass."""

import threading
import time
from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)


class Clock:
    """The machine's clocks. Code that waits is given one, so that a test can simulate the time."""

    def now(self) -> datetime:
        """The wall clock, which may be stepped. Use it only for times that must outlive this process."""
        return now()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float, unless: threading.Event | None = None) -> bool:
        """Returns early if `unless` is set, and says whether it is."""
        return (unless or threading.Event()).wait(seconds)
