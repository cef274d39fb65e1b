"""The process in which `faultwright up` serves its API. `api_process.py` starts it.

It ends as soon as its link to the main process does, so it never outlives that.
"""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from datetime import datetime
from multiprocessing.connection import Connection
from typing import NoReturn

from faultwright import __version__
from faultwright.config.settings import Settings
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import FaultwrightError, explain
from faultwright.plugins.catalog import Catalog
from faultwright.records.events import Event
from faultwright.records.run import RunSummary
from faultwright.service.notifier import Notifier
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.database import Database
from faultwright.telemetry.base import Origin, Telemetry, Trace
from faultwright_cli import compose
from faultwright_cli.loading import loading
from faultwright_cli.options import Plugins
from faultwright_cli.output import logs, streams
from faultwright_cli.stacks import daemon
from faultwright_cli.stacks.link import Link
from faultwright_migrations import REVISIONS

SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
"""They must be blocked when the process starts."""
RELEASE = __version__, REVISIONS[-1]


@dataclass(frozen=True, kw_only=True)
class ApiSetup:
    """What the main process says once the API may serve."""

    settings: Settings
    allowlist: WebhookAllowlist
    plugins: Plugins
    database_id: str
    temporal_address: str
    temporal_ui: str | None
    traces: bool
    """Whether the main process exports any."""
    release: tuple[str, str]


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


def run(end: Connection, listener: socket.socket, catalog: Catalog | None = None) -> NoReturn:
    """With no `catalog`, the plug-ins are loaded."""
    try:
        # Ctrl-C reaches both processes. The API serves on until the main one has finished its steps.
        for number in SIGNALS:
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        streams.install()
        daemon.keep_memory_flat()
        asyncio.run(_serve(end, listener, catalog))
    finally:
        os._exit(0)


def run_anew() -> NoReturn:
    """For a new interpreter, whose arguments are the descriptors of the link and the listener."""
    run(Connection(int(sys.argv[1])), socket.socket(fileno=int(sys.argv[2])))


async def _serve(end: Connection, listener: socket.socket, catalog: Catalog | None) -> None:
    loop, stop, notifier, told = asyncio.get_running_loop(), asyncio.Event(), Notifier(), Future[ApiSetup]()
    handlers: dict[str, Callable[..., object]] = {
        "serve": told.set_result,
        "wake": notifier.wake,
        "stop": lambda: loop.call_soon_threadsafe(stop.set),
    }
    link = Link(end, handlers, lambda: os._exit(0))
    try:
        with loading():
            from faultwright_cli.stacks.api_server import make_app, serve_api

        setup = await asyncio.wrap_future(told)
        if setup.release != RELEASE:
            raise FaultwrightError("another release of Faultwright has been installed. Start `up` again")
        settings, catalog = setup.settings, catalog or setup.plugins.catalog()
        logs.start(settings, daemon=True, warn=False)
        # Only the main process creates or migrates the database.
        database = Database(settings.database)
        database.id = setup.database_id
        uow = UnitOfWork(database, _MainTelemetry(link, setup.traces), notifier)
        notifier.relay_to(lambda topics: link.tell("wake", *topics))
        uow.listen()
        storage = compose.storage_of(settings, uow)
        resources = compose.make_resources(
            settings,
            storage,
            catalog,
            setup.allowlist,
            temporal_address=setup.temporal_address,
            temporal_ui=setup.temporal_ui,
        )
        app = make_app(settings, storage, resources, catalog)
    except Exception as error:
        link.tell("started", explain(error))
    else:
        daemon.tune_for_serving()
        link.tell("started", None)
        await serve_api(app, listener, stop)
    link.flush()
