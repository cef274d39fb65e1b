"""Traces and metrics. OpenTelemetry's SDK is imported only by a service, or if `OTEL_*` asks for it."""

import logging
import os

from faultwright.errors import explain
from faultwright.telemetry import variables
from faultwright.telemetry.base import Telemetry

_log = logging.getLogger(__name__)


def from_environment(*, scraped: bool = False) -> Telemetry:
    """No variable makes this raise. Call it at the start, since it changes `os.environ` briefly.

    If it is `scraped`, it keeps metrics for Prometheus whatever the variables say.
    """
    usable = variables.usable(os.environ)
    if any(variables.protocol(usable, signal) for signal in variables.SIGNALS):
        try:
            with variables.replaced_by(usable):
                from faultwright.telemetry.otlp import OpenTelemetry

                return OpenTelemetry(scraped=scraped)
        except Exception as error:
            _log.warning("No telemetry is exported. Check the OTEL_* variables: %s", explain(error))
    if not scraped:
        return Telemetry()
    with variables.replaced_by({}):
        from faultwright.telemetry.metrics import Metrics

        return Metrics(scraped=True)
