"""A rig from a template, whose fans are shell commands, on a lab host whose waits take no time."""

import json
from dataclasses import replace

import pytest

from faultwright_worker.lab.host.inventory import Inventory
from support.clocks import SimulatedClock
from support.lab import BREADBOARD, FILES, scenario
from support.walker import Walk, open_host

TEMPLATE = """
[templates.sled]
tiers = ["breadboard"]
device = "device"
restore_within = "1s"
pdu_env = "PDU_PASSWORD"
health = ["sh", "-c", "echo healthy $PDU_PASSWORD"]
restore = ["sh", "-c", "echo restore >> calls; echo restored >&2"]

[templates.sled.faults.pull]
parameters = {fan = [1, 2]}
inject = ["sh", "-c", "echo inject {fan} | tee -a calls; touch fan{fan}"]
probe = ["test", "-e", "fan{fan}"]
undo = ["sh", "-c", "echo undo {fan} | tee -a calls; rm fan{fan}"]

[rigs.a]
template = "sled"
"""


class Sled:
    def __init__(self, folder, host):
        self.folder, self.host = folder / "inventory", replace(host, clock=SimulatedClock())
        (self.folder / "device").mkdir(parents=True)
        (self.folder / "device" / "log").touch()

    def define(self, own="", **collect):
        """`own` is the rest of the rig's table. Each of `collect` is a shell script, or a whole command."""
        for name, each in collect.items():
            own += f"\ncollect.{name} = {json.dumps(['sh', '-c', each] if isinstance(each, str) else each)}"
        device = f'"{self.folder}/device"'
        (self.folder / "lab.toml").write_text(TEMPLATE.replace('"device"', device) + own)
        self.host = replace(self.host, inventory=Inventory.load(self.folder / "lab.toml", self.host.catalog))
        return self.host

    def walk(self, *phases, **keys):
        """The scenario has a referee only if `keys` names one."""
        written = json.loads(scenario(*phases, **keys))
        if "referee" not in keys:
            del written["referee"], written["config"]
        return Walk.of(self.host, json.dumps(written), FILES, rig="a")

    def calls(self):
        return (self.folder / "calls").read_text().splitlines() if (self.folder / "calls").exists() else []

    def files(self, run, prefix):
        return {
            name.removeprefix(prefix): self.host.evidence.get(digest)
            for name, digest in run.evidence.items()
            if name.startswith(prefix)
        }


@pytest.fixture
def sled(tmp_path, monkeypatch):
    monkeypatch.setenv("PDU_PASSWORD", "hunter2-secret")
    with open_host(tmp_path, BREADBOARD) as host:
        yield Sled(tmp_path, host)
