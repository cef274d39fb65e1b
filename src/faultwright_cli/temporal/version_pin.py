"""Keeps an embedded Temporal server at its version while runs are live.

The server's database file may not survive an upgrade.
"""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

from faultwright.errors import FaultwrightError
from faultwright.system import files

_SAMPLE = 1 << 16


def pin(folder: Path, binary: Path, live: Callable[[], bool]) -> Path:
    """The binary to run on this folder: the earlier one while runs are `live`, and otherwise `binary`.

    A change of binary deletes Temporal's database, which holds nothing of value once no run is live.
    """
    record, build = folder / "temporal.json", _build_id(binary)
    before = json.loads(record.read_bytes()) if record.exists() else None
    if before and before["build"] != build:
        if live():
            if _build_id(Path(before["path"])) == before["build"]:
                return Path(before["path"])
            raise FaultwrightError(
                f"runs are live on the Temporal server that was at {before['path']}, and {binary} is another "
                "build. Set FAULTWRIGHT_TEMPORAL_BIN to the earlier one until they have finished. "
                f"To give them up instead, delete {record} and the temporal.db files beside it: "
                "they are restored and end incomplete"
            )
        for file in folder.glob("temporal.db*"):
            file.unlink()
    current = {"version": 1, "path": str(binary.resolve()), "build": build}
    if current != before:
        files.write(record, json.dumps(current).encode())
    return binary


def _build_id(binary: Path) -> str | None:
    """Identifies the binary by its size and a hash of its first and last bytes.

    It is too large to hash whole at each start, and the version that it reports may be 0.0.0.
    """
    try:
        with binary.open("rb") as file:
            head, size = file.read(_SAMPLE), file.seek(0, 2)
            file.seek(max(0, size - _SAMPLE))
            return f"{size}-{hashlib.sha256(head + file.read()).hexdigest()[:16]}"
    except OSError:
        return None
