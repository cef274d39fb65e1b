"""`faultwright serve`: the API and the control worker, beside a database and a Temporal that exist."""

import asyncio
from contextlib import closing
from functools import partial

from temporalio.client import Client

from faultwright import telemetry
from faultwright.config.settings import Settings
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright_cli import compose
from faultwright_cli.output import logs, terminal
from faultwright_cli.stacks import daemon
from faultwright_cli.stacks.api_server import make_app, serve_api
from faultwright_cli.stacks.control import run_control
from faultwright_cli.temporal import client as temporal_client


def run_serve(catalog: Catalog, host: str, port: int) -> None:
    """It keeps no state outside PostgreSQL, so any number may run at once."""
    settings = Settings.load()
    if not (address := settings.temporal_address):
        raise FaultwrightError(
            "FAULTWRIGHT_TEMPORAL_ADDRESS is not set. For an embedded Temporal, use `faultwright up`"
        )
    options = temporal_client.options(settings)
    allowlist = WebhookAllowlist.of(settings.webhook_allow)
    listener = daemon.listen(host, port)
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

        app = make_app(settings, storage, resources, catalog)
        daemon.tune_for_serving()
        # The API answers even before Temporal does, since it needs only the database.
        with closing(storage.uow.telemetry):
            async with asyncio.TaskGroup() as group:
                group.create_task(run_control(settings, storage, resources, connect, stop))
                group.create_task(serve_api(app, listener, stop))

    daemon.serve(main)
