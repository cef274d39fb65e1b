"""Finds a referee's executable, and notices when it has become another one."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faultwright.errors import Refusal, Unproved
from faultwright.plugins.referee import Referee
from faultwright.system.programs import Program, scrubbed_environment

_RECENT_SECONDS = 5
"""Runs that start together share one answer."""


@dataclass(frozen=True)
class Executable:
    path: Path
    version: str | None
    fingerprint: str


def _program(referee: Referee[Any]) -> Program:
    return Program((referee.executable, *referee.other_executables), referee.install_hint)


def locate(referee: Referee[Any]) -> Path | None:
    return _program(referee).locate()


def require(referee: Referee[Any]) -> Path:
    try:
        return _program(referee).require("referee")
    except Refusal as missing:
        raise Unproved(str(missing)) from None


def environment_for(referee: Referee[Any]) -> dict[str, str]:
    """The only variables of our environment that a referee gets."""
    return scrubbed_environment(referee.environment)


class Executables:
    """Remembers each referee's version, and asks again whenever its file has been touched."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, Path], tuple[object, float, Executable]] = {}

    def find(
        self, referee: Referee[Any], ask_version: Callable[[Path], str | None], *, recent: bool = False
    ) -> Executable:
        """A run starts with a `recent` answer, since an upgrade may leave a wrapper's file as it was."""
        path = require(referee)
        status = path.stat()
        stamp = (path, status.st_ino, status.st_size, status.st_mtime_ns)
        known = self._known.get((referee.name, path))
        if known and known[0] == stamp and not (recent and time.monotonic() - known[1] > _RECENT_SECONDS):
            return known[2]
        version = ask_version(path)
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        found = Executable(path, version, f"{version or 'no version'}, file {content}")
        self._known[referee.name, path] = (stamp, time.monotonic(), found)
        return found
