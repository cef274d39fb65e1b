"""What a run's journal says. Nothing changes here before its record is on disk."""

import secrets
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, MutableMapping, Reversible, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from typing import Any, Self, TypeVar

from pydantic import JsonValue

from faultwright.plugins.builtin.host_actions import Inject
from faultwright.protocol.workflow import StepResult
from faultwright.records.events import Capture, Injection, OtherCapture, Unconfirmed
from faultwright_worker.lab.journal import records
from faultwright_worker.lab.journal.file import Damaged, Lines, LinesInMemory
from faultwright_worker.lab.journal.memos import Memo
from faultwright_worker.lab.journal.records import Install, Intended, Opened, Record
from faultwright_worker.lab.processes.command_status import Ending

T = TypeVar("T")


@dataclass
class Intent:
    """The latest intent at one path, and what became of it."""

    record: Intended
    resumes: int = 0
    """How often the run had been resumed when the intent was written."""
    pauses: int = 0
    """How many pauses had held it."""
    applied: datetime | None = None
    failures: int = 0
    """Of this intent and the earlier ones at its path."""
    ending: Ending | None = None
    rejected: str | None = None
    """The equipment's reason, if it reported that the fault has failed."""
    done: Injection | None = None
    landed_at: datetime | None = None
    watched: bool = False
    resumes_when_landed: int = 0
    recovered: bool = False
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
    late_by: float | None = None
    unconfirmed: Sequence[Unconfirmed] | None = None
    others: Mapping[str, OtherCapture] | None = None
    paused: bool = False

    @classmethod
    def of(cls, capture: Capture) -> Self:
        return cls(
            capture.number,
            capture.digest,
            capture.at,
            capture.partial,
            capture.late_by,
            capture.unconfirmed,
            capture.others or None,
            capture.paused,
        )

    def stored(self) -> Capture:
        """As much of the capture as a baseline needs."""
        others = dict(self.others or {})
        return Capture(
            number=self.number, digest=self.digest, at=self.at, partial=self.partial, others=others
        )

    def seen_by(self, key: str) -> Self:
        """The capture of the arms with this `capture_key`: their own if there is one, or else the first."""
        if not self.others:
            return self
        own = self.others.get(key, self)
        return replace(self, digest=own.digest, partial=own.partial, others=None)

    @property
    def whole_for_any_arm(self) -> bool:
        return not (self.partial and all(each.partial for each in (self.others or {}).values()))


def unconfirmed_in(samples: Sequence[Sample]) -> list[Unconfirmed]:
    """Each fault once, those that were gone first. Partial captures count only if there is no whole one."""
    any_whole, doubted = (
        any(each.whole_for_any_arm for each in samples),
        filter(attrgetter("unconfirmed"), samples),
    )
    found = [
        fault
        for each in doubted
        if each.whole_for_any_arm or not any_whole
        for fault in each.unconfirmed or ()
    ]
    distinct: dict[str, Unconfirmed] = {}
    for each in sorted(found, key=lambda fault: fault.read_back is None):
        distinct.setdefault(each.fault, each)
    return list(distinct.values())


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
        self.refusals: dict[str, str] = {}
        """Why each intent that is void was refused, by its path."""
        self.samples: list[Sample] = []
        self.last_capture: Capture | None = None
        self.notes: dict[str, JsonValue] = {}
        self.expected: str | None = "open"
        """The path of the step that comes next."""
        self.unsent: list[str] = []
        """The digests of evidence that the service may lack."""
        self.resumes = 0
        self.paused_since_action = False
        self.install: Install | None = None
        self.touched_by_install = False
        """An install has been seen to end, in whatever way, after it had started."""
        self.restoring = False
        self.steps_missing = False
        """A step was found missing from the end, so the faults on the substrate are not all known."""
        self.latest_time: datetime | None = None
        """Of those in its intents and captures."""
        self._standing: dict[str, Intent] = {}
        self._landed_on: dict[str, list[Intent]] = {}
        """By place, oldest first. The last of each list is standing."""
        self._on_entity: Counter[str] = Counter()
        self._with_targets = 0
        self._of_phase: dict[int | None, dict[str, Intent]] = {}
        self._torn = False
        self._intent_numbers: dict[str, int] = {}
        self._step_offsets: dict[str, int] = {}
        self._stored_memos: dict[str, Any] = {}
        self._decoded_memos: dict[str, Any] = {}
        stored = ((offset, records.decode(line)) for offset, line in lines.read())
        _, first = next(stored, (0, None))
        if not isinstance(first, Opened):
            raise Damaged("its first record is missing")
        self.header, self.anchor, self.pauses = first, first.clock, first.pauses
        for offset, record in stored:
            self._apply(offset, record)

    @classmethod
    def create(cls, lines: Lines, version: int = 1, **header: Any) -> Self:
        """`header` has the other fields of `Opened`, but for its token."""
        lines.create(Opened(version=version, token=secrets.token_hex(16), **header).encode())
        journal = cls(lines)
        journal.created_here = True
        return journal

    def unchanged(self) -> bool:
        """Whether nobody else has written to it."""
        with self._writing:
            return self._lines.unchanged()

    @property
    def may_lack_an_intent(self) -> bool:
        """A record was torn since the last intent or successful step, when it could have been an intent."""
        return self._torn or (self._lines.torn and self.expected is not None and not self.restoring)

    def write(self, record: Record) -> None:
        """Returns once the record is on disk. A tier may write a note from a thread of its own.

        A restore goes on without the disk, because all that it does is safe to repeat.
        """
        with self._writing:
            for each in [records.TailTorn(), record] if self._lines.torn else [record]:
                try:
                    offset = self._lines.append(each.encode())
                except OSError:
                    if not (self.restoring or isinstance(record, records.Restoring)):
                        raise
                    offset = -1
                self._apply(offset, each)

    def detach(self) -> Self:
        """For a journal whose file is lost. What it knows can still guide a restore."""
        self._lines = LinesInMemory()
        return self

    def next_intent_number(self, path: str) -> int:
        """A void intent keeps its number, or a decision about it would answer for the next one too."""
        return self._intent_numbers.get(path, 0) + 1

    @property
    def install_is_open(self) -> bool:
        """An install may have begun, and the rig has not been seen ready since."""
        return bool(self.install and not self.install.ready)

    def next_install_number(self) -> int:
        return (self.install.number if self.install else 0) + 1

    def standing(self) -> list[Intent]:
        """The faults that are, or may be, on the substrate, oldest first."""
        return list(self._standing.values())

    def in_force(self) -> list[Intent]:
        """The standing faults that have landed, but for those that later ones have repeated."""
        distinct = {each[-1].path: each[-1] for each in self._landed_on.values()}.values()
        return sorted(distinct, key=lambda each: each.record.at)

    def faults_on(self, entity: str) -> int:
        """How many standing faults have landed on it."""
        return self._on_entity[entity]

    def faults_without_target(self) -> int:
        """How many standing faults are not known to have landed on any one entity."""
        return len(self._standing) - self._with_targets

    def of_phase(self, phase: int | None) -> Reversible[Intent]:
        """The latest intent at each of the phase's paths, oldest first."""
        return self._of_phase.get(phase, {}).values()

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
                intent = Intent(
                    record, self.resumes, self.pauses, failures=earlier.failures if earlier else 0
                )
                self.intents[record.path], self._intent_numbers[record.path] = intent, record.number
                self._of_phase.setdefault(record.phase, {})[record.path] = intent
                if not record.undoes:
                    self._standing[record.path] = intent
                self._torn, self.latest_time, self.paused_since_action = False, record.at, False
            case records.InstallNoted(install=install):
                self._torn &= install.number < self.next_install_number()
                self.touched_by_install |= install.ending not in (None, "not_started")
                self.install = install
            case records.Applied():
                self.intents[record.path].applied = self.latest_time = record.at
            case records.Failed():
                self.intents[record.path].failures += 1
            case records.CommandEnded():
                self.intents[record.path].ending = record.ending
            case records.Rejected():
                self.intents[record.path].rejected = record.reason
            case records.Voided():
                del self._of_phase[self.intents.pop(record.path).record.phase][record.path]
                self._standing.pop(record.path, None)
                if record.reason:
                    self.refusals[record.path] = record.reason
            case records.Landed():
                self._land(self.intents[record.path], record)
            case records.Recovered():
                self.intents[record.path].recovered = True
            case records.Undone():
                for path in record.paths:
                    self._undo(path)
                self.paused_since_action = False
            case records.TakenBack():
                self.intents[record.path].taken_back = True
            case records.Captured():
                self.last_capture, self.latest_time = record.capture, record.capture.at
                self.samples.append(Sample.of(record.capture))
            case records.StepFinished(result=result):
                self._step_offsets[record.path] = offset
                self.expected = result.next.path if result.next else None
                self._torn &= bool(result.incomplete)
                if result.upload:
                    self.unsent += [digest for event in result.events for digest in event.evidence.values()]
            case records.MemoKept():
                self._stored_memos[record.key] = record.value
            case records.NoteSet():
                self.notes[record.key] = record.value
            case records.NoteDeleted():
                del self.notes[record.key]
            case records.Resumed():
                self.resumes, self.anchor = self.resumes + 1, record.clock or self.anchor
                if record.pauses > self.pauses:
                    self.pauses, self.paused_since_action = record.pauses, bool(self.intents)
            case records.TailTorn():
                self._torn |= self.expected is not None and not self.restoring
            case records.StepsMissing():
                self.steps_missing = True
            case records.Restoring():
                self.restoring = True

    def _land(self, intent: Intent, record: records.Landed) -> None:
        first, intent.done = intent.done is None, record.injection
        intent.recovered |= record.injection.ready_after is not None or bool(record.injection.lost)
        if not first:
            return
        intent.landed_at, intent.watched, intent.resumes_when_landed = record.at, record.watched, self.resumes
        self.latest_time = record.at or self.latest_time
        if intent.record.undoes:
            self._undo(intent.record.undoes)
        elif intent.path in self._standing:
            self._count_targets(record.injection, 1)
            for place in _places(intent):
                self._landed_on.setdefault(place, []).append(intent)

    def _undo(self, path: str) -> None:
        intent = self.intents[path]
        intent.undone = True
        if not (self._standing.pop(path, None) and intent.done):
            return
        self._count_targets(intent.done, -1)
        for place in set(_places(intent)):
            landed = self._landed_on[place]
            while landed and landed[-1].undone:
                landed.pop()
            if not landed:
                del self._landed_on[place]

    def _count_targets(self, landed: Injection, change: int) -> None:
        self._on_entity.update(dict.fromkeys(landed.targets, change))
        self._with_targets += change * bool(landed.targets)


def _places(intent: Intent) -> Sequence[str]:
    """For a fault that has landed: keys that it shares with its repeats, one for each entity."""
    if (done := intent.done) is None:
        return ()
    kind = done.description if done.verb == Inject.verb or not done.targets else done.verb
    return [f"{kind}\0{name}" for name in done.targets or [""]]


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
