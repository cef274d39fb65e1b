"""Tells a referee that crashed from one that logged an exception and went on.

Both print a traceback, and Python exits 1 after a crash, as a referee does that has found something.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from faultwright.plugins.referee import Arguments, Output, Report
from faultwright_worker.lab.processes.run import MAX_OUTPUT

_TRACEBACK = re.compile(r"Traceback \(most recent call last\):(?:\r?\n[ \t].*)*")


def may_have_crashed(output: Output) -> bool:
    return output.exit_code != 0 and bool(_TRACEBACK.search(output.stderr))


def crashed(
    commands: Sequence[Arguments], outputs: Sequence[Output], folder: Path, report: Report | None
) -> Output | None:
    """The first of a judgement's commands that is not known to have got past its tracebacks.

    A command that wrote a whole JSON document got past its own, and so did any other that printed the same
    ones and exited alike. Text could have been cut off anywhere, so it proves nothing. `folder` has the
    report files, and `report` is None if the profile could read none.
    """
    doubted = [pair for pair in zip(commands, outputs, strict=True) if may_have_crashed(pair[1])]
    survived = [
        _trace(output)
        for arguments, output in doubted
        if _is_whole(output.stdout) or any(map(_holds_whole, _files(arguments, folder, len(commands) == 1)))
    ]
    flagged = report is not None and any(not each.note for each in report.findings)
    for _, output in doubted:
        # Only a finding explains exit 1. Beside a clean report, that is the exit code of the crash.
        if report is None or _trace(output) not in survived or (output.exit_code == 1 and not flagged):
            return output
    return None


def _trace(output: Output) -> tuple[int, set[str]]:
    return output.exit_code, set(_TRACEBACK.findall(output.stderr))


def _files(arguments: Arguments, folder: Path, alone: bool) -> list[Path]:
    """The report files that a command is known to have written."""
    files = filter(Path.is_file, folder.rglob("*"))
    return [file for file in files if alone or any(str(word).endswith(str(file)) for word in arguments)]


def _holds_whole(file: Path) -> bool:
    return file.stat().st_size <= MAX_OUTPUT and _is_whole(file.read_text(encoding="utf-8", errors="replace"))


def _is_whole(text: str) -> bool:
    try:
        return isinstance(json.loads(text.lstrip("\ufeff")), dict | list)
    except (ValueError, RecursionError):
        return False
