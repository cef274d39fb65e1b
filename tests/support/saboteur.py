"""A plug-in that puts traps around a worker's writes to disk, by wrapping the system calls.

For a journal record the points are `before-`, `torn-` (half of it is written) and `after-` (it is
synced), followed by the record's name. A file that is replaced has `before-` and `after-`. Arming
`full-NAME` fills the disk at that record, until the file `full` is deleted.
"""

import errno
import json
import os
import runpy
import threading
from contextlib import suppress
from pathlib import Path

from faultwright.vertical import Vertical

TRAPS = Path(os.environ["BREADBOARD_TRAPS"])
_trap = runpy.run_path(str(Path(__file__).with_name("device.py")))["trap"]
_pwrite, _fsync, _replace, _read_text = os.pwrite, os.fsync, os.replace, Path.read_text
_unsynced = {}


def _name(line):
    record = json.loads(line[9:])
    path = record.get("path", "")
    if record["kind"] == "step":
        return "step-" + path.rpartition("/")[2].partition("-")[0]
    return ("undo-" if path.count("phase-") > 1 else "") + record["kind"]


def pwrite(descriptor, line, offset):
    name, half = _name(line), line[: len(line) // 2]
    with suppress(FileNotFoundError):
        (TRAPS / f"full-{name}").rename(TRAPS / "full")
    if (TRAPS / "full").exists():
        _pwrite(descriptor, half, offset)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    _trap(TRAPS, f"before-{name}")
    if (TRAPS / f"torn-{name}").exists():
        _pwrite(descriptor, half, offset)
        _trap(TRAPS, f"torn-{name}")
    _unsynced[descriptor] = name
    return _pwrite(descriptor, line, offset)


def fsync(descriptor):
    _fsync(descriptor)
    if name := _unsynced.pop(descriptor, None):
        _trap(TRAPS, f"after-{name}")


def replace(staged, path, **options):
    if not threading.current_thread().name.startswith("step"):
        # A worker also lifts a released quarantine, even before it is ready. That is no step of a run.
        return _replace(staged, path, **options)
    name = Path(path).name
    if name.endswith(".owner"):
        name = "owner-" + json.loads(Path(staged).read_bytes())["state"]
    _trap(TRAPS, f"before-{name}")
    _replace(staged, path, **options)
    return _trap(TRAPS, f"after-{name}")


def read_text(path, *arguments, **options):
    """The test cannot reboot the machine, so it supplies the kernel's boot id."""
    return _read_text(TRAPS / "boot_id" if path.name == "boot_id" else path, *arguments, **options)


os.pwrite, os.fsync, os.replace, Path.read_text = pwrite, fsync, replace, read_text
vertical = Vertical(name="saboteur", version="1")
