"""Keeps many runs from starting more referees at once than the processors can serve."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class StartLimiter:
    """A slot is freed after `seconds` at the latest: a referee that waits or hangs needs no processor."""

    def __init__(self, places: int, seconds: float) -> None:
        self._places, self._seconds = places, seconds
        self._queue, self._freed = threading.Lock(), threading.Condition()
        self._inside: dict[object, float] = {}

    @contextmanager
    def slot(self) -> Iterator[None]:
        ticket = object()
        with self._queue, self._freed:
            while len(self._inside) >= self._places:
                oldest, until = next(iter(self._inside.items()))
                if not self._freed.wait(until - time.monotonic()):
                    self._inside.pop(oldest, None)
            self._inside[ticket] = time.monotonic() + self._seconds
        try:
            yield
        finally:
            with self._freed:
                self._inside.pop(ticket, None)
                self._freed.notify()
