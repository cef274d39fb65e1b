"""Keeps the API of `faultwright up` in a child process, so that no request waits for a workflow or a step.

Both processes use the database. A link between them passes on who is to be woken, and the API's telemetry.
"""

import asyncio
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe

import psutil

from faultwright.errors import FaultwrightError, explain
from faultwright.plugins.catalog import Catalog
from faultwright.service.unit_of_work import UnitOfWork
from faultwright_cli.stacks import api_child
from faultwright_cli.stacks.api_child import ApiSetup
from faultwright_cli.stacks.link import Link

_log = logging.getLogger("faultwright")

_ATTEMPTS = 5
_STOP_SECONDS = 5
_ANEW = f"import sys; sys.path[:] = sys.argv[3:]; from {api_child.__name__} import run_anew; run_anew()"


class ApiProcess:
    """Making one forks the child. Do that before a database is opened or a thread is at work.

    A fork saves loading everything twice. A child that replaces a dead one is a new interpreter.
    This process keeps `listener` open too, so requests wait while the API is restarted.
    """

    def __init__(self, listener: socket.socket, catalog: Catalog) -> None:
        self._listener = listener
        self._link: Link | None = None
        with self._their_end() as theirs:
            if not (pid := os.fork()):
                self._end.close()
                api_child.run(theirs, listener, catalog)
        self._process = psutil.Process(pid)

    async def start(self, uow: UnitOfWork, setup: ApiSetup) -> None:
        """Returns once the API serves."""
        self._uow, self._setup = uow, setup
        uow.notifier.relay_to(lambda topics: self._link.tell("wake", *topics) if self._link else None)
        if problem := await self._begin():
            await self._restart(problem)

    async def supervise(self) -> None:
        """Restart the API whenever it dies, until cancelled. Raises once several restarts have failed."""
        while True:
            await asyncio.wrap_future(self._ended)
            await self._restart("it was ended")

    async def stop(self) -> None:
        """Let the requests in hand finish."""
        if self._link:
            self._link.tell("stop")
            await asyncio.wait([asyncio.wrap_future(self._ended)], timeout=_STOP_SECONDS)

    def close(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._process.kill()
        self._process.wait()

    @contextmanager
    def _their_end(self) -> Iterator[Connection]:
        """Start the child inside. It inherits the mask, so no signal comes before it has its handlers."""
        self._end, theirs = Pipe()
        earlier = signal.pthread_sigmask(signal.SIG_BLOCK, api_child.SIGNALS)
        try:
            with theirs:
                yield theirs
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, earlier)

    async def _begin(self) -> str | None:
        """Tell the child to serve. Returns the problem if it does not."""
        started, self._ended = _uncancellable(), _uncancellable()

        def ended(done: Future[str | None] = self._ended) -> None:
            if not started.done():
                started.set_result("it ended while it was starting")
            done.set_result(None)

        telemetry = self._uow.telemetry
        handlers: dict[str, Callable[..., object]] = {
            "started": started.set_result,
            "wake": self._uow.notifier.wake,
            **{name: getattr(telemetry, name) for name in ("begin", "submitted", "recorded", "scrape")},
        }
        self._link = Link(self._end, handlers, ended)
        self._link.tell("serve", self._setup)
        return await asyncio.wrap_future(started)

    async def _restart(self, problem: str | None) -> None:
        for attempt in range(_ATTEMPTS):
            _log.warning("Restarting the API's process: %s", problem)
            self.close()
            await asyncio.sleep(0.1 * 2**attempt)
            try:
                with self._their_end() as theirs:
                    kept = theirs.fileno(), self._listener.fileno()
                    command = [sys.executable, "-P", "-c", _ANEW, *map(str, kept), *sys.path]
                    self._process = psutil.Popen(command, stdin=subprocess.DEVNULL, pass_fds=kept)
            except OSError as error:
                problem = explain(error)
            else:
                if not (problem := await self._begin()):
                    return
        raise FaultwrightError(f"the API could not be started: {problem}")


def _uncancellable() -> Future[str | None]:
    future = Future[str | None]()
    future.set_running_or_notify_cancel()
    return future
