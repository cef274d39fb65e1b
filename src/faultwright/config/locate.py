"""Finds the settings file, for commands that must start without loading the settings."""

import os
from pathlib import Path

from faultwright.errors import FaultwrightError

PREFIX = "FAULTWRIGHT_"


def settings_file() -> Path | None:
    """`FAULTWRIGHT_SETTINGS`, else `faultwright/settings.env` in the user's config folder, if it is there."""
    if named := os.environ.get(f"{PREFIX}SETTINGS"):
        if not Path(named).is_file():
            raise FaultwrightError(f"{PREFIX}SETTINGS: {named} is not a file")
        return Path(named)
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "faultwright/settings.env"
    return default if os.path.lexists(default) else None
