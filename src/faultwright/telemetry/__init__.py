"""Traces and metrics. OpenTelemetry is imported only if an `OTEL_*` variable asks for an export."""

import os

from faultwright.telemetry.base import Telemetry


def from_environment() -> Telemetry:
    wanted = any(
        os.environ.get(name)
        for signal in ("TRACES", "METRICS")
        for name in (
            f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT",
            "OTEL_EXPORTER_OTLP_ENDPOINT",
            f"OTEL_{signal}_EXPORTER",
        )
    )
    if not wanted or os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return Telemetry()
    from faultwright.telemetry.otlp import OpenTelemetry

    return OpenTelemetry()
