"""Reads a user's file as text, in any Unicode encoding and with any line ends."""

import json
import os
import select
import stat
from pathlib import Path

from faultwright.errors import FaultwrightError

MAX_BYTES = 1 << 20
_WRITER_WAIT_MS = 2000


class ScenarioError(FaultwrightError):
    """A problem in a user's file, with its place. Lines and columns count from 1."""

    def __init__(self, file: str, problem: str, line: int | None = None, column: int | None = None) -> None:
        self.file, self.problem, self.line, self.column = file, problem, line, column
        place = "".join(f":{part}" for part in (line, column) if part)
        super().__init__(f"{file}{place}: {problem}")


def read_bytes(path: Path, most: int = MAX_BYTES) -> bytes:
    """A pipe is read too, if something writes to it."""
    try:
        found = path.stat()
        if stat.S_ISDIR(found.st_mode):
            raise ScenarioError(str(path), "this is a folder, and a file is needed")
        data = b"" if found.st_size > most else _first_bytes(path, most + 1)
    except OSError as error:
        raise ScenarioError(str(path), f"cannot be read: {error.strerror or error}") from error
    if max(len(data), found.st_size) > most:
        raise ScenarioError(str(path), f"the file is larger than the limit of {most >> 20} MiB")
    if stat.S_ISFIFO(found.st_mode) and not data:
        raise ScenarioError(str(path), "this is a pipe, and nothing was written to it")
    return data


def _first_bytes(path: Path, count: int) -> bytes:
    # An ordinary open of a pipe waits for ever for a writer.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        ready = select.poll()
        ready.register(file, select.POLLIN)
        ready.poll(_WRITER_WAIT_MS)
        os.set_blocking(file.fileno(), True)
        return file.read(count)


def decode(data: bytes, file: str) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark, and with any line ends."""
    if len(data) > MAX_BYTES:
        raise ScenarioError(file, f"the file is larger than the limit of {MAX_BYTES >> 20} MiB")
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        # `error.start` is an offset in `error.object`, not in `data`: utf-8-sig removes the byte order mark.
        before = _normalise(error.object[: error.start].decode(encoding, errors="replace"))
        byte, name = error.object[error.start], encoding.removesuffix("-sig").upper()
        raise ScenarioError(
            file,
            f"the byte 0x{byte:02x} is not valid {name}. Save the file as UTF-8",
            before.count("\n") + 1,
            len(before.rpartition("\n")[2]) + 1,
        ) from error
    return _normalise(text)


def _normalise(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
