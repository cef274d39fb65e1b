"""A run's own copy of its image."""

import hashlib
import os
import re
from pathlib import Path
from typing import BinaryIO

from faultwright.system import files
from faultwright_worker.lab.images import partial_files
from faultwright_worker.lab.images.transfer import Transfer

_CHUNK = 2**20
_EXTENSION = re.compile(r"(\.[0-9]?[A-Za-z][A-Za-z0-9_]{0,11}){1,3}\Z")


def file_name(sha256: str, original: str) -> str:
    """Flashers go by the extension, so that is kept if it is plain. The rest is a submitter's free text."""
    extension = _EXTENSION.search(original[-100:])
    return f"image-{sha256[:12]}{extension[0] if extension else ''}"


def holds(path: Path, sha256: str, transfer: Transfer) -> bool:
    try:
        with path.open("rb") as file:
            return _read(file, transfer) == sha256
    except FileNotFoundError:
        return False


def copy_verified(original: BinaryIO, path: Path, sha256: str, transfer: Transfer) -> str:
    """Returns the digest of what was read. Only if that is `sha256` does the copy appear at `path`.

    With a hard link, a flasher that patches its file would change the image under another rig's flasher.
    """
    staged = path.with_name(path.name + partial_files.SUFFIX)
    with partial_files.writing(staged, lambda: transfer.wait(0.1)), staged.open("wb") as copy:
        if (found := _read(original, transfer, copy)) == sha256:
            copy.flush()
            os.fsync(copy.fileno())
            staged.replace(path)
            os.fchmod(copy.fileno(), 0o444)
            files.sync_folder(path.parent)
    return found


def _read(file: BinaryIO, transfer: Transfer, copy: BinaryIO | None = None) -> str:
    digest = hashlib.sha256()
    while chunk := file.read(_CHUNK):
        transfer.check()
        digest.update(chunk)
        if copy:
            copy.write(chunk)
    return digest.hexdigest()
