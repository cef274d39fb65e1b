"""What the referee printed, for the verdicts that a report shows. It is read from the run's evidence."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.records.events import Case
from faultwright.records.run import PhaseRecord, Run
from faultwright.reports.html import excerpts
from faultwright.reports.scorecard import overview
from faultwright.wording import clip

_MOST_FILES = 60
_MOST_COMMANDS = 2
_LONGEST = 1500


@dataclass(frozen=True)
class Printed:
    """The start of one command's output, and the end of its error output, where a traceback has its cause."""

    arm: str | None
    exit_code: int
    stdout: str
    stderr: str


def printed_by_referee(run: Run, evidence: Callable[[str, str], bytes]) -> dict[str, list[Printed]]:
    """By the digest of the file. One that is gone, or that holds no command's output, is left out."""
    found = {}
    for digest in islice(dict.fromkeys(_shown(run)), _MOST_FILES):
        try:
            stored = json.loads(evidence(run.id, digest))
            # A report lists its commands. The capture of a one-shot monitor is one command.
            outputs = stored.get("outputs", [stored])[:_MOST_COMMANDS]
            found[digest] = [
                Printed(each.get("arm"), int(each["exit_code"]), _start(each["stdout"]), _end(each["stderr"]))
                for each in outputs
            ]
        except Unavailable:
            break  # Each further file would be waited for too.
        except (
            FaultwrightError,
            OSError,
            ValueError,
            RecursionError,
            LookupError,
            TypeError,
            AttributeError,
        ):
            continue  # Any other referee's capture may hold anything.
    return found


def commands_in(printed: Mapping[str, Sequence[Printed]], files: Sequence[str]) -> list[Printed]:
    return [command for digest in files for command in printed.get(digest, ())]


def files_of_case(case: Case) -> list[str]:
    """Its report or, since a one-shot monitor that crashed has none, its arm's own last capture."""
    if case.report or not case.captures:
        return [case.report] if case.report else []
    last = case.captures[-1]
    return [each.digest for key, each in last.others.items() if key.endswith(f" as {case.arm}")] or [
        last.digest
    ]


def files_without_verdict(phase: PhaseRecord) -> list[str]:
    """Every arm's last capture, if the phase proved nothing."""
    return (
        list(phase.captures[-1].evidence().values())
        if phase.outcome == "incomplete" and phase.captures
        else []
    )


def files_of_failed_command(run: Run) -> list[str]:
    return [digest] if (digest := run.evidence.get("referee-output.json")) else []


def _shown(run: Run) -> Iterator[str]:
    """The most telling first."""
    yield from files_of_failed_command(run)
    for phase in sorted(excerpts.phases(run).shown, key=lambda phase: phase.outcome in ("passed", None)):
        yield from (each.report for each in excerpts.verdicts(phase))
        yield from files_without_verdict(phase)
    for section in overview(run.scorecard).sections if run.scorecard else ():
        for rows in section.parts.values():
            yield from (file for row in rows for said in row.example for file in files_of_case(said.case))


def _start(text: str) -> str:
    return clip(text.strip(), _LONGEST)


def _end(text: str) -> str:
    return _start(text[::-1])[::-1]
