"""Prints lines. Each argument is one line: a line break in it is escaped, like every control character."""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import TextIO

from faultwright.errors import FaultwrightError, WithDetails
from faultwright.syntax.plain_text import escaped, unwrapped

_COLOURS = {
    **dict.fromkeys(["failed", "missed", "alarm"], "31"),
    "passed": "32",
    **dict.fromkeys(["incomplete", "known"], "33"),
    "differs": "35",
    **dict.fromkeys(["noticed", "declined"], "36"),
}


class Styled(str):
    """A line whose escape sequences are our own."""

    __slots__ = ()


def headline(outcome: str, rest: str, stream: TextIO) -> Styled:
    return Styled(f"{coloured(outcome.upper(), outcome, stream)}  {escaped(rest)}")


def coloured(text: str, tone: str, stream: TextIO) -> Styled:
    """`tone` is a run's outcome, or that of a section of a scorecard."""
    if stream.isatty() and not os.environ.get("NO_COLOR") and tone in _COLOURS:
        return Styled(f"\x1b[1;{_COLOURS[tone]}m{escaped(text)}\x1b[0m")
    return Styled(escaped(text))


def columns(stream: TextIO) -> int | None:
    """None for a log, whose lines are kept whole so that they can be searched."""
    from rich.console import Console

    return Console(file=stream).width if stream.isatty() else None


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
    out(*aligned(rows))


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    from rich.cells import cell_len

    cells = [[escaped(unwrapped(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        yield "  ".join(padded).rstrip(" ")
