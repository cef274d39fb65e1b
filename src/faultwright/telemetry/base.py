"""The calls that the service makes for logs, traces and metrics.

Spans are made from a run's events as they are first recorded, and not around the code that does the work.
So a lab host's crash loses no span, a retry or a replay adds none, and hosts never contact the collector.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from faultwright.errors import NotFound
from faultwright.records.event_types import (
    DecisionMade,
    FaultInDoubt,
    FaultInjected,
    RunFinished,
    RunStarted,
    RunStopping,
    RunSubmitted,
    RunWaiting,
    WorkerRecovered,
)
from faultwright.records.events import Event
from faultwright.records.run import RunSummary
from faultwright.records.wire import Wire
from faultwright.telemetry.lab_state import LabState

_log = logging.getLogger("faultwright.runs")
_LOGGED = {
    RunStarted.type,
    FaultInjected.type,
    FaultInDoubt.type,
    WorkerRecovered.type,
    RunWaiting.type,
    DecisionMade.type,
    RunStopping.type,
    RunFinished.type,
}


@dataclass(frozen=True)
class Origin:
    """The POST that asked for a run. Its headers may hold the caller's `traceparent`."""

    route: str
    headers: Mapping[str, str]


class Trace(Wire):
    """The ids of a run's trace and spans, which are chosen when it is submitted."""

    trace: int
    request: int
    """The span of the request, which is the parent of the run's."""
    run: int
    caller: int | None = None
    sampled: bool = True


class Telemetry:
    """Only logs. `from_environment` gives a subclass if metrics or traces are wanted."""

    def begin(self, origin: Origin | None) -> Trace | None:
        return None

    def submitted(self, run: RunSummary, trace: Trace | None, began: datetime, origin: Origin | None) -> None:
        _log.info("submitted by %s", run.submitted_by, extra={"run_id": run.id, "event": RunSubmitted.type})

    def recorded(self, run: RunSummary, trace: Trace | None, events: Sequence[Event]) -> None:
        for event in events:
            if event.type in _LOGGED:
                _log.info("%s", event.message, extra={"run_id": run.id, "event": event.type})

    def delivering(self, trace: Trace | None) -> tuple[dict[str, str], Callable[[str, str, bool], None]]:
        """A webhook attempt's trace headers, and a function to call with its type, result and success."""
        return {}, lambda type, result, delivered: None

    def watch(self, read_lab: Callable[[], LabState], temporal_is_up: Callable[[], bool]) -> None:
        """Report these as gauges, with each export and each scrape."""

    def scrape(self) -> bytes:
        """The metrics in Prometheus's text format. Raises `Unavailable` if the lab cannot be read."""
        raise NotFound("this process keeps no metrics")

    def close(self) -> None:
        """Export what is still buffered, but wait only briefly for the collector."""
