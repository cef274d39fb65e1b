"""Read entity-manager configs the way `bmc-sensor-audit` does, to learn which sensors they declare."""

import codecs
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from faultwright.vertical import Refusal

_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_CHANNEL = re.compile(r"Name(\d{1,9}|(?i:humidity|pressure))?")
_UNDECODED = re.compile("[\udc80-\udcff]")
_SIDES = {"greater than": "upper", "less than": "lower"}
_LEVELS = {
    "non[ -]?recoverable": "fatal",
    "(hard|soft) ?shutdown": "shutdown",
    "non[ -]?critical": "warning",
    "critical": "critical",
    "warning": "warning",
}


@dataclass(frozen=True)
class Limit:
    side: str
    level: str | None
    value: float


@dataclass(frozen=True)
class Declared:
    """One channel or rail of a config's entry. It need not be a sensor: it may be an EEPROM, for example."""

    name: str
    """What the referee looks for on the BMC."""
    rail: str | None
    type: str
    disabled: bool
    limits: tuple[Limit, ...] = ()
    label: str = ""
    """The rail's label, even where the rail has a name of its own."""

    @property
    def subject(self) -> str:
        """What the referee's findings call it."""
        return f"{self.name}:{self.rail}" if self.rail else self.name


def read_board(configs: Sequence[Path]) -> list[Declared]:
    """All that the configs declare, in the referee's order. Refuses a config that the referee cannot use."""
    return [each for config in configs for file in _files(config) for each in _declared_in(file)]


def declared_names(configs: Sequence[Path], declarations: Sequence[Path] = ()) -> frozenset[str]:
    """Each sensor as the referee's findings name it."""
    names = {each.subject for each in read_board(configs)}.union(*map(_names_in_declaration, declarations))
    if not names:
        where = ", ".join(map(str, configs)) or "config"
        raise Refusal(
            f"{where}: no sensor is declared. A board file lists them under 'Exposes', each with a 'Name'"
        )
    return frozenset(names)


def _names_in_declaration(file: Path) -> list[str]:
    document = _parsed(file, _text(file))
    sensors = document.get("sensors") if isinstance(document, dict) else None
    if not (sensors and isinstance(sensors, list)):
        raise Refusal(f"{file}: a declaration is a JSON object with a list of 'sensors'")
    if not document.get("reviewed"):
        raise Refusal(f"{file}: has no 'reviewed' marker, without which bmc-sensor-audit refuses it")
    names = [each.get("name") if isinstance(each, dict) else None for each in sensors]
    if not all(name and isinstance(name, str) for name in names):
        raise Refusal(f"{file}: each of its 'sensors' needs a 'name'")
    return list(map(str, names))


def _files(config: Path) -> list[Path]:
    try:
        return sorted(config.rglob("*.json")) if config.is_dir() else [config]
    except OSError as error:
        raise Refusal(f"{config}: cannot be read: {error.strerror}") from error


def _declared_in(file: Path) -> Iterator[Declared]:
    text = _text(file)
    document = _parsed(file, text)
    for record in document if isinstance(document, list) else [document]:
        if not isinstance(record, dict):
            raise Refusal(f"{file}: a board file holds one JSON object, or a list of objects")
        entries = record.get("Exposes")
        for entry in entries if isinstance(entries, list) else ():
            for declared in _entry(file, entry) if isinstance(entry, dict) else ():
                # The referee replaces bytes that are not UTF-8. That matters only in a name.
                if _UNDECODED.search(name := declared.subject):
                    shown = _UNDECODED.sub("?", name)
                    place = _place(file, text, max(text.find(name.partition(":")[0]), 0))
                    raise Refusal(f"{place}: the name {shown!r} is not UTF-8. Save the file as UTF-8")
                yield declared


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


def _channels(entry: dict[str, Any]) -> list[tuple[float, str]]:
    """Each channel's number and name: `Name` is 1, `Name1` is 2. `NameHumidity` and the like come last."""
    ranked = []
    for key, name in entry.items():
        if (match := _CHANNEL.fullmatch(key)) and isinstance(name, str) and name:
            suffix = match[1] or "0"
            ranked.append((int(suffix) + 1 if suffix.isdecimal() else math.inf, name))
    return sorted(ranked)


def _entry(file: Path, entry: dict[str, Any]) -> list[Declared]:
    """The entry's channels or its rails. With several channels and rails, only the first channel counts."""
    channels = _channels(entry)
    if not channels:
        return []
    first = channels[0][1]
    for key in ("Labels", "Thresholds"):
        if entry.get(key) and isinstance(entry[key], int | float):
            raise Refusal(f"{file}: {key!r} of {first!r} must be a list")
    if entry.get("Type") and not isinstance(entry["Type"], str):
        raise Refusal(f"{file}: 'Type' of {first!r} must be text")
    part = Declared(first, None, entry.get("Type") or "", str(entry.get("Status")).lower() == "disabled")
    thresholds = [each for each in entry.get("Thresholds") or () if _has_value(each)]
    shared = [each for each in thresholds if each.get("Label") is None]
    labelled = [each for each in thresholds if each.get("Label") is not None]
    rails = [str(label) for label in entry.get("Labels") or () if isinstance(label, str | int)]
    rails += [str(each["Label"]) for each in labelled]
    if len(channels) == 1 and rails:
        return [
            _rail(entry, part, rail, [*(each for each in labelled if str(each["Label"]) == rail), *shared])
            for rail in dict.fromkeys(rails)
        ]
    if len(channels) == 1 or rails:
        return [replace(part, limits=_limits(shared))]
    return [
        replace(part, name=name, limits=_limits([each for each in shared if _applies_to(each, number)]))
        for number, name in channels
    ]


def _has_value(threshold: Any) -> bool:
    try:
        float(threshold["Value"])
    except (TypeError, KeyError, ValueError, OverflowError):
        return False
    return True


def _applies_to(threshold: dict[str, Any], channel: float) -> bool:
    return not isinstance(threshold.get("Index"), int) or threshold["Index"] == channel


def _limits(thresholds: Sequence[dict[str, Any]]) -> tuple[Limit, ...]:
    limits = []
    for each in thresholds:
        name, value = str(each.get("Name")).lower(), float(each["Value"])
        level = next((level for words, level in _LEVELS.items() if re.search(words, name)), None)
        if (side := _SIDES.get(str(each.get("Direction")))) and math.isfinite(value):
            limits.append(Limit(side, level, value))
    return tuple(limits)


def _rail(
    entry: dict[str, Any], part: Declared, label: str, thresholds: Sequence[dict[str, Any]]
) -> Declared:
    rail, own = replace(part, label=label, limits=_limits(thresholds)), entry.get(f"{label}_Name")
    return replace(rail, name=own) if own and isinstance(own, str) else replace(rail, rail=label)
