"""The kinds of record in a journal. Their `kind` and field names are stored, and must never change.

What a plug-in supplies has the type `Any`. A journal that is refused counts as lost, and its faults are
then not undone, so an odd value from a plug-in must never be a reason to refuse one.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from faultwright.protocol.workflow import StepResult
from faultwright.records.events import Capture, Injection
from faultwright.records.wire import Wire
from faultwright_worker.lab.host.rig_commands import CommandSet, InstallCommands
from faultwright_worker.lab.host.site import Site
from faultwright_worker.lab.journal.file import Damaged, Line
from faultwright_worker.lab.processes.command_status import Ending
from faultwright_worker.lab.step_clock import ClockAnchor
from faultwright_worker.lab.step_errors import Blocked

VERSION = 2
"""Raise it when a worker of an earlier release could misread a record.

Version 2 has installs. A run with no image has version 1.
"""


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    kind: ClassVar[str]

    def encode(self) -> Line:
        """A field that was not given is not stored."""
        given = (name for name in type(self).model_fields if name in self.model_fields_set)
        return {"kind": self.kind, **{name: self._encode(getattr(self, name)) for name in given}}

    def _encode(self, value: Any) -> Any:
        # Values that plug-ins supply are passed on untouched: pydantic would turn NaN into null.
        if isinstance(value, BaseModel):
            return value.model_dump(mode="json")
        return value.isoformat() if isinstance(value, datetime) else value


class Opened(Record):
    """The first record."""

    kind = "open"
    version: int
    plan: int
    """The version of the run's layout of steps."""
    layout: str | None = None
    """The digest of the run's steps. Journals of the first release have none."""
    token: str
    """The run keeps it too, so that another journal in this one's place is noticed."""
    equipment: list[str]
    referees: dict[str, str]
    """The fingerprint of each arm's executable."""
    clock: ClockAnchor | None = None
    site: Site | None = None
    renews_baseline: bool = False
    """A repeated baseline phase takes a new baseline on each pass. In the first release it did not."""
    pauses: int = 0
    """How many pauses had held the run before it was opened."""


class Install(Wire):
    """The latest intent to install the run's image, and what became of it."""

    PREFIX: ClassVar[str] = "install#"

    number: int
    """Counts the intents, from 1. It is 0 if the rig held the image already."""
    commands: InstallCommands
    ending: Ending | Literal["not_started"] | None = None
    trouble: str | None = None
    """What went wrong with the command, if its worker saw that."""
    asked: bool = False
    """It has been put to a person."""
    failure: str | None = None
    ready: bool = False
    version: str | None = None

    @property
    def question(self) -> str:
        return f"{self.PREFIX}{self.number}"


class InstallNoted(Record):
    """After one with a new `number`, the install may start at any moment."""

    kind = "install"
    install: Install


class Inspected(Record):
    kind = "inspected"
    reading: dict[Any, Any]
    """The names of the entities that were reading before the first fault, by address."""


class Intended(Record):
    """The fault may be applied at any moment after this record."""

    kind = "intent"
    path: str
    number: int
    """Counts the intents at this path, from 1."""
    at: datetime
    phase: int | None
    verb: str
    parameters: Any
    before: Any = None
    """What the fault's `remember` returned."""
    shown: bool = False
    """The probe saw the fault even before it was applied."""
    boot: str | None = None
    """The host's boot id."""
    undoes: str | None = None
    """For an undo: the path of the fault that it takes back."""
    assumed: bool = False
    """It stands in for a torn record, which may have been this intent. Its time says nothing."""
    guessed: bool = False
    """It is assumed, and no earlier intent at its path can tell its `before`."""
    commands: CommandSet | None = None
    """For a fault of the rig's inventory. Journals of the first release have none."""


class Applied(Record):
    """The command or verb returned success."""

    kind = "applied"
    path: str
    at: datetime


class Failed(Record):
    """The command or verb failed. It may have had its effect all the same."""

    kind = "failed"
    path: str


class CommandEnded(Record):
    """How the command of an intent ended, where its worker did not see it succeed."""

    kind = "ended"
    path: str
    ending: Ending


class Rejected(Record):
    """The equipment reported that the fault has failed. It is not tried again."""

    kind = "rejected"
    path: str
    reason: str


class Voided(Record):
    """The command or verb refused, so the intent certainly had no effect."""

    kind = "void"
    path: str
    reason: str | None = None


class Landed(Record):
    """The fault is on the substrate. A later record for the same path adds `ready_after`."""

    kind = "done"
    path: str
    injection: Injection
    at: datetime | None = None
    """When it became known to have landed."""
    watched: bool = False
    """The attempt that applied it has probed it ever since, with no crash or question in between."""


class Recovered(Record):
    """The fault has passed by itself: the substrate is back from its interruption, or it has worn off."""

    kind = "recovered"
    path: str


class Undone(Record):
    """These faults lived in the worker's process, and a session that is rebuilt leaves them out."""

    kind = "undone"
    paths: list[str]


class TakenBack(Record):
    """The restore has run the fault's undo command."""

    kind = "taken_back"
    path: str


class Captured(Record):
    kind = "sample"
    capture: Capture


class StepFinished(Record):
    kind = "step"
    path: str
    result: StepResult

    def _encode(self, value: Any) -> Any:
        return value.model_dump(mode="json", exclude_defaults=True) if value is self.result else value


class MemoKept(Record):
    """Write it through `Journal.remember`, with a memo from `memos`."""

    kind = "memo"
    key: str
    value: Any


class NoteSet(Record):
    """An assignment to a session's `Context.notes`."""

    kind = "note"
    key: Any
    value: Any


class NoteDeleted(Record):
    kind = "unnote"
    key: Any


class Resumed(Record):
    """A new session has taken over from one that was lost, or a pause has ended."""

    kind = "resumed"
    clock: ClockAnchor | None = None
    pauses: int = 0
    """How many have held the run so far."""


class TailTorn(Record):
    """It replaces a broken last record, so that the loss is not forgotten."""

    kind = "torn"


class StepsMissing(Record):
    """A finished step was found missing from the end."""

    kind = "shortened"


class Restoring(Record):
    """Nothing is injected after this record."""

    kind = "restoring"


KINDS: Mapping[str, type[Record]] = {each.kind: each for each in Record.__subclasses__()}


def decode(line: Line) -> Record | None:
    """None for a kind that a later release added. Such a release raises `VERSION` if it must be read."""
    if (model := KINDS.get(line["kind"])) is None:
        return None
    if model is Opened and line["version"] > VERSION:
        raise later_version("journal", line["version"], VERSION)
    try:
        return model.model_validate({name: line[name] for name in model.model_fields if name in line})
    except ValidationError as error:
        raise Damaged(f"a record of the kind {model.kind!r} cannot be read") from error


def later_version(what: str, theirs: int, ours: int) -> Blocked:
    return Blocked(
        f"the run's {what} has version {theirs}, and this worker reads up to {ours}. Upgrade the worker"
    )
