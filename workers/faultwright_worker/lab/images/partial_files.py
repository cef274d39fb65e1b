"""A file that is still being written is its own lock, so one whose writer was killed can be told apart."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from faultwright.system import files

SUFFIX = ".partial"


@contextmanager
def writing(path: Path, wait: Callable[[], None]) -> Iterator[None]:
    """Calls `wait` while another has the file. The file is deleted at the end, unless it was renamed."""
    while (descriptor := _lock(path)) is None:
        wait()
    try:
        yield
    finally:
        _release(path, descriptor)


def delete_abandoned(folder: Path) -> None:
    for path in folder.glob(f"*{SUFFIX}"):
        if (descriptor := _lock(path)) is not None:
            _release(path, descriptor)


def _lock(path: Path) -> int | None:
    descriptor = files.try_lock(path)
    if descriptor is None or _is_at(path, descriptor):
        return descriptor
    os.close(descriptor)  # Its last holder renamed or deleted the file after we had opened it.
    return None


def _release(path: Path, descriptor: int) -> None:
    try:
        if _is_at(path, descriptor):
            path.unlink(missing_ok=True)
    finally:
        os.close(descriptor)


def _is_at(path: Path, descriptor: int) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    return False
