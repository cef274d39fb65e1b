"""The content-addressed store of scenarios, captures and reports. A digest is a SHA-256, in hex."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol

from faultwright.errors import NotFound
from faultwright.system import files

DIGEST = re.compile(r"[0-9a-f]{64}")


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def checked(digest: str) -> str:
    if not DIGEST.fullmatch(digest):
        raise NotFound(f"{digest[:80]!r} is not a digest: 64 hexadecimal digits")
    return digest


def verified(digest: str, data: bytes) -> bytes:
    if digest_of(data) != digest:
        raise NotFound(f"the evidence {digest} was changed after it was stored")
    return data


class Store(Protocol):
    """`put` and `missing` mark evidence as used now, so that a concurrent `discard` spares it."""

    def put(self, data: bytes) -> str: ...
    def get(self, digest: str) -> bytes: ...
    def missing(self, digests: Sequence[str]) -> list[str]: ...
    def discard(self, digests: Sequence[str], unused_since: datetime) -> None: ...
    def where(self, digest: str) -> str: ...


@dataclass(frozen=True)
class Evidence:
    """A store in a folder."""

    root: Path

    def path(self, digest: str) -> Path:
        return self.root / "sha256" / checked(digest)[:2] / digest

    def put(self, data: bytes) -> str:
        digest = digest_of(data)
        try:
            self.get(digest)
            os.utime(self.path(digest))
        except (NotFound, FileNotFoundError):
            files.write(self.path(digest), data, 0o444)
        return digest

    def get(self, digest: str) -> bytes:
        try:
            return verified(digest, self.path(digest).read_bytes())
        except FileNotFoundError:
            raise NotFound(f"the evidence {digest} is not stored here") from None

    def missing(self, digests: Sequence[str]) -> list[str]:
        absent = []
        for digest in digests:
            try:
                os.utime(self.path(digest))
            except FileNotFoundError:
                absent.append(digest)
        return absent

    def discard(self, digests: Sequence[str], unused_since: datetime) -> None:
        for path in map(self.path, digests):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < unused_since.timestamp():
                    path.unlink()

    def digests(self) -> list[str]:
        return [path.name for path in self.root.glob("sha256/*/*") if DIGEST.fullmatch(path.name)]

    def where(self, digest: str) -> str:
        return str(self.path(digest))
