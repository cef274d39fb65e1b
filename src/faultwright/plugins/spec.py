"""Reads what names a plug-in: `module`, `module:name`, `file.py`, `file.py:name` or `referee.toml`."""

import os
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Self


@dataclass(frozen=True)
class Spec:
    kind: Literal["module", "python_file", "toml_file"]
    place: str
    """The module's name or the file's path."""
    attribute: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        if text.lower().endswith(".toml"):
            return cls("toml_file", text)
        named = None if text.endswith(".py") else re.fullmatch(r"(.+):([^\W\d][\w.]*)", text)
        place, attribute = named.groups() if named else (text, None)
        return cls("python_file" if place.endswith(".py") else "module", place, attribute)


def relative_to(folder: Path, spec: str) -> str:
    """The spec that names, from anywhere, what `spec` named in `folder`."""
    return spec if Spec.parse(spec).kind == "module" else str(folder / spec)


def split_specs(listed: str) -> list[str]:
    """The specs in a list that is separated by commas or colons."""
    specs: list[str] = []
    for group in listed.split(","):
        for position, part in enumerate(filter(None, map(str.strip, group.split(os.pathsep)))):
            # In `module:name` the colon is no separator.
            if position and part.isidentifier() and not find_spec(part):
                specs[-1] += f":{part}"
            else:
                specs.append(part)
    return specs
