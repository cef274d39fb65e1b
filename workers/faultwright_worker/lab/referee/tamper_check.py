"""Notices when files that a referee must only read have been changed."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path


def fingerprint(paths: Iterable[Path]) -> dict[str, str]:
    """Each path, and everything below it, with what it holds."""
    return {str(path): _content(path) for root in paths for path in _below(root)}


def first_change(before: Mapping[str, str], after: Mapping[str, str]) -> str | None:
    changed = sorted(path for path in {*before, *after} if before.get(path) != after.get(path))
    return changed[-1] if changed else None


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
