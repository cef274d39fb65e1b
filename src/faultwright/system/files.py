"""File locks, and writes that a power cut cannot leave half done."""

import fcntl
import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def write(path: Path, data: bytes, mode: int = 0o644) -> None:
    """Replace the file: it holds the old bytes or the new ones, and the new ones on return."""
    _place(path, data, mode, os.replace)


def read_or_create(path: Path, make: Callable[[], str]) -> str:
    """The text of a private file, which `make` fills if it is missing. Racing processes get one text."""
    if not path.exists():
        with suppress(FileExistsError):
            _place(path, make().encode() + b"\n", 0o600, os.link)
    return path.read_text(encoding="utf-8").strip()


def try_lock(path: Path) -> int | None:
    """A descriptor that holds the file's lock until it is closed, or None if the lock is taken."""
    make_folder(path.parent)
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_locked(path: Path) -> bool:
    """Whether a living process holds the file's lock. One that we may not look at counts as held."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return True
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return False
    return False


def wait_lock(path: Path, seconds: float) -> int | None:
    """Like `try_lock`, but it tries for `seconds`. Even `is_locked` holds the lock for an instant."""
    deadline = time.monotonic() + seconds
    while (descriptor := try_lock(path)) is None and time.monotonic() < deadline:
        time.sleep(0.02)
    return descriptor


def _place(path: Path, data: bytes, mode: int, move: Callable[[Path, Path], None]) -> None:
    make_folder(path.parent)
    staged = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with os.fdopen(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        move(staged, path)
    finally:
        staged.unlink(missing_ok=True)
    sync_folder(path.parent)
