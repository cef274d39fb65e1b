"""The HTTP API."""

from faultwright.telemetry import variables

# Importing FastAPI loads OpenTelemetry's propagators, and fails if a variable names one that is missing.
with variables.replaced_by({}):
    import fastapi  # noqa: F401
