"""The journal's file: one JSON record a line, behind its CRC-32, on disk before `append` returns."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from faultwright.system import files

Line = dict[str, Any]
"""One record, as JSON."""


class Damaged(Exception):
    """A record that was once on disk is broken or gone."""


class Lines(Protocol):
    """Where a journal's records are kept. An offset identifies one record."""

    torn: bool
    """The last `read` ended in a broken record. The next `append` replaces it."""

    def create(self, first: Line) -> None: ...
    def read(self) -> Iterator[tuple[int, Line]]: ...
    def unchanged(self) -> bool: ...
    def append(self, record: Line) -> int: ...
    def at(self, offset: int) -> Line: ...


class LinesInMemory:
    """For a substrate that dies with this process anyway, such as the gate's."""

    def __init__(self) -> None:
        self.torn = False
        self.records: list[Line] = []

    def create(self, first: Line) -> None:
        self.records = [first]

    def read(self) -> Iterator[tuple[int, Line]]:
        return enumerate(self.records)

    def unchanged(self) -> bool:
        return True

    def append(self, record: Line) -> int:
        self.records.append(record)
        self.torn = False
        return len(self.records) - 1

    def at(self, offset: int) -> Line:
        return self.records[offset]


class JournalFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.torn = False
        self._end = 0
        self._seen: tuple[int, int] | None = None

    def create(self, first: Line) -> None:
        files.write(self.path, _line(first), 0o600)

    def read(self) -> Iterator[tuple[int, Line]]:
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

    def append(self, record: Line) -> int:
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

    def at(self, offset: int) -> Line:
        with self.path.open("rb") as file:
            file.seek(offset)
            if (record := _record(file.readline())) is None:
                raise Damaged(f"a record at byte {offset} is broken")
            return record


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_size


def _line(record: Line) -> bytes:
    body = json.dumps(record, separators=(",", ":")).encode()
    return b"%08x %s\n" % (zlib.crc32(body), body)


def _record(line: bytes) -> Line | None:
    body = line[9:-1]
    if not body or line != b"%08x %s\n" % (zlib.crc32(body), body):
        return None
    record: Line = json.loads(body)
    return record
