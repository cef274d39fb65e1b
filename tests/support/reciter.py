"""A plug-in whose referee of the `memory` tier recites its config: by mode, the findings of each capture.

A finding is `SUBJECT/KIND`, and one of the kind `note` is a note. At the kind `crash` it crashes.
It takes `Fan 0` and `FAN_0` for one name.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from faultwright.vertical import Finding, Mode, NoOptions, Referee, Report, Vertical
from support.walker import Walk

PLUGIN = __file__
ENTITIES = ["Fan 0", "Fan 1"]


@dataclass(frozen=True, kw_only=True)
class Reciter(Referee):
    def capture(self, endpoint, out):
        return ["-c", 'echo {} > "$1"', "capture", str(out)]

    def judge(self, case):
        if any(each.kind == "crash" for each in _findings(case)):
            return [["-c", "exit 9"]]
        return [["-c", f"exit {int(any(not each.note for each in _findings(case)))}"]]

    def read(self, case, outputs):
        return Report(_findings(case))

    def subject_key(self, name):
        return name.upper().replace(" ", "_")

    def paired(self, configs, report):
        return {"Fan 1": ["rear"]}


def _findings(case):
    number = len(case.captures)
    said = (each.split("/") for each in json.loads(Path(case.configs[0]).read_text())[case.mode][number - 1])
    return tuple(Finding(subject, f"{kind} at {number}", kind, kind == "note") for subject, kind in said)


vertical = Vertical(
    name="reciter",
    version="1",
    referees=[Reciter(name="reciter", executable="sh", modes={"a": Mode(), "b": Mode()}, options=NoOptions)],
)


def walk(host, phases, script, *, rejudges=None, **keys):
    """`script` has each capture's findings or, for several arms, such a list for each mode."""
    script = script if isinstance(script, dict) else {"a": script}
    head = {"format": "faultwright/1", "substrate": "memory", "referee": "reciter", "config": "script.json"}
    arms = {"arms": [{"mode": mode} for mode in script]} if len(script) > 1 else {}
    text = json.dumps({**head, "setup": {"entities": ENTITIES}, **arms, "phases": phases, **keys})
    return Walk.of(host, text, {"script.json": json.dumps(script)}, rejudges=rejudges)
