"""Shares out the webhooks that a process sends at once, so that a silent receiver holds up only its own."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

PER_PATH = 8
PER_SERVER = 32
BUSY = 128
"""With this many in progress, a server gets a turn only if it has none."""
MOST = 512
"""Each needs a socket, and a process may be allowed only 1024 files."""


@dataclass(frozen=True)
class _Destination:
    server: tuple[str, int]
    path: str

    @classmethod
    def of(cls, url: str) -> "_Destination":
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        return cls(((parts.hostname or "").rstrip("."), port), parts.path or "/")


class Shares:
    """Use it in one event loop."""

    def __init__(self) -> None:
        self._by_server: Counter[tuple[str, int]] = Counter()
        self._by_path: Counter[_Destination] = Counter()
        self._total = 0
        self._waiting: dict[asyncio.Event, _Destination] = {}

    @asynccontextmanager
    async def turn(self, url: str, patience: float) -> AsyncIterator[bool]:
        """Yields whether the turn came within `patience` seconds. Those who wait go in order of arrival."""
        destination, granted = _Destination.of(url), asyncio.Event()
        self._waiting[granted] = destination
        self._grant_if_room(granted)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await granted.wait()
            self._waiting.pop(granted, None)
            yield granted.is_set()
        finally:
            self._waiting.pop(granted, None)
            if granted.is_set():
                self._release(destination)

    def _grant_if_room(self, waiter: asyncio.Event) -> None:
        destination = self._waiting[waiter]
        of_server = self._by_server[destination.server]
        within_share = of_server < PER_SERVER and self._by_path[destination] < PER_PATH
        if within_share and self._total < (BUSY if of_server else MOST):
            self._by_server[destination.server] += 1
            self._by_path[destination] += 1
            self._total += 1
            del self._waiting[waiter]
            waiter.set()

    def _release(self, destination: _Destination) -> None:
        # Subtracting a counter drops the keys that reach zero.
        self._by_server -= Counter([destination.server])
        self._by_path -= Counter([destination])
        self._total -= 1
        for waiter in list(self._waiting):
            self._grant_if_room(waiter)
