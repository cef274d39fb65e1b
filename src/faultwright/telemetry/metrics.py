"""The service's counters and gauges. A scrape and an export over OTLP read the same ones."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial

from opentelemetry.metrics import CallbackOptions, Observation
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource

from faultwright import __version__
from faultwright.errors import Unavailable
from faultwright.records.event_types import FaultInDoubt, RunFinished
from faultwright.records.events import Event
from faultwright.records.run import RunSummary
from faultwright.telemetry.base import Telemetry, Trace
from faultwright.telemetry.lab_state import LabState

_log = logging.getLogger(__name__)

RESULTS = {"passed": "success", "failed": "failure", "incomplete": "error"}
_scraped_lab: ContextVar[LabState | None] = ContextVar("scraped_lab", default=None)

_Points = Iterable[tuple[float, Mapping[str, str]]]


def _waiting(lab: LabState) -> list[tuple[Sequence[float], Mapping[str, str]]]:
    return [(lab.questions, {"reason": "question"}), (lab.pauses, {"reason": "pause"})]


_LAB_GAUGES: dict[str, tuple[str, str, Callable[[LabState], _Points]]] = {
    "host.up": (
        "{host}",
        "1 if the lab host has registered lately",
        lambda lab: ((int(host.online), {"faultwright.host": host.name}) for host in lab.hosts),
    ),
    "host.drained": (
        "{host}",
        "1 if the lab host is drained",
        lambda lab: ((int(bool(host.drained)), {"faultwright.host": host.name}) for host in lab.hosts),
    ),
    "rig.state": (
        "{rig}",
        "1 for each rig's present state",
        lambda lab: ((1, {"faultwright.rig": rig, "state": state}) for rig, state in lab.rigs.items()),
    ),
    "queue.depth": (
        "{run}",
        "Queued runs",
        lambda lab: ((each.depth, {"faultwright.queue": name}) for name, each in lab.queues.items()),
    ),
    "queue.oldest": (
        "s",
        "Time since the oldest queued run was submitted",
        lambda lab: ((each.oldest, {"faultwright.queue": name}) for name, each in lab.queues.items()),
    ),
    "queue.stuck": (
        "{run}",
        "Queued runs that wait for more than their turn",
        lambda lab: ((each.stuck, {"faultwright.queue": name}) for name, each in lab.queues.items()),
    ),
    "waiting.runs": (
        "{run}",
        "Runs that wait for a person",
        lambda lab: ((len(ages), reason) for ages, reason in _waiting(lab)),
    ),
    "waiting.oldest": (
        "s",
        "The longest that one of those runs has waited for a person",
        lambda lab: ((max(ages, default=0), reason) for ages, reason in _waiting(lab)),
    ),
}
"""Each gauge's unit, description and points."""


class Metrics(Telemetry):
    """Keeps the metrics for the `readers`, and for `scrape` if it is `scraped`."""

    def __init__(self, readers: Sequence[MetricReader] = (), *, scraped: bool = False) -> None:
        # Without an instance's id, the counters of replicas would overwrite each other.
        ours = {"name": "faultwright", "version": __version__, "instance.id": str(uuid.uuid4())}
        resource = Resource.create({f"service.{key}": value for key, value in ours.items()})
        self._resource = resource.merge(OTELResourceDetector().detect())
        self._exposition = _Exposition() if scraped else None
        readers = [*readers, *([self._exposition.reader] if self._exposition else [])]
        self._metrics = MeterProvider(readers, self._resource, shutdown_on_exit=False)
        self._meter = meter = self._metrics.get_meter("faultwright", __version__)
        self._runs = meter.create_counter("faultwright.runs", "{run}", "Finished runs, by outcome")
        self._queue = meter.create_histogram("faultwright.queue.wait", "s", "From submission to a host")
        self._busy = meter.create_counter("faultwright.rig.busy", "s", "Time under a run's lease")
        self._doubts = meter.create_counter(
            "faultwright.injections.in_doubt", "{injection}", "Injections that may not have taken effect"
        )
        self._failures = meter.create_counter(
            "faultwright.webhook.failures", "{attempt}", "Failed attempts to deliver a webhook"
        )
        self._read_lab: Callable[[], LabState] | None = None
        self._lab: LabState | None = None
        """What the collection in hand reports. The SDK makes one collection at a time."""

    def recorded(self, run: RunSummary, trace: Trace | None, events: Sequence[Event]) -> None:
        super().recorded(run, trace, events)
        for event in events:
            if event.type == RunFinished.type:
                self._count_finished(run)
            if event.type == FaultInDoubt.type:
                self._doubts.add(1, {"faultwright.rig": run.rig or ""})

    def _count_finished(self, run: RunSummary) -> None:
        assert run.outcome and run.finished_at
        self._count_runs(1, run.outcome)
        if run.started_at:
            self._queue.record((run.started_at - run.created_at).total_seconds())
            if run.rig:
                self._busy.add(
                    (run.finished_at - run.started_at).total_seconds(), {"faultwright.rig": run.rig}
                )

    def _count_runs(self, number: int, outcome: str) -> None:
        self._runs.add(number, {"outcome": outcome, "cicd.pipeline.result": RESULTS[outcome]})

    def delivering(self, trace: Trace | None) -> tuple[dict[str, str], Callable[[str, str, bool], None]]:
        def done(type: str, result: str, delivered: bool) -> None:
            if not delivered:
                self._failures.add(1, {"faultwright.webhook.type": type})

        return {}, done

    def watch(self, read_lab: Callable[[], LabState], temporal_is_up: Callable[[], bool]) -> None:
        self._read_lab = read_lab
        for outcome in RESULTS:
            # Prometheus sees no increase in a series that starts at 1.
            self._count_runs(0, outcome)

        def read_database(_: CallbackOptions) -> Iterable[Observation]:
            self._lab = None
            try:
                self._lab = _scraped_lab.get() or read_lab()
            except Unavailable as error:
                _log.warning("The lab's gauges are left out: %s", error)
            return [Observation(int(self._lab is not None))]

        def observe(points: Callable[[LabState], _Points], _: CallbackOptions) -> Iterable[Observation]:
            return [Observation(*point) for point in points(self._lab)] if self._lab else []

        gauge = self._meter.create_observable_gauge
        # The SDK calls gauges in the order in which they were made, so this one reads for all the others.
        gauge("faultwright.database.up", [read_database], "", "1 if this process can read the database")
        gauge(
            "faultwright.temporal.up",
            [lambda _: [Observation(int(temporal_is_up()))]],
            description="1 if Temporal answers this process",
        )
        for name, (unit, description, points) in _LAB_GAUGES.items():
            gauge(f"faultwright.{name}", [partial(observe, points)], unit, description)

    def scrape(self) -> bytes:
        if not self._exposition:
            return super().scrape()
        # The lab is read first, since the SDK would swallow the error.
        reset = _scraped_lab.set(self._read_lab() if self._read_lab else None)
        try:
            return self._exposition.text()
        finally:
            _scraped_lab.reset(reset)


class _Exposition:
    """Writes Prometheus's text format. Only a service imports the libraries for it."""

    def __init__(self) -> None:
        from opentelemetry.exporter.prometheus import PrometheusMetricReader
        from prometheus_client import CollectorRegistry, generate_latest

        registry = CollectorRegistry()
        self.reader = PrometheusMetricReader(scope_info_enabled=False, registry=registry)
        self._generate = partial(generate_latest, registry)
        self._lock = threading.Lock()

    def text(self) -> bytes:
        # Of two scrapes at once, the reader may give one both results and the other none.
        with self._lock:
            return self._generate()
