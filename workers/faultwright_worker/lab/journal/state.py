"""What a run's journal says. Nothing changes here before its record is on disk."""

import secrets
import threading
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, TypeVar

from pydantic import JsonValue

from faultwright.protocol.workflow import StepResult
from faultwright.records.events import Capture, Injection
from faultwright_worker.lab.journal import records
from faultwright_worker.lab.journal.file import Damaged, Lines
from faultwright_worker.lab.journal.memos import Memo
from faultwright_worker.lab.journal.records import Intended, Opened, Record

T = TypeVar("T")


@dataclass
class Intent:
    """The latest intent at one path, and what became of it."""

    record: Intended
    applied: datetime | None = None
    failures: int = 0
    """Of this intent and the earlier ones at its path."""
    done: Injection | None = None
    undone: bool = False
    taken_back: bool = False
    """The restore has run its undo command."""

    @property
    def path(self) -> str:
        return self.record.path

    @property
    def question(self) -> str:
        """The key of any question about it. A later intent has another, so no decision answers for both."""
        return f"{self.path}#{self.record.number}"


@dataclass(frozen=True, slots=True)
class Sample:
    """What is kept in memory of a capture."""

    number: int
    digest: str
    at: datetime
    partial: bool

    @classmethod
    def of(cls, capture: Capture) -> Self:
        return cls(capture.number, capture.digest, capture.at, capture.partial)


class Journal:
    def __init__(self, lines: Lines) -> None:
        """Raises `FileNotFoundError` or `Damaged` for a journal that is lost."""
        self._lines = lines
        self._writing = threading.RLock()
        self.created_here = False
        """This object made the journal, so no earlier process can have touched the substrate."""
        self.reading: dict[str, str] = {}
        """The names of the entities that were reading before the first fault, by address."""
        self.intents: dict[str, Intent] = {}
        self.samples: list[Sample] = []
        self.last_capture: Capture | None = None
        self.notes: dict[str, JsonValue] = {}
        self.expected: str | None = "open"
        """The path of the step that comes next."""
        self.unsent: list[str] = []
        """The digests of evidence that the service may lack."""
        self.resumes = 0
        self.restoring = False
        self.steps_missing = False
        """A step was found missing from the end, so the faults on the substrate are not all known."""
        self._torn = False
        self._intent_numbers: dict[str, int] = {}
        self._step_offsets: dict[str, int] = {}
        self._stored_memos: dict[str, Any] = {}
        self._decoded_memos: dict[str, Any] = {}
        stored = ((offset, records.decode(line)) for offset, line in lines.read())
        _, first = next(stored, (0, None))
        if not isinstance(first, Opened):
            raise Damaged("its first record is missing")
        self.header = first
        for offset, record in stored:
            self._apply(offset, record)

    @classmethod
    def create(
        cls, lines: Lines, *, plan: int, layout: str | None, equipment: list[str], referees: dict[str, str]
    ) -> Self:
        header = Opened(
            version=records.VERSION,
            plan=plan,
            layout=layout,
            token=secrets.token_hex(16),
            equipment=equipment,
            referees=referees,
        )
        lines.create(header.encode())
        journal = cls(lines)
        journal.created_here = True
        return journal

    def unchanged(self) -> bool:
        """Whether nobody else has written to it."""
        with self._writing:
            return self._lines.unchanged()

    @property
    def may_lack_an_intent(self) -> bool:
        """A record was torn since the last intent or finished step."""
        return self._torn or self._lines.torn

    def write(self, record: Record) -> None:
        """Returns once the record is on disk. A tier may write a note from a thread of its own."""
        with self._writing:
            for each in [records.TailTorn(), record] if self._lines.torn else [record]:
                self._apply(self._lines.append(each.encode()), each)

    def next_intent_number(self, path: str) -> int:
        """A void intent keeps its number, or a decision about it would answer for the next one too."""
        return self._intent_numbers.get(path, 0) + 1

    def standing(self) -> list[Intent]:
        """The faults that are, or may be, on the substrate, oldest first."""
        return [each for each in self.intents.values() if not (each.undone or each.record.undoes)]

    def remember(self, memo: Memo[T], value: T) -> None:
        self.write(records.MemoKept(key=memo.key, value=memo.encode(value)))

    def recall(self, memo: Memo[T]) -> T | None:
        with self._writing:
            if memo.key in self._stored_memos:
                self._decoded_memos[memo.key] = memo.decode(self._stored_memos[memo.key])
                del self._stored_memos[memo.key]
            return self._decoded_memos.get(memo.key)

    def has_finished(self, step: str) -> bool:
        return step in self._step_offsets

    def result(self, step: str) -> StepResult:
        record = records.decode(self._lines.at(self._step_offsets[step]))
        assert isinstance(record, records.StepFinished)
        return record.result

    def last_result(self) -> StepResult | None:
        return self.result(next(reversed(self._step_offsets))) if self._step_offsets else None

    def _apply(self, offset: int, record: Record | None) -> None:
        match record:
            case records.Inspected():
                self.reading = record.reading
            case Intended():
                earlier = self.intents.get(record.path)
                self.intents[record.path] = Intent(record, failures=earlier.failures if earlier else 0)
                self._intent_numbers[record.path] = record.number
                self._torn = False
            case records.Applied():
                self.intents[record.path].applied = record.at
            case records.Failed():
                self.intents[record.path].failures += 1
            case records.Voided():
                del self.intents[record.path]
            case records.Landed():
                intent = self.intents[record.path]
                intent.done = record.injection
                if intent.record.undoes:
                    self.intents[intent.record.undoes].undone = True
            case records.Undone():
                for path in record.paths:
                    self.intents[path].undone = True
            case records.TakenBack():
                self.intents[record.path].taken_back = True
            case records.Captured():
                self.last_capture = record.capture
                self.samples.append(Sample.of(record.capture))
            case records.StepFinished(result=result):
                self._step_offsets[record.path] = offset
                self.expected = result.next.path if result.next else None
                self._torn = False
                if result.upload:
                    self.unsent += [digest for event in result.events for digest in event.evidence.values()]
            case records.MemoKept():
                self._stored_memos[record.key] = record.value
            case records.NoteSet():
                self.notes[record.key] = record.value
            case records.NoteDeleted():
                del self.notes[record.key]
            case records.Resumed():
                self.resumes += 1
            case records.TailTorn():
                self._torn = True
            case records.StepsMissing():
                self.steps_missing = True
            case records.Restoring():
                self.restoring = True


class Notes(MutableMapping[str, JsonValue]):
    """A session's `Context.notes`, kept in the journal."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def __getitem__(self, key: str) -> JsonValue:
        return self._journal.notes[key]

    def __setitem__(self, key: str, value: JsonValue) -> None:
        self._journal.write(records.NoteSet(key=key, value=value))

    def __delitem__(self, key: str) -> None:
        if key not in self._journal.notes:
            raise KeyError(key)
        self._journal.write(records.NoteDeleted(key=key))

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._journal.notes))

    def __len__(self) -> int:
        return len(self._journal.notes)
