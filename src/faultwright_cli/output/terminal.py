"""Prints lines. Each argument is one line: a line break in it is escaped, like every control character."""

import os
import sys
from collections.abc import Sequence
from typing import TextIO

from faultwright.errors import FaultwrightError, WithDetails
from faultwright.syntax.plain_text import escaped, unwrapped

_COLOURS = {"passed": "32", "failed": "31", "incomplete": "33"}


class Styled(str):
    """A line whose escape sequences are our own."""

    __slots__ = ()


def headline(outcome: str, rest: str, stream: TextIO) -> Styled:
    word = escaped(outcome.upper())
    if stream.isatty() and not os.environ.get("NO_COLOR") and outcome in _COLOURS:
        word = f"\x1b[1;{_COLOURS[outcome]}m{word}\x1b[0m"
    return Styled(f"{word}  {escaped(rest)}")


def out(*lines: str) -> None:
    write(sys.stdout, *lines)


def err(*lines: str) -> None:
    write(sys.stderr, *lines)


def error(problem: FaultwrightError) -> None:
    first, *details = problem.lines if isinstance(problem, WithDetails) else [str(problem)]
    err(f"faultwright: {first}", *(f"  {line}" for line in details))


def write(stream: TextIO, *lines: str) -> None:
    stream.write("".join(f"{line if isinstance(line, Styled) else escaped(line)}\n" for line in lines))
    stream.flush()


def table(rows: Sequence[Sequence[str]]) -> None:
    from rich.cells import cell_len

    cells = [[escaped(unwrapped(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        out("  ".join(padded).rstrip(" "))
