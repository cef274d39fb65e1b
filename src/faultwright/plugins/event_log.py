"""The log that a substrate keeps of its own events, as `expect.log` sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from pydantic import JsonValue


@dataclass(frozen=True, kw_only=True)
class LogEntry:
    """A field is None if the entry lacks it. Such an entry can neither match it nor be ruled out by it."""

    address: str
    """Where a person finds the entry."""
    id: str | None = None
    """The kind of message, and not the entry's own number."""
    severity: str | None = None
    text: str | None = None
    time: str | None = None
    """As the substrate wrote it. It is only shown, since the substrate's clock may restart."""


@dataclass(frozen=True, kw_only=True)
class LogReading:
    cursor: JsonValue
    """The end of this reading. It is journaled in every phase, so it must be small."""
    entries: Sequence[LogEntry] = ()
    """Those that are certainly newer than the cursor that was given, oldest first."""
    gaps: Sequence[str] = ()
    """Each reason why a new entry may be missing from `entries`. With any, `none` cannot be proved."""


@runtime_checkable
class KeepsLog(Protocol):
    """A session whose substrate has an event log."""

    def read_log(self, cursor: JsonValue) -> LogReading:
        """The entries after `cursor`, which an earlier process may have been given. It changes nothing.

        With None, it gives only a cursor at the log's present end. Two readings in a row leave no entry out
        without a gap, and give none twice. Raise `Refusal` if the substrate does not answer.
        """
        ...
