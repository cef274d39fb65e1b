"""The demo's relay, which powers a fan: `relay.py LOG off|on|is-off`. The log's last line is its state."""

import sys
import time
from pathlib import Path


def switchings(log: Path) -> list[str]:
    return log.read_text(encoding="ascii").split()


def is_off(log: Path) -> bool:
    return switchings(log)[-1:] == ["off"]


def _main(log: Path, command: str) -> int:
    if command == "is-off":
        return 0 if is_off(log) else 1
    with log.open("a", encoding="ascii") as file:
        file.write(f"{command}\n")
    if command == "off":
        time.sleep(0.5)  # As on real equipment, the fault takes effect before the command returns.
    return 0


if __name__ == "__main__":
    sys.exit(_main(Path(sys.argv[1]), sys.argv[2]))
