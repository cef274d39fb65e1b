"""Reads the output of rigs' commands from a finished run's evidence."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial

from faultwright.protocol.output import OutputPiece
from faultwright.records.run import Run
from faultwright.syntax.plain_text import without_controls

_TRANSCRIPT = re.compile(r"(?:moved-\d+/)?commands/\d+\.log")
_COLLECTED = re.compile(r"(?:moved-\d+/)?collected/([^/]+)/([^/]+)/std(out|err)")
_ENTRY = re.compile(
    r"^(?P<at>\d{4}-\d\d-\d\dT[\d:.]+Z) (?P<step>\S*) \((?P<took>[^)]*)\): "
    r"(?P<command>its health command|the (?:restore|install) command|the probe of the image"
    r"|the (?:inject|probe|undo|mark) command of (?:'.*?'|\".*?\")) "
    r"(?P<ending>(?:exited|hung|was|could|printed)\b.*)\n(?P<lines>(?:  .*\n)*)",
    re.MULTILINE,
)
_LONGEST_COLLECTED = 64 << 10


def files_of(run: Run) -> list[str]:
    """Those of the rigs that it has left come first."""
    names = sorted(run.evidence, key=lambda name: (not name.startswith("moved-"), name))
    return [name for kind in (_TRANSCRIPT, _COLLECTED) for name in names if kind.fullmatch(name)]


def pieces(run: Run, name: str, data: bytes) -> Iterator[OutputPiece]:
    if collected := _COLLECTED.fullmatch(name):
        place, command, stream = collected.groups()
        at, what = run.finished_at or run.created_at, f"the collect command {command!r}"
        piece = partial(OutputPiece, at=at, number=0, step=place, command=what)
        yield piece(kind="began")
        if len(data) <= _LONGEST_COLLECTED and b"\0" not in data:
            yield piece(kind=stream, text=without_controls(data.decode(errors="replace")))
        yield piece(kind="ended", text=f"kept as the evidence {name}")
        return
    for number, entry in enumerate(_ENTRY.finditer(data.decode(errors="replace")), 1):
        at = datetime.fromisoformat(entry["at"])
        piece = partial(OutputPiece, at=at, number=number, step=entry["step"], command=entry["command"])
        yield piece(kind="began")
        for line in entry["lines"].split("\n")[:-1]:
            if line.startswith(("  out| ", "  err| ")):
                yield piece(kind=line[2:5], text=f"{line[7:]}\n")
            else:
                yield piece(kind="note", text=line.strip())
        yield piece(kind="ended", text=f"{entry['ending']} ({entry['took']})")
