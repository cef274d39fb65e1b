"""A stand-in device and its referee: `python -I -S device.py FOLDER COMMAND [PART]`.

The device is a folder, and its whole state follows from its append-only log, so an effect and its
log line cannot be parted. It imports next to nothing, because a run starts it dozens of times.
"""

# ruff: noqa: PTH104, PTH110
import os
import sys
import time

PARTS = ("plain", "blind", "noisy", "late", "murky", "native")
LATE_BY = 0.3
WEARS_OFF_IN = 0.3


def trap(traps, point, seconds=240):
    """If the point is armed, stand still there until the test lets go."""
    held = f"{traps}/{point}.{os.getpid()}.held"
    try:
        os.rename(f"{traps}/{point}", held)
    except FileNotFoundError:
        return
    deadline = time.monotonic() + seconds
    while os.path.exists(held) and time.monotonic() < deadline:
        time.sleep(0.02)


class Device:
    def __init__(self, folder):
        self.folder = str(folder)

    def note(self, event, part="-"):
        run = os.environ.get("FAULTWRIGHT_RUN", "-")
        with open(f"{self.folder}/log", "a") as log:  # noqa: PTH123
            log.write(f"{time.time()} {event} {part} {run}\n")

    def log(self):
        """Each entry is `[time, event, part, run]`."""
        with open(f"{self.folder}/log") as log:  # noqa: PTH123
            return [line.split() for line in log]

    def count(self, event, run=None, part=None):
        return sum(e == event and run in (None, r) and part in (None, p) for _, e, p, r in self.log())

    def faults(self, ahead=0):
        """What shows now, or in `ahead` seconds. Nothing clears an effect that is still on its way."""
        shows = {}
        for at, event, part, _ in self.log():
            if event == "inject":
                shows[part] = float(at) + (LATE_BY if part == "late" else 0)
            elif event == "reboot":
                shows = {}
            elif event in ("undo", "restore"):
                shows = {p: t for p, t in shows.items() if part not in ("-", p) or t > float(at)}
        now = time.time() + ahead
        return {p for p, t in shows.items() if t <= now and (p in PARTS or now < t + WEARS_OFF_IN)}

    def glimpse(self):
        """Whether a `blip` was injected since the last call.

        A blip's first probe always sees it, however busy the machine, unless a test has called this first.
        """
        events = [event for _, event, part, _ in self.log() if part == "blip"]
        if fresh := events[-1:] == ["inject"]:
            self.note("glimpse", "blip")
        return fresh


def main(folder, command, part="-"):
    device, traps = Device(folder), f"{folder}/../traps"
    trap(traps, f"in-{command}")
    if os.path.exists(f"{folder}/broken-{command}"):
        print(f"{command} is broken", file=sys.stderr)
        return 3
    if command == "probe":
        mark = os.environ["FAULTWRIGHT_MARK"]
        landed = device.count("inject", part=part) > int(mark) if mark else part in device.faults()
        return 0 if (part == "blip" and device.glimpse()) or landed else 1
    if command == "mark":
        print(device.count("inject", part=part))
    elif command == "capture":
        with open(part, "w") as out:  # noqa: PTH123
            out.write("\n".join([folder, *sorted(device.faults().intersection(PARTS))]))
    elif command == "judge":
        with open(part) as capture:  # noqa: PTH123
            missing = capture.read().splitlines()[1:]
        print("checked", *missing)
        return 1 if missing else 0
    else:
        device.note(command, part)
        trap(traps, f"end-of-{command}")
        return 1 if command == "miss" or (command == "inject" and part in ("noisy", "murky")) else 0
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
