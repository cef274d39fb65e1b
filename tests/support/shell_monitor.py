"""A plug-in with a one-shot monitor that runs the shell script in its options, and a tier that it can watch.

The tier is a folder with a file for each entity, and a file `rollup`. A script reads one with `get NAME`,
which the tier notices. Entities whose name starts with `dimm` are parts.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from faultwright.vertical import (
    UNKNOWN,
    UNNAMED,
    Answer,
    Endpoint,
    Finding,
    Login,
    MemorySession,
    MemorySetup,
    Mode,
    Model,
    Monitor,
    Needs,
    Report,
    Tier,
    Vertical,
)

PLUGIN = __file__
_PRELUDE = 'cd "$1" 2>/dev/null; get() { echo "$1" >> fetched; cat "$1" 2>/dev/null; }; '
_STATES = {1: "WARNING", 2: "CRITICAL", 3: UNKNOWN}


class Script(Model):
    script: str


@dataclass(frozen=True, kw_only=True)
class ShellMonitor(Monitor):
    def check(self, endpoint, options, configs):
        password = endpoint.login.password if endpoint.login else ""
        return ["-c", _PRELUDE + options.script, "check", endpoint.address, password]

    def interpret(self, output, options, entities):
        if not output.exit_code:
            return Answer(0, Report())
        names = {name: each.name for each in entities for name in (each.name, *each.aliases)}
        findings = []
        for line in output.stdout.splitlines() or ["no output"]:
            state = (
                line.split(":")[0] if line.split(":")[0] in _STATES.values() else _STATES[output.exit_code]
            )
            name = next((names[word] for word in line.split() if word in names), None)
            findings.append(Finding(name or UNNAMED, line, state, unnamed=not name))
        return Answer(2 if output.exit_code == 3 else 1, Report(tuple(findings)))


class Folder(MemorySession):
    def endpoint(self, capture):
        folder = self.context.folder / "served"
        folder.mkdir(exist_ok=True)
        for file in folder.iterdir():
            file.unlink()
        values = {each.name: each.value for each in self.entities()}
        healthy = values == {each.name: each.value for each in self.setup.entities}
        for name, value in {**values, "rollup": "ok" if healthy else "bad"}.items():
            (folder / name).write_text(f"{value}\n")
        (folder / "fetched").touch()
        return Endpoint(str(folder), secrets={"REAL_PASSWORD": "opens-the-lab"})

    def entities(self):
        return [
            replace(
                each,
                kind=each.name.rstrip("12"),
                part=each.name.startswith("dimm"),
                aliases=(f"slot-{each.name}",),
            )
            for each in super().entities()
        ]

    def fetched(self, fault):
        return not self._asked().isdisjoint(["rollup", *fault.targets()])

    def fetched_indirectly(self, fault):
        return self._asked().isdisjoint(fault.targets())

    def _asked(self):
        return set(Path(self.context.folder, "served", "fetched").read_text().split())


class LockedFolder(Folder):
    def endpoint_for(self, capture, needs):
        return Endpoint(self.endpoint(capture).address, login=Login("guest", "made-up-for-now"))


_MONITOR = ShellMonitor(
    name="shell",
    executable="no-such-shell",
    other_executables=["sh"],
    modes={"check": Mode(needs_config=False)},
    options=Script,
    configs_are_paths=False,
)
vertical = Vertical(
    name="shell",
    version="1",
    tiers=[
        Tier("folder", "A file for each entity", MemorySetup, Folder, "process", True),
        Tier("locked", "The same, with a login", MemorySetup, LockedFolder, "process", True),
    ],
    referees=[
        _MONITOR,
        replace(_MONITOR, name="shell-login", needs=Needs(login=True)),
        replace(_MONITOR, name="shell-config", configs_are_paths=True),
    ],
)


def referee(script, name="shell"):
    return {"name": name, "options": {"script": script}}


def scenario(script="exit 0", entities=("fan1", "fan2", "dimm1"), **keys):
    head = {"format": "faultwright/1", "substrate": "folder", "referee": referee(script), "config": "none"}
    return json.dumps({**head, "setup": {"entities": entities}, **keys})
