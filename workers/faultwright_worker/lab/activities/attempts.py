"""Bounds the retries of a step. Temporal would repeat one that always fails for ever."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from faultwright.errors import Unavailable
from faultwright.protocol.workflow import StepRequest
from faultwright_worker.lab.step_errors import Stopped

MOST_FAILURES = 40
"""At two seconds apart, more than a minute. It is above the step's own limit on disk errors."""
_SERVICE_IS_UP_FOR = 10


@dataclass
class Attempts:
    monotonic: Callable[[], float] = time.monotonic
    _failures: Counter[tuple[str, str]] = field(default_factory=Counter)
    _answered_at: float | None = None

    def service_answered(self) -> None:
        self._answered_at = self.monotonic()

    def may_retry(self, request: StepRequest, error: BaseException) -> bool:
        """Count a failure. Neither a worker's shutdown nor an outage of the whole service counts."""
        up = self._answered_at is not None and self.monotonic() - self._answered_at < _SERVICE_IS_UP_FOR
        if isinstance(error, Stopped) or (isinstance(error, Unavailable) and not up):
            return True
        self._failures[key := (request.job.run, request.step.path)] += 1
        return self._failures[key] < MOST_FAILURES

    def forget(self, request: StepRequest) -> None:
        self._failures.pop((request.job.run, request.step.path), None)
