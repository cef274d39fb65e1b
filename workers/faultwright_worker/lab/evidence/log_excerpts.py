"""What is kept of the substrate's log entries: only so many, redacted, and cut to a length."""

from collections.abc import Callable

from faultwright.plugins.event_log import LogEntry, LogReading
from faultwright.records.event_types import LogRead
from faultwright.records.events import LogExcerpt, LogLine
from faultwright.records.wire import updated
from faultwright.wording import clip
from faultwright_worker.lab.processes.redaction import Redactor

KEPT, SHOWN = 1000, 20
"""Entries of one excerpt: in the evidence, and in its event."""
_LONGEST_FIELD = 1000


def extended(earlier: LogExcerpt, reading: LogReading, redact: Redactor) -> LogExcerpt:
    def safe(text: str) -> str:
        return clip(redact.text(text), _LONGEST_FIELD)

    def line(entry: LogEntry) -> LogLine:
        return LogLine(**{field: value and safe(value) for field, value in vars(entry).items()})

    return LogExcerpt(
        entries=[*earlier.entries, *map(line, reading.entries[: KEPT - len(earlier.entries)])],
        count=earlier.count + len(reading.entries),
        gaps=list(dict.fromkeys([*earlier.gaps, *map(safe, reading.gaps)]))[:SHOWN],
    )


def log_event(
    key: str, phase: int | None, seen: LogExcerpt, file: str, put: Callable[[bytes], str]
) -> LogRead:
    """The whole excerpt is stored as the evidence `file`, unless there is nothing in it."""
    evidence = {file: put(seen.model_dump_json(indent=1).encode())} if seen.count or seen.gaps else {}
    shown = updated(seen, entries=seen.entries[:SHOWN])
    return LogRead(key=key, message=seen.in_words(), phase=phase, log=shown, evidence=evidence)
