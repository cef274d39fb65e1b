"""The API of `faultwright up`, in a child process, so that no request waits for a workflow or a step.

Both processes use the database. A link between them passes on who is to be woken, and the API's telemetry.
The child ends as soon as the link does, so it never outlives the main process.
"""

import asyncio
import logging
import multiprocessing
import os
import signal
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from datetime import datetime
from multiprocessing.connection import Connection
from typing import Literal

from faultwright.config.settings import Settings
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import FaultwrightError, explain
from faultwright.plugins.catalog import Catalog
from faultwright.records.events import Event
from faultwright.records.run import RunSummary
from faultwright.service.notifier import Notifier
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.telemetry.base import Origin, Telemetry, Trace
from faultwright_cli import compose
from faultwright_cli.loading import loading
from faultwright_cli.output import logs
from faultwright_cli.stacks import daemon
from faultwright_cli.stacks.link import Link

_log = logging.getLogger("faultwright")

_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_ATTEMPTS = 5
_STOP_SECONDS = 5


@dataclass(frozen=True)
class ApiSetup:
    settings: Settings
    allowlist: WebhookAllowlist
    listener: socket.socket
    """The main process keeps it open too, so requests wait while the API is restarted."""


class ApiProcess:
    """Making one forks the child. Do that before a database is opened or a thread is at work.

    A fork saves loading everything twice. A child that replaces a dead one is a new interpreter.
    """

    def __init__(self, setup: ApiSetup, catalog: Catalog, load_catalog: Callable[[], Catalog]) -> None:
        self._setup, self._load_catalog = setup, load_catalog
        self._link: Link | None = None
        self._spawn("fork", lambda: catalog)

    async def start(self, uow: UnitOfWork, temporal_address: str, temporal_ui: str | None) -> None:
        """Returns once the API serves."""
        self._uow, self._temporal = uow, (temporal_address, temporal_ui)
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
        self._process.kill()
        self._process.join()

    def _spawn(self, method: Literal["fork", "spawn"], catalog: Callable[[], Catalog]) -> None:
        self._end, theirs = multiprocessing.Pipe()
        arguments = (self._setup, catalog, theirs, self._end)
        context = (
            multiprocessing.get_context("fork") if method == "fork" else multiprocessing.get_context("spawn")
        )
        self._process = context.Process(target=_run_child, args=arguments)
        # The child inherits the mask, so no signal reaches it before it has its handlers.
        earlier = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, earlier)
            theirs.close()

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
        self._link.tell("serve", *self._temporal, telemetry.begin(None) is not None)
        return await asyncio.wrap_future(started)

    async def _restart(self, problem: str | None) -> None:
        for attempt in range(_ATTEMPTS):
            _log.warning("Restarting the API's process: %s", problem)
            self.close()
            await asyncio.sleep(0.1 * 2**attempt)
            self._spawn("spawn", self._load_catalog)
            if not (problem := await self._begin()):
                return
        raise FaultwrightError(f"the API could not be started: {problem}")


def _uncancellable() -> Future[str | None]:
    future = Future[str | None]()
    future.set_running_or_notify_cancel()
    return future


@dataclass(frozen=True)
class _MainTelemetry(Telemetry):
    """That of the main process, so that `/metrics` and the collector see one service."""

    link: Link
    traces: bool

    def begin(self, origin: Origin | None) -> Trace | None:
        trace: Trace | None = self.link.ask("begin", _plain(origin)) if self.traces else None
        return trace

    def submitted(self, run: RunSummary, trace: Trace | None, began: datetime, origin: Origin | None) -> None:
        self.link.tell("submitted", run, trace, began, _plain(origin))

    def recorded(self, run: RunSummary, trace: Trace | None, events: Sequence[Event]) -> None:
        self.link.tell("recorded", run, trace, events)

    def scrape(self) -> bytes:
        return bytes(self.link.ask("scrape"))


def _plain(origin: Origin | None) -> Origin | None:
    return origin and replace(origin, headers=dict(origin.headers))


def _run_child(
    setup: ApiSetup, catalog: Callable[[], Catalog], end: Connection, other_end: Connection
) -> None:
    other_end.close()
    # Ctrl-C reaches both processes. The API serves on until the main one has finished its steps.
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
    asyncio.run(_serve(setup, catalog, end))
    os._exit(0)


async def _serve(setup: ApiSetup, load_catalog: Callable[[], Catalog], end: Connection) -> None:
    loop, stop, notifier = asyncio.get_running_loop(), asyncio.Event(), Notifier()
    asked = Future[tuple[str, str | None, bool]]()
    handlers: dict[str, Callable[..., object]] = {
        "serve": lambda *facts: asked.set_result(facts),
        "wake": notifier.wake,
        "stop": lambda: loop.call_soon_threadsafe(stop.set),
    }
    link = Link(end, handlers, lambda: os._exit(0))
    try:
        with loading():
            from faultwright_cli.stacks.api_server import make_app, serve_api

        settings, catalog = setup.settings, load_catalog()
        logs.start(settings, daemon=True, warn=False)
        temporal_address, temporal_ui, traces = await asyncio.wrap_future(asked)
        notifier.relay_to(lambda topics: link.tell("wake", *topics))
        storage = compose.open_storage(settings, _MainTelemetry(link, traces), notifier)
        storage.uow.listen()
        resources = compose.make_resources(
            settings,
            storage,
            catalog,
            setup.allowlist,
            temporal_address=temporal_address,
            temporal_ui=temporal_ui,
        )
        app = make_app(settings, storage, resources, catalog)
    except Exception as error:
        link.tell("started", explain(error))
        await stop.wait()
        return
    daemon.tune_for_serving()
    link.tell("started", None)
    await serve_api(app, setup.listener, stop)
    link.flush()
