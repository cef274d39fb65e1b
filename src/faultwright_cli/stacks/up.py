"""`faultwright up`: the whole service. This process runs the workflows and the lab host.

The API and the embedded Temporal server are its children, and are restarted if they die.
"""

import asyncio
import os
import socket
from collections.abc import Mapping
from contextlib import AsyncExitStack, ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path

from faultwright import telemetry
from faultwright.config.settings import Settings
from faultwright.config.webhook_allowlist import LOOPBACK, WebhookAllowlist
from faultwright.errors import FaultwrightError
from faultwright.records.admin import ADMIN
from faultwright.service.runs import SERVICE
from faultwright.service.sign_ins import SignIns
from faultwright.system.child_cleanup import ChildCleanup
from faultwright_cli import compose
from faultwright_cli.loading import loading
from faultwright_cli.options import Plugins
from faultwright_cli.output import logs, terminal
from faultwright_cli.signals import interrupts
from faultwright_cli.stacks import daemon
from faultwright_cli.stacks.api_child import RELEASE, ApiSetup
from faultwright_cli.stacks.api_process import ApiProcess
from faultwright_cli.temporal.binary import find_temporal
from faultwright_cli.temporal.server import TemporalServer
from faultwright_cli.temporal.version_pin import pin

_CATCH_UP = timedelta(hours=1)
"""`up` is often off for days, and starting it must not inject the faults of a night that is long past."""


@dataclass(frozen=True)
class Ports:
    api: int
    temporal: int
    ui: int


def run_up(plugins: Plugins, ports: Ports, lab: Path | None, *, worker: bool) -> None:
    catalog = plugins.catalog()
    if lab and not worker:
        raise FaultwrightError(
            "--lab is a lab host's, and --no-worker starts none. Give it to `faultwright worker`"
        )
    settings = Settings.load()
    inventory = compose.load_inventory(lab, catalog)
    allowlist = WebhookAllowlist.of(f"{LOOPBACK},{settings.webhook_allow}")
    home, binary = compose.make_home(settings), find_temporal(settings.temporal_bin)
    lock = daemon.claim_folder(home / "service", "`faultwright up`")
    if worker:
        daemon.claim_folder(home / "lab", "worker")
    listener = daemon.listen("127.0.0.1", ports.api)
    own_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    settings = settings.model_copy(update={"public_url": settings.public_url or own_url})
    settings, secret_files = compose.with_generated_secrets(settings)
    logs.start(settings, daemon=True)
    with ExitStack() as at_exit:
        api = ApiProcess(listener, catalog)
        at_exit.callback(api.close)
        storage = compose.open_storage(settings, telemetry.from_environment(scraped=True))
        runs = compose.make_runs(settings, storage, catalog)
        child_cleanup = at_exit.enter_context(closing(ChildCleanup()))
        server = TemporalServer(
            pin(home / "service", binary, lambda: SERVICE in runs.unfinished()),
            home / "service",
            child_cleanup,
            port=ports.temporal or None,
            ui_port=ports.ui or _free_port(),
            keep_fds=[lock],
        )
        at_exit.callback(server.stop)
        at_exit.callback(storage.uow.telemetry.close)

        async def main(stop: asyncio.Event) -> None:
            # These are imported while Temporal boots.
            with loading():
                from faultwright_cli.stacks.control import run_control
                from faultwright_cli.stacks.watchdog import Watchdog
                from faultwright_cli.temporal import client as temporal_client
                from faultwright_worker.lab.upkeep.registration import Reloads
                from faultwright_worker.lab.worker import LabWorker

            connecting = asyncio.ensure_future(server.connect(**temporal_client.options(settings)))
            client = await connecting
            resources = compose.make_resources(
                settings,
                storage,
                catalog,
                allowlist,
                temporal_address=server.address,
                temporal_ui=server.ui_url,
            )
            api_setup = ApiSetup(
                settings=settings,
                allowlist=allowlist,
                plugins=plugins,
                database_id=storage.uow.database.id,
                temporal_address=server.address,
                temporal_ui=server.ui_url,
                traces=storage.uow.telemetry.begin(None) is not None,
                release=RELEASE,
            )
            worker_stopped = asyncio.Event()
            async with AsyncExitStack() as at_the_end, asyncio.TaskGroup() as group:
                group.create_task(
                    run_control(settings, storage, resources, lambda: connecting, worker_stopped, _CATCH_UP)
                )
                if worker:
                    lab_host = compose.make_lab_host(
                        settings,
                        home / "lab",
                        catalog,
                        inventory,
                        resources.hosts,
                        child_cleanup,
                        storage.store,
                    )
                    welcome = lab_host.register()
                    watchdog = Watchdog(runs, lab_host, [home / "lab", home / "service"], server.stop)
                    watchdog.stop_given_up()
                    watchdog.start(_exit_with)
                    at_the_end.callback(watchdog.close)
                    supervising = group.create_task(watchdog.guard(server.supervise()))
                    read = partial(compose.load_inventory, lab, catalog) if lab else None
                    reloads = Reloads(lambda: interrupts.hangups, read)
                    lab_worker = LabWorker(lab_host, client, welcome, watchdog.contexts, reloads)
                    working = group.create_task(lab_worker.run(stop))
                else:
                    supervising = group.create_task(server.supervise())

                async def keep_api() -> None:
                    await api.start(storage.uow, api_setup)
                    _welcome(settings, storage, server, own_url, secret_files)
                    await api.supervise()

                # Without its API the service stops in order, as for Ctrl-C, and its runs go on later.
                serving = asyncio.create_task(keep_api())
                serving.add_done_callback(lambda _: stop.set())
                await (working if worker else stop.wait())
                serving.cancel()
                await api.stop()
                worker_stopped.set()
                supervising.cancel()
            with suppress(asyncio.CancelledError):
                await serving

        server.start()
        daemon.serve(main)


def _welcome(
    settings: Settings,
    storage: compose.Storage,
    server: TemporalServer,
    own_url: str,
    secret_files: Mapping[str, Path],
) -> None:
    terminal.out(f"API and status  {own_url}")
    terminal.out(f"Temporal UI     {server.ui_url}")
    terminal.out(f"Temporal        {server.address}")
    # A lasting secret is never printed, since output is logged.
    admin_token = settings.admin_token.get_secret_value() if settings.admin_token else None
    code = SignIns(storage.uow, admin_token).begin(ADMIN, once=True)
    terminal.out(f"Sign in         {code.address(settings.public_url or own_url)}")
    terminal.out(f"{'':16}once, within 10 minutes. `faultwright console` prints another")
    for title, name in (("Token", "admin_token"), ("Webhook secret", "webhook_secret")):
        where = (
            f"in {secret_files[name]}" if name in secret_files else f"as set in FAULTWRIGHT_{name.upper()}"
        )
        terminal.out(f"{title:<16}{where}")
    terminal.out("Faultwright is ready. Ctrl-C stops it.")


def _exit_with(error: FaultwrightError) -> None:
    """The workers cannot be stopped in order, since that needs Temporal."""
    terminal.error(error)
    os._exit(2)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
