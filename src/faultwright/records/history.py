"""What `history` says of a scenario's runs, and what `compare` says of two suites."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from faultwright.records.requests import Line, Request, ScenarioName, Word
from faultwright.records.run import RunSummary
from faultwright.records.suite import SuiteSummary
from faultwright.records.wire import Wire
from faultwright.wording import clip


def _assignment(text: str) -> str:
    if text.find("=") < 1:
        raise ValueError(f"{clip(text, 80)!r} must look like KEY=VALUE")
    return text


class HistoryFilter(Request):
    """Whose history to give. Every condition must hold."""

    name: ScenarioName = Field(description="The scenario's whole name.")
    var: Annotated[
        list[Annotated[Line, AfterValidator(_assignment)]],
        Field(max_length=64, description="`KEY=VALUE`: a variable of the run."),
    ] = []
    rig: Word | None = Field(None, description="The rig that the run had.")
    limit: int = Field(20, ge=1, le=500, description="The most runs of each series.")
    series: int | None = Field(None, ge=1, description="The most series. Those in trouble then come first.")
    skip: int = Field(0, ge=0, description="With `series`: how many of them to pass over.")


class Timing(Wire):
    """How long one action took to have its effect. `to` is `detect`, `be as expected` or `be ready`."""

    to: str
    action: str
    arm: str | None = None
    seconds: float
    """The median, if the run did the action several times."""
    samples: int = 1
    step: float = 0
    """The seconds between two captures, which is as exact as a detection can be timed."""

    @property
    def title(self) -> str:
        what = self.to if self.to == "detect" else f"{self.to} after"
        return f"time to {what} {self.action}" + (f" [{self.arm}]" if self.arm else "")


class PastRun(RunSummary):
    """A finished run, with what it ran on and what it timed."""

    rerun: bool = False
    versions: dict[str, str | None] = {}
    """Facts, then `referee NAME`, `arm NAME`, `vertical NAME` and `baseline`. None is unknown."""
    revision: str | None = None
    """It changes when the scenario is edited, or a file that the scenario names."""
    file: str | None = None
    """The scenario's path, as it was submitted."""
    times: list[Timing] = []


class Change(Wire):
    """A difference between two runs: in one of their `versions`, or in `image`, `rig` or `scenario`."""

    what: str
    before: str | None
    after: str | None


class Onset(Wire):
    """The first of the failures that have gone on to the newest result."""

    run: str
    at: datetime
    failures: int
    last_passed: str | None = None
    """None if none of the earlier runs that are shown passed."""
    changes: list[Change] = []
    """Since that pass."""


class Flakiness(Wire):
    """Runs with both outcomes, on one rig and one revision, whose versions were the same."""

    passed: list[str]
    failed: list[str]
    unknown: list[str] = []
    """The versions that might have differed. With any, the scenario is only possibly flaky."""


class SuspectRig(Wire):
    """A rig on which the scenario failed, while other rigs give reason to think that it would have passed."""

    rig: str
    failed: list[str]


class Slowdown(Wire):
    """`run` is the first slow one, and `changes` are since the run before it."""

    run: str
    at: datetime
    before: float
    after: float
    changes: list[Change] = []


class Trend(Timing):
    """One time across runs. `seconds` is the median of the runs, and `samples` is how many they are."""

    least: float
    most: float
    slowdown: Slowdown | None = None


class Series(Wire):
    """The runs that have one identity: a name, variables, and the rig or the tags that they asked for."""

    name: str
    variables: dict[str, str] = {}
    rig: str | None = None
    tags: list[str] = []
    file: str | None = None
    """Only if another file has the same identity."""
    runs: list[PastRun]
    """Oldest first."""
    failing: Onset | None = None
    flaky: Flakiness | None = None
    suspect_rigs: list[SuspectRig] = []
    trends: list[Trend] = []


class History(Wire):
    name: str
    series: list[Series]
    ignored_facts: list[str] = []
    """Those that change with every run or every restart, and so are no version."""
    more: bool = False
    """Whether there are older runs."""
    later_series: int = 0
    """How many series follow those that were asked for."""


class Pair(Wire):
    """A scenario's run in the first suite and in the second. `caveat` is `flaky`, `rig` or None."""

    before: PastRun
    after: PastRun
    changes: list[Change] = []
    caveat: str | None = None


class SlowerPair(Pair):
    time_before: Timing
    time_after: Timing


class CaseChange(Wire):
    """A sweep's case, with its two results. None if that run had no such case."""

    case: str
    before: str | None
    after: str | None


class SweepPair(Pair):
    cases: list[CaseChange]


class SuiteComparison(Wire):
    """`exit_code` is 0 if the second suite is no worse, 1 if it is worse, and 2 if that cannot be told."""

    before: SuiteSummary
    after: SuiteSummary
    exit_code: int = 0
    newly_failing: list[Pair] = []
    still_failing: list[Pair] = []
    fixed: list[Pair] = []
    newly_incomplete: list[Pair] = []
    still_incomplete: list[Pair] = []
    passing: int = 0
    """How many other pairs there are. Each passed in the second suite."""
    added: list[PastRun] = []
    gone: list[PastRun] = []
    slower: list[SlowerPair] = []
    slower_once: list[SlowerPair] = []
    """One slow run, which no later run has yet borne out or shown to be an outlier."""
    newly_missed: list[SweepPair] = []
    newly_caught: list[SweepPair] = []
    no_longer_judged: list[SweepPair] = []
    """Cases that were caught, and are now declined or no part of the sweep."""
