"""Turns a stream that arrives in pieces into plain text with no secret, however the pieces are cut."""

import codecs
import re

from faultwright.syntax.plain_text import without_controls
from faultwright_worker.lab.processes.redaction import Redactor

_SEQUENCE = re.compile(rb"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,256}(?:\x07|\x1b\\)|\(B)")
"""Those that colour text, move the cursor or set a title. They go first, since they may split a secret."""
_BEGUN_SEQUENCE = re.compile(rb"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}|\][^\x07\x1b\n]{0,256}\x1b?|\()?\Z")
_LINE_END = re.compile(rb"[\r\n]")
_ELLIPSIS_AT_END = re.compile(r"(?:\.{1,3}|…|\\u2026)\Z".encode())


class StreamedText:
    def __init__(self, redact: Redactor) -> None:
        self._redact = redact
        self._begin()

    def _begin(self) -> None:
        self._held = self._sequence = b""
        self._before = b""
        """An ellipsis that has been shown. The redactor looks for the end of a secret after one."""
        self._inside_lost_line = False
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def feed(self, data: bytes) -> str:
        """The text that is safe to show by now. What may be the start of a secret waits for the rest."""
        if self._inside_lost_line:
            if not (end := _LINE_END.search(data)):
                return ""
            data, self._inside_lost_line = data[end.end() :], False
        data = self._sequence + data.replace(b"\0", b"")
        begun = _BEGUN_SEQUENCE.search(data)
        data, self._sequence = (data[: begun.start()], begun[0]) if begun else (data, b"")
        self._held += _SEQUENCE.sub(b"", data)
        settled = self._redact.settled(self._before + self._held) - len(self._before)
        return self._take(max(settled, 0))

    def skip(self) -> None:
        """Some bytes were left out. The lines on both sides of them may hold part of a secret, and go too."""
        self._begin()
        self._inside_lost_line = True

    def end(self, *, cut: bool) -> str:
        """`cut` says that the program was killed, perhaps in the middle of a secret."""
        return self._take(len(self._held), cut=cut, final=True)

    def _take(self, size: int, *, cut: bool = False, final: bool = False) -> str:
        data, self._held = self._before + self._held[:size], self._held[size:]
        masked = self._redact.data(data, cut=cut, each_line=True).removeprefix(self._before)
        self._before = ellipsis[0] if (ellipsis := _ELLIPSIS_AT_END.search(data[-6:])) else b""
        # A program that redraws its line with backspaces is shown as one that uses a carriage return.
        text = self._decoder.decode(masked, final)
        return "\r".join(map(without_controls, re.split("\r|\b+", text)))
