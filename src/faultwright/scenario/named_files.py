"""Holds the files that a scenario names to the limits on them, without reading any."""

import os
import unicodedata
from collections.abc import Collection, Iterator
from copy import copy
from pathlib import Path
from typing import Self

from faultwright.errors import Refusal
from faultwright.wording import clip, suggest

MAX_FILES = 5_000
MAX_FILE_BYTES = 32 << 20
MAX_TOTAL_BYTES = 256 << 20
"""A run holds all of its files in memory when it starts."""
MAX_REQUEST_BYTES = 32 << 20
"""Of a submission to a service, with all of its files."""


class NamedFiles:
    def __init__(self, scenario: Path | None = None) -> None:
        """The scenario counts as one of the files, and only once even if it is in a folder that it names."""
        self.for_request = False
        """Whether they must also fit into one request."""
        self.sources: dict[str, Path] = {}
        """By the normalised path, which is where a bundle puts the file."""
        self._scenario, self._bytes = str(scenario), 0

    def add(self, name: str, path: Path) -> Path:
        """`path` is the file or folder that is called `name`. Raises `Refusal` at the first limit."""
        try:
            for file in _files(path):
                spot = os.path.normpath(os.path.normpath(path) / file.relative_to(path))
                if spot not in self.sources and spot != self._scenario:
                    self._count(name, str(name / file.relative_to(path)), file)
                    self.sources[spot] = file
        except OSError as error:
            raise _unreadable(name, error) from error
        return path

    def copy(self) -> Self:
        other = copy(self)
        other.sources = dict(self.sources)
        return other

    def _count(self, name: str, shown: str, file: Path) -> None:
        size = file.stat().st_size
        self._bytes += size
        if len(self.sources) + 1 == MAX_FILES:
            raise Refusal(f"{name!r} brings more than the limit of {MAX_FILES:,} files. Name fewer")
        if size > MAX_FILE_BYTES:
            raise Refusal(f"{shown!r} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        if self.for_request and self._bytes > MAX_REQUEST_BYTES:
            limit = f"a service's limit of {MAX_REQUEST_BYTES >> 20} MiB in all"
            raise Refusal(f"with {name!r}, the files are larger than {limit}. Name fewer")
        if self._bytes > MAX_TOTAL_BYTES:
            limit = f"the limit of {MAX_TOTAL_BYTES >> 20} MiB in all"
            raise Refusal(f"with {name!r}, the files are larger than {limit}. Name fewer")
        if not os.access(file, os.R_OK):
            raise Refusal(f"{shown!r} cannot be read: Permission denied")


def find(folder: Path, name: str, where: str = "beside the scenario") -> Path:
    """The file or folder that a scenario in `folder` calls `name`. Raises `Refusal` if there is none."""
    path = folder / name
    try:
        if not path.exists():
            missing = next(each for each in (path, *path.parents) if each.parent.is_dir())
            hint = suggest_file(missing.name, [each.name for each in missing.parent.iterdir()])
            lacking = "" if missing == path else f"There is no folder {missing.name!r}. "
            raise Refusal(f"{name!r} does not exist{where and ' ' + where}. {lacking}{hint}")
        if path.is_dir() and not any(_files(path)):
            raise Refusal(f"the folder {name!r} holds no files")
        if not (path.is_file() or path.is_dir()):
            raise Refusal(f"{name!r} is not a regular file. Save its content to one")
    except (OSError, ValueError) as error:
        raise _unreadable(name, error) from error
    return path


def suggest_file(name: str, known: Collection[str]) -> str:
    """As `suggest`, and it says so if the name is spelt as on Windows or macOS."""
    if "\\" in name:
        return "Write / between folders, on every system."
    composed = unicodedata.normalize("NFC", name)
    if alike := next((each for each in known if unicodedata.normalize("NFC", each) == composed), None):
        return (
            f"The file is {alike!a}, and this name is {name!a}: the accents differ in form. Rename the file."
        )
    return suggest(name, known)


def _files(path: Path) -> Iterator[Path]:
    return iter([path]) if path.is_file() else (file for file in path.rglob("*") if file.is_file())


def _unreadable(name: str, error: Exception) -> Refusal:
    return Refusal(f"{clip(name, 200)!r} cannot be read: {error}")
