"""`faultwright up`: the whole service in one process, with an embedded Temporal server."""

import asyncio
import base64
import secrets
import socket
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import SecretStr

from faultwright import durable
from faultwright.catalog import Catalog
from faultwright.destinations import LOOPBACK, Destinations
from faultwright.errors import FaultwrightError
from faultwright.reaper import Reaper
from faultwright.settings import Settings
from faultwright_cli import daemon, terminal, wiring
from faultwright_cli.api_server import listen, serve_api
from faultwright_cli.temporal_binary import find_temporal
from faultwright_cli.temporal_server import TemporalServer


@dataclass(frozen=True)
class Ports:
    api: int
    temporal: int
    ui: int


def run_up(catalog: Catalog, ports: Ports, lab: Path | None, *, worker: bool) -> None:
    if lab and not worker:
        raise FaultwrightError(
            "--lab is a lab host's, and --no-worker starts none. Give it to `faultwright worker`"
        )
    settings = Settings.load()
    inventory = wiring.load_inventory(lab, catalog)
    destinations = Destinations.of(f"{LOOPBACK},{settings.webhook_allow}")
    home, binary = wiring.make_home(settings), find_temporal(settings.temporal_bin)
    lock = daemon.claim_folder(home / "service", "`faultwright up`")
    if worker:
        daemon.claim_folder(home / "lab", "worker")
    listener = listen("127.0.0.1", ports.api)
    token, token_at = _secret(
        settings.admin_token, home / "admin-token", lambda: f"fw_{secrets.token_urlsafe(32)}"
    )
    webhook_secret, secret_at = _secret(
        settings.webhook_secret,
        home / "webhook-secret",
        lambda: "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode(),
    )
    wiring.start_logging()
    with closing(Reaper()) as reaper:
        server = TemporalServer(
            binary,
            home / "service",
            reaper,
            port=ports.temporal or None,
            ui_port=ports.ui or _free_port(),
            keep_fds=[lock],
        )

        async def main(stop: asyncio.Event) -> None:
            from faultwright_api.app import create_app
            from faultwright_worker.lab.worker import LabWorker
            from faultwright_worker.service import run_control

            desk = wiring.open_desk(settings, catalog, destinations=destinations, temporal_ui=server.ui_url)
            client = await server.connect(**wiring.temporal_options())
            desk = replace(desk, temporal_address=server.address)
            drained = asyncio.Event()
            async with asyncio.TaskGroup() as group:
                supervising = group.create_task(server.supervise())
                control = run_control(
                    desk, client, drained, host_timeout=settings.host_timeout, webhook_secret=webhook_secret
                )
                group.create_task(control)
                if worker:
                    parts = (catalog, inventory, desk, reaper)
                    station = wiring.make_station(settings, home / "lab", *parts, shares_evidence=True)
                    working = group.create_task(LabWorker(station, client, station.register()).run(stop))
                group.create_task(serve_api(create_app(desk, token), listener, drained))
                terminal.out(f"API             http://127.0.0.1:{listener.getsockname()[1]}")
                terminal.out(f"Temporal UI     {server.ui_url}")
                terminal.out(f"Temporal        {server.address}")
                terminal.out(f"Token           {token_at or 'as set in FAULTWRIGHT_ADMIN_TOKEN'}")
                terminal.out(f"Webhook secret  {secret_at or 'as set in FAULTWRIGHT_WEBHOOK_SECRET'}")
                terminal.out("Faultwright is ready. Ctrl-C stops it.")
                await (working if worker else stop.wait())
                drained.set()
                supervising.cancel()

        try:
            server.start()
            daemon.serve(main)
        finally:
            server.stop()


def _secret(configured: SecretStr | None, file: Path, make: Callable[[], str]) -> tuple[str, str | None]:
    """The secret and, for one that we made, where it is kept. It is never printed, since output is logged."""
    if configured:
        return configured.get_secret_value(), None
    return durable.keep(file, make), f"in {file}"


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
