"""Reads the file to which a `Copier` appends one command's output, and redacts it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from faultwright.protocol.output import OutputPiece
from faultwright.syntax.fields import show_duration
from faultwright.syntax.plain_text import as_unicode
from faultwright.wording import clip
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import flooded, signalled
from faultwright_worker.lab.processes.streamed_text import StreamedText

_WITHHELD = "the rest is not shown: the worker was restarted without a secret that it may hold"
_SHORTEST_BINARY = 64


@dataclass(frozen=True)
class Heading:
    """A spool's first line, which the worker writes."""

    at: float
    step: str
    command: str
    rig: str
    secrets: list[str]
    """The digests of those that the command was given."""

    def line(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"


class SpoolReader:
    """The same bytes give the same pieces, so a restarted worker can read up to where the last one was."""

    def __init__(self, file: Path, redact: Redactor) -> None:
        """Raises `ValueError` or `TypeError` if the heading was not written whole."""
        self._file, self._redact = file, redact
        with file.open("rb") as spool:
            self.heading = Heading(**json.loads(spool.readline()))
        self.withheld = False
        """Set it before reading, if the redactor lacks one of the heading's secrets."""
        self._position, self._latest = 0, self.heading.at
        self._streams = {"out": StreamedText(redact), "err": StreamedText(redact)}
        self._binary: set[str] = set()
        self._report: str | None = None

    def read(self) -> Iterator[tuple[int, list[OutputPiece]]]:
        """The pieces of each new frame, with the position after it."""
        with self._file.open("rb") as spool:
            spool.seek(self._position)
            if not self._position:
                self._position = len(spool.readline())
                yield self._position, [self._piece("began", f"on rig {self.heading.rig}")]
            while frame := _frame(spool):
                kind, self._latest, data = frame
                self._position = spool.tell()
                yield self._position, list(self._pieces(kind, data))

    def end(self, otherwise: str) -> list[OutputPiece]:
        """`otherwise` is how the command ended, if the spool does not say."""
        cut = not (self._report or "").removeprefix("exited ").isdecimal()
        rest = [self._piece(kind, stream.end(cut=cut)) for kind, stream in self._streams.items()]
        rest += [self._piece("note", _WITHHELD)] if self.withheld else []
        ending = otherwise
        if self._report is not None:
            took = show_duration(round(max(self._latest - self.heading.at, 0), 2))
            ending = f"{_in_words(self._report)} ({took})"
        ended = self._piece("ended", clip(self._redact.text(ending), 1000))
        return [*(piece for piece in rest if piece.text), ended]

    def _pieces(self, kind: str, data: bytes) -> Iterator[OutputPiece]:
        if kind == "report":
            self._report = data.decode(errors="replace")
        elif self.withheld:
            return
        elif kind.endswith("-anew"):
            stream = kind.removesuffix("-anew")
            if rest := self._streams[stream].end(cut=True):
                yield self._piece(stream, rest)
            self._streams[stream] = StreamedText(self._redact)
        elif kind not in self._streams:
            self._streams[stream := kind.removesuffix("-gap")].skip()
            if stream not in self._binary:
                yield self._piece("note", f"{int(data):,} bytes of std{stream} left out")
        elif len(text := self._streams[kind].feed(data)) > _SHORTEST_BINARY and _is_binary(text):
            if kind not in self._binary:
                yield self._piece("note", f"binary data on std{kind} left out")
            self._binary.add(kind)
        elif text:
            yield self._piece(kind, text)

    def _piece(self, kind: str, text: str) -> OutputPiece:
        return OutputPiece(
            at=datetime.fromtimestamp(self._latest, UTC),
            number=int(self._file.stem),
            step=self.heading.step,
            command=as_unicode(self.heading.command),
            kind=kind,
            text=text,
        )


def _frame(spool: BinaryIO) -> tuple[str, float, bytes] | None:
    """None for one that has not been written whole."""
    try:
        kind, at, size = (line := spool.readline(100)).decode("ascii").split()
        data = spool.read(int(size))
        return (kind, float(at), data) if line.endswith(b"\n") and len(data) == int(size) else None
    except ValueError:
        return None


def _is_binary(text: str) -> bool:
    return text.count("\ufffd") > len(text) / 4


def _in_words(report: str) -> str:
    match report.partition(" "):
        case "exited", _, status if status.startswith("-"):
            return signalled(int(status))
        case "failed", " ", why:
            return f"could not be started: {why}"
        case "hung", "", "":
            return "hung, and was killed at its timeout"
        case "flooded", "", "":
            return f"{flooded()}, and was killed"
    return report
