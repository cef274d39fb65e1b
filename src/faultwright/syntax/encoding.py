"""Turns a file that a user wrote into text, whatever their editor did to it."""

import codecs
import stat
from pathlib import Path

from faultwright.errors import FaultwrightError

MAX_BYTES = 1 << 20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class ScenarioError(FaultwrightError):
    """A file is refused. Lines and columns count from 1."""

    def __init__(self, file: str, problem: str, line: int | None = None, column: int | None = None) -> None:
        self.file, self.problem, self.line, self.column = file, problem, line, column
        place = "".join(f":{part}" for part in (line, column) if part)
        super().__init__(f"{file}{place}: {problem}")


def read_bytes(path: Path, most: int = MAX_BYTES) -> bytes:
    try:
        if stat.S_ISDIR(path.stat().st_mode):
            raise ScenarioError(str(path), "this is a folder, and a file is needed")
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise ScenarioError(str(path), f"cannot be read: {error.strerror or error}") from error
    if len(data) > most:
        raise ScenarioError(str(path), f"the file is larger than the limit of {most >> 20} MiB")
    return data


def decode(data: bytes, file: str) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark, and with any line ends."""
    if len(data) > MAX_BYTES:
        raise ScenarioError(file, f"the file is larger than the limit of {MAX_BYTES >> 20} MiB")
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        before = _tidy(data[: error.start].decode(encoding, errors="replace"))
        raise ScenarioError(
            file,
            f"the byte 0x{data[error.start]:02x} is not valid {encoding.upper()}. Save the file as UTF-8",
            before.count("\n") + 1,
            len(before.rpartition("\n")[2]) + 1,
        ) from error
    return _tidy(text)


def _tidy(text: str) -> str:
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # With no mark, the zero bytes of the first character tell, since that character is ASCII.
    zeros = "".join("x" if byte else "0" for byte in data[:4])
    unmarked = {"x0x0": "utf-16-le", "0x0x": "utf-16-be", "x000": "utf-32-le", "000x": "utf-32-be"}
    return unmarked.get(zeros, "utf-8")
