"""A plug-in whose referee of the `memory` tier says whatever its config tells it to, right or wrong.

The config holds two reports: `healthy`, and `faulty` for a capture that lacks the entity `fan`.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from faultwright.vertical import (
    Decline,
    Finding,
    MemorySession,
    MemorySetup,
    Mode,
    NoOptions,
    Referee,
    Report,
    Tier,
    Vertical,
)

PLUGIN = __file__
_JUDGE = 'if grep -q \'"fan"\' "$1"; then echo healthy; exit $2; else echo faulty; exit $3; fi'


@dataclass(frozen=True, kw_only=True)
class Scripted(Referee):
    def capture(self, endpoint, out):
        return ["-c", 'cp "$1" "$2"', "capture", endpoint.address, str(out)]

    def judge(self, case):
        exits = (str(_config(case.configs)[state]["exit"]) for state in ("healthy", "faulty"))
        return [["-c", _JUDGE, "judge", str(case.captures[-1]), *exits]]

    def read(self, case, outputs):
        said = _config(case.configs)[outputs[0].stdout.strip()]
        findings = tuple(
            Finding(subject, "is wrong", note=note) for subject, note in said.get("findings", ())
        )
        return Report(findings, tuple(Decline(subject, "too hard") for subject in said.get("declines", ())))

    def subject_key(self, name):
        return name.casefold()

    def paired(self, configs, report):
        return _config(configs).get("paired", {})


def _config(configs):
    return json.loads(Path(configs[0]).read_text())


class Unseen(MemorySession):
    def fetched(self, fault):
        return False


vertical = Vertical(
    name="scripted",
    version="1",
    tiers=[Tier("unseen", "The referee never fetches a fault", MemorySetup, Unseen, "process", True)],
    referees=[Scripted(name="scripted", executable="sh", modes={"any": Mode()}, options=NoOptions)],
)


def scenario(substrate="memory", **keys):
    head = {"format": "faultwright/1", "substrate": substrate, "referee": "scripted", "config": "script.json"}
    return json.dumps({**head, "setup": {"entities": ["fan", "pump"]}, **keys})


def files(faulty, healthy=None, **more):
    return {"script.json": json.dumps({"healthy": healthy or {"exit": 0}, "faulty": faulty, **more})}
