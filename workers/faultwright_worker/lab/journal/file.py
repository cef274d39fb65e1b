"""The journal's file: one JSON record a line, behind its CRC-32, on disk before `append` returns."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from faultwright.system import files

Record = dict[str, Any]


class Damaged(Exception):
    """Something that was once on disk is not there any more."""


class JournalFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.torn = False
        """The last `read` ended in a broken record. The next `append` replaces it."""
        self._end = 0
        self._seen: tuple[int, int] | None = None

    def create(self, first: Record) -> None:
        files.write(self.path, _line(first), 0o600)

    def read(self) -> Iterator[tuple[int, Record]]:
        """Each record with its offset. A broken one anywhere but at the end raises `Damaged`."""
        self._end, self.torn = 0, False
        with self.path.open("rb") as file:
            for line in file:
                record = _record(line)
                if record is None:
                    self.torn = True
                elif self.torn:
                    raise Damaged(f"a record at byte {self._end} is broken")
                else:
                    yield self._end, record
                    self._end += len(line)
            self._seen = _identity(os.fstat(file.fileno()))

    def unchanged(self) -> bool:
        """Whether the file is still as we last read or wrote it."""
        try:
            return _identity(self.path.stat()) == self._seen
        except FileNotFoundError:
            return False

    def append(self, record: Record) -> int:
        line, offset = _line(record), self._end
        descriptor = os.open(self.path, os.O_WRONLY)
        try:
            written = 0
            while written < len(line):
                written += os.pwrite(descriptor, line[written:], offset + written)
            if self.torn:
                os.ftruncate(descriptor, offset + len(line))
            os.fsync(descriptor)
            self._seen = _identity(os.fstat(descriptor))
        except OSError:
            # A tail that we found torn stays: it is the only sign that a record may be missing.
            if not self.torn:
                with suppress(OSError):
                    os.ftruncate(descriptor, offset)
            raise
        finally:
            os.close(descriptor)
        self._end, self.torn = offset + len(line), False
        return offset

    def at(self, offset: int) -> Record:
        with self.path.open("rb") as file:
            file.seek(offset)
            if (record := _record(file.readline())) is None:
                raise Damaged(f"a record at byte {offset} is broken")
            return record


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_size


def _line(record: Record) -> bytes:
    body = json.dumps(record, separators=(",", ":")).encode()
    return b"%08x %s\n" % (zlib.crc32(body), body)


def _record(line: bytes) -> Record | None:
    body = line[9:-1]
    if not body or line != b"%08x %s\n" % (zlib.crc32(body), body):
        return None
    record: Record = json.loads(body)
    return record
