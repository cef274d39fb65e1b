"""The stack of a local `run`: its own Temporal server and lab host, in a folder that outlives a crash."""

import asyncio
import os
import secrets
import shutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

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

if TYPE_CHECKING:
    from faultwright_worker.lab.host.host import LabHost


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
        self._folder = folder_of(settings, self._owner)
        self._stop: Callable[[], object] = lambda: None
        self._stopping = False
        self._thread: threading.Thread | None = None

    def __enter__(self) -> Self:
        settings = self._settings
        binary = find_temporal(settings.temporal_bin)
        compose.make_home(settings)
        if (lock := files.wait_lock(self._folder / "lock", 5)) is None:
            raise FaultwrightError(f"another process is already running what is in {self._folder}")
        # Only a stack that has live runs leaves its folder behind.
        binary = pin(self._folder, binary, lambda: True)
        self._lock, self._reaper = lock, ChildCleanup()
        self._server = TemporalServer(binary, self._folder, self._reaper, keep_fds=[lock])
        try:
            self._server.start()
            files.write(self._folder / "invocation.json", self._invocation.model_dump_json().encode())
            attended = sys.stdin is not None and sys.stdin.isatty()
            self.desk = compose.open_desk(
                settings,
                self._catalog,
                owner=self._owner,
                attended=attended,
                telemetry=telemetry.from_environment(),
            )
            fields: dict[str, Any] = {"local": True, "base": self._invocation.folder}
            parts = (self._catalog, self._inventory, self.desk, self._reaper, self.desk.store)
            self._station = compose.make_lab_host(
                settings, self._folder, *parts, slots=self._invocation.jobs, **fields
            )
            self._welcome = self._station.register()
        except BaseException:
            self._release()
            raise
        return self

    def serve(self, failed: Callable[[BaseException], None]) -> None:
        def run() -> None:
            try:
                asyncio.run(self._serve(self._station))
            except BaseException as error:
                while isinstance(error, BaseExceptionGroup):
                    error = error.exceptions[0]
                failed(error)

        self._thread = threading.Thread(target=run, name="stack", daemon=True)
        self._thread.start()

    async def _serve(self, station: "LabHost") -> None:
        from faultwright_cli.temporal import client as temporal_client
        from faultwright_worker.control_worker import run_control
        from faultwright_worker.lab.worker import LabWorker

        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        self._stop = lambda: loop.call_soon_threadsafe(stop.set)
        client = await self._server.connect(**temporal_client.options(self._settings))
        if self._stopping:
            return
        async with asyncio.TaskGroup() as group:
            supervising = group.create_task(self._server.supervise())
            group.create_task(LabWorker(station, client, self._welcome).run(stop))
            group.create_task(run_control(self.desk, client, stop, self._settings))
            await stop.wait()
            supervising.cancel()

    def __exit__(self, *_: object) -> None:
        from faultwright.store import hosts

        unfinished = True
        try:
            self.desk.telemetry.close()
            unfinished = self._owner in self.desk.unfinished()
            if not unfinished:
                self._stopping = True
                if self._thread and self._thread.is_alive():
                    self._stop()
                    self._thread.join(5)
                with self.desk.database.write() as connection:
                    hosts.forget(connection, self._owner)
        finally:
            self._release(remove=not unfinished)

    def _release(self, *, remove: bool = False) -> None:
        self._server.stop()
        self._reaper.close()
        if remove:
            shutil.rmtree(self._folder, ignore_errors=True)
        os.close(self._lock)


def folder_of(settings: Settings, owner: str) -> Path:
    return settings.home / "local" / owner.removeprefix(compose.LOCAL)


def recall(settings: Settings, owner: str) -> Invocation | None:
    try:
        return Invocation.model_validate_json((folder_of(settings, owner) / "invocation.json").read_bytes())
    except FileNotFoundError:
        return None
