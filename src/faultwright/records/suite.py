"""A suite: the runs of one command or one request, with one outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from faultwright.records.events import Outcome
from faultwright.records.requests import RunOptions
from faultwright.records.run import Links, RunSummary, State
from faultwright.records.wire import Wire
from faultwright.scenario.bundle import Bundle


class SuiteSummary(Wire):
    """`outcome` and `exit_code` are None until every run has finished."""

    id: str
    name: str
    state: State
    outcome: Outcome | None = None
    exit_code: int | None = None
    reason: str | None = None
    counts: dict[str, int] = {}
    """How many runs have each outcome or, if they have not finished, each state."""
    labels: dict[str, str] = {}
    submitted_by: str | None = None
    cancelled_by: str | None = None
    created_at: datetime
    finished_at: datetime | None = None
    reruns: str | None = None
    """The suite whose runs this one repeats."""
    links: Links = Links()


class Suite(SuiteSummary):
    runs: list[RunSummary] = []
    """In the order in which they were submitted."""


class SuitePage(Wire):
    """Newest first. Pass `next` as `cursor` for the following page."""

    suites: list[SuiteSummary]
    next: str | None = None


@dataclass(frozen=True)
class Member:
    """A scenario of a new suite. It becomes one run for each of its `combinations`."""

    bundle: Bundle
    options: RunOptions


@dataclass(frozen=True)
class RefusedMember:
    """A scenario that the submitter could not read. It becomes a run that is `incomplete` at once."""

    name: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class NewSuite:
    name: str
    members: Sequence[Member | RefusedMember]
    callback_url: str | None = None
    labels: dict[str, str] | None = None
    keep_going: bool = False
    """Whether a member that the service refuses becomes an `incomplete` run. Otherwise all are refused."""
