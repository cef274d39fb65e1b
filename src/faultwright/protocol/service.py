"""What the command line asks of a service about runs and suites.

The classes in `faultwright.service` answer from the database, and those in `faultwright.client` over HTTP.
"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Protocol

from faultwright.errors import Conflict
from faultwright.protocol.stored import Manifest
from faultwright.records.events import Answer, Event
from faultwright.records.requests import RulingRequest, RunFilter, RunOptions
from faultwright.records.run import Run, RunPage
from faultwright.records.suite import NewSuite, Suite, SuitePage
from faultwright.records.suite_requests import RerunRequest, SuiteFilter
from faultwright.scenario.bundle import Bundle

if TYPE_CHECKING:
    from faultwright.records.history import History, HistoryFilter, SuiteComparison

MANIFEST = "input.json"
"""The name, in a run's evidence, of the list of the files that were submitted."""
DEFAULT_PAUSE = 2 * 3600
LONGEST_PAUSE = 24 * 3600
"""Both are in seconds."""


class RunService(Protocol):
    def submit(self, bundle: Bundle, options: RunOptions) -> Run: ...
    def run(self, run: str) -> Run: ...
    def runs(self, wanted: RunFilter) -> RunPage: ...
    def follow(self, run: str) -> Iterator[Event]: ...
    def evidence(self, run: str, digest: str) -> bytes: ...
    def locate(self, run: str, digest: str) -> str: ...
    def cancel(self, run: str) -> Run: ...
    def pause(self, run: str, seconds: float = DEFAULT_PAUSE) -> Run: ...
    def unpause(self, run: str) -> Run: ...
    def prioritize(self, run: str, priority: int) -> Run: ...
    def decide(self, run: str, answer: Answer, note: str | None = None, about: str | None = None) -> Run: ...
    def adjudicate(self, run: str, ruling: RulingRequest) -> Run: ...


class SuiteService(Protocol):
    """`is_suite_id` says whether an id is for this protocol or for `RunService`."""

    def submit_suite(self, new: NewSuite, idempotency_key: str | None = None) -> Suite: ...
    def suite(self, suite: str) -> Suite: ...
    def suites(self, wanted: SuiteFilter) -> SuitePage: ...
    def cancel_suite(self, suite: str) -> Suite: ...
    def prioritize_suite(self, suite: str, priority: int) -> Suite: ...
    def rerun(
        self, suite: str, asked: RerunRequest | None = None, idempotency_key: str | None = None
    ) -> Suite: ...


class HistoryService(Protocol):
    def history(self, wanted: "HistoryFilter") -> "History": ...
    def compare(self, before: str, after: str) -> "SuiteComparison": ...


def stored_bundle(service: RunService, run: Run) -> Bundle:
    """The scenario and files that the run was submitted with."""
    if MANIFEST not in run.evidence:
        raise Conflict(f"run {run.id} has no captures, so it cannot be rejudged")
    manifest = Manifest.model_validate_json(service.evidence(run.id, run.evidence[MANIFEST]))
    return manifest.bundle(partial(service.evidence, run.id))
