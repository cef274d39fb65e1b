"""A rig whose commands are shell scripts, on a lab host whose waits take no time."""

import json
from dataclasses import replace

import pytest

from faultwright_worker.lab.host.inventory import Inventory
from support.clocks import SimulatedClock
from support.lab import BREADBOARD, FILES, scenario
from support.walker import Walk, open_host


class ShellRig:
    def __init__(self, folder, host):
        self.folder, self.host = folder / "inventory", replace(host, clock=SimulatedClock())
        self.device = folder / "device"
        self.folder.mkdir()
        self.device.mkdir()
        (self.device / "log").touch()

    def relay(self, name, **changes):
        """A fault that is a file. The referee cannot see it."""
        commands = {"inject": f"touch {name}", "probe": f"test -e {name}", "undo": f"rm -f {name}"}
        return {role: each for role, each in (commands | changes).items() if each is not None}

    def visible(self, part):
        """A fault that the referee flags."""
        note = f"echo 0 {{}} {part} - >> log"
        return self.relay(
            part, inject=f"touch {part}; {note.format('inject')}", undo=f"rm {part}; {note.format('undo')}"
        )

    def define(self, faults, name="a", provision=None, **settings):
        """Every command runs in the device's folder."""

        def lines(table):
            for key, value in table.items():
                is_command = key in ("inject", "probe", "undo", "mark", "restore", "health", "install")
                written = ["sh", "-c", f"cd {self.device}; {value}"] if is_command else value
                yield f"{key} = {json.dumps(written)}"

        settings = {"tiers": ["breadboard"], "device": str(self.device), "restore_within": "1s"} | settings
        text = [f"[rigs.{name}]", *lines(settings)]
        for fault, table in faults.items():
            text += [f"[rigs.{name}.faults.{fault}]", *lines(table)]
        text += [f"[rigs.{name}.provision]", *lines(provision)] if provision else []
        (self.folder / "lab.toml").write_text("\n".join(text))
        self.host = replace(self.host, inventory=Inventory.load(self.folder / "lab.toml", self.host.catalog))
        return self.host

    def walk(self, *phases, **job):
        return Walk.of(self.host, scenario(*phases), FILES, rig="a", **job)

    def has(self, name):
        return (self.device / name).exists()


@pytest.fixture
def rig(tmp_path):
    with open_host(tmp_path, BREADBOARD) as host:
        yield ShellRig(tmp_path, host)
