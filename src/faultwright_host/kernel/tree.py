"""A folder of files that is kept equal to a mapping, by writing only what has changed."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Folder:
    """It stays when it is empty. Any other folder goes with its last file."""


Entry = str | Link | Folder
Files = dict[str, Entry]


def attributes(folder: str, **values: Any) -> Files:
    """One file for each value, as in sysfs."""
    return {f"{folder}/{name}": f"{value}\n" for name, value in values.items()}


def unreadable(path: str) -> Files:
    """A link to itself is listed and cannot be opened, even by root."""
    return {path: Link(path.rpartition("/")[2])}


class Tree:
    def __init__(self, root: Path) -> None:
        """What an earlier process has left at `root` is deleted."""
        if root.exists():
            shutil.rmtree(root)
        root.mkdir(parents=True)
        self.root = root
        self._shown: Files = {}
        self._folders = {""}

    def show(self, files: Mapping[str, Entry]) -> None:
        changed = {path: entry for path, entry in files.items() if self._shown.get(path) != entry}
        replaced = [
            path
            for path, entry in changed.items()
            if path in self._shown and not (isinstance(entry, str) and isinstance(self._shown[path], str))
        ]
        for path in sorted([*(self._shown.keys() - files.keys()), *replaced], reverse=True):
            self._delete(path)
        for path, entry in changed.items():
            self._write(path, entry)

    def read(self, path: str) -> str | None:
        """None if it is missing or cannot be read."""
        try:
            file = os.open(f"{self.root}/{path}", os.O_RDONLY)
        except OSError:
            return None
        try:
            return os.read(file, 65536).decode().strip()
        finally:
            os.close(file)

    def number(self, path: str) -> int | None:
        text = self.read(path)
        return None if text is None else int(text)

    def row(self, path: str, name: str) -> list[str]:
        """The words that follow `name` on its line. Empty if there is no such line."""
        for line in (self.read(path) or "").splitlines():
            if name in (words := line.split()):
                return words[words.index(name) + 1 :]
        return []

    def lists(self, path: str) -> bool:
        return os.path.lexists(f"{self.root}/{path}")

    def opens(self, path: str) -> bool:
        return os.access(f"{self.root}/{path}", os.R_OK)

    def _write(self, path: str, entry: Entry) -> None:
        self._make_folder(path if isinstance(entry, Folder) else path.rpartition("/")[0])
        if isinstance(entry, Link):
            (self.root / path).symlink_to(entry.target)
        elif isinstance(entry, str):
            # Truncating first, or renaming, makes ext4 flush the file, which is many times slower.
            file = os.open(f"{self.root}/{path}", os.O_WRONLY | os.O_CREAT, 0o644)
            try:
                if (size := os.write(file, entry.encode())) < len(str(self._shown.get(path, ""))):
                    os.ftruncate(file, size)
            finally:
                os.close(file)
        self._shown[path] = entry

    def _make_folder(self, path: str) -> None:
        if path not in self._folders:
            self._make_folder(path.rpartition("/")[0])
            (self.root / path).mkdir()
            self._folders.add(path)

    def _delete(self, path: str) -> None:
        if not isinstance(self._shown.pop(path), Folder):
            (self.root / path).unlink()
            path = path.rpartition("/")[0]
        with suppress(OSError):  # The first folder that is not empty ends it.
            while path and path not in self._shown:
                (self.root / path).rmdir()
                self._folders.remove(path)
                path = path.rpartition("/")[0]
