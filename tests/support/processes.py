"""Real `faultwright` processes, seen from outside."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import httpx
import psutil

from support import forked

ROOT = Path(__file__).parents[2]
COMMAND = str(Path(sys.executable).with_name("faultwright"))
TOKEN = "fw_test-admin-token"
WEBHOOK_SECRET = "whsec_dGVzdC13ZWJob29rLXNlY3JldC0wMTIzNDU2Nzg5"


def wait_for(condition, what="the condition", seconds=90):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def documents(output):
    """What `--json` printed."""
    return [json.loads(line) for line in output.splitlines()]


def alive(pids):
    """Those of the processes that still run. A zombie does not."""
    found = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                found.append(pid)
    return found


class Process(subprocess.Popen):
    """Its output goes to files, so it never blocks and can be read while it runs."""

    def __init__(self, arguments, log, **options):
        self._out, self._err = log.with_suffix(".out"), log.with_suffix(".err")
        with self._out.open("w") as out, self._err.open("w") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, **options}
            super().__init__(arguments, start_new_session=True, **options)

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    def until_it_says(self, pattern):
        def said():
            ended = self.poll() is not None
            found = re.search(pattern, self.out + self.err)
            assert found or not ended, f"it ended without saying {pattern!r}:\n{self.out}{self.err}"
            return found

        return wait_for(said, repr(pattern))

    def sigkill(self):
        """This process alone, as a crash would."""
        self.kill()
        self.wait()


def _without_crash(ended):
    assert "Traceback" not in ended.err.replace("Python traceback", ""), ended.err
    assert "internal error" not in ended.err, ended.err
    return ended


class Faultwright:
    """One user's state folder. Leaving it as a context ends every process that it started.

    Change `program` to run another build, such as a release, on the same folder.
    """

    def __init__(self, folder, program=(COMMAND,), **settings):
        self.folder, self.home, self.program = folder, folder / "home", program
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "settings.env").touch()
        own = {name: value for name, value in os.environ.items() if not name.startswith("FAULTWRIGHT_")}
        settings = {
            "HOME": self.home,
            "LOCK_DIR": folder / "locks",
            "SETTINGS": folder / "settings.env",
            "TEMPORAL_BIN": os.environ.get("FAULTWRIGHT_TEMPORAL_BIN", ""),
            "ADMIN_TOKEN": TOKEN,
            "WEBHOOK_SECRET": WEBHOOK_SECRET,
            **settings,
        }
        self.env = own | {f"FAULTWRIGHT_{name}": str(value) for name, value in settings.items()}
        self._processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def start(self, *arguments, env=None, **options):
        environment = self.env | {name: str(value) for name, value in (env or {}).items()}
        log = self.folder / f"process-{len(self._processes)}"
        command = [*self.program, *map(str, arguments)]
        self._processes.append(Process(command, log, env=environment, **options))
        return self._processes[-1]

    def sigkill_all(self):
        """Kill every process and all that it started, as a power cut would."""
        parents = [psutil.Process(each.pid) for each in self._processes if each.poll() is None]
        # A parent that still ran would see its child die, and record that.
        for parent in parents:
            parent.suspend()
        doomed = [*parents, *(child for parent in parents for child in parent.children(recursive=True))]
        for process in doomed:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in self._processes:
            process.wait()
        wait_for(lambda: not alive(each.pid for each in doomed), "the killed processes to end")

    def __call__(self, *arguments, timeout=240, **options):
        """Run a command to its end. The result has `returncode`, `out` and `err`."""
        process = self.start(*arguments, **options)
        process.wait(timeout)
        return _without_crash(process)

    def forked(self, *arguments, env=None, cwd=None):
        """The same for a short command that starts no server, without the cost of starting Python."""
        environment = self.env | {name: str(value) for name, value in (env or {}).items()}
        return _without_crash(forked.run(forked.FAULTWRIGHT, arguments, env=environment, cwd=cwd))

    def up(self, *arguments, plugins=(), env=None):
        return Service(self, [*(f"--plugin={each}" for each in plugins), "up", *arguments], env)

    def worker(self, service, *arguments, plugins=(), env=None):
        """Give each further worker its own `FAULTWRIGHT_HOME` in `env`."""
        plugins = [f"--plugin={each}" for each in plugins]
        process = self.start(*plugins, "worker", "--server", service.url, *arguments, env=env)
        process.until_it_says("is ready")
        return process


class Service:
    """`faultwright up` on free ports, which `start` uses again after a kill."""

    def __init__(self, faultwright, arguments, env):
        self._faultwright, self._arguments, self._env = faultwright, arguments, env
        self._ports = (0, 0, 0)
        self.start()
        self.http = httpx.Client(
            base_url=self.url, headers={"authorization": f"Bearer {TOKEN}"}, timeout=120, verify=False
        )

    def start(self):
        flags = map("{}={}".format, ("--port", "--ui-port", "--temporal-port"), self._ports)
        self.process = self._faultwright.start(*self._arguments, *flags, env=self._env)
        self.process.until_it_says("is ready")
        self._ports = re.findall(r"127\.0\.0\.1:(\d+)", self.process.out)[:3]
        self.url, self.ui = (f"http://127.0.0.1:{port}" for port in self._ports[:2])
        self.temporal = f"127.0.0.1:{self._ports[2]}"

    def submit(self, scenario, files=None, **options):
        """`scenario` is YAML text. Returns the run's id."""
        reply = self.http.post("/v1/runs", json={"scenario": scenario, "files": files or {}, **options})
        assert reply.status_code == 202, reply.text
        return reply.json()["id"]

    def ask_temporal(self, use):
        """Returns what the coroutine function `use` makes of a Temporal client."""
        from temporalio.client import Client  # Every test imports this module, and few need Temporal's.

        async def connected():
            return await use(await Client.connect(self.temporal))

        return asyncio.run(connected())

    def workflow_id(self, run):
        return unquote(self.get(run)["links"]["temporal_ui"].rpartition("/")[2])

    def get(self, run):
        return self.http.get(f"/v1/runs/{run}").raise_for_status().json()

    def finished(self, run, seconds=100):
        document = self.http.get(f"/v1/runs/{run}", params={"wait": seconds}).raise_for_status().json()
        assert document["state"] == "finished", document
        return document
