"""`faultwright worker`: a lab host of a service. It only dials out, and has no database."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from temporalio.client import Client

from faultwright.catalog import Catalog
from faultwright.errors import FaultwrightError, Unavailable, listing
from faultwright.reaper import Reaper
from faultwright.settings import Settings
from faultwright_cli import daemon, terminal, wiring
from faultwright_worker.lab.worker import LabWorker

T = TypeVar("T")

DEFAULT_SERVER = "http://127.0.0.1:8765"


def run_worker(catalog: Catalog, lab: Path | None, server: str | None) -> None:
    settings = Settings.load()
    inventory = wiring.load_inventory(lab, catalog)
    server = server or settings.server or DEFAULT_SERVER
    link = wiring.open_client(settings, server)
    folder = wiring.make_home(settings) / "lab"
    daemon.claim_folder(folder, "worker")
    wiring.start_logging()
    with closing(Reaper()) as reaper:
        station = wiring.make_station(settings, folder, catalog, inventory, link, reaper)

        async def main(stop: asyncio.Event) -> None:
            if not (welcome := await _patiently(lambda: asyncio.to_thread(station.register), stop)):
                return
            if not (address := settings.temporal_address or welcome.temporal_address):
                raise FaultwrightError("FAULTWRIGHT_TEMPORAL_ADDRESS is not set, and the service names none")
            options = wiring.temporal_options()

            async def connect() -> Client:
                try:
                    return await Client.connect(address, namespace=welcome.temporal_namespace, **options)
                except RuntimeError as error:
                    raise Unavailable(f"Temporal at {address} cannot be reached") from error

            def ready() -> None:
                rigs = f", with the rigs {listing(inventory.rigs)}" if inventory.rigs else ""
                terminal.out(f"Host {station.name} is ready, serving {server}{rigs}")

            if client := await _patiently(connect, stop):
                await LabWorker(station, client, welcome).run(stop, ready)

        daemon.serve(main)


async def _patiently(attempt: Callable[[], Awaitable[T]], stop: asyncio.Event) -> T | None:
    """A host may well boot before its service does."""
    said = False
    while not stop.is_set():
        try:
            return await attempt()
        except Unavailable as error:
            if not said:
                terminal.err(f"{error}. Waiting for it")
            said = True
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), 0.5)
    return None
