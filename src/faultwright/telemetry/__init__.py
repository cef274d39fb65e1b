"""Traces and metrics. OpenTelemetry's SDK is imported only if an `OTEL_*` variable asks for an export."""

import logging
import os

from faultwright.errors import explain
from faultwright.telemetry import variables
from faultwright.telemetry.base import Telemetry

_log = logging.getLogger(__name__)


def from_environment() -> Telemetry:
    """No variable makes this raise. Call it at the start, since it changes `os.environ` briefly."""
    usable = variables.usable(os.environ)
    if not any(variables.protocol(usable, signal) for signal in variables.SIGNALS):
        return Telemetry()
    try:
        with variables.replaced_by(usable):
            from faultwright.telemetry.otlp import OpenTelemetry

            return OpenTelemetry()
    except Exception as error:
        _log.warning("No telemetry is exported. Check the OTEL_* variables: %s", explain(error))
        return Telemetry()
