"""Production mode as plain processes: an external Temporal, replicas of `serve`, and Caddy in front."""

import asyncio
import os
import secrets
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx

from faultwright.system.child_cleanup import ChildCleanup
from faultwright_cli.temporal.binary import find_temporal
from faultwright_cli.temporal.server import TemporalServer
from support import conda
from support.postgres import reserve_port
from support.processes import TOKEN, Process, wait_for

NAMESPACE = "qa-lab"


class Temporal(TemporalServer):
    """A server that no Faultwright process owns, with the namespace `NAMESPACE`."""

    def __init__(self, folder):
        self.binary = find_temporal(os.environ.get("FAULTWRIGHT_TEMPORAL_BIN") or None)
        super().__init__(self.binary, folder, ChildCleanup())

    def __enter__(self):
        self.start()
        with ThreadPoolExecutor() as pool:  # In a browser's test, this thread has a running loop.
            pool.submit(asyncio.run, self.connect(namespace=NAMESPACE)).result()
        return self

    def __exit__(self, *_):
        self.stop()
        self._child_cleanup.close()

    def _arguments(self):
        return [*super()._arguments(), "--namespace", NAMESPACE]

    def sigkill(self):
        self._kill()

    def revive(self):
        self.__enter__()


class Daemon:
    """A `faultwright` command that keeps running, and can be started again as it was."""

    def __init__(self, faultwright, *arguments, **settings):
        self._start = lambda: faultwright.start(
            *arguments, env={f"FAULTWRIGHT_{name}": value for name, value in settings.items()}
        )
        self.process = self._start()

    def ready(self):
        self.process.until_it_says("is ready")
        return self

    def sigkill(self):
        assert self.process.poll() is None, f"it ended by itself:\n{self.process.err}"
        self.process.sigkill()

    def revive(self):
        self.process = self._start()
        self.ready()


class Replica(Daemon):
    def __init__(self, faultwright, database, temporal, *plugins, **settings):
        self._reservation = reserve_port()
        self.port = self._reservation.getsockname()[1]
        self.url, self.home = f"http://127.0.0.1:{self.port}", faultwright.folder / f"replica-{self.port}"
        ours = {"HOME": self.home, "DATABASE_URL": database, "WEBHOOK_ALLOW": "127.0.0.1"}
        ours |= {"TEMPORAL_ADDRESS": temporal, "TEMPORAL_NAMESPACE": NAMESPACE}
        super().__init__(faultwright, *plugins, "serve", f"--port={self.port}", **ours | settings)


class Api:
    """A client that repeats a request until a replica answers it, as a CI job should."""

    def __init__(self, url, token=TOKEN):
        self.url = url
        self._http = httpx.Client(
            base_url=url, headers={"authorization": f"Bearer {token}"}, timeout=120, verify=False
        )

    def ask(self, method, path, **request):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if (reply := self._http.request(method, f"/v1/{path}", **request)).status_code <= 500:
                    assert reply.is_success, reply.text
                    return reply
            time.sleep(0.2)
        raise AssertionError(f"nobody answered {method} {path}")

    def get(self, path, **query):
        return self.ask("GET", path, params=query).json()

    def submit(self, scenario, files=None, **options):
        body = {"scenario": scenario, "files": files or {}, **options}
        return self.ask("POST", "runs", json=body, headers={"idempotency-key": secrets.token_hex(8)}).json()[
            "id"
        ]

    def finished(self, run):
        document = self.get(f"runs/{run}", wait=100)
        assert document["state"] == "finished", document
        return document

    def worker(self, faultwright, host, *arguments, plugins=(), **settings):
        """It has a token and a state folder of its own, and none of the service's settings."""
        token = self.ask("POST", "tokens", json={"name": host, "role": "worker"}).json()["token"]
        ours = {"HOME": faultwright.folder / host, "SERVER": self.url, "TOKEN": token}
        unset = {"ADMIN_TOKEN": "", "WEBHOOK_SECRET": ""}
        return Daemon(faultwright, *plugins, "worker", *arguments, **ours | unset | settings)


@contextmanager
def caddy(folder, config, *ports, **variables):
    """`config` must turn off the admin port and automatic certificates, and bind to loopback."""
    folder.mkdir()
    (folder / "Caddyfile").write_text(config)
    env = {"HOME": str(folder), **{name: str(value) for name, value in variables.items()}}
    process = Process([conda.program("caddy"), "run"], folder / "log", cwd=folder, env=env)
    child_cleanup = ChildCleanup()
    child_cleanup.watch(process.pid)

    def listens(port):
        assert process.poll() is None, process.err
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(lambda: all(map(listens, ports)), "Caddy")
        yield
    finally:
        child_cleanup.close()
        process.wait()
