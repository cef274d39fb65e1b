"""Tells a referee that crashed from one that logged an exception and went on.

Both print a traceback, and Python exits 1 after a crash, as a referee does that has found something.
"""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from faultwright.plugins.referee import Arguments, Output, Report
from faultwright_worker.lab.processes.run import MAX_OUTPUT

_TRACEBACK = re.compile(r"Traceback \(most recent call last\):(?:\r?\n[ \t].*)*")
_STACK_TRACE = re.compile(
    r"^goroutine \d+ \[running\]:"  # Go, which then exits 2
    r"|^[ \t]{1,8}at .{1,500}:\d+\)?\r?$"  # Java and Node.js
    r"|^.{1,500}:\d+:in [`']",  # Ruby
    re.MULTILINE,
)
_SCRIPT_ERROR = re.compile(
    r" at .{1,500} line \d+\.\r?$"  # Perl, whose exit code is then whatever errno was
    r"|^[^\s:]{1,500}: (?:line )?\d+: ",  # A shell
    re.MULTILINE,
)
"""A mere warning looks the same, so these count only where there is no output."""
_STDERR_SEARCHED = 20_000


def has_traceback(output: Output) -> bool:
    return bool(_TRACEBACK.search(output.stderr))


def tracebacks_before_exit_1(outputs: Iterable[Output]) -> frozenset[str]:
    return frozenset(each for output in outputs if output.exit_code == 1 for each in _trace(output)[1])


def crashed(
    commands: Sequence[Arguments], outputs: Sequence[Output], folder: Path, report: Report | None
) -> Output | None:
    """The first of a judgement's commands that is not known to have got past its tracebacks.

    A command got past its own if it wrote a whole JSON document, or wrote anything and exited 0. So did any
    other that printed the same ones and exited alike. Text could have been cut off anywhere, so it is never
    whole. `folder` has the report files, and `report` is None if the profile could read none.
    """
    doubted, survived = [], []
    for arguments, output in zip(commands, outputs, strict=True):
        if has_traceback(output):
            written = [output.stdout, *map(_text_of, _files(arguments, folder, len(commands) == 1))]
            doubted.append(output)
            if any(map(_is_whole if output.exit_code else str.strip, written)):
                survived.append(_trace(output))
    flagged = report is not None and any(not each.note for each in report.findings)
    for output in doubted:
        # Only a finding explains exit 1. Beside a clean report, that is the exit code of the crash.
        if report is None or _trace(output) not in survived or (output.exit_code == 1 and not flagged):
            return output
    return None


def sign_of_crash(output: Output) -> str | None:
    """A monitor's exit code is its verdict, so a traceback beside an alarm may be all that it means."""
    if not output.exit_code or (output.exit_code != 1 and _is_whole(output.stdout)):
        return None
    if _TRACEBACK.search(output.stderr) or _TRACEBACK.search(output.stdout):
        return "a Python traceback"
    ending = output.stderr[-_STDERR_SEARCHED:]
    if _STACK_TRACE.search(ending):
        return "a stack trace"
    return "an error in its script" if _SCRIPT_ERROR.search(ending) and not output.stdout.strip() else None


def _trace(output: Output) -> tuple[int, set[str]]:
    return output.exit_code, set(_TRACEBACK.findall(output.stderr))


def _files(arguments: Arguments, folder: Path, alone: bool) -> list[Path]:
    """The report files that a command is known to have written."""
    files = filter(Path.is_file, folder.rglob("*"))
    return [file for file in files if alone or any(str(word).endswith(str(file)) for word in arguments)]


def _text_of(file: Path) -> str:
    with file.open(encoding="utf-8", errors="replace") as text:
        return text.read(MAX_OUTPUT)


def _is_whole(text: str) -> bool:
    try:
        return isinstance(json.loads(text.lstrip("\ufeff")), dict | list)
    except (ValueError, RecursionError):
        return False
