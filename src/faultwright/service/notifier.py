"""Wakes the threads and tasks that wait for a change to the database.

Relays carry the news to other processes. Everyone who waits also polls, so news may be lost.
"""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

RECONCILER = "reconciler"
"""The reconciler's topic. A run's id is that of its events."""

POLL_SECONDS = 0.5


def end_of(id: str) -> str:
    """The topic of a run's or a suite's end."""
    return f"{id}/end"


class Notifier:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listeners: dict[str, set[Callable[[], None]]] = defaultdict(set)
        self._relays: list[Callable[[Sequence[str]], object]] = []

    def relay_to(self, relay: Callable[[Sequence[str]], object]) -> None:
        """`relay` must neither wait nor fail. The process that it reaches calls `wake`."""
        self._relays.append(relay)

    def notify(self, *topics: str) -> None:
        """This process has made a change."""
        self.wake(*topics)
        for relay in self._relays if topics else ():
            relay(topics)

    def wake(self, *topics: str) -> None:
        with self._lock:
            listeners = [each for topic in topics for each in self._listeners.get(topic, ())]
        for listener in listeners:
            listener()

    @contextmanager
    def subscribe(self, topic: str) -> Iterator[Callable[[], None]]:
        """Yields a function that blocks until the topic is notified, or until it is time to poll."""
        notified = threading.Event()

        def wait() -> None:
            notified.wait(POLL_SECONDS)
            notified.clear()

        with self._listening(topic, notified.set):
            yield wait

    @contextmanager
    def subscribe_async(self, topic: str) -> Iterator[Callable[[], Awaitable[None]]]:
        """Like `subscribe`, for a coroutine."""
        loop, notified = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(notified.set)

        async def wait() -> None:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await notified.wait()
            notified.clear()

        with self._listening(topic, wake):
            yield wait

    @contextmanager
    def _listening(self, topic: str, listener: Callable[[], None]) -> Iterator[None]:
        with self._lock:
            self._listeners[topic].add(listener)
        try:
            yield
        finally:
            with self._lock:
                self._listeners[topic].discard(listener)
                if not self._listeners[topic]:
                    del self._listeners[topic]
