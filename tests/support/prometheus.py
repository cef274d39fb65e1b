"""A Prometheus server on loopback, with the configuration and the rules of deploy/."""

import re
import subprocess
from contextlib import suppress

import httpx
from prometheus_client.parser import text_string_to_metric_families

from faultwright.system.child_cleanup import ChildCleanup
from support.postgres import reserve_port
from support.processes import ROOT, Process
from support.programs import require

SHIPPED = ROOT / "deploy/prometheus"
_WAITS = re.compile(r"(for|_interval): \d+[sm]$", re.MULTILINE)


def promtool(*arguments, **options):
    done = subprocess.run(
        [require("promtool"), *arguments], capture_output=True, text=True, timeout=200, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def samples(text, name):
    """A metric's values in the text of a scrape, by the values of their labels."""
    every = [each for family in text_string_to_metric_families(text) for each in family.samples]
    found = [(" ".join(each.labels.values()), each.value) for each in every if each.name == name]
    assert len(found) == len(dict(found)), f"a series is repeated: {found}"
    return dict(found)


def install(folder, port, token, *, hurry=False):
    """Set up the shipped files as a user would. With `hurry`, each wait and interval is one second."""
    folder.mkdir()
    for file in SHIPPED.glob("*.yaml"):
        text = file.read_text().replace("127.0.0.1:8765", f"127.0.0.1:{port}")
        (folder / file.name).write_text(_WAITS.sub(r"\1: 1s", text) if hurry else text)
    (folder / "faultwright-token").write_text(f"{token}\n")
    return folder / "prometheus.yaml"


class Prometheus:
    def __init__(self, config):
        self._reservation, self._child_cleanup = reserve_port(), ChildCleanup()
        address = f"127.0.0.1:{self._reservation.getsockname()[1]}"
        flags = {"config.file": config, "storage.tsdb.path": "data", "web.listen-address": address}
        command = [require("prometheus"), *(f"--{name}={value}" for name, value in flags.items())]
        self._process = Process(command, config.parent / "log", cwd=config.parent, env={})
        self._child_cleanup.watch(self._process.pid)
        self._http = httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False, verify=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._http.close()
        self._child_cleanup.close()
        self._process.wait()
        self._reservation.close()

    def query(self, expression):
        """The labels of each series in the result. There is none while the server starts."""
        assert self._process.poll() is None, self._process.err
        with suppress(httpx.ConnectError):
            reply = self._http.get("/api/v1/query", params={"query": expression})
            if reply.status_code != 503:
                return [each["metric"] for each in reply.raise_for_status().json()["data"]["result"]]
        return []

    def firing(self, alert):
        return self.query(f'ALERTS{{alertname="{alert}", alertstate="firing"}}')
