"""The embedded Temporal server: a child process on loopback, with its state in one folder."""

import asyncio
import errno
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faultwright.errors import FaultwrightError, WithDetails, explain
from faultwright.system.child_cleanup import ChildCleanup
from faultwright_cli.temporal.quick_start import launcher

if TYPE_CHECKING:
    from temporalio.client import Client

_log = logging.getLogger(__name__)

_HOST = "127.0.0.1"
_BOOT_SECONDS = 90
_ATTEMPTS = 5
_PROBE = "faultwright-readiness-probe"
_PORT_LOST = re.compile(r"address already in use|can't set \w+ port", re.IGNORECASE)

_DYNAMIC_CONFIG = {
    "frontend.enableServerVersionCheck": "false",
    # The queues are read 20 times a second by default, and every step of a workflow waits for a read.
    "history.transferProcessorMaxPollRPS": "1000",
    "history.timerProcessorMaxPollRPS": "1000",
    # No timer or retry comes sooner than this. The default is a second. Less costs more reads of the timers.
    "history.timerProcessorMaxTimeShift": '"250ms"',
    # With more partitions, a task and the poller that waits for it can be on different partitions.
    "matching.numTaskqueueReadPartitions": "1",
    "matching.numTaskqueueWritePartitions": "1",
}


class TemporalServer:
    """Call `start`, then `connect`, and `stop` at the end. One server at a time may use a folder.

    `port=None` picks a free one, and `ui_port=None` serves no UI. The server inherits `keep_fds`,
    so a lock among them is held for as long as it lives.
    """

    def __init__(
        self,
        binary: Path,
        folder: Path,
        child_cleanup: ChildCleanup,
        *,
        port: int | None = None,
        ui_port: int | None = None,
        keep_fds: Sequence[int] = (),
    ) -> None:
        self._binary = binary
        self._folder = folder.absolute()
        self._child_cleanup = child_cleanup
        self._given_port = port
        self._port = port
        self._ui_port = ui_port
        self._keep_fds = tuple(keep_fds)
        self._database = self._folder / "temporal.db"
        self._unfinished = self._folder / "temporal.db.unfinished"
        self._log_file = self._folder / "temporal.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._reservation: socket.socket | None = None
        self._has_served = False
        self._stopped = False

    @property
    def address(self) -> str:
        """`127.0.0.1:PORT`. A picked port is final once `connect` has returned."""
        assert self._port, "start() picks the port"
        return f"{_HOST}:{self._port}"

    @property
    def ui_url(self) -> str | None:
        return None if self._ui_port is None else f"http://{_HOST}:{self._ui_port}"

    def start(self) -> None:
        """Spawn the server and return while it boots. A given port that is taken is refused."""
        self._stopped = False
        if self._ui_port is not None:
            if self._ui_port == self._given_port:
                raise FaultwrightError(f"Temporal and its UI cannot share port {self._ui_port}. Change one")
            _bind(self._ui_port, "the Temporal UI").close()
        self._reserve(self._port if self._has_served else self._given_port)
        try:
            self._spawn()
        except OSError as error:
            self._release()
            raise FaultwrightError(
                f"the Temporal server {self._binary} could not be started in {self._folder}: {explain(error)}"
            ) from error

    async def connect(self, **client_kwargs: Any) -> "Client":
        """A client, as soon as the namespace serves. The arguments are those of `Client.connect`."""
        from temporalio.api.common.v1 import WorkflowExecution
        from temporalio.api.workflowservice.v1 import DescribeWorkflowExecutionRequest
        from temporalio.client import Client
        from temporalio.service import RPCError, RPCStatusCode

        deadline = time.monotonic() + _BOOT_SECONDS
        attempts = 1
        client: Client | None = None
        answer = "it never began to listen"
        while time.monotonic() < deadline:
            if self._process is None:
                raise FaultwrightError("the Temporal server was stopped before it was ready")
            if (status := self._process.poll()) is not None:
                # A signal to our whole cgroup reaches the server too. Once it handles signals, it exits 0.
                signalled = status in (0, -signal.SIGINT, -signal.SIGTERM, -signal.SIGHUP)
                if attempts == _ATTEMPTS or not (signalled or _PORT_LOST.search(self._output())):
                    raise self._failure(f"ended with {_describe_exit(status)} while starting")
                # The server picks ports for its inner services too, and another process may take one first.
                attempts, client = attempts + 1, None
                self._kill()
                self.start()
            elif self._is_listening():
                try:
                    client = client or await Client.connect(self.address, **client_kwargs)
                    # This query needs the namespace cache, the history service and the database all to work.
                    probe = DescribeWorkflowExecutionRequest(
                        namespace=client.namespace, execution=WorkflowExecution(workflow_id=_PROBE)
                    )
                    await client.workflow_service.describe_workflow_execution(
                        probe, timeout=timedelta(seconds=2)
                    )
                except RPCError as error:
                    if error.status == RPCStatusCode.NOT_FOUND and _PROBE in error.message and client:
                        self._mark_initialised()
                        return client
                    answer = error.message
                except RuntimeError as error:
                    answer = str(error)
            await asyncio.sleep(0.005)
        raise self._failure(f"was not ready after {_BOOT_SECONDS} s ({answer})")

    async def supervise(self) -> None:
        """Restart the server on the same ports whenever it dies, until cancelled.

        Clients reconnect by themselves. Raises once several restarts in a row have failed.
        """
        while True:
            await asyncio.sleep(0.25)
            if self._process and (status := self._process.poll()) is not None:
                _log.warning("The Temporal server ended with %s. Restarting it", _describe_exit(status))
                await self._restart()

    def stop(self) -> None:
        """Kill the server. No data is lost. On return its ports and descriptors are free."""
        self._stopped = True
        self._kill()
        self._release()

    async def _restart(self) -> None:
        for attempt in range(1, _ATTEMPTS + 1):
            if self._stopped:
                return
            self._kill()
            try:
                self.start()
                await self.connect()
                return
            except FaultwrightError:
                if attempt == _ATTEMPTS:
                    raise
                await asyncio.sleep(0.1 * 2**attempt)

    def _reserve(self, port: int | None) -> None:
        self._release()
        self._reservation = _bind(port, "the Temporal server")
        self._port = self._reservation.getsockname()[1]
        # Linux lets the server listen beside our idle socket, and gives that port to nobody else meanwhile.
        if sys.platform != "linux":
            self._release()

    def _release(self) -> None:
        if self._reservation:
            self._reservation.close()
            self._reservation = None

    def _spawn(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        # The server creates its tables only in a new file, so delete a file from a killed first start.
        if self._unfinished.exists() or not self._database.exists():
            self._unfinished.touch()
            for suffix in ("", "-wal", "-shm", "-journal"):
                Path(f"{self._database}{suffix}").unlink(missing_ok=True)
        if self._log_file.exists():
            self._log_file.replace(self._folder / "temporal.previous.log")
        with self._log_file.open("wb") as log, launcher(self._binary.absolute(), self._folder) as program:
            self._process = subprocess.Popen(
                [*program, *self._arguments()],
                cwd=self._folder,
                env=_environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=self._keep_fds,
                start_new_session=True,
            )
        self._child_cleanup.watch(self._process.pid)

    def _arguments(self) -> list[str]:
        return [
            *("server", "start-dev", "--ip", _HOST, "--port", str(self._port)),
            *(["--headless"] if self._ui_port is None else ["--ui-port", str(self._ui_port)]),
            # Relative, because the server puts the name into a URI without escaping it.
            *("--db-filename", self._database.name),
            *("--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL"),
            *(f"--dynamic-config-value={key}={value}" for key, value in _DYNAMIC_CONFIG.items()),
        ]

    def _kill(self) -> None:
        if process := self._process:
            self._process = None
            self._child_cleanup.kill(process.pid)
            process.wait()

    def _is_listening(self) -> bool:
        """Whether our own child listens. An answer on the port could come from somebody else's server."""
        return re.search(rf"Server: +\S+:{self._port}\b", self._output()) is not None

    def _mark_initialised(self) -> None:
        self._has_served = True
        if self._unfinished.exists():
            self._unfinished.unlink()
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def _output(self) -> str:
        return self._log_file.read_text(encoding="utf-8", errors="replace")

    def _failure(self, what: str) -> FaultwrightError:
        tail = [line[:400] for line in self._output().strip().splitlines()[-10:]]
        said = f"The end of {self._log_file}:" if tail else "It printed nothing"
        return WithDetails(f"the Temporal server {self._binary} {what}. {said}", *tail)


def _environment() -> dict[str, str]:
    # The server has one connection to its database, so more threads mostly spin, on the referees' cores.
    thrifty = {"GOMAXPROCS": str(max(1, (os.cpu_count() or 1) // 2)), "GOGC": "400"}
    # It would take the `OTEL_*` variables for its own, and refuse to start with some of their values.
    return thrifty | {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}


def _bind(port: int | None, purpose: str) -> socket.socket:
    if port is not None and not 0 < port < 65536:
        raise FaultwrightError(f"{port} is not a port for {purpose}. Choose one from 1 to 65535")
    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        bound.bind((_HOST, port or 0))
    except OSError as error:
        bound.close()
        problem = "is taken" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise FaultwrightError(f"port {port} for {purpose} {problem}. Free it, or choose another") from error
    return bound


def _describe_exit(status: int) -> str:
    return f"signal {-status}" if status < 0 else f"exit code {status}"
