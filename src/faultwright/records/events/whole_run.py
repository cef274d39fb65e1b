"""What concerns a run as a whole, from what it was made with to its restore."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from faultwright.records.events.phase import (
    Flag,
)
from faultwright.records.events.words import (
    Anchor,
    Answer,
    CleanupState,
    GateState,
    QuestionKind,
)
from faultwright.records.wire import Wire
from faultwright.wording import count

_STILL_IN_PLACE = "The fault is still in place"


class Provenance(Wire):
    """What the run was made with. With no referee, `referee`, `mode` and `referee_path` are empty."""

    tier: str
    referee: str
    mode: str
    referee_path: str
    referee_version: str | None = None
    verticals: dict[str, str] = {}
    phases: int = 0
    captures: int = 0
    arms: dict[str, str] = {}
    """With several arms: each one's referee, version and mode."""


class Outline(Wire):
    """How many phases the run is to have, with every `repeat` unrolled, and the titles of the first ones."""

    phases: int
    titles: list[str] = []


class Comparison(Wire):
    """This run's healthy phase beside an earlier run's. `missing` says why there is none."""

    run: str | None = None
    missing: str | None = None
    facts: dict[str, str] = {}
    new: list[Flag] = []
    fixed: list[Flag] = []
    new_count: int = 0
    fixed_count: int = 0
    differences: list[str] = []
    """How that run's rig, tier, scenario, referee or config was unlike this run's."""
    all_findings: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The digest of the evidence that lists them all, if `new` or `fixed` was cut short."""

    def in_words(self) -> str:
        if self.missing:
            return f"no baseline: {self.missing}"
        facts = "".join(f", {key} {value}" for key, value in self.facts.items())
        found = f"{count(self.new_count, 'new finding')}, {self.fixed_count} fixed"
        unlike = (
            f". That run differs from this one: {'; '.join(self.differences)}" if self.differences else ""
        )
        return f"since run {self.run}{facts}: {found}{unlike}"


class Gate(Wire):
    """`state` is `passed`, `failed` or `no_anchors`. `anchor` is the one that failed: `clean` or `faulty`."""

    state: GateState
    anchor: Anchor | None = None


class Ruling(Wire):
    """A person's view of a mismatch. It stands beside the outcome, and never changes it."""

    ruling: Literal["real", "false_positive"]
    reason: str
    by: str
    at: datetime
    phase: int | None = None
    case: str | None = None

    def in_words(self) -> str:
        about, ruling = self.case or f"phase {self.phase}", self.ruling.replace("false_", "a false ")
        return f"{self.by} ruled {about} {ruling} at {self.at:%Y-%m-%d %H:%M:%S} UTC: {self.reason}"


class Question(Wire):
    """What a waiting run asks. `key` names one intent of one step."""

    key: str
    kind: QuestionKind
    text: str
    answers: list[Answer]
    deadline: datetime | None = None

    @property
    def subject(self) -> str:
        """The text, as it still holds after the restore. Earlier lab hosts add a sentence that does not."""
        return self.text.removesuffix(f". {_STILL_IN_PLACE}")

    def in_words(self) -> str:
        """For as long as it is being asked."""
        return f"{self.subject}. {_STILL_IN_PLACE}" if self.kind == "mismatch" else self.text


class Decision(Wire):
    question: str
    decision: Answer
    by: str
    at: datetime
    note: str | None = None


class Pause(Wire):
    """A person's wish that the run stand still. A step may be changing the rig until it is `held`."""

    by: str
    since: datetime
    until: datetime
    held: bool = False

    def in_words(self) -> str:
        until = f"until {self.until:%Y-%m-%d %H:%M:%S} UTC"
        if self.held:
            return f"paused by {self.by} {until}"
        return f"to be paused by {self.by} {until}, once the step in hand has ended"


class Cleanup(Wire):
    """`state` is `restored`, `failed`, or `not_needed` when nothing was opened."""

    state: CleanupState
    detail: str | None = None
    quarantined: bool = False


class Collection(Wire):
    """What a rig's `collect` commands gave at one mismatch, or at an incomplete ending."""

    folder: str
    """What the names of its files start with, in the run's evidence."""
    files: int
    problems: list[str] = []
    """The commands that failed, and what was left out."""

    def in_words(self) -> str:
        return f"{count(self.files, 'file')} from the rig in {self.folder}/"
