"""A plug-in of qa-orchestrator. Its `shelf` tier is not built on `memory`, and logs each injection."""

import json
import sys
from pathlib import Path

from qa_orchestrator import actions, referee, substrate
from qa_orchestrator.substrates.memory import MemorySubstrate
from qa_orchestrator.vocabulary import ScenarioError

PROGRAM = """
import json, shutil, sys
if sys.argv[1] == "capture":
    shutil.copy(*sys.argv[2:4])
    sys.exit(sys.argv[4:] not in ([], ["--key", "brass"]))
missing = [{"name": n, "message": "gone"} for n in "abc" if n not in json.load(open(sys.argv[2]))["entities"]]
print(json.dumps({"findings": missing}) if "--json" in sys.argv else "Some prose")
sys.exit(bool(missing))
"""


class Shelf:
    def __init__(self, setup):
        self.log, self.present = Path(setup["log"]), set("abc")

    def start(self):
        self.log.with_suffix(".json").write_text(json.dumps({"entities": sorted(self.present)}))
        return str(self.log.with_suffix(".json"))

    def access(self):
        return Path("brass")

    def stop(self):
        self.note("stop")

    def remove(self, entity):
        self.note(f"remove {entity}")
        self.present.remove(entity)

    def state(self, entity):
        return "reading" if entity in self.present else "absent"

    def note(self, words):
        with self.log.open("a") as log:
            print(words, file=log)


class Drawer(MemorySubstrate):
    """A drawer of things."""


def one_for_each_capture(names, where, captures):
    if len(names) != captures:
        raise ScenarioError(f"{where}: give {captures} names")
    return tuple(names)


def jam(target, payload):
    target.note("jam")
    raise OSError("the arm is stuck")


def register():
    substrate.register("shelf", Shelf)
    substrate.register("drawer", Drawer)
    substrate.register("cupboard", lambda setup: substrate.build("drawer", setup))
    for name, apply in {
        "take": lambda on, name: on.remove(name),
        "glance": lambda *_: None,
        "jam": jam,
    }.items():
        actions.register_verb(
            actions.Verb(name, name, lambda payload, *_: payload, apply, aliases=(f"{name}s",))
        )
    actions.register_verb(
        actions.Verb(
            "empty", "", one_for_each_capture, per_capture=lambda on, names, at: on.remove(names[at])
        )
    )
    referee.register_tool(
        referee.Tool(
            name="clerk",
            executable=sys.executable,
            install_hint="",
            modes=("json", "prose"),
            capture_argv=lambda handle, out: ("-ISc", PROGRAM, "capture", handle, out),
            access_argv=lambda access: ("--key", access.name),
            judge_argv=lambda mode, configs, captures: ("-ISc", PROGRAM, "judge", captures[-1]),
            json_argv=lambda mode: ("--json",) if mode == "json" else None,
            configs_are_paths=False,
        )
    )
