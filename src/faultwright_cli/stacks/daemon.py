"""Folder locks, signals and start-up retries for the commands that keep running."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.system import files

_log = logging.getLogger("faultwright")
T = TypeVar("T")


def claim_folder(folder: Path, what: str) -> int:
    """Lock the folder until the process ends, and return the lock's file descriptor."""
    if (lock := files.wait_lock(folder / "lock", 2)) is None:
        raise FaultwrightError(f"another {what} is using {folder}. Stop it, or set another FAULTWRIGHT_HOME")
    return lock


def serve(main: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    """Run `main` with an event that SIGINT or SIGTERM sets. A second signal ends the process at once."""

    async def run() -> None:
        stop = asyncio.Event()

        def signalled() -> None:
            if stop.is_set():
                os._exit(2)
            _log.info("Stopping, once the steps in hand have finished. Runs go on at the next start")
            stop.set()

        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, signalled)
        await main(stop)

    # After each database call a request's thread waits for the GIL, by default for up to 5 ms.
    sys.setswitchinterval(0.0005)
    try:
        asyncio.run(run())
    except BaseExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error from None


async def retry_until_available(attempt: Callable[[], Awaitable[T]], stop: asyncio.Event) -> T | None:
    """Retry while `attempt` raises `Unavailable`, since a lab's parts may start in any order.

    Returns None if `stop` is set first.
    """
    logged = None
    while not stop.is_set():
        try:
            return await attempt()
        except Unavailable as error:
            if logged != str(error):
                _log.warning("%s. Waiting for it", error)
            logged = str(error)
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), 0.5)
    return None
