"""A scenario that a command puts together from its flags, and the file that keeps it."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from faultwright.errors import FaultwrightError
from faultwright.plugins.authoring import quoted
from faultwright.scenario.bundle import OnDisk
from faultwright.syntax.fields import NATIVE_FORMAT, Plain
from faultwright.syntax.located_errors import FROM_FLAGS
from faultwright.syntax.plain_text import as_unicode, escaped

_WORD = re.compile(r"(?!(?i:true|false|yes|no|on|off|null)$)[A-Za-z][\w-]*", re.ASCII)
_PLAIN = re.compile(r"[-+]?\w[\w./-]*", re.ASCII)


@dataclass(frozen=True)
class Program:
    """A path that must keep a slash, or it would be sought on PATH. An installed one stays absolute."""

    path: Path


@dataclass(frozen=True)
class _Line:
    start: str
    value: object = None
    flag: str = ""


class Draft:
    """Its lines know the flags that they come from. Its paths are relative to wherever it is written."""

    def __init__(self) -> None:
        self._lines = [_Line(f"format: {NATIVE_FORMAT}")]

    def comment(self, words: str, depth: int = 0) -> None:
        self._lines.append(_Line(f"{'  ' * depth}# {escaped(words)}"))

    def verbatim(self, text: str = "") -> None:
        self._lines += map(_Line, text.split("\n"))

    def add(self, key: str, value: object = None, flag: str = "", depth: int = 0) -> None:
        """With no value, the key opens a block."""
        self._lines.append(_Line(f"{'  ' * depth}{_scalar(key)}:", value, flag))

    def add_each(self, key: str, values: Mapping[str, object], flag: str, depth: int = 0) -> None:
        """A block with a line for each key. Nothing, if there is none."""
        if values:
            self.add(key, None, flag, depth)
        for inner, value in values.items():
            self.add(inner, value, flag, depth + 1)

    def text(self, out: Path | None) -> str:
        return "".join(f"{_written(line, out)}\n" for line in self._lines)

    def unsaved(self) -> OnDisk:
        """The scenario as it would be in the working folder. Its errors name flags."""
        place = Path("from-flags.yaml")
        while os.path.lexists(place):  # It must not hide a file that it names.
            place = place.with_stem(f"{place.stem}_")
        lines = (_written(line, place) + (line.flag and f"  # {line.flag}") for line in self._lines)
        text = FROM_FLAGS + "".join(f"{line}\n" for line in lines)
        return OnDisk(place, text.encode())


def _written(line: _Line, out: Path | None) -> str:
    if line.value is None:
        return line.start
    try:
        return f"{line.start} {_flow(line.value, out)}"
    except FaultwrightError as error:
        raise FaultwrightError(f"{line.flag}: {error}") from None


def _flow(value: object, out: Path | None) -> str:
    match value:
        case Program(path):
            written = path_to_write(path, None if path.is_absolute() else out)
            return quoted(written if "/" in written else f"./{written}")
        case Path():
            return quoted(path_to_write(value, out))
        case str():
            return _scalar(value)
        case Mapping():
            return "{" + ", ".join(f"{_scalar(key)}: {_flow(each, out)}" for key, each in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(_flow(each, out) for each in value) + "]"
    return json.dumps(value)


def _scalar(text: str) -> str:
    if as_unicode(text) != text:
        raise FaultwrightError(f"{as_unicode(text)} holds bytes that are not UTF-8")
    return text if (_PLAIN if isinstance(text, Plain) else _WORD).fullmatch(text) else quoted(text)


def path_to_write(file: Path, out: Path | None) -> str:
    """The file's path relative to `out`. For standard output, whose place is unknown, it is as given."""
    whole = file.resolve() if file.name == ".." else file.parent.resolve() / file.name
    path = os.path.relpath(whole, out.resolve().parent) if out else str(file)
    if as_unicode(path) != path:
        raise FaultwrightError(f"{path}: a scenario cannot name a path that is not UTF-8. Rename it")
    return path


def refuse_existing(out: Path) -> None:
    if os.path.lexists(out):
        raise FaultwrightError(f"{out} exists, and is never overwritten. Remove it, or name another file")


def write_new(out: Path, text: str) -> None:
    refuse_existing(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    file = out.open("x", encoding="utf-8")
    try:
        with file:
            file.write(text)
    except OSError as error:
        out.unlink()  # The first part of a scenario could be a valid one, which tests less.
        raise FaultwrightError(f"{out} was not written: {error.strerror}") from error
