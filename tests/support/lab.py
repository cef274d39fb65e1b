"""A lab of breadboard rigs, the scenarios for them, and a service with one lab host to run them."""

import json
import os
import secrets
import signal
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from support.device import PARTS, Device
from support.processes import Faultwright, Service, wait_for

HERE = Path(__file__).parent
BREADBOARD, SABOTEUR = HERE / "breadboard.py", HERE / "saboteur.py"
OURS = ("--no-entry-points", f"--plugin={BREADBOARD}")
FILES = {"parts.txt": "\n".join(PARTS)}
HEALTHY = {"expect": {"referee": {"exit": 0}}}
UNDO = {"action": {"undo": "last"}, **HEALTHY}
MANUAL = {"action": {"manual": "pull PSU 2"}, **HEALTHY}

FAULTS = {
    "plain": (("probe", "undo"), 'performs = {remove = "plain"}'),
    "blind": (("undo",), ""),
    "noisy": (("probe", "undo"), ""),  # Takes effect, and then exits 1.
    "murky": (("undo",), ""),  # The same, with no probe.
    "late": (("probe", "undo"), 'settle = "400ms"'),
    "blip": (("probe",), "wears_off = true"),
    "reset": (("probe", "mark"), "wears_off = true"),
    "dud": (("probe", "undo"), ""),  # Exits 1 without effect.
    "blind-dud": (("undo",), ""),
}


def fault(name):
    """A phase that injects it, and expects what the referee should then say."""
    action = {"disable": name} if name == "native" else {"inject": name}
    seen = {"expect": {"referee": {"exit": 1, "findings": {"names": [name]}}}}
    return {"action": action, **(seen if name in PARTS else HEALTHY)}


def scenario(*phases, **keys):
    head = {"format": "faultwright/1", "name": "trial", "substrate": "breadboard", "referee": "eye"}
    body = {"phases": phases} if phases else {}
    return json.dumps({**head, "config": "parts.txt", "rig": "a", **body, **keys})


@dataclass(frozen=True)
class Held:
    """A process that stands still at a trap."""

    point: str
    pid: int
    file: Path

    def release(self):
        self.file.unlink(missing_ok=True)


class Lab:
    """Rig `bare` has no `restore` and no `health`. The others are tagged `pair`.

    `removable` names faults that perform `remove` on their part, as `plain` always does.
    """

    def __init__(self, folder, rigs=("a", "b", "bare"), removable=()):
        self.folder, self.traps, self.inventory = folder, folder / "traps", folder / "lab.toml"
        self.traps.mkdir(parents=True)
        self.new_boot()
        (folder / "parts.txt").write_text(FILES["parts.txt"])
        self.devices = {rig: Device(folder / rig) for rig in rigs}
        self._removable = removable
        self.inventory.write_text('host = "lab-1"\n' + "".join(map(self._rig, self.devices)))

    def _rig(self, rig):
        def command(key, *arguments):
            whole = [sys.executable, "-I", "-S", str(HERE / "device.py"), rig, *arguments]
            return f"{key} = {json.dumps(self.reaching(rig, whole))}"

        (self.folder / rig).mkdir()
        (self.folder / rig / "log").touch()
        lines = [f"[rigs.{rig}]", 'tiers = ["breadboard", "stripboard"]', f'device = "{rig}"']
        lines.append('restore_within = "1s"')
        if rig != "bare":
            lines += [f'tags = ["pair", "{rig}"]', command("restore", "restore"), command("health", "health")]
        for name, (roles, more) in FAULTS.items():
            inject = command("inject", "miss" if "dud" in name else "inject", name)
            lines += [f"[rigs.{rig}.faults.{name}]", inject, more]
            lines += [command(role, role, name) for role in roles]
            if name in self._removable:
                lines.append(f'performs = {{remove = "{name}"}}')
        return "\n".join(lines) + "\n"

    def reaching(self, rig, arguments):
        """The command by which the lab host runs these arguments on the rig."""
        return arguments

    def write(self, *phases, **keys):
        """Returns the scenario's file."""
        path = self.folder / f"{secrets.token_hex(4)}.yaml"
        path.write_text(scenario(*phases, **keys))
        return path

    def new_boot(self):
        (self.traps / "boot_id").write_text(secrets.token_hex(8))

    def arm(self, point):
        (self.traps / point).touch()

    def held(self, besides=()):
        for file in self.traps.glob("*.held"):
            point, pid, _ = file.name.split(".")
            if (found := Held(point, int(pid), file)) not in besides:
                return found
        return None

    def caught(self, besides=()):
        return wait_for(lambda: self.held(besides), "a trap to spring")

    def disarm(self):
        for file in self.traps.iterdir():
            if file.name != "boot_id":
                file.unlink(missing_ok=True)

    @contextmanager
    def broken(self, rig, command):
        flag = self.folder / rig / f"broken-{command}"
        flag.touch()
        try:
            yield
        finally:
            flag.unlink()


class World:
    """`faultwright up`, and a worker that has a state folder of its own and can be trapped.

    `plugins` are the worker's alone. The service has the `shared` ones too.
    """

    def __init__(self, faultwright, plugins=(), lab=None, shared=()):
        self.faultwright, self.lab = faultwright, lab or Lab(faultwright.folder / "lab")
        self.host, self.temporary = faultwright.folder / "host", faultwright.folder / "tmp"
        self.temporary.mkdir()
        ours = [*OURS, *(f"--plugin={each}" for each in shared)]
        self._plugins = [*ours, *(f"--plugin={each}" for each in (SABOTEUR, *plugins))]
        self.service = Service(faultwright, [*ours, "up", "--no-worker"], None)
        self.start_worker()

    def start_worker(self):
        env = {"FAULTWRIGHT_HOME": self.host, "BREADBOARD_TRAPS": self.lab.traps, "TMPDIR": self.temporary}
        arguments = ("worker", "--server", self.service.url, "--lab", self.lab.inventory)
        self.worker = self.faultwright.start(*self._plugins, *arguments, env=env)
        self.worker.until_it_says("is ready")

    def start(self, *arguments, **options):
        """Start a command that is a client of the service."""
        env = {"FAULTWRIGHT_SERVER": self.service.url}
        return self.faultwright.start(*OURS, *arguments, env=env, **options)

    def command(self, *arguments):
        process = self.start(*arguments)
        process.wait(120)
        assert "Traceback" not in process.err and "internal error" not in process.err, process.err
        return process

    def submit(self, *phases, options=None, **keys):
        return self.service.submit(scenario(*phases, **keys), FILES, **(options or {}))

    def caught_at(self, point, *phases, **keys):
        """Submit a run, and return its id and the trap once it stands at that point."""
        self.lab.arm(point)
        return self.submit(*phases, **keys), self.lab.caught()

    def until(self, run, condition):
        """The run's document, once it meets the condition."""
        return wait_for(lambda: condition(found := self.service.get(run)) and found, f"run {run}")

    def question(self, run):
        document = self.until(run, lambda found: found["state"] in ("waiting", "finished"))
        assert document["state"] == "waiting", document["reason"]
        return document["question"]

    def post(self, path, **body):
        return self.service.http.post(f"/v1/{path}", json=body or None).raise_for_status().json()

    def rig(self, name):
        return next(rig for rig in self.service.http.get("/v1/rigs").json()["rigs"] if rig["name"] == name)

    def journal(self, run):
        return self.host / "lab" / "runs" / run / "journal"

    def temporal(self, use):
        return self.service.ask_temporal(use)

    def workflow(self, run, use):
        """Returns what the coroutine function `use` makes of the handle of the run's workflow."""
        id = self.service.workflow_id(run)
        return self.temporal(lambda client: use(client.get_workflow_handle(id)))

    def kill_temporal(self):
        """`up` starts it again."""

        def servers():
            return [pid for pid in children(self.service.process.pid) if b"start-dev" in command_line(pid)]

        kill(*wait_for(servers, "the Temporal server"))

    def restart_service(self):
        self.service.process.sigkill()
        self.service.start()

    def tidy(self):
        """Leave no trap, run, fault or quarantine for whoever shares this world next."""
        self.lab.disarm()
        if self.worker.poll() is not None:
            self.start_worker()
        for run in self.service.http.get("/v1/runs").json()["runs"]:
            if run["state"] != "finished":
                self.post(f"runs/{run['id']}/cancel")
                self.service.finished(run["id"])
        for rig in self.service.http.get("/v1/rigs").json()["rigs"]:
            if self.lab.devices[rig["name"]].faults():
                self.lab.devices[rig["name"]].note("restore")
            if rig["state"] in ("quarantined", "held"):
                self.post(f"rigs/{rig['name']}/release")


@contextmanager
def new_world(folder, plugins=(), **settings):
    with Faultwright(folder, **settings) as faultwright:
        world = World(faultwright, plugins)
        try:
            yield world
        finally:
            world.lab.disarm()


def children(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            found += map(int, (task / "children").read_text().split())
    return found


def descendants(pid):
    return [each.pid for each in psutil.Process(pid).children(recursive=True)]


def kill(*pids):
    """None stands for a process that has ended already."""
    for pid in filter(None, pids):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def command_line(pid):
    """Empty for a process that has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""
