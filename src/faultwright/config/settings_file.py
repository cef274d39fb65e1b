"""Sorts the lines of the settings file into Faultwright's settings and variables for the environment."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Self

from faultwright.config.assignments import Assignment, read_assignments
from faultwright.config.locate import PREFIX
from faultwright.syntax.encoding import ScenarioError, decode, read_bytes
from faultwright.wording import suggest

_ENVIRONMENT_ONLY = (f"{PREFIX}SETTINGS", f"{PREFIX}DEBUG", f"{PREFIX}HOLD", "XDG_CONFIG_HOME")

_before_export: dict[str, str | None] = {}
"""What `export` replaced in this process's environment, so that the file reads the same afterwards."""


@dataclass(frozen=True)
class SettingsFile:
    """Of two lines for one name, the later counts."""

    path: Path | None = None
    settings: dict[str, Assignment] = field(default_factory=dict)
    """By the setting's name, in upper case and without the prefix."""
    variables: dict[str, Assignment] = field(default_factory=dict)
    """The other lines, such as a rig's password."""

    @classmethod
    def read(cls, path: Path | None, known: Collection[str]) -> Self:
        """`known` has the settings' names, in upper case and without the prefix."""
        file = cls(path)
        text = decode(read_bytes(path), str(path)) if path else ""
        # A variable holds bytes, and the locale may have no letter for them.
        text = os.fsdecode(text.encode())
        inherited = {name: old for name, old in (os.environ | _before_export).items() if old is not None}
        for each in read_assignments(text, str(path), inherited):
            name = each.name.upper()
            if name.startswith(PREFIX) and name.removeprefix(PREFIX) in known:
                file.settings[name.removeprefix(PREFIX)] = each
            elif each.value and (problem := _mistake(each.name, known)):
                raise ScenarioError(str(path), problem, each.line)
            else:
                file.variables[each.name] = each
        return file

    def export(self) -> None:
        """Put the variables into this process's environment, where that has no value of its own for them."""
        for name, each in self.variables.items():
            if each.extends or not os.environ.get(name):
                _before_export.setdefault(name, os.environ.get(name))
                os.environ[name] = each.value

    def outranked(self) -> Iterator[str]:
        """A warning for each variable that the environment gives another value."""
        for name, each in self.variables.items():
            if os.environ.get(name, each.value) != each.value:
                yield (
                    f"{self.path}:{each.line}: {name} has another value in the environment, which is used. "
                    f"Unset it there, or build on it with ${name}"
                )


def _mistake(name: str, known: Collection[str]) -> str | None:
    """Why a name that is no setting cannot be a variable for another program either."""
    upper = name.upper()
    if upper in _ENVIRONMENT_ONLY:
        return f"{name} works only in the environment. Set it there"
    if upper in known:
        return f"{name} is a setting without its prefix. Write {PREFIX}{upper}"
    if get_close_matches(upper[: len(PREFIX)], [PREFIX], cutoff=0.75) and (
        upper.startswith(PREFIX[:-1]) or _nearest(upper.partition("_")[2], known, 0.8)
    ):
        meant = _nearest(upper.partition("_")[2], known, 0.65)
        hint = (
            f"Did you mean '{PREFIX}{meant}'?" if meant else suggest(name, [PREFIX + each for each in known])
        )
        return f"no setting named {name}. {hint}"
    return None


def mistakes_in_environment(known: Collection[str]) -> Iterator[str]:
    """Warnings, since a variable there may be meant for another program."""
    # Under systemd, the environment is the unit's EnvironmentFile and little else.
    from_unit = os.environ.get("SYSTEMD_EXEC_PID") == str(os.getpid())
    for name in sorted(os.environ):
        bare = name.upper().removeprefix(PREFIX)
        if name.upper().startswith(PREFIX):
            if bare not in known and (meant := _nearest(bare, known, 0.8)):
                yield f"{name} is ignored, since no setting has that name. Did you mean '{PREFIX}{meant}'?"
        elif from_unit and bare in known and bare != "HOME" and PREFIX + bare not in os.environ:
            yield f"{name} is ignored, since it is a setting without its prefix. Write {PREFIX}{bare}"


def _nearest(name: str, known: Collection[str], cutoff: float) -> str | None:
    return next(iter(get_close_matches(name[:200], known, n=1, cutoff=cutoff)), None)
