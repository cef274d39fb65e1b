"""Read entity-manager configs as far as `bmc-sensor-audit` does, to learn the names that they declare."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from faultwright.vertical import Refusal

_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_CHANNEL = re.compile(r"Name(\d{1,9}|(?i:humidity|pressure))?")
_UNDECODED = re.compile("[\udc80-\udcff]")


def declared_names(configs: Sequence[Path]) -> frozenset[str]:
    """Each sensor as the referee's findings name it. A config that it could not use is refused."""
    names = frozenset(name for config in configs for file in _files(config) for name in _names_in(file))
    if not names:
        where = ", ".join(map(str, configs)) or "config"
        raise Refusal(
            f"{where}: no sensor is declared. A board file lists them under 'Exposes', each with a 'Name'"
        )
    return names


def _files(config: Path) -> list[Path]:
    try:
        return sorted(config.rglob("*.json")) if config.is_dir() else [config]
    except OSError as error:
        raise Refusal(f"{config}: cannot be read: {error.strerror}") from error


def _names_in(file: Path) -> Iterator[str]:
    text = _text(file)
    document = _parsed(file, text)
    for record in document if isinstance(document, list) else [document]:
        if not isinstance(record, dict):
            raise Refusal(f"{file}: a board file holds one JSON object, or a list of objects")
        entries = record.get("Exposes")
        for entry in entries if isinstance(entries, list) else ():
            for name in _entry_names(file, entry) if isinstance(entry, dict) else ():
                # The referee replaces such bytes, which does no harm anywhere but in a name.
                if _UNDECODED.search(name):
                    shown = _UNDECODED.sub("?", name)
                    place = _place(file, text, max(text.find(name.partition(":")[0]), 0))
                    raise Refusal(f"{place}: the name {shown!r} is not UTF-8. Save the file as UTF-8")
                yield name


def _text(file: Path) -> str:
    try:
        if file.exists() and not file.is_file():
            raise Refusal(f"{file}: is not a regular file")
        data = file.read_bytes()
    except OSError as error:
        raise Refusal(f"{file}: cannot be read: {error.strerror}") from error
    if data.startswith(codecs.BOM_UTF8):
        raise Refusal(
            f"{file}:1:1: starts with a byte order mark, which bmc-sensor-audit cannot read. "
            "Save it as UTF-8 without one"
        )
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]:
        raise Refusal(
            f"{file}:1:1: is UTF-16 or UTF-32, which bmc-sensor-audit cannot read. Save it as UTF-8"
        )
    return re.sub(r"\r\n?", "\n", data.decode("utf-8", "surrogateescape"))


def _parsed(file: Path, text: str) -> Any:
    if not text.strip():
        raise Refusal(f"{file}: is empty")
    # Nothing past the last `*/` is a comment, and searching there would take quadratic time.
    end = text.rfind("*/") + 2
    try:
        return json.loads(_COMMENT.sub("", text[:end]) + text[end:])
    except json.JSONDecodeError as error:
        offset = error.pos
        for comment in _COMMENT.finditer(text, 0, end):
            if comment.start() <= offset:
                offset += len(comment[0])
        hint = ". Only /* */ comments are allowed" if text.startswith(("//", "#"), offset) else ""
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise Refusal(f"{_place(file, text, offset)}: not valid JSON: {cause}{hint}") from error
    except RecursionError as error:
        raise Refusal(f"{file}: not usable JSON: it is nested too deeply") from error
    except ValueError as error:
        raise Refusal(f"{file}: not usable JSON: a number has too many digits") from error


def _place(file: Path, text: str, offset: int) -> str:
    line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    return f"{file}:{line}:{column}"


def _channels(entry: dict[str, Any]) -> list[str]:
    """`Name`, then `Name1`, `Name2` and so on, then the channels that are named for a quantity."""
    ranked = []
    for key, name in entry.items():
        if (match := _CHANNEL.fullmatch(key)) and isinstance(name, str) and name:
            suffix = match[1] or "0"
            ranked.append((int(suffix) if suffix.isdecimal() else float("inf"), name))
    return [name for _, name in sorted(ranked)]


def _entry_names(file: Path, entry: dict[str, Any]) -> list[str]:
    """One name for each channel, or for each rail. With both, the referee counts the first channel alone."""
    channels = _channels(entry)
    if not channels:
        return []
    for key in ("Labels", "Thresholds"):
        if entry.get(key) and isinstance(entry[key], int | float):
            raise Refusal(f"{file}: {key!r} of {channels[0]!r} must be a list")
    if entry.get("Type") and not isinstance(entry["Type"], str):
        raise Refusal(f"{file}: 'Type' of {channels[0]!r} must be text")
    rails = [str(label) for label in entry.get("Labels") or () if isinstance(label, str | int)]
    rails += [str(each["Label"]) for each in entry.get("Thresholds") or () if _bounds_a_rail(each)]
    if not rails:
        return channels
    if len(channels) > 1:
        return channels[:1]
    return [_rail_name(entry, channels[0], rail) for rail in rails]


def _bounds_a_rail(threshold: Any) -> bool:
    try:
        float(threshold["Value"])
        return threshold["Label"] is not None
    except (TypeError, KeyError, ValueError, OverflowError):
        return False


def _rail_name(entry: dict[str, Any], part: str, rail: str) -> str:
    own = entry.get(f"{rail}_Name")
    if isinstance(own, str) and own:
        return own
    return f"{part}:{rail}" if rail else part
