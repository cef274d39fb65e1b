"""What a session's journal says. Nothing changes here before its record is on disk."""

import secrets
import threading
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import JsonValue

from faultwright.protocol.workflow import StepResult
from faultwright.records.events import Capture, Injection
from faultwright.system.clock import now
from faultwright_worker.lab.journal.file import Damaged, JournalFile, Record
from faultwright_worker.lab.step_errors import Blocked
from faultwright_worker.lab.step_order import PLAN_VERSION

VERSION = 1


@dataclass
class Intent:
    """The latest intent at one path, and what became of it."""

    path: str
    number: int
    at: datetime
    phase: int | None
    verb: str
    parameters: dict[str, Any]
    before: JsonValue = None
    shown: bool = False
    """The probe said "landed" even before the fault was applied."""
    boot: str | None = None
    undoes: str | None = None
    """The path of the fault that this takes back."""
    guessed: bool = False
    """Made up after a torn tail, which may have been this intent. Its `before` is unknown."""
    applied: datetime | None = None
    failures: int = 0
    done: Injection | None = None
    undone: bool = False
    taken_back: bool = False
    """The restore has run its `undo`."""


@dataclass(frozen=True, slots=True)
class Sample:
    number: int
    digest: str
    at: datetime
    partial: bool

    @classmethod
    def of(cls, capture: Capture) -> Self:
        return cls(capture.number, capture.digest, capture.at, capture.partial)


class Journal:
    def __init__(self, path: Path) -> None:
        """Raises `FileNotFoundError` or `Damaged` for a journal that is lost."""
        self._journal = JournalFile(path)
        self._writing = threading.RLock()
        self.token = ""
        self.equipment: list[str] = []
        self.referees: dict[str, str] = {}
        self.reading: dict[str, str] = {}
        """The names of the entities that were reading before the first fault, by address."""
        self.intents: dict[str, Intent] = {}
        self.samples: list[Sample] = []
        self.last_capture: Capture | None = None
        self.notes: dict[str, JsonValue] = {}
        self.memos: dict[str, Any] = {}
        """What steps have worked out, for their retries and for later steps."""
        self.expected: str | None = "open"
        """The path of the step that comes next."""
        self.unsent: list[str] = []
        self.resumes = 0
        self.restoring = False
        self.shortened = False
        """A step was found missing from the end, so the faults on the substrate are not all known."""
        self._suspect = False
        self._numbers: dict[str, int] = {}
        self._steps: dict[str, int] = {}
        for offset, record in self._journal.read():
            self._take(offset, record)
        if not self.token:
            raise Damaged("its first record is missing")

    @classmethod
    def create(cls, path: Path, equipment: list[str], referees: dict[str, str]) -> Self:
        first = {"kind": "open", "version": VERSION, "plan": PLAN_VERSION, "token": secrets.token_hex(16)}
        JournalFile(path).create({**first, "equipment": equipment, "referees": referees})
        return cls(path)

    def unchanged(self) -> bool:
        with self._writing:
            return self._journal.unchanged()

    @property
    def suspect(self) -> bool:
        """The tail was torn since the last finished step, so an intent may be missing."""
        return self._suspect or self._journal.torn

    def write(self, kind: str, **fields: Any) -> None:
        """A tier may keep a note from a thread of its own."""
        with self._writing:
            if self._journal.torn and kind != "torn":
                self.write("torn")
            record = {"kind": kind, **fields}
            self._take(self._journal.append(record), record)

    def intend(self, path: str, **fields: Any) -> Intent:
        # A void intent keeps its number, or an earlier decision would answer for the next one too.
        number = self._numbers.get(path, 0) + 1
        self.write("intent", path=path, number=number, at=now().isoformat(), **fields)
        return self.intents[path]

    def finish(self, path: str, result: StepResult) -> None:
        self.write("step", path=path, result=result.model_dump(mode="json", exclude_defaults=True))

    def has(self, path: str) -> bool:
        return path in self._steps

    def result(self, path: str) -> StepResult:
        return StepResult(**self._journal.at(self._steps[path])["result"])

    def last_result(self) -> StepResult | None:
        return self.result(next(reversed(self._steps))) if self._steps else None

    def standing(self) -> list[Intent]:
        """The faults that are, or may be, on the substrate, oldest first."""
        return [each for each in self.intents.values() if not (each.undone or each.undoes)]

    def _take(self, offset: int, record: Record) -> None:
        fields = dict(record)
        match fields.pop("kind"):
            case "open":
                for what, theirs, ours in (
                    ("journal", record["version"], VERSION),
                    ("plan", record["plan"], PLAN_VERSION),
                ):
                    if theirs > ours:
                        raise Blocked(
                            f"the run's {what} has version {theirs}, and this worker reads up to {ours}. "
                            "Upgrade the worker"
                        )
                self.token, self.equipment = record["token"], record["equipment"]
                self.referees = record["referees"]
            case "inspected":
                self.reading = record["reading"]
            case "intent":
                earlier = self.intents.get(record["path"])
                fields["at"] = datetime.fromisoformat(record["at"])
                self.intents[record["path"]] = Intent(**fields, failures=earlier.failures if earlier else 0)
                self._numbers[record["path"]] = record["number"]
                self._suspect = False
            case "applied":
                self.intents[record["path"]].applied = datetime.fromisoformat(record["at"])
            case "failed":
                self.intents[record["path"]].failures += 1
            case "void":
                del self.intents[record["path"]]
            case "done":
                intent = self.intents[record["path"]]
                intent.done = Injection(**record["injection"])
                if intent.undoes:
                    self.intents[intent.undoes].undone = True
            case "undone":
                for path in record["paths"]:
                    self.intents[path].undone = True
            case "taken_back":
                self.intents[record["path"]].taken_back = True
            case "sample":
                self.last_capture = taken = Capture(**record["capture"])
                self.samples.append(Sample.of(taken))
            case "step":
                result = record["result"]
                self._steps[record["path"]] = offset
                self.expected = result.get("next", {}).get("path")
                self._suspect = False
                if result.get("upload"):
                    self.unsent += [
                        d for e in result.get("events", ()) for d in e.get("evidence", {}).values()
                    ]
            case "memo":
                self.memos[record["key"]] = record["value"]
            case "note":
                self.notes[record["key"]] = record["value"]
            case "unnote":
                del self.notes[record["key"]]
            case "resumed":
                self.resumes += 1
            case "torn":
                self._suspect = True
            case "shortened":
                self.shortened = True
            case "restoring":
                self.restoring = True


class Notes(MutableMapping[str, JsonValue]):
    """A tier's own memory, kept in the journal."""

    def __init__(self, ledger: Journal) -> None:
        self._ledger = ledger

    def __getitem__(self, key: str) -> JsonValue:
        return self._ledger.notes[key]

    def __setitem__(self, key: str, value: JsonValue) -> None:
        self._ledger.write("note", key=key, value=value)

    def __delitem__(self, key: str) -> None:
        if key not in self._ledger.notes:
            raise KeyError(key)
        self._ledger.write("unnote", key=key)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._ledger.notes))

    def __len__(self) -> int:
        return len(self._ledger.notes)
