"""Fetches a run's image beside its steps, so that they can report how far it has got."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from faultwright_worker.lab.images.transfer import Progress
from faultwright_worker.lab.step_clock import StepClock


class Download:
    def __init__(self, obtain: Callable[[Progress, threading.Event], Path], clock: StepClock) -> None:
        """It begins at once, and ends when the run is told to stop."""
        self.done: int = 0
        self.total: int | None = None
        self._clock = clock
        thread = ThreadPoolExecutor(1, "fetch")
        self._file = thread.submit(obtain, self._note, clock.stopping)
        thread.shutdown(wait=False)

    def ends_within(self, seconds: int) -> bool:
        """Raises `Stopped` if the run is told to stop."""
        for _ in range(4 * seconds):
            if wait([self._file], 0.25).done:
                return True
            self._clock.raise_if_stopping()
        return False

    def result(self) -> Path:
        """Once it has ended: the verified file, or its error."""
        return self._file.result()

    def in_words(self) -> str:
        done = f"{self.done / 1e6:,.0f}"
        return f"{done} of {self.total / 1e6:,.0f} MB" if self.total else f"{done} MB"

    def _note(self, done: int, total: int | None) -> None:
        self.done, self.total = done, total
