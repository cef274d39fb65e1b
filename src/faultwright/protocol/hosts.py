"""What a lab host and the service tell each other when the host registers."""

from pydantic import ConfigDict, Field, field_serializer, field_validator

from faultwright.protocol.restrictions import Bar, LockKey, Mirrored, Restriction
from faultwright.records.events import RunImage
from faultwright.records.wire import Wire
from faultwright.scenario.model import OnMismatch

PROTOCOL = 2
"""Raise it when a host of an earlier release could misread a job. That host then leaves the job alone.

Version 2 has images, pauses, `on_mismatch` and moves. A job that needs none of them has version 1.
"""

_LATER_SERVICE = "(none: this replica of the service is too old to place the run)"
"""Stored among the verbs of a run that needs protocol 2. No host offers it.

The first release's scheduler ignores fields that it does not know, and would start such a run without its
image. It does check the verbs, so it leaves the run in the queue.
"""


class Needs(Wire):
    """What a host must have to take a run."""

    tier: str
    referees: list[str]
    verbs: list[str] = []
    rig: str | None = None
    tags: list[str] = []
    hold: str | None = None
    baseline: str | None = None
    baseline_manifests: dict[str, list[str]] = {}
    """The manifests of the runs that may be the baseline, each with how it differs from this run's."""
    recording: str | None = None
    sweep: bool = False
    image: RunImage | None = Field(default=None, exclude_if=lambda value: value is None)
    """With its whole URL. The run document leaves out the query, which may hold a signature."""
    on_mismatch: OnMismatch | None = Field(default=None, exclude_if=lambda value: value is None)
    """Replaces the scenario's."""
    moves: int = Field(default=0, exclude_if=lambda value: not value)
    """How many sick rigs the run has left."""

    @property
    def protocol(self) -> int:
        return 2 if self.image or self.on_mismatch or self.moves else 1

    @field_serializer("verbs")
    def _with_marker(self, verbs: list[str]) -> list[str]:
        return [_LATER_SERVICE, *verbs] if self.protocol > 1 else verbs

    @field_validator("verbs")
    @classmethod
    def _without_marker(cls, verbs: list[str]) -> list[str]:
        return [verb for verb in verbs if verb != _LATER_SERVICE]


class RigOffer(Wire):
    """`equipment` holds digests of its addresses, so that the service learns none."""

    name: str
    tiers: list[str]
    tags: list[str] = []
    equipment: list[str]
    epoch: int = Field(0, ge=0, lt=2**62)
    provisions: bool = False
    """It can be given an image."""
    lock_folder: str | None = None
    """The id of the host's lock folder."""
    locks: list[LockKey] = []
    bars: list[Bar] = []
    """All that the lock folder has on its equipment. The service keeps only those that are `foreign`."""


class SickRig(Wire):
    """An idle rig whose health command has failed."""

    rig: str
    stamp: str
    """As `Welcome.idle` had it before the check. If the rig has another by now, the report is ignored."""
    reason: str = Field(max_length=2000)


class Offer(Wire):
    """What a lab host can do. It sends this every few seconds, which is also its sign of life."""

    model_config = ConfigDict(defer_build=False)  # FastAPI warns if a request body's model is built late.

    protocol: int = PROTOCOL
    version: str
    folder: str
    tiers: list[str]
    external_tiers: list[str] = []
    verbs: list[str]
    referees: list[str]
    rigs: list[RigOffer] = []
    local_inventory: str | None = None
    """For a local run: a digest of its inventory's path."""
    mirrored: list[Mirrored] = []
    """What the host reports of the last `Welcome`'s restrictions, if the service did not know it yet."""
    inventory_problem: str | None = Field(default=None, max_length=2000)
    """Why the last reload was refused, so that an earlier inventory is still in force."""
    sick: list[SickRig] = []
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
    """The workflow ids of the live runs on this host."""
    restrictions: list[Restriction] = []
    mirrored: list[Mirrored] = []
    """What was last reported of these restrictions."""
    idle: dict[str, str] = {}
    """The rigs whose health may be checked now. Each has a stamp, which any run, hold or release changes."""
