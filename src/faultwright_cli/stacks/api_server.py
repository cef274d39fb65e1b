"""Serves the API inside our own event loop."""

import asyncio
import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from faultwright.errors import FaultwrightError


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
