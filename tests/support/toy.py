"""A plug-in with a quick referee that can be paused or made to misbehave, and scenarios for it."""

import json
import sys
from pathlib import Path

from faultwright.vertical import Finding, Mode, NoOptions, Referee, Report, Vertical

PLUGIN = __file__
SCRIPT = ["-IS", str(Path(__file__).with_name("toy_referee.py"))]


class Toy(Referee):
    def capture(self, endpoint, out):
        return [*SCRIPT, "capture", endpoint.address, str(out)]

    def judge(self, case):
        return [[*SCRIPT, "judge", str(case.captures[-1])]]

    def read(self, case, outputs):
        said = json.loads(outputs[0].stdout)
        return Report(tuple(Finding(name, "is missing") for name in said["missing"]), checked=said["checked"])


vertical = Vertical(
    name="toy",
    version="1",
    referees=[
        Toy(
            name="toy",
            executable=sys.executable,
            modes={"presence": Mode()},
            options=NoOptions,
            configs_are_paths=False,
        )
    ],
)


def scenario(name="b goes", *, blames="b", trouble=None, folder=""):
    """Removes `b`, and passes if `blames` is `b`. `trouble` starts in a second phase; a third removes `a`."""
    entities = ["a", "b", {"name": "switch", "folder": str(folder)}]
    phases = [{"action": {"remove": "b"}, "expect": _blaming(blames)}]
    if trouble:
        phases.append({"action": {"set": {"entity": "switch", "to": trouble}}, "expect": _blaming("b")})
        phases.append({"action": {"remove": "a"}, "expect": _blaming("a")})
    head = {"format": "qa-scenario/2", "name": name, "substrate": "memory", "referee": "toy"}
    return json.dumps({**head, "config": "none", "setup": {"entities": entities}, "phases": phases}, indent=1)


def _blaming(name):
    return {"referee": {"exit": 1, "findings": {"names": [name]}}}


def pids(folder):
    """The referee's processes that have met their trouble so far."""
    file = folder / "pids"
    return [int(pid) for pid in file.read_text().split()] if file.exists() else []
