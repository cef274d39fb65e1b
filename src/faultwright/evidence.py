"""The content-addressed store of scenarios, captures and reports. A digest is a SHA-256, in hex."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from faultwright import durable
from faultwright.errors import NotFound

DIGEST = re.compile(r"[0-9a-f]{64}")


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class Evidence:
    root: Path

    def path(self, digest: str) -> Path:
        if not DIGEST.fullmatch(digest):
            raise NotFound(f"{digest[:80]!r} is not a digest: 64 hexadecimal digits")
        return self.root / "sha256" / digest[:2] / digest

    def put(self, data: bytes) -> str:
        digest = digest_of(data)
        try:
            self.get(digest)
            # Its age is that of its last use, which keeps it from a clean-up that runs meanwhile.
            os.utime(self.path(digest))
        except (NotFound, FileNotFoundError):
            durable.write(self.path(digest), data, 0o444)
        return digest

    def get(self, digest: str) -> bytes:
        try:
            data = self.path(digest).read_bytes()
        except FileNotFoundError:
            raise NotFound(f"the evidence {digest} is not stored here") from None
        if digest_of(data) != digest:
            raise NotFound(f"the evidence {digest} was changed after it was stored")
        return data
