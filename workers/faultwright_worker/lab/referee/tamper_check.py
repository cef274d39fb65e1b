"""Notices when files that a referee must only read have been changed."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from faultwright_worker.lab.step_errors import Tampered


@dataclass(frozen=True)
class TamperCheck:
    paths: tuple[Path, ...]
    contents: Mapping[str, str]
    """What each path, and everything below it, is to hold: a file's digest, or a word such as `folder`."""
    complaint: Callable[[str], str]
    """The reason to end the run with, given the path that has changed."""

    @classmethod
    def of_configs(cls, paths: Iterable[Path], shown: Callable[[str], str] = str) -> Self:
        """`shown` makes a path into what the reason calls it."""
        return cls._as_they_are(
            paths, lambda path: f"the referee changed its config {shown(path)}, which it was only to read"
        )

    @classmethod
    def of_guarded(cls, paths: Iterable[Path]) -> Self:
        return cls._as_they_are(
            paths, lambda path: f"the guarded path {path} was changed while the referee ran"
        )

    @classmethod
    def _as_they_are(cls, paths: Iterable[Path], complaint: Callable[[str], str]) -> Self:
        paths = tuple(paths)
        return cls(paths, _contents(paths), complaint)

    def check(self) -> None:
        before, after = self.contents, _contents(self.paths)
        if changed := [path for path in {*before, *after} if before.get(path) != after.get(path)]:
            raise Tampered(self.complaint(max(changed)))


def _contents(paths: Iterable[Path]) -> dict[str, str]:
    return {str(path): _content(path) for root in paths for path in _below(root)}


def _below(root: Path) -> Iterator[Path]:
    yield root
    for folder, folders, files in os.walk(root):
        yield from (Path(folder, name) for name in (*folders, *files))


def _content(path: Path) -> str:
    try:
        if not path.is_file():
            return "folder" if path.is_dir() else "other" if path.exists() else "nothing"
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        return f"unreadable ({error.errno})"
