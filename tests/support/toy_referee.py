"""A small referee of the `memory` tier. An entity whose value is a word below makes it misbehave.

The value is `ROLE:TROUBLE`, where the role is `capture` or `judge`. The entity's `folder` receives the
process ids. `pause` lasts until the file `go` is in that folder.
"""

import json
import os
import sys
import time


def note(folder, pid):
    with open(f"{folder}/pids", "a") as pids:  # noqa: PTH123 (pathlib is slow to import)
        print(pid, file=pids)


def linger(until=lambda: False):
    deadline = time.monotonic() + 120
    while not until() and time.monotonic() < deadline:
        time.sleep(0.02)


def leave_a_child(folder):
    if not (child := os.fork()):
        linger()
        os._exit(0)
    note(folder, child)


def misbehave(trouble, folder):
    note(folder, os.getpid())
    match trouble:
        case "pause":
            linger(lambda: os.access(f"{folder}/go", os.F_OK))
        case "hang":
            leave_a_child(folder)
            linger()
        case "child":
            leave_a_child(folder)
        case "kill":
            leave_a_child(folder)
            os.kill(os.getpid(), 9)
        case "traceback":
            print(json.dumps({"missing": [], "checked": 2}))
            raise KeyError("oops")
        case "exit-3":
            sys.exit(3)
        case "silence":
            sys.exit(0)
        case "garbage":
            print("<html>all is well</html>")
            sys.exit(0)
        case "flood":
            for _ in range(256):
                print("x" * (1 << 20))
            linger()


def main(role, source, out=None):
    with open(source) as file:  # noqa: PTH123
        snapshot = json.load(file)
    entities = snapshot["entities"]
    for entity in entities.values():
        if str(entity["value"]).startswith(f"{role}:"):
            misbehave(entity["value"].partition(":")[2], entity["folder"])
    if role == "capture":
        with open(out, "w") as file:  # noqa: PTH123
            return json.dump(snapshot, file)
    missing = [name for name in ("a", "b") if name not in entities]
    print(json.dumps({"missing": missing, "checked": 2}))
    return 1 if missing else 0


sys.exit(main(*sys.argv[1:]))
