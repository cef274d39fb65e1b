"""The stack of a local `run`: its own Temporal server and lab host, in a folder that outlives a crash."""

import asyncio
import os
import secrets
import shutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

from faultwright import telemetry
from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.records.wire import Wire
from faultwright.system import files
from faultwright.system.child_cleanup import ChildCleanup
from faultwright_cli import compose
from faultwright_cli.temporal.binary import find_temporal
from faultwright_cli.temporal.server import TemporalServer
from faultwright_cli.temporal.version_pin import pin


class Invocation(Wire):
    """How `run` was called, so that `resume` can do the same from anywhere."""

    version: int = 1
    plugins: list[str] = []
    installed: bool = True
    lab: Path | None = None
    folder: Path = Path()
    jobs: int = 1

    def catalog(self) -> Catalog:
        specs = [
            str(self.folder / spec) if ".py" in spec or ".toml" in spec else spec for spec in self.plugins
        ]
        return Catalog.load(specs, installed=self.installed)


class LocalStack:
    """Entering it spawns Temporal, which boots while the rest is imported. `serve` starts the workers."""

    def __init__(
        self, settings: Settings, invocation: Invocation, catalog: Catalog, owner: str | None = None
    ) -> None:
        self._settings, self._invocation, self._catalog = settings, invocation, catalog
        self._inventory = compose.load_inventory(invocation.lab, catalog)
        self._owner = owner or compose.LOCAL + secrets.token_hex(6)
        self._folder = compose.local_folder(settings, self._owner)
        self._stop: Callable[[], object] = lambda: None
        self._stopping = False
        self._thread: threading.Thread | None = None

    def __enter__(self) -> Self:
        settings = self._settings
        binary = find_temporal(settings.temporal_bin)
        compose.make_home(settings)
        if (lock := files.wait_lock(self._folder / "lock", 5)) is None:
            raise FaultwrightError(f"another process is already running what is in {self._folder}")
        # A folder is left behind only with live runs in it, so an earlier server's data is always needed.
        binary = pin(self._folder, binary, lambda: True)
        self._lock, self._child_cleanup = lock, ChildCleanup()
        self._server = TemporalServer(binary, self._folder, self._child_cleanup, keep_fds=[lock])
        try:
            self._server.start()
            files.write(self._folder / "invocation.json", self._invocation.model_dump_json().encode())
            attended = sys.stdin is not None and sys.stdin.isatty()
            self._storage = storage = compose.open_storage(settings, telemetry.from_environment())
            self.runs = compose.make_runs(
                settings, storage, self._catalog, local_owner=self._owner, attended=attended
            )
            self.rigs = compose.make_rigs(storage)
            self.hosts = compose.make_local_hosts(storage, self._owner)
            self._lab_host = compose.make_lab_host(
                settings,
                self._folder,
                self._catalog,
                self._inventory,
                self.hosts,
                self._child_cleanup,
                storage.store,
                slots=self._invocation.jobs,
                local=True,
                base=self._invocation.folder,
            )
            self._welcome = self._lab_host.register()
        except BaseException:
            self._release()
            raise
        return self

    def serve(self, failed: Callable[[BaseException], None]) -> None:
        def run() -> None:
            try:
                asyncio.run(self._serve())
            except BaseException as error:
                while isinstance(error, BaseExceptionGroup):
                    error = error.exceptions[0]
                failed(error)

        self._thread = threading.Thread(target=run, name="stack", daemon=True)
        self._thread.start()

    async def _serve(self) -> None:
        # `compose` imports the control worker too, but here the import overlaps with Temporal's start.
        import faultwright_worker.control_worker  # noqa: F401
        from faultwright_cli.temporal import client as temporal_client
        from faultwright_worker.lab.worker import LabWorker

        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        self._stop = lambda: loop.call_soon_threadsafe(stop.set)
        client = await self._server.connect(**temporal_client.options(self._settings))
        if self._stopping:
            return
        control = compose.make_control_worker(self._settings, self._storage, client, self._owner)
        async with asyncio.TaskGroup() as group:
            supervising = group.create_task(self._server.supervise())
            group.create_task(LabWorker(self._lab_host, client, self._welcome).run(stop))
            group.create_task(control.run(stop))
            await stop.wait()
            supervising.cancel()

    def __exit__(self, *_: object) -> None:
        unfinished = True
        try:
            self._storage.uow.telemetry.close()
            unfinished = self._owner in self.runs.unfinished()
            if not unfinished:
                self._stopping = True
                if self._thread and self._thread.is_alive():
                    self._stop()
                    self._thread.join(5)
                self.hosts.forget_all()
        finally:
            self._release(remove=not unfinished)

    def _release(self, *, remove: bool = False) -> None:
        self._server.stop()
        self._child_cleanup.close()
        if remove:
            shutil.rmtree(self._folder, ignore_errors=True)
        os.close(self._lock)


def saved_invocation(settings: Settings, owner: str) -> Invocation | None:
    file = compose.local_folder(settings, owner) / "invocation.json"
    try:
        return Invocation.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return None
