"""A plug-in with the referee of roll_call_referee.py, and scenarios for it.

Its `checked` count is the number of captures that it was handed.
"""

import json
import sys
from pathlib import Path

from faultwright.vertical import Decline, Finding, Mode, NoOptions, Referee, Report, Vertical

PLUGIN = __file__
OURS = ("--no-entry-points", f"--plugin={PLUGIN}")
SCRIPT = ["-IS", str(Path(__file__).with_name("roll_call_referee.py"))]
CLEAN = {"expect": {"referee": {"exit": 0}}}
FILES = {"roll.json": json.dumps({"declared": [*"abc"]})}


class RollCall(Referee):
    def capture(self, endpoint, out):
        return [*SCRIPT, "capture", endpoint.address, str(out)]

    def judge(self, case):
        return [[*SCRIPT, "judge", case.mode, case.configs[0], *map(str, (case.baseline, *case.captures))]]

    def read(self, case, outputs):
        said = json.loads(outputs[0].stdout)
        findings = [Finding(name, f"{name} is {kind}", kind) for name, kind in said["findings"]]
        notes = [Finding(name, f"{name} is a stranger", "stranger", note=True) for name in said["notes"]]
        declines = tuple(Decline(name, "too hard") for name in said["declines"])
        matched = said["declared"] - said["absent"]
        return Report((*findings, *notes), declines, said["handed"], said["declared"], matched)

    def subjects(self, configs, options):
        return frozenset(json.loads(Path(configs[0]).read_text())["declared"])


vertical = Vertical(
    name="roll-call",
    version="1",
    referees=[
        RollCall(
            name="roll-call",
            executable=sys.executable,
            modes={"health": Mode(checked=True), "presence": Mode(), "changes": Mode(compares=True)},
            options=NoOptions,
            environment=("ROLL_CALL_BLIND", "ROLL_CALL_TRAPS", "ROLL_CALL_HOST"),
        )
    ],
)


def scenario(*phases, present="abc", **keys):
    """`present` are the entities on the substrate, beside `link`."""
    head = {"format": "faultwright/1", "substrate": "memory", "referee": "roll-call", "config": "roll.json"}
    body = {"phases": phases} if phases else {}
    return json.dumps({**head, "setup": {"entities": [*present, "link"]}, **body, **keys}, indent=1)


def expecting(action=None, **referee):
    """A phase. Its own keys, such as `captures`, go in `phase`."""
    return {"action": action, **referee.pop("phase", {}), "expect": {"referee": referee}}


def driving(entity, *values, **referee):
    """A phase with one capture for each value."""
    phase = {"captures": len(values), **referee.pop("phase", {})}
    return expecting({"drive": {"entity": entity, "values": values}}, phase=phase, **referee)


def write(folder, name, *phases, flaws=None, **keys):
    """Returns the scenario's file. `flaws` go into the referee's config."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps({"declared": [*"abc"], **(flaws or {})}))
    (folder / f"{name}.yaml").write_text(scenario(*phases, **{"config": f"{name}.json", **keys}))
    return folder / f"{name}.yaml"


def run_all(faultwright, files, *arguments, **options):
    """The documents of one command's runs, by name."""
    ended = faultwright(*OURS, "run", "--json", *files, *arguments, **options)
    runs = {run["name"]: run for run in map(json.loads, ended.out.splitlines())}
    assert len(runs) == len(files), ended.err
    assert ended.returncode == max(run["exit_code"] for run in runs.values())
    return runs
