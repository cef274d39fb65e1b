"""`faultwright demo`: a service, a worker that is killed, and a device that counts its own faults."""

import base64
import os
import re
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError

from faultwright.client import Client
from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError, WithDetails
from faultwright.records.requests import RunOptions
from faultwright.scenario.bundle import OnDisk
from faultwright.system.child_cleanup import ChildCleanup
from faultwright.system.clock import Clock
from faultwright.system.retries import poll
from faultwright.vertical import DemoRig
from faultwright_cli.actions.follow import Follower
from faultwright_cli.actions.results import Results
from faultwright_cli.options import Plugins
from faultwright_cli.output import terminal
from faultwright_cli.temporal.binary import find_temporal

_TIMEOUT = 120


def run_demo(plugins: Plugins) -> int:
    catalog = plugins.catalog()
    if (demo := next((each.demo for each in catalog.verticals if each.demo), None)) is None:
        raise FaultwrightError("no loaded vertical has a demo")
    scenario = OnDisk(demo.scenario)
    scenario.plan(catalog)
    secret, token = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode(), secrets.token_urlsafe(24)
    binary = find_temporal(Settings.load().temporal_bin)
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(
                tempfile.TemporaryDirectory(prefix="faultwright-demo-", ignore_cleanup_errors=True)
            )
        )
        rig = stack.enter_context(demo.rig(folder))
        callback_url, webhooks = stack.enter_context(_receiver(secret))
        settings = {
            "HOME": folder,
            "LOCK_DIR": folder,
            "TEMPORAL_BIN": binary,
            "SETTINGS": folder / "settings.env",
        }
        (folder / "settings.env").write_text(
            f"FAULTWRIGHT_ADMIN_TOKEN={token}\nFAULTWRIGHT_WEBHOOK_SECRET={secret}\n"
        )
        processes = stack.enter_context(closing(_Processes(plugins, settings)))

        terminal.out("== Starting the service, a lab host, and a stand-in device")
        _, output = processes.start("up", "--no-worker", "--port=0", "--temporal-port=0", "--ui-port=0")
        server = re.findall(r"http://\S+", output)[0]
        worker = ("worker", f"--server={server}", f"--lab={rig.inventory}")
        first, _ = processes.start(*worker)
        client = stack.enter_context(Client(server, token))
        terminal.out(f"== POST {server}/v1/runs")
        run = client.submit(scenario.bundle(), RunOptions(callback_url=callback_url))

        follower, results, killed = Follower(client, cancels=False), Results(kept=False), threading.Event()

        def crash_and_restart() -> None:
            try:
                _await_injection(rig)
                processes.kill(first)
                killed.set()
                follower.say("== The device has the fault. Killed the worker with SIGKILL; starting another")
                processes.start(*worker)
            except FaultwrightError as error:
                follower.fail(error)

        threading.Thread(target=crash_and_restart, daemon=True).start()
        results.follow(client, follower, [run], "wait")
        try:
            webhook = webhooks.get(timeout=_TIMEOUT)
        except Empty:
            raise FaultwrightError("no webhook with a valid signature arrived") from None
        terminal.out(f"== Webhook {webhook['type']}, signature verified: {webhook['data']['outcome']}")
        terminal.out(f"== Injections by the device's own count: {rig.injections()}")
        return results.close() if killed.is_set() and rig.injections() == 1 else 2


def _await_injection(rig: DemoRig) -> None:
    if not poll(lambda: rig.injections() > 0, Clock(), seconds=_TIMEOUT, pause=0.01):
        raise FaultwrightError("the demo's fault was never injected")


class _Processes:
    """Other `faultwright` processes, which see none of the user's settings and end with us."""

    def __init__(self, plugins: Plugins, settings: dict[str, Path]) -> None:
        self._command = [sys.executable, "-m", "faultwright_cli", *plugins.arguments()]
        self._environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("FAULTWRIGHT_")},
            **{f"FAULTWRIGHT_{name}": str(value) for name, value in settings.items()},
            "FAULTWRIGHT_PLUGINS": os.environ.get("FAULTWRIGHT_PLUGINS", ""),
            "no_proxy": "127.0.0.1",
        }
        self._child_cleanup = ChildCleanup()
        self._started: list[subprocess.Popen[str]] = []

    def start(self, *arguments: str) -> tuple["subprocess.Popen[str]", str]:
        """Start a process and wait for its line that says it is ready. Returns it and its output so far."""
        process = subprocess.Popen(
            [*self._command, *arguments],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self._child_cleanup.watch(process.pid)
        self._started.append(process)
        output = ""
        for line in process.stdout or ():
            output += line
            if " is ready" in line:
                return process, output
        raise WithDetails(f"`faultwright {arguments[0]}` did not start:", *output.strip().split("\n"))

    def kill(self, process: "subprocess.Popen[str]") -> None:
        self._child_cleanup.kill(process.pid)
        process.wait()

    def close(self) -> None:
        try:
            for process in reversed(self._started):
                process.terminate()
                process.communicate(timeout=_TIMEOUT)
        finally:
            self._child_cleanup.close()


@contextmanager
def _receiver(secret: str) -> Iterator[tuple[str, "SimpleQueue[Any]"]]:
    verified: SimpleQueue[Any] = SimpleQueue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            try:
                message = Webhook(secret).verify(body, dict(self.headers))
            except WebhookVerificationError:
                return self.send_error(401)
            self.send_response(204)
            self.end_headers()
            return verified.put(message)

        def log_message(self, format: str, *args: Any) -> None:
            """Print no access log, which would mix with the demo's output."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/webhook", verified
        finally:
            server.shutdown()
