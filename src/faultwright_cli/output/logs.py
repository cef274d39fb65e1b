"""Log lines on standard error: JSON for a collector, or text for a person."""

import json
import logging
import os
import sys
from datetime import UTC, datetime

from faultwright.config.settings import Settings
from faultwright_cli.output import terminal

_FIELDS = ("run_id", "event", "step")


class _Lines(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {name: getattr(record, name) for name in _FIELDS if getattr(record, name, None)}
        message = record.getMessage() + (
            f"\n{self.formatException(record.exc_info)}" if record.exc_info else ""
        )
        if self._as_json:
            line = {
                "time": time,
                "level": record.levelname.lower(),
                "logger": record.name,
                "message": message,
            }
            return json.dumps(line | fields)
        run = f"run {fields['run_id']}: " if "run_id" in fields else ""
        return terminal.escape_controls(f"{time} {record.levelname.lower()} {run}{message}")


def start(settings: Settings, *, daemon: bool) -> None:
    """Set up logging. A command that is no daemon shows progress, so by default it logs only warnings."""
    debug = bool(os.environ.get("FAULTWRIGHT_DEBUG"))
    handler = logging.StreamHandler()
    by_default = "json" if daemon and not sys.stderr.isatty() else "text"
    handler.setFormatter(_Lines((settings.log_format or by_default) == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    level = settings.log_level or ("info" if daemon else "warning")
    logging.getLogger("faultwright").setLevel(level.upper())
    logging.getLogger("faultwright_worker").setLevel("DEBUG" if debug else level.upper())
    for library in ("temporalio", "opentelemetry"):  # Each warns of every retry.
        logging.getLogger(library).setLevel(logging.WARNING if debug else logging.ERROR)
