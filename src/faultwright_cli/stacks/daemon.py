"""Folder locks, ports, signals and start-up retries for the commands that keep running."""

import asyncio
import ctypes
import errno
import gc
import logging
import os
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.system import files
from faultwright_cli.signals import interrupts

_log = logging.getLogger("faultwright")
T = TypeVar("T")
_M_ARENA_MAX = -8


def claim_folder(folder: Path, what: str) -> int:
    """Lock the folder until the process ends, and return the lock's file descriptor."""
    if (lock := files.wait_lock(folder / "lock", 2)) is None:
        raise FaultwrightError(f"another {what} is using {folder}. Stop it, or set another FAULTWRIGHT_HOME")
    return lock


def listen(host: str, port: int) -> socket.socket:
    """Open the API's socket. Connections queue on it until the API serves."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        problem = "is taken" if error.errno == errno.EADDRINUSE else f"cannot be used ({error})"
        raise FaultwrightError(
            f"port {port} for the API {problem}. Free it, or choose another with --port"
        ) from error
    # Accepted sockets inherit this. Without it, each reply on a kept connection is 40 ms late.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(main: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    """Run `main` with an event that SIGINT or SIGTERM sets. A deliberate second one ends the process."""

    async def run() -> None:
        stop = asyncio.Event()

        async def stop_when_signalled() -> None:
            # Polled, since a signal that another thread takes does not wake this loop.
            while not interrupts.received:  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            _log.info("Stopping, once the steps in hand have finished. Runs go on at the next start")
            stop.set()

        waiting = asyncio.create_task(stop_when_signalled())
        await main(stop)
        waiting.cancel()

    keep_memory_flat()
    try:
        with interrupts.deferred(leave=lambda: os._exit(2)):
            asyncio.run(run())
    except BaseExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        raise error from None


def keep_memory_flat() -> None:
    """For a process that lives long, before it starts its threads."""
    # A finished workflow is a cycle of old objects, and a short command's thresholds rarely look at those.
    gc.set_threshold(10_000, 1, 1)
    # glibc gives threads their own heaps, and each heap keeps the size of its busiest moment.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def tune_for_serving() -> None:
    """For a process that answers requests, once it has loaded what it needs."""
    # After each database call a request's thread waits for the GIL, by default for up to 5 ms.
    sys.setswitchinterval(0.0005)
    # A full collection would scan every module's objects, and hold up all requests meanwhile.
    gc.freeze()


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
