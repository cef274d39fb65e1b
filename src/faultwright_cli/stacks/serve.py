"""A service's own work, whichever Temporal it has: the API and the control worker."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing

from temporalio.client import Client

from faultwright.config.settings import Settings
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.service.runs import Desk
from faultwright_api.app import create_app
from faultwright_cli import compose
from faultwright_cli.output import logs, terminal
from faultwright_cli.stacks import daemon
from faultwright_cli.stacks.api_server import listen, serve_api
from faultwright_cli.temporal import client as temporal_client
from faultwright_worker.control_worker import run_control


async def serve(
    desk: Desk,
    settings: Settings,
    listener: socket.socket,
    connect: Callable[[], Awaitable[Client | None]],
    stop: asyncio.Event,
) -> None:
    """The API answers even before Temporal does, since it needs only the database."""

    async def control() -> None:
        if client := await connect():
            await run_control(desk, client, stop, settings)

    token = settings.admin_token.get_secret_value() if settings.admin_token else None
    desk.telemetry.watch_rigs(desk.rigs)
    with closing(desk.telemetry):
        async with asyncio.TaskGroup() as group:
            group.create_task(serve_api(create_app(desk, token, settings.rate_limit), listener, stop))
            group.create_task(control())


def run_serve(catalog: Catalog, host: str, port: int) -> None:
    """`faultwright serve`. It keeps nothing outside PostgreSQL, so any number may run at once."""
    settings = Settings.load()
    if not (address := settings.temporal_address):
        raise FaultwrightError(
            "FAULTWRIGHT_TEMPORAL_ADDRESS is not set. For an embedded Temporal, use `faultwright up`"
        )
    options = temporal_client.options(settings)
    destinations = WebhookAllowlist.of(settings.webhook_allow)
    listener = listen(host, port)
    logs.start(settings, daemon=True)
    fields = {"temporal_address": address, "temporal_namespace": settings.temporal_namespace or "default"}

    async def main(stop: asyncio.Event) -> None:
        def open_desk() -> Desk:
            ui = settings.temporal_ui and settings.temporal_ui.rstrip("/")
            return compose.open_service(
                settings, catalog, destinations=destinations, temporal_ui=ui, **fields
            )

        if not (desk := await daemon.patiently(lambda: asyncio.to_thread(open_desk), stop)):
            return

        async def connect() -> Client | None:
            client = await daemon.patiently(
                lambda: temporal_client.connect(settings, address, desk.temporal_namespace, options), stop
            )
            if client:
                shown = f"[{host}]" if ":" in host else host
                terminal.out(f"Faultwright is ready, serving http://{shown}:{listener.getsockname()[1]}")
            return client

        await serve(desk, settings, listener, connect, stop)

    daemon.serve(main)
