"""Log lines on standard error: JSON for a collector, or text for a person."""

import json
import logging
import os
import sys
import threading
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from faultwright.syntax.plain_text import as_unicode, escaped

if TYPE_CHECKING:
    from faultwright.config.settings import Settings

_FIELDS = ("run_id", "event", "step")


class Lines(logging.Formatter):
    """A message is one line. As text, each line of its traceback follows after the time, the level and `|`.

    A record may bring a traceback that is already formatted, as `extra={"traceback": ...}`.
    """

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {name: getattr(record, name) for name in _FIELDS if getattr(record, name, None)}
        message = record.getMessage()
        trace = self.formatException(record.exc_info) if record.exc_info else getattr(record, "traceback", "")
        trace_lines = trace.rstrip("\n").split("\n") if trace else []
        if self._as_json:
            line = {
                "time": time,
                "level": record.levelname.lower(),
                "logger": record.name,
                "message": as_unicode("\n".join([message, *trace_lines])),
            }
            return escaped(json.dumps(line | fields))
        run = f"run {fields['run_id']}: " if "run_id" in fields else ""
        lines = [run + message, *(f"| {line}" for line in trace_lines)]
        return "\n".join(escaped(f"{time} {record.levelname.lower()} {line}") for line in lines)


def install(*, as_json: bool = False) -> None:
    """Have libraries' logs, Python's warnings and the errors that end threads written as our lines."""
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    threading.excepthook = _log_thread_error


def _log_thread_error(ended: threading.ExceptHookArgs) -> None:
    if not isinstance(ended.exc_value, SystemExit):
        logging.getLogger("faultwright").error("A thread ended with an error", exc_info=ended.exc_value)


def start(settings: "Settings", *, daemon: bool, warn: bool = True) -> None:
    """Set up logging. A command that is no daemon shows progress, so by default it logs only warnings.

    With `warn`, what is doubtful in the settings is logged.
    """
    debug = bool(os.environ.get("FAULTWRIGHT_DEBUG"))
    by_default = "json" if daemon and not sys.stderr.isatty() else "text"
    install(as_json=(settings.log_format or by_default) == "json")
    level = settings.log_level or ("info" if daemon else "warning")
    logging.getLogger("faultwright").setLevel(level.upper())
    logging.getLogger("faultwright_worker").setLevel("DEBUG" if debug else level.upper())
    for library in ("temporalio", "opentelemetry"):  # Each warns of every retry.
        logging.getLogger(library).setLevel(logging.WARNING if debug else logging.ERROR)
    for warning in settings.warnings() if warn else ():
        logging.getLogger("faultwright").warning("%s", warning)
