"""Finds the installed programs that tiers and referees need."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from faultwright.errors import Refusal

_PASSED_ON = (
    *("PATH", "HOME", "USER", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("PYTHONPATH", "LD_LIBRARY_PATH"),
)


@dataclass(frozen=True)
class Program:
    names: Sequence[str]
    """Tried in order. Each is an absolute path, or a name on PATH or beside the interpreter."""
    install_hint: str = ""
    """The command that installs it."""

    def locate(self) -> Path | None:
        folders = (None, Path(sys.executable).parent)
        paths = (shutil.which(name, path=each) for name in self.names for each in folders)
        return next((Path(each).absolute() for each in paths if each), None)

    def require(self, role: str = "program") -> Path:
        """Raises `Refusal`, with the command that installs it."""
        if (path := self.locate()) is None:
            where = "not installed" if "/" in self.names[0] else "neither on PATH nor beside Python"
            how = f" with: {self.install_hint}" if self.install_hint else ", and put its folder on PATH"
            raise Refusal(f"the {role} {self.names[0]!r} is {where}. Install it{how}")
        return path


def scrubbed_environment(also: Sequence[str] = ()) -> dict[str, str]:
    """The few variables of our own environment that another program gets."""
    return {name: os.environ[name] for name in (*_PASSED_ON, *also) if name in os.environ}
