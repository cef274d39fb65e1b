"""Calls that may block for long and cannot be interrupted, such as the lookup of a name."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class Call(Future[T]):
    def __init__(self) -> None:
        super().__init__()
        self._began = time.monotonic()
        self.set_running_or_notify_cancel()  # A caller that gives up then cannot cancel it for the others.

    def result_within(self, seconds: float) -> T:
        """Raises `TimeoutError` once the call is that old, however late this caller joined it."""
        return self.result(max(self._began + seconds - time.monotonic(), 0))


class SharedCalls(Generic[T]):
    """Each call has a thread of its own, which takes none from a pool and does not delay the exit."""

    def __init__(self) -> None:
        self._in_progress: dict[Hashable, Call[T]] = {}

    def join(self, key: Hashable, function: Callable[[], T]) -> Call[T]:
        """The call with this key that is in progress, or else a new one."""
        new = Call[T]()
        if (call := self._in_progress.setdefault(key, new)) is new:
            try:
                threading.Thread(target=self._make, args=(key, function), daemon=True).start()
            except RuntimeError as error:
                self._in_progress.pop(key).set_exception(error)
        return call

    def _make(self, key: Hashable, function: Callable[[], T]) -> None:
        try:
            result = function()
        except Exception as error:
            self._in_progress.pop(key).set_exception(error)
        else:
            self._in_progress.pop(key).set_result(result)
