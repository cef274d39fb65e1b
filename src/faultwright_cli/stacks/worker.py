"""`faultwright worker`: a lab host of a service. It only makes outgoing connections, and has no database."""

import asyncio
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.system.child_cleanup import ChildCleanup
from faultwright.wording import listing
from faultwright_cli import compose, connect
from faultwright_cli.output import logs, terminal
from faultwright_cli.signals import interrupts
from faultwright_cli.stacks import daemon
from faultwright_cli.temporal import client as temporal_client
from faultwright_worker.lab.host.inventory import Inventory
from faultwright_worker.lab.upkeep.registration import Reloads
from faultwright_worker.lab.worker import LabWorker

DEFAULT_SERVER = "http://127.0.0.1:8765"


def run_worker(catalog: Catalog, lab: Path | None, server: str | None) -> None:
    settings = Settings.load()
    inventory = compose.load_inventory(lab, catalog)
    server = server or settings.server or DEFAULT_SERVER
    service = connect.make_host_client(settings, server)
    folder = compose.make_home(settings) / "lab"
    daemon.claim_folder(folder, "worker")
    logs.start(settings, daemon=True)
    with closing(ChildCleanup()) as child_cleanup:

        async def main(stop: asyncio.Event) -> None:
            if not (
                identity := await daemon.retry_until_available(
                    lambda: asyncio.to_thread(service.identity), stop
                )
            ):
                return
            named = _named(inventory, identity.host)
            lab_host = compose.make_lab_host(settings, folder, catalog, named, service, child_cleanup)
            reloads = Reloads(
                lambda: interrupts.hangups,
                (lambda: _named(Inventory.load(lab, catalog), identity.host)) if lab else None,
            )
            if not (
                welcome := await daemon.retry_until_available(
                    lambda: asyncio.to_thread(lab_host.register), stop
                )
            ):
                return
            if not (address := settings.temporal_address or welcome.temporal_address):
                raise FaultwrightError("FAULTWRIGHT_TEMPORAL_ADDRESS is not set, and the service names none")
            _check_payload_key(settings, welcome.payload_key)
            namespace = settings.temporal_namespace or welcome.temporal_namespace
            connect = partial(
                temporal_client.connect, settings, address, namespace, temporal_client.options(settings)
            )

            def ready() -> None:
                rigs = f", with the rigs {listing(inventory.rigs)}" if inventory.rigs else ""
                terminal.out(f"Host {lab_host.name} is ready, serving {server}{rigs}")

            if client := await daemon.retry_until_available(connect, stop):
                await LabWorker(lab_host, client, welcome, reloads=reloads).run(stop, ready)

        daemon.serve(main)


def _named(inventory: Inventory, by_token: str | None) -> Inventory:
    return replace(inventory, host=inventory.host or by_token)


def _check_payload_key(settings: Settings, theirs: str | None) -> None:
    cipher = settings.cipher("payload_key")
    if theirs not in (cipher.key_ids if cipher else [None]):
        state = (
            "encrypts payloads, with a key that this host lacks" if theirs else "does not encrypt payloads"
        )
        raise FaultwrightError(f"FAULTWRIGHT_PAYLOAD_KEY must be as on the service, which {state}")
