"""When a request to a BMC must be over."""

import time
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True, order=True)
class Deadline:
    at: float
    """On the monotonic clock."""
    missed: str
    """The cause to report if it passes."""

    @classmethod
    def of_request(cls, seconds: float) -> Self:
        return cls(time.monotonic() + seconds, f"it timed out after {seconds:g}s (`timeout`)")

    @classmethod
    def of_walk(cls, seconds: float) -> Self:
        missed = f"reading the BMC's resources took over {seconds:g}s in all (`walk_timeout`)"
        return cls(time.monotonic() + seconds, missed)

    def seconds_left(self) -> float:
        return max(0, self.at - time.monotonic())
