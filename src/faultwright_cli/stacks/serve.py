"""Runs the API and the control worker, for `faultwright serve` and `faultwright up`."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing
from datetime import timedelta
from functools import partial

from temporalio.client import Client

from faultwright import telemetry
from faultwright.config.settings import Settings
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.service.lab import gauges
from faultwright.service.resources import Resources
from faultwright_api.app import create_app
from faultwright_cli import compose
from faultwright_cli.output import logs, terminal
from faultwright_cli.stacks import daemon
from faultwright_cli.stacks.api_server import listen, serve_api
from faultwright_cli.temporal import client as temporal_client
from faultwright_cli.temporal.health import TemporalHealth


async def serve(
    settings: Settings,
    storage: compose.Storage,
    resources: Resources,
    catalog: Catalog,
    listener: socket.socket,
    connect: Callable[[], Awaitable[Client | None]],
    stop: asyncio.Event,
    catch_up: timedelta | None = None,
) -> None:
    """The API answers even before Temporal does, since it needs only the database.

    `catch_up` limits how late a scheduled run may start.
    """
    temporal = TemporalHealth()

    async def control() -> None:
        check = partial(asyncio.to_thread, resources.rigs.check_lock_folders)
        await daemon.retry_until_available(check, stop)
        if client := await connect():
            checking = group.create_task(temporal.watch(client))
            worker = compose.make_service_control_worker(settings, storage, client, resources, catch_up)
            await worker.run(stop)
            checking.cancel()

    token = settings.admin_token.get_secret_value() if settings.admin_token else None
    app = create_app(resources, storage.uow.database, catalog, token, settings.rate_limit)
    read_lab = partial(gauges.read, resources.rigs, resources.runs.is_interrupted)
    storage.uow.telemetry.watch(read_lab, lambda: temporal.up)
    with closing(storage.uow.telemetry):
        async with asyncio.TaskGroup() as group:
            group.create_task(serve_api(app, listener, stop))
            group.create_task(control())


def run_serve(catalog: Catalog, host: str, port: int) -> None:
    """`faultwright serve`. It keeps no state outside PostgreSQL, so any number may run at once."""
    settings = Settings.load()
    if not (address := settings.temporal_address):
        raise FaultwrightError(
            "FAULTWRIGHT_TEMPORAL_ADDRESS is not set. For an embedded Temporal, use `faultwright up`"
        )
    options = temporal_client.options(settings)
    allowlist = WebhookAllowlist.of(settings.webhook_allow)
    listener = listen(host, port)
    logs.start(settings, daemon=True)
    namespace = settings.temporal_namespace or "default"

    async def main(stop: asyncio.Event) -> None:
        open_storage = partial(compose.open_storage, settings, telemetry.from_environment(scraped=True))
        if not (storage := await daemon.retry_until_available(lambda: asyncio.to_thread(open_storage), stop)):
            return
        resources = compose.make_resources(
            settings,
            storage,
            catalog,
            allowlist,
            temporal_address=address,
            temporal_namespace=namespace,
            temporal_ui=settings.temporal_ui and settings.temporal_ui.rstrip("/"),
            temporal_ui_read_only=settings.temporal_ui_read_only,
        )

        async def connect() -> Client | None:
            client = await daemon.retry_until_available(
                lambda: temporal_client.connect(settings, address, namespace, options), stop
            )
            if client:
                shown = f"[{host}]" if ":" in host else host
                terminal.out(f"Faultwright is ready, serving http://{shown}:{listener.getsockname()[1]}")
            return client

        await serve(settings, storage, resources, catalog, listener, connect, stop)

    daemon.serve(main)
