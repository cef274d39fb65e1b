"""Prints the output of rigs' commands. A progress line is redrawn on a terminal, and thinned out in a log."""

import re
import sys
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TextIO

from faultwright.errors import Unavailable
from faultwright.protocol.output import OutputPiece, OutputService, pages
from faultwright.syntax.plain_text import escaped
from faultwright.system.clock import Clock
from faultwright_cli.output import terminal

PROGRESS_EVERY = 2
"""Seconds. A log gets one drawing of a progress line in this time, and waits this long for a line to end."""
_ERASE = "\r\x1b[K"


def show(service: OutputService, run: str, *, follow: bool, as_json: bool) -> None:
    clock, said, printed = Clock(), None, False
    printer = Printer(sys.stdout, terminal.columns(sys.stdout), clock)

    def say(words: str | None) -> None:
        nonlocal said
        if words and words != said:
            printer.erase()
            terminal.err(words)
        said = words

    def away(error: Unavailable) -> None:
        say(f"{error}. Waiting for it")

    try:
        for page in pages(service, run, clock, follow=follow, away=away):
            if as_json:
                terminal.out(*(piece.model_dump_json(ensure_ascii=True) for piece in page.pieces))
            else:
                printer.add(page.pieces)
            printed = printed or bool(page.pieces)
            say(page.waiting_for and f"waiting for {page.waiting_for}")
    finally:
        printer.close()
    if not printed:
        say(f"run {run} has no output of a rig's commands{'' if page.ended else ' yet'}")


@dataclass
class _Line:
    """What one stream of a command has on the line that it is writing."""

    piece: OutputPiece
    text: str = ""
    returned: bool = False
    """A carriage return came last, so the next text replaces `text`."""
    since: float = 0
    """When `text` began to wait, by the reader's clock."""
    drawn_at: datetime | None = None
    was_printed: bool = False


class Printer:
    def __init__(self, stream: TextIO, columns: int | None, clock: Clock) -> None:
        """`columns` is None unless the stream is a terminal."""
        self._stream, self._columns, self._clock = stream, columns, clock
        self._lines: dict[tuple[int, str], _Line] = {}
        self._ready: list[str] = []
        self._headed: int | None = None
        self._has_drawn = False

    def add(self, pieces: list[OutputPiece]) -> None:
        """Call it also with none, so that a line which stays unfinished is shown."""
        for piece in pieces:
            if piece.kind in ("out", "err"):
                self._add_text(piece)
                continue
            for stream in ("out", "err"):
                if line := self._lines.pop((piece.number, stream), None):
                    self._print(line)
            if piece.kind == "began":
                self._head(piece)
            else:
                self._under_heading(piece, piece.text)
        for line in () if self._columns else self._lines.values():
            if self._clock.monotonic() - line.since >= PROGRESS_EVERY:
                self._print(line)
        self._flush()
        self._draw()

    def close(self) -> None:
        for line in self._lines.values():
            self._print(line)
        self._flush()

    def erase(self) -> None:
        if self._has_drawn:
            self._stream.write(_ERASE)
            self._has_drawn = False

    def _add_text(self, piece: OutputPiece) -> None:
        key = piece.number, piece.kind
        line = self._lines.pop(key, _Line(piece))
        self._lines[key], line.piece = line, piece  # The latest goes last.
        for part in filter(None, re.split(r"([\r\n])", piece.text)):
            if part == "\n":
                self._print(line, blank=not line.was_printed)
                line.returned, line.drawn_at, line.was_printed = False, None, False
            elif part == "\r":
                line.returned = True
                due = not line.drawn_at or piece.at - line.drawn_at >= timedelta(seconds=PROGRESS_EVERY)
                if due and line.text and not self._columns:
                    self._print(line)
            else:
                line.since = line.since if line.text else self._clock.monotonic()
                line.text, line.returned = part if line.returned else line.text + part, False

    def _print(self, line: _Line, *, blank: bool = False) -> None:
        if line.text or blank:
            self._under_heading(line.piece, f"{line.piece.kind}| {line.text}")
            line.text, line.drawn_at, line.was_printed = "", line.piece.at, True

    def _under_heading(self, piece: OutputPiece, text: str) -> None:
        """Commands that run side by side take turns, each under its heading."""
        if self._headed != piece.number:
            self._head(piece)
        self._ready.append(f"  {text}")

    def _head(self, piece: OutputPiece) -> None:
        detail = (piece.text and f", {piece.text}") if piece.kind == "began" else ", continued"
        self._ready.append(f"{piece.at:%Y-%m-%dT%H:%M:%S}Z {piece.step}: {piece.command}{detail}")
        self._headed = piece.number

    def _flush(self) -> None:
        self.erase()
        terminal.write(self._stream, *self._ready)
        self._ready.clear()

    def _draw(self) -> None:
        """The end of the latest unfinished line, cut to one row so that it can be erased."""
        from rich.cells import cell_len

        line = next((each for each in reversed(self._lines.values()) if each.text), None)
        if self._columns and line:
            label = f"  {line.piece.kind}| "
            text = escaped(line.text[-self._columns :]).expandtabs()
            while text and cell_len(label + text) >= self._columns:
                text = text[1:]
            self._stream.write(label + text)
            self._stream.flush()
            self._has_drawn = True
