"""The stack of a local `run`: its own Temporal server and lab host, in a folder that outlives a crash."""

import asyncio
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from faultwright import telemetry
from faultwright.config.settings import Settings
from faultwright.errors import Unavailable, explain
from faultwright.plugins.catalog import Catalog
from faultwright.system.child_cleanup import ChildCleanup
from faultwright_cli import compose
from faultwright_cli.loading import loading
from faultwright_cli.stacks.command_folder import CommandFolder, Invocation
from faultwright_cli.temporal.server import TemporalServer
from faultwright_cli.temporal.version_pin import pin

if TYPE_CHECKING:
    from faultwright_cli.stacks.watchdog import Watchdog


class LocalStack:
    """Entering it spawns Temporal, which boots while the rest is imported. `serve` starts the workers."""

    def __init__(
        self,
        settings: Settings,
        folder: CommandFolder,
        invocation: Invocation,
        catalog: Catalog,
        binary: Path,
    ) -> None:
        self._settings, self._invocation, self._catalog, self._binary = settings, invocation, catalog, binary
        self._inventory = compose.load_inventory(invocation.lab, catalog)
        self._owner, self._folder, self._lock = folder.owner, folder.path, folder.lock
        self._stop: Callable[[], object] = lambda: None
        self._stopping = False
        self._thread: threading.Thread | None = None
        self._watchdog: Watchdog | None = None

    @loading()
    def __enter__(self) -> Self:
        settings = self._settings
        # Temporal is started on an earlier command's folder only for live runs, which need its data.
        binary = pin(self._folder, self._binary, lambda: True)
        self._child_cleanup = ChildCleanup()
        self._server = TemporalServer(binary, self._folder, self._child_cleanup, keep_fds=[self._lock])
        try:
            self._server.start()
            attended = sys.stdin is not None and sys.stdin.isatty()
            self._storage = storage = compose.open_storage(settings, telemetry.from_environment())
            storage.uow.listen()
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
                local_inventory=self._invocation.lab,
                base=self._invocation.folder,
            )
            self._welcome = self._lab_host.register()
        except BaseException:
            self._release()
            raise
        return self

    def serve(self, failed: Callable[[BaseException], None]) -> None:
        """`failed` is called if the runs cannot be driven any further, once they have been restored."""
        with loading():
            from faultwright_cli.stacks.watchdog import Watchdog

        self._watchdog = watchdog = Watchdog(self.runs, self._lab_host, [self._folder], self._server.stop)
        watchdog.stop_given_up()
        watchdog.start(failed)

        def run() -> None:
            try:
                asyncio.run(self._serve(watchdog))
            except BaseException as error:
                while isinstance(error, BaseExceptionGroup):
                    error = error.exceptions[0]
                watchdog.fail(explain(error))

        self._thread = threading.Thread(target=run, name="stack", daemon=True)
        self._thread.start()

    async def _serve(self, watchdog: "Watchdog") -> None:
        # `compose` imports the control worker too, but here the import overlaps with Temporal's start.
        with loading():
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
            supervising = group.create_task(watchdog.guard(self._server.supervise()))
            group.create_task(LabWorker(self._lab_host, client, self._welcome, watchdog.contexts).run(stop))
            group.create_task(control.run(stop))
            await stop.wait()
            supervising.cancel()

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        try:
            if not isinstance(error, KeyboardInterrupt):
                if self._watchdog:
                    self._watchdog.close(error)
                with suppress(Unavailable):
                    self._retire()
            self._storage.uow.telemetry.close()
        finally:
            self._release()

    def _retire(self) -> None:
        """With runs left, the host stays registered and the workers end with the process."""
        if self._owner not in self.runs.unfinished():
            self._stopping = True
            if self._thread and self._thread.is_alive():
                self._stop()
                self._thread.join(5)
            self.hosts.forget_all()

    def _release(self) -> None:
        self._server.stop()
        self._child_cleanup.close()
