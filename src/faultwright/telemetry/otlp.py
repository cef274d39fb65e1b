"""Exports a run's trace, and the service's metrics, over OTLP."""

import importlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from opentelemetry import trace as tracing
from opentelemetry.context import Context
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind, StatusCode, TraceFlags
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from faultwright import __version__
from faultwright.errors import FaultwrightError
from faultwright.records.event_types import FaultInjected, RunFinished
from faultwright.records.events import Event
from faultwright.records.run import RunSummary
from faultwright.system.clock import now
from faultwright.telemetry import variables
from faultwright.telemetry.base import Origin, Trace
from faultwright.telemetry.metrics import RESULTS, Metrics

_CASE_RESULTS = {"caught": "pass", "missed": "fail"}
_FINAL_EXPORT_SECONDS = 2
"""Seconds for which a process that is ending waits for the collector."""
_preset_ids: ContextVar[tuple[int, int] | None] = ContextVar("preset", default=None)


class _PresetIds(RandomIdGenerator):
    """Lets a span take ids that were chosen earlier.

    A run's span is made when the run ends, perhaps in another process, and its children name it before that.
    """

    def generate_trace_id(self) -> int:
        return preset[0] if (preset := _preset_ids.get()) else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return preset[1] if (preset := _preset_ids.get()) else super().generate_span_id()


class OpenTelemetry(Metrics):
    def __init__(self, *, scraped: bool = False) -> None:
        spans = _exporter("TRACES", "trace_exporter", "OTLPSpanExporter")
        metrics = _exporter("METRICS", "metric_exporter", "OTLPMetricExporter")
        super().__init__([PeriodicExportingMetricReader(metrics)] if metrics else [], scraped=scraped)
        self._ids = _PresetIds()
        self._traces = TracerProvider(resource=self._resource, id_generator=self._ids, shutdown_on_exit=False)
        if spans:
            delay = None if os.environ.get("OTEL_BSP_SCHEDULE_DELAY") else 500
            self._traces.add_span_processor(BatchSpanProcessor(spans, schedule_delay_millis=delay))
        self._tracer = self._traces.get_tracer("faultwright", __version__)

    def begin(self, origin: Origin | None) -> Trace:
        context = TraceContextTextMapPropagator().extract(origin.headers if origin else {}, Context())
        caller = tracing.get_current_span(context).get_span_context()
        trace = caller.trace_id or self._ids.generate_trace_id()
        return Trace(
            trace=trace,
            caller=caller.span_id or None,
            request=self._ids.generate_span_id(),
            run=self._ids.generate_span_id(),
            sampled=self._traces.sampler.should_sample(context, trace, "run").decision
            is Decision.RECORD_AND_SAMPLE,
        )

    def submitted(self, run: RunSummary, trace: Trace | None, began: datetime, origin: Origin | None) -> None:
        super().submitted(run, trace, began, origin)
        name, kind, attributes = "submit", SpanKind.INTERNAL, _run_attributes(run)
        if origin:
            name, kind = f"POST {origin.route}", SpanKind.SERVER
            attributes |= {"http.request.method": "POST", "http.route": origin.route}
        if trace:
            self._span(trace, name, trace.caller, began, now(), attributes, trace.request, kind)

    def recorded(self, run: RunSummary, trace: Trace | None, events: Sequence[Event]) -> None:
        super().recorded(run, trace, events)
        if not trace:
            return
        for event in events:
            if event.type == RunFinished.type:
                self._finished(run, trace)
            for name, began, attributes in _spans_of(event):
                self._span(trace, name, trace.run, began, event.at, {**_run_attributes(run), **attributes})

    def _finished(self, run: RunSummary, trace: Trace) -> None:
        assert run.outcome and run.finished_at
        attributes = {
            **_run_attributes(run),
            "faultwright.outcome": run.outcome,
            "cicd.pipeline.result": RESULTS[run.outcome],
            **({} if run.outcome == "passed" else {"error": run.reason}),
        }
        self._span(
            trace, "workflow Run", trace.request, run.created_at, run.finished_at, attributes, trace.run
        )

    def delivering(self, trace: Trace | None) -> tuple[dict[str, str], Callable[[str, str, bool], None]]:
        began, span = now(), self._ids.generate_span_id()
        _, count = super().delivering(trace)

        def done(type: str, result: str, delivered: bool) -> None:
            count(type, result, delivered)
            attributes = {"faultwright.webhook.type": type, **({} if delivered else {"error": result})}
            if trace:
                self._span(
                    trace, f"webhook {type}", trace.run, began, now(), attributes, span, SpanKind.CLIENT
                )

        return {"traceparent": f"00-{trace.trace:032x}-{span:016x}-0{trace.sampled:d}"} if trace else {}, done

    def close(self) -> None:
        # The exporters keep retrying a collector that is down, and have no setting to give up sooner.
        ends = (self._traces.shutdown, self._metrics.shutdown)
        threads = [threading.Thread(target=end, daemon=True) for end in ends]
        deadline = time.monotonic() + _FINAL_EXPORT_SECONDS
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _span(
        self,
        trace: Trace,
        name: str,
        parent: int | None,
        began: datetime,
        ended: datetime,
        attributes: Mapping[str, Any],
        id: int | None = None,
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> None:
        """An attribute named `error` becomes the span's status."""
        if not trace.sampled:
            return
        context = Context()
        if parent:
            above = SpanContext(
                trace.trace, parent, is_remote=True, trace_flags=TraceFlags(TraceFlags.SAMPLED)
            )
            context = tracing.set_span_in_context(NonRecordingSpan(above), context)
        given = {key: value for key, value in attributes.items() if value is not None and key != "error"}
        reset = _preset_ids.set((trace.trace, id) if id else None)
        try:
            span = self._tracer.start_span(name, context, kind, given, start_time=_nanoseconds(began))
        finally:
            _preset_ids.reset(reset)
        if "error" in attributes:
            span.set_status(StatusCode.ERROR, attributes["error"])
        span.end(_nanoseconds(max(began, ended)))


def _run_attributes(run: RunSummary) -> dict[str, Any]:
    return {
        "cicd.pipeline.run.id": run.id,
        "cicd.worker.name": run.host,
        "test.suite.name": run.name,
        "faultwright.rig": run.rig,
    }


def _spans_of(event: Event) -> Iterable[tuple[str, datetime, dict[str, Any]]]:
    phase = {"faultwright.phase": event.phase}
    if event.injection and event.type == FaultInjected.type:
        fault = {"faultwright.fault": event.injection.description, "faultwright.how": event.injection.how}
        yield "inject", event.injection.at, phase | fault
    if event.capture:
        yield "capture", event.capture.at, phase | {"faultwright.partial": event.capture.partial}
    if judgement := event.judgement:
        status = None if judgement.held is None or judgement.waiting else "pass" if judgement.held else "fail"
        case = {"test.case.name": f"phase {event.phase}", "test.case.result.status": status}
        yield "judge", judgement.at or event.at, {**phase, **case, "faultwright.exit": judgement.exit_code}
    if event.result and event.result.substrate:
        status = {"passed": "pass", "failed": "fail"}.get(event.result.substrate)
        case = {"test.case.name": f"phase {event.phase}", "test.case.result.status": status}
        yield "observe", event.at, {**phase, **case}
    for swept in event.cases:
        status = "fail" if swept.false_alarms else _CASE_RESULTS.get(swept.result)
        case = {
            "test.case.name": swept.title,
            "test.case.result.status": status,
            "faultwright.result": swept.result,
            "faultwright.kind": swept.kind,
            "faultwright.why": swept.why,
        }
        yield "judge", swept.captures[0].at if swept.captures else event.at, case


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000


def _exporter(signal: str, module: str, name: str) -> Any:
    if not (protocol := variables.protocol(os.environ, signal)):
        return None
    try:
        package = importlib.import_module(
            f"opentelemetry.exporter.otlp.proto.{protocol.partition('/')[0]}.{module}"
        )
    except ImportError as error:
        raise FaultwrightError(
            "OTLP over gRPC needs Faultwright's `grpc` extra. Or use http/protobuf"
        ) from error
    return getattr(package, name)()
