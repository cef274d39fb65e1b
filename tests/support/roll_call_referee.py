"""A quick referee of the `memory` tier: `capture SNAPSHOT OUT`, or `judge MODE CONFIG BEFORE CAPTURE...`.

Its config lists the `declared` entities, and may give it a flaw. A capture is partial while the entity
`link` reads `down`. It imports little, because the tests start it hundreds of times.
"""

# ruff: noqa: PTH110, PTH123
import json
import os
import sys


def load(path):
    with open(path) as file:
        return json.load(file)


def values(path):
    return {name: entity["value"] for name, entity in load(path)["entities"].items()}


def capture(snapshot, out):
    with open(out, "w") as file:
        json.dump(load(snapshot), file)
    return 2 if values(out).get("link") == "down" else 0


def hold_still(folder, now):
    """While `hold-NAME` exists, a judgement that misses NAME says who started it and waits."""
    import time

    for name in os.listdir(folder):  # noqa: PTH208
        if name.startswith("hold-") and name[5:] not in now:
            open(f"{folder}/held-{os.environ.get('ROLL_CALL_HOST', '')}", "w").close()
            deadline = time.monotonic() + 120
            while os.path.exists(f"{folder}/{name}") and time.monotonic() < deadline:
                time.sleep(0.02)


def judge(mode, config_file, before, *captures):
    config, now = load(config_file), values(captures[-1])
    declared = list(values(before)) if mode == "changes" else config["declared"]
    absent = [name for name in declared if name not in now]
    if folder := os.environ.get("ROLL_CALL_TRAPS"):
        hold_still(folder, now)
    findings = [(name, "absent") for name in absent]
    if mode == "health":
        findings += [(name, "bad") for name in declared if now.get(name, 1) in (None, "bad")]
    declines = config.get("declines", [])
    blind = [*declines, *config.get("blind", []), *os.environ.get("ROLL_CALL_BLIND", "").split()]
    findings = [each for each in findings if each[0] not in blind]
    findings += [(other, "absent") for name, other in config.get("blames", {}).items() if name in absent]
    if target := config.get("spoils"):
        with open({"config": config_file, "capture": captures[0]}.get(target, target), "a") as file:
            file.write(" ")
    partial = now.get("link") == "down"
    report = {"findings": [] if partial else findings, "declines": declines, "handed": len(captures)}
    notes = [name for name in now if name not in declared]
    print(json.dumps({**report, "notes": notes, "declared": len(declared), "absent": len(absent)}))
    return 2 if partial else 1 if findings else 0


if __name__ == "__main__":
    sys.exit({"capture": capture, "judge": judge}[sys.argv[1]](*sys.argv[2:]))
