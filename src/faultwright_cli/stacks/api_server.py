"""Serves the API inside our own event loop."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from faultwright.config.settings import Settings
from faultwright.plugins.catalog import Catalog
from faultwright.service.resources import Resources
from faultwright_api.app import create_app
from faultwright_cli.compose import Storage


def make_app(settings: Settings, storage: Storage, resources: Resources, catalog: Catalog) -> ASGIApp:
    token = settings.admin_token.get_secret_value() if settings.admin_token else None
    return create_app(resources, storage.uow.database, catalog, token, settings.rate_limit)


class _Server(uvicorn.Server):
    """Installs no signal handlers, since the daemon has its own."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


async def serve_api(app: ASGIApp, listener: socket.socket, stop: asyncio.Event) -> None:
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=1,
    )
    server = _Server(config)
    server_task = asyncio.create_task(server.serve([listener]))
    stop_task = asyncio.create_task(stop.wait())
    try:
        await asyncio.wait([server_task, stop_task], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stop_task.cancel()
        server.should_exit = True
        await server_task
