"""Prints lines, with control characters escaped."""

import os
import re
import sys
from collections.abc import Sequence
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = {"passed": "32", "failed": "31", "incomplete": "33"}


class Styled(str):
    """A line whose escape sequences are our own."""

    __slots__ = ()


def escape_controls(text: str) -> str:
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def headline(outcome: str, rest: str, stream: TextIO) -> Styled:
    word = outcome.upper()
    if stream.isatty() and not os.environ.get("NO_COLOR") and outcome in _COLOURS:
        word = f"\x1b[1;{_COLOURS[outcome]}m{word}\x1b[0m"
    return Styled(f"{word}  {escape_controls(rest)}")


def out(text: str = "") -> None:
    write(sys.stdout, text)


def err(text: str = "") -> None:
    write(sys.stderr, text)


def write(stream: TextIO, text: str) -> None:
    stream.write((text if isinstance(text, Styled) else escape_controls(text)) + "\n")
    stream.flush()


def table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[" ".join(cell.split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        out("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
