"""A run as a list or a webhook has it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from faultwright.records.events import (
    Cleanup,
    Outcome,
    Pause,
    Question,
    RunImage,
    Score,
)
from faultwright.records.wire import Wire
from faultwright.syntax.plain_text import unwrapped
from faultwright.wording import clip, listing

State = Literal["queued", "running", "waiting", "finished"]
_MOST_VARIABLES = 4
_LONGEST_VALUE = 40


class Links(Wire):
    temporal_ui: str | None = None
    self: str | None = None
    events: str | None = None
    junit: str | None = None
    report: str | None = None
    page: str | None = None
    """The report's whole URL for a person's browser, if the service knows its public URL."""


def page_link(public_url: str | None, id: str) -> str | None:
    """For a run or a suite. The console shows the report after signing in, so the link holds no token."""
    return public_url and f"{public_url}/?report={id}"


class RunSummary(Wire):
    """`outcome` and `exit_code` are None until the run has finished."""

    id: str
    name: str
    state: State
    outcome: Outcome | None = None
    exit_code: int | None = None
    reason: str | None = None
    doing: str | None = None
    """What a live run does or waits for, in one phrase with no clock time."""
    progress: str | None = None
    resumes_at: datetime | None = None
    """When the run goes on, while it waits on a timer."""
    stopping: str | None = None
    """Why a live run is being stopped."""
    host_offline_since: datetime | None = None
    """When a live run's lab host was last heard, while that is offline."""
    waiting_for: str | None = None
    question: Question | None = None
    paused: Pause | None = None
    suite: str | None = None
    variables: dict[str, str] = {}
    """The value of each of the scenario's variables in this run."""
    image: RunImage | None = None
    rig: str | None = None
    host: str | None = None
    priority: int = 0
    labels: dict[str, str] = {}
    submitted_by: str | None = None
    cancelled_by: str | None = None
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    cleanup: Cleanup | None = None
    rejudges: str | None = None
    """The run whose captures this one grades again."""
    scorecard: Score | None = None
    links: Links = Links()

    @property
    def title(self) -> str:
        """Its name, with its first few variables. `titles` chooses those that tell several runs apart."""
        return titles([self])[0]

    def doing_in_words(self) -> str:
        """`doing`, with the time that goes with it. A service of an earlier release sends no `doing`."""
        said = self.doing or (f"waiting for {self.waiting_for}" if self.waiting_for else self.progress or "")
        if self.host_offline_since:
            return f"{said} (last heard at {self.host_offline_since:%Y-%m-%d %H:%M:%S} UTC)"
        if self.resumes_at and not self.waiting_for:
            return f"{said}, until {self.resumes_at:%Y-%m-%d %H:%M:%S} UTC"
        return said


def titles(runs: Sequence[RunSummary], *, name: int | None = None, brief: bool = False) -> list[str]:
    """Each run's title, with the variables first that differ among the runs of its name.

    It has at most so many characters of the `name`. If `brief`, it has no other variables.
    """
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for run in runs:
        for key, value in run.variables.items():
            values[run.name, key].add(value)

    def title(run: RunSummary) -> str:
        keys = [key for key in run.variables if len(values[run.name, key]) > 1]
        keys += [] if brief else [key for key in run.variables if len(values[run.name, key]) == 1]
        shown = listing(
            (f"{key}={clip(run.variables[key], _LONGEST_VALUE)}" for key in keys), _MOST_VARIABLES
        )
        return (clip(unwrapped(run.name), name) if name else run.name) + (f" [{shown}]" if shown else "")

    return [title(run) for run in runs]


class RunPage(Wire):
    """Newest first. Pass `next` as `cursor` for the following page."""

    runs: list[RunSummary]
    next: str | None = None
