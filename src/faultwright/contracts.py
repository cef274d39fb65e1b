"""What the workflow, the control worker and the lab hosts say to each other. It only ever gains fields."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Self

from pydantic import ConfigDict, Field

from faultwright.evidence import digest_of
from faultwright.record import Capture, Case, Cleanup, Decision, Event, Outcome, Question, Stimulus, Wire
from faultwright.run_document import Run
from faultwright.scenario.bundle import Bundle

PROTOCOL = 1
"""Raised when a host of an earlier release could misread a job. Such a host refuses it untouched."""


def control_queue(database: str) -> str:
    """Queues carry the database's id, so that several services can share a Temporal namespace."""
    return f"faultwright-{database}"


def lab_queue(database: str, host: str) -> str:
    return f"faultwright-{database}-lab-{host}"


class Manifest(Wire):
    """A bundle by digest. It is stored as evidence, so that history holds one digest for all of it."""

    version: int = 1
    scenario: str
    label: str
    files: dict[str, str]

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        files = {name: digest_of(data) for name, data in sorted(bundle.files.items())}
        return cls(scenario=bundle.scenario, label=bundle.label, files=files)

    def encoded(self) -> bytes:
        return self.model_dump_json().encode()

    def bundle(self, fetch: Callable[[str], bytes]) -> Bundle:
        return Bundle(self.scenario, {name: fetch(digest) for name, digest in self.files.items()}, self.label)


class Earlier(Wire):
    """The run to judge against. `healthy` is the digest of its `Healthy`."""

    run: str | None = None
    healthy: str | None = None
    facts: dict[str, str] = {}
    missing: str | None = None


class Healthy(Wire):
    """Stored as evidence: the healthy phase's captures and, by arm, the digest of any report on them."""

    version: int = 1
    captures: list[Capture]
    reports: dict[str, str] = {}


class Job(Wire):
    """A run, placed on a host. `epoch` is that of the rig's lease; `cleared`, of its last release."""

    protocol: int = PROTOCOL
    run: str
    database: str
    manifest: str
    host: str
    rig: str | None = None
    epoch: int = 0
    cleared: int = 0
    baseline: Earlier | None = None
    recording: str | None = None
    """For a rejudge: the digest of the `Recording`."""
    lanes: dict[str, int] = {}
    """For a sweep: how many batches each host may run at once."""


class Assignment(Wire):
    """A case to be run. For a rejudge it has the recorded captures."""

    number: int
    entity: str
    address: str | None = None
    fault: str
    verb: str = ""
    parameters: dict[str, Any] = {}
    captures: list[Capture] = []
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
    """On the way from `prepare` to `open`: each arm's fingerprint. For a batch: its version."""
    due: datetime | None = None
    """When a capture at an interval should begin, by the lab host's clock."""
    cases: list[Assignment] = []
    healthy: str | None = None


class Call(Wire):
    job: Job
    step: Step
    token: str | None = None
    decision: Decision | None = None
    reached: str | None = None
    """For the restore: the path of the step that the workflow had come to."""
    gathered: list[Case] = []
    """What the batches before this step came to."""


class StepResult(Wire):
    """With no `next`, the plan has ended: `complete`, or `incomplete` for the given reason."""

    events: list[Event] = []
    next: Step | None = None
    token: str | None = None
    question: Question | None = None
    blocked: str | None = None
    mismatch: str | None = None
    incomplete: str | None = None
    complete: bool = False
    reason: str | None = None
    """With `complete`: what to say of a pass."""
    batches: list[Step] = []
    """To be run side by side, on any of the job's lanes, before `next`."""
    cleanup: Cleanup | None = None
    upload: bool = False


class Progress(Wire):
    """The workflow's one argument, and all that it carries when it continues as new."""

    run: str
    step: Step | None = None
    mismatch: str | None = None
    mismatches: int = 0


class Orders(Wire):
    """What the database holds for a workflow. A `wake` signal tells it to look again."""

    job: Job | None = None
    token: str | None = None
    stop: str | None = None
    abandoned: bool = False
    decision: Decision | None = None
    outcome: Outcome | None = None


class Entry(Wire):
    """One step's result, for the record."""

    run: str
    events: list[Event] = []
    progress: str | None = None
    blocked: str | None = None
    stop: str | None = None
    token: str | None = None
    question: Question | None = None


class Ending(Wire):
    run: str
    outcome: Outcome
    reason: str
    cleanup: Cleanup


class Needs(Wire):
    """What a host must have to take a run."""

    tier: str
    referees: list[str]
    verbs: list[str] = []
    rig: str | None = None
    tags: list[str] = []
    hold: str | None = None
    baseline: str | None = None
    recording: str | None = None
    sweep: bool = False


class Recording(Wire):
    """Stored as evidence: what a rejudge needs of the run that it grades again."""

    version: int = 1
    manifest: str
    baseline: Earlier | None = None
    run: Run


class RigOffer(Wire):
    """`equipment` holds digests of its addresses, so that the service learns none."""

    name: str
    tiers: list[str]
    tags: list[str] = []
    equipment: list[str]
    epoch: int = Field(0, ge=0, lt=2**62)


class Offer(Wire):
    """What a lab host can do. It sends this every few seconds, which is also its sign of life."""

    model_config = ConfigDict(defer_build=False)  # FastAPI warns of a request body that is yet to be built.

    protocol: int = PROTOCOL
    version: str
    folder: str
    tiers: list[str]
    external_tiers: list[str] = []
    verbs: list[str]
    referees: list[str]
    rigs: list[RigOffer] = []
    slots: int = Field(ge=1, le=10_000)
    cores: int = Field(1, ge=1, le=10_000)


class Welcome(Wire):
    """`cleared` has, for each of the host's rigs, the epoch at which an operator last released it."""

    database: str
    temporal_address: str | None = None
    temporal_namespace: str = "default"
    payload_key: str | None = None
    """The id of the key with which the service encrypts what it sends through Temporal."""
    cleared: dict[str, int] = {}
    workflows: list[str] = []
    """Those of the live runs on this host."""


class Host(Wire):
    name: str
    online: bool
    last_seen: datetime
    version: str
    tiers: list[str]
    referees: list[str]
    rigs: list[str]


class Hold(Wire):
    """`granted` turns true once the run that had the rig has finished."""

    id: str
    by: str
    expires: datetime
    granted: bool


class Rig(Wire):
    """`state` is `free`, `busy`, `held`, `quarantined` or `offline`."""

    name: str
    host: str
    state: str
    tiers: list[str]
    tags: list[str]
    run: str | None = None
    hold: Hold | None = None
    quarantine: str | None = None
    released_by: str | None = None
    queue: list[str] = []
