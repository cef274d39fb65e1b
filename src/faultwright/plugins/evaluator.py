"""A referee that is a set of rules. It is fed scrapes of an exporter, and judges them in virtual time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from faultwright.plugins.referee import Answer, Arguments, Case, OptionsT, Output, Referee, Report
from faultwright.plugins.substrate import Endpoint, Entity, Needs

Call = Callable[[Sequence[Arguments]], Sequence[Output]]
"""Runs the referee's executable with each of these argument lists, side by side."""


@dataclass(frozen=True, kw_only=True)
class ScrapeTarget:
    tier: str
    exporter: Path | str | None
    """The file that describes an exporter, or the URL of one that is running: the rig's, else the tier's."""
    faults_in_process: bool
    """The faults show only at the session's endpoint, and not on any equipment behind it."""


@dataclass(frozen=True)
class StandingFault:
    key: str
    """The same in every capture that this injection stands for."""
    description: str
    targets: tuple[str, ...]
    shows_by_comparison: bool = False


@dataclass(frozen=True, kw_only=True)
class ScrapeRequest:
    """What a `Scraper` is given for one capture."""

    endpoint: Callable[[Needs], Endpoint]
    """Call it at most once."""
    entities: Callable[[], Sequence[Entity]]
    faults: Sequence[StandingFault]
    simulated: bool
    """Nothing changes unless it is told to, so there is no point in waiting between scrapes."""
    tick: Callable[[int, float], None]
    """The session's `tick`. It does nothing if the session has none."""
    sleep: Callable[[float], None]
    """It raises once the run is stopped."""


class Scraper(ABC):
    """Takes one arm's captures, in the lab host's own process. It lives as long as the session."""

    @abstractmethod
    def capture(self, request: ScrapeRequest) -> bytes:
        """Raise `Refusal` if there is nothing to judge."""

    @abstractmethod
    def close(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Evaluator(Referee[OptionsT]):
    """Its modes have `virtual_time`. Its executable only evaluates, and its exit code is no verdict."""

    @abstractmethod
    def scraper(self, target: ScrapeTarget, options: OptionsT, folder: Path) -> Scraper:
        """It starts nothing yet. Raise `Refusal` if it could never scrape, as with a missing program."""

    @abstractmethod
    def check_configs(self, case: Case[OptionsT], call: Call) -> None:
        """Called before a run's first step, with no capture. Raise `Refusal` if the rules do not load."""

    @abstractmethod
    def evaluate(self, case: Case[OptionsT], call: Call) -> Answer:
        """Raise `Refusal` if there is no verdict."""

    def capture(self, endpoint: Endpoint, out: Path) -> Arguments:
        raise NotImplementedError("an evaluator has a scraper")

    def judge(self, case: Case[OptionsT]) -> Sequence[Arguments]:
        raise NotImplementedError("an evaluator has `evaluate`")

    def read(self, case: Case[OptionsT], outputs: Sequence[Output]) -> Report:
        raise NotImplementedError("an evaluator has `evaluate`")
