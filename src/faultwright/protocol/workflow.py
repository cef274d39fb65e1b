"""What the workflow, the control worker and the lab hosts say to each other. It only ever gains fields."""

from datetime import datetime
from typing import Any

from pydantic import Field

from faultwright.protocol.stored import BaselineRun
from faultwright.records.events import (
    Capture,
    Case,
    Cleanup,
    Decision,
    Event,
    Outcome,
    Pause,
    Question,
    RunImage,
    Stimulus,
)
from faultwright.records.wire import Wire
from faultwright.scenario.model import OnMismatch

PAUSE_PROTOCOL = 2
"""The first worker protocol whose hosts probe the faults again after a pause."""


def control_queue(database: str) -> str:
    """Queues carry the database's id, so that several services can share a Temporal namespace."""
    return f"faultwright-{database}"


def lab_queue(database: str, host: str) -> str:
    return f"faultwright-{database}-lab-{host}"


class Job(Wire):
    """A run, placed on a host."""

    protocol: int = 1
    run: str
    database: str
    manifest: str
    host: str
    rig: str | None = None
    equipment: list[str] = []
    """The rig's, as its host offered it. The first release left it empty."""
    epoch: int = 0
    """The number of this lease of the rig. It rises with each lease."""
    cleared: int = 0
    """The epoch at which an operator last released the rig from quarantine."""
    holds: list[str] = []
    """The ids of the holds under which the run was started."""
    baseline: BaselineRun | None = None
    recording: str | None = None
    """For a rejudge: the digest of the `Recording`."""
    lanes: dict[str, int] = {}
    """For a sweep: how many batches each host may run at once."""
    image: RunImage | None = None
    on_mismatch: OnMismatch | None = None
    """Replaces the scenario's."""
    moves: int = 0
    """How many sick rigs the run has left."""

    @property
    def stay(self) -> str:
        """Names the run's time on this rig. After a move it has a new folder and a new journal."""
        return f"{self.run}-{self.moves}" if self.moves else self.run


class Assignment(Wire):
    """A case to be run. For a rejudge it has the recorded captures."""

    number: int
    entity: str
    address: str | None = None
    kind: str | None = None
    value: float | None = None
    """The entity's number before the fault."""
    aliases: list[str] = []
    related: list[str] = []
    fault: str
    action: str | None = None
    verb: str = ""
    parameters: dict[str, Any] = {}
    captures: list[Capture] = []
    before_fault: Capture | None = None
    after_undo: Capture | None = None
    stimulus: Stimulus = Stimulus()


class Step(Wire):
    """One activity. Only the lab host knows what follows what; the workflow runs the step it is given."""

    activity: str
    path: str
    words: str
    phase: int | None = None
    number: int = 0
    wait: float = 0
    referees: dict[str, str] = {}
    """The fingerprint of each arm's executable, as `prepare` found it. For `gate`, `open` and a batch."""
    due: datetime | None = None
    """When a capture at an interval should begin, by the lab host's clock."""
    cases: list[Assignment] = []
    healthy: str | None = None
    """For a batch: the digest of the sweep's `BaselineCaptures`."""
    bulk: list[str] = []
    """The digests of its `cases` and `referees`, if they are packed. See `bulk.py`."""
    by_digest: bool = False
    """For a batch: the run's own host can gather a packed result."""
    collects: bool = False
    """For a case: the service has added the time for collecting its evidence to the run's timeout."""


RESTORE = Step(activity="restore", path="restore", words="restore")


class StepRequest(Wire):
    job: Job
    step: Step
    token: str | None = None
    decision: Decision | None = None
    reached: str | None = None
    """For the restore: the path of the step that the workflow had come to."""
    gathered: list[Case] = []
    """For `gather`: the results of the batches before it."""
    gathered_bulk: list[list[str]] = []
    """For `gather`: the `bulk` of each batch whose result was packed."""
    by_digest: bool = False
    """The service can read a packed result."""
    pauses: int = 0
    """How many pauses have held the run so far."""


class StepResult(Wire):
    """How a step ended, as it is stored. `step_outcome` has a typed view of it."""

    events: list[Event] = []
    next: Step | None = None
    token: str | None = None
    question: Question | None = None
    blocked: str | None = None
    mismatch: str | None = None
    incomplete: str | None = None
    may_move: bool = False
    """With `incomplete`: the rig was found sick before the run had changed anything on it."""
    complete: bool = False
    reason: str | None = None
    """With `complete`: what to say of a pass."""
    batches: list[Step] = []
    """To be run side by side, on any of the job's lanes, before `next`."""
    cleanup: Cleanup | None = None
    upload: bool = False
    """The host has evidence that the service lacks."""
    bulk: list[str] = []
    """The digests of its `events`, if they are packed."""


class RunWorkflowInput(Wire):
    """The workflow's one argument, and all that it carries when it continues as new."""

    run: str
    step: Step | None = None
    mismatch: str | None = None
    mismatches: int = 0
    moves: int = 0
    """How many sick rigs the run had left when these steps began."""


class RunControl(Wire):
    """The part of a run's row that steers its workflow. A `wake` signal tells it to read that again."""

    job: Job | None = None
    token: str | None = None
    stop: str | None = None
    abandoned: bool = False
    decision: Decision | None = None
    outcome: Outcome | None = None
    paused: Pause | None = None
    pauses: int = 0
    """How many pauses have held the run so far."""
    moves: int = 0
    """How many sick rigs the run has left."""


class StepRecord(Wire):
    """What the workflow stores in the database after a step."""

    run: str
    events: list[Event] = []
    progress: str | None = None
    wait: float = Field(default=0, exclude_if=lambda value: not value)
    """The seconds for which the workflow now sleeps."""
    blocked: str | None = None
    stop: str | None = None
    token: str | None = None
    question: Question | None = None
    bulk: list[str] = []
    """The digests of the `events`, if they are packed."""
    needed: list[str] = []
    """The digests of packed steps. They become the run's, so that its hosts may fetch them."""
    moves: int | None = None
    """As in `RunWorkflowInput`. Nothing is stored from a rig that the run has since left."""


class Move(Wire):
    """Asks for another rig, once the sick one has been restored."""

    run: str
    moves: int
    """As in `RunWorkflowInput`, so that a repeat cannot take the run off its next rig."""
    reason: str


class RunResult(Wire):
    run: str
    outcome: Outcome
    reason: str
    cleanup: Cleanup
