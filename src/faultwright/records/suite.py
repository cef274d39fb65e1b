"""A suite: the runs of one command or one request, with one outcome."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath
from typing import Self

from pydantic import Field

from faultwright.errors import FaultwrightError
from faultwright.records.events import Outcome, RunImage
from faultwright.records.requests import RunOptions, is_unset
from faultwright.records.run import Links, RunSummary, State
from faultwright.records.wire import Wire
from faultwright.scenario.bundle import Bundle
from faultwright.syntax.plain_text import as_unicode
from faultwright.wording import clip

MAX_SUITE_RUNS = 5_000
MAX_SUITE_FILES = 500_000
"""Each run's files count, since each is a row in the suite's one transaction."""
SUITE_ID_PREFIX = "s"


def check_size(runs: int, files: int = 0) -> None:
    if not runs:
        raise FaultwrightError("runs: a suite needs at least one run")
    if runs > MAX_SUITE_RUNS:
        raise FaultwrightError(f"runs: more than the limit of {MAX_SUITE_RUNS:,} runs in a suite")
    if files > MAX_SUITE_FILES:
        raise FaultwrightError(
            f"runs: more than the limit of {MAX_SUITE_FILES:,} files in all the runs of a suite"
        )


def is_suite_id(id: str) -> bool:
    """Whether an id, or the start of one, is a suite's. A run's has only hexadecimal digits."""
    return re.fullmatch(f"{SUITE_ID_PREFIX}[0-9a-f]*", id) is not None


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
    image: RunImage | None = None
    """If all of its runs named the same. `installed` is None unless all got it, and true if any had to."""
    labels: dict[str, str] = {}
    submitted_by: str | None = None
    cancelled_by: str | None = None
    created_at: datetime
    finished_at: datetime | None = None
    reruns: str | None = None
    """The suite whose runs this one repeats."""
    earlier_outcome: Outcome | None = None
    """For a rerun, the worst outcome of the suite that it repeats, and of any that that one repeated."""
    rerun_by: list[str] = []
    """The suites that repeat this one, oldest first."""
    links: Links = Links()


class Suite(SuiteSummary):
    runs: list[RunSummary] = []
    """In the order in which they were submitted."""


class NotPassed(Wire):
    """A run that did not pass, in few enough words for a message."""

    id: str
    title: str
    rig: str | None = None
    outcome: Outcome
    reason: str
    restore_failed: bool = False
    build: str | None = Field(default=None, exclude_if=is_unset)
    """The name of the image that it tested."""

    @classmethod
    def of(cls, run: RunSummary) -> Self:
        return cls(
            id=run.id,
            title=clip(run.title, 150),
            rig=run.rig,
            outcome=run.outcome or "incomplete",
            reason=clip(run.reason or "", 300),
            restore_failed=run.cleanup is not None and run.cleanup.state == "failed",
            build=run.image.name if run.image and run.image.installed is not None else None,
        )


class FinishedSuite(SuiteSummary):
    """The data of `suite.finished`."""

    not_passed: list[NotPassed] = []
    """Failed restores come first, then failures. A message has as many as fit, and `counts` has the rest."""


class SuitePage(Wire):
    """Newest first. Pass `next` as `cursor` for the following page."""

    suites: list[SuiteSummary]
    next: str | None = None


@dataclass(frozen=True)
class Member:
    """A scenario of a new suite. It becomes one run for each of its `combinations`."""

    bundle: Bundle
    options: RunOptions
    entry: int | None = None
    """Its position in the request, for messages, if that is not its position among the members."""

    @property
    def file_name(self) -> str:
        """What its run is called if the scenario cannot be read."""
        return PurePath(as_unicode(self.bundle.label)).stem


@dataclass(frozen=True)
class RefusedMember:
    """A scenario that the submitter could not read. It becomes a run that is `incomplete` at once."""

    name: str
    reason: str
    options: RunOptions | None = None
    """Only its labels, its image and its rig's name are kept."""
    variables: Mapping[str, str] | None = None


@dataclass(frozen=True, kw_only=True)
class NewSuite:
    name: str
    members: Sequence[Member | RefusedMember]
    callback_url: str | None = None
    labels: dict[str, str] | None = None
    keep_going: bool = False
    """Whether a member that the service refuses becomes an `incomplete` run. Otherwise all are refused."""
