"""Reads the `OTEL_*` variables as OpenTelemetry's specification says, where its SDK would raise an error.

An empty value is unset, a choice may be in any case, and a bad value gets a warning and counts as unset.
"""

import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from urllib.parse import unquote

from faultwright.wording import clip

_log = logging.getLogger(__name__)

SIGNALS = ("TRACES", "METRICS")
_LARGEST = 2**31 - 1
_DEFAULT_BATCH, _DEFAULT_QUEUE = 512, 2048
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+\s*=[\t -~]*", re.ASCII)


def usable(environment: Mapping[str, str]) -> dict[str, str]:
    """The `OTEL_*` variables whose values can be used, each in the form that the SDK expects."""
    found = {}
    for name, value in sorted(environment.items()):
        if name.startswith("OTEL_") and (value := value.strip()):
            read = next((each for pattern, each in _READERS.items() if re.fullmatch(pattern, name)), None)
            if value := read(name, value) if read else value:
                found[name] = value
    queue = int(found.get("OTEL_BSP_MAX_QUEUE_SIZE", _DEFAULT_QUEUE))
    if int(found.get("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", _DEFAULT_BATCH)) > queue:
        _log.warning("OTEL_BSP_MAX_EXPORT_BATCH_SIZE is lowered to the size of the queue, %d", queue)
        found["OTEL_BSP_MAX_EXPORT_BATCH_SIZE"] = str(queue)
    return found


def protocol(variables: Mapping[str, str], signal: str) -> str | None:
    """The protocol in which the signal is to be exported, or None if it is not."""

    def setting(key: str) -> str | None:
        own, shared = f"OTEL_EXPORTER_OTLP_{signal}_{key}", f"OTEL_EXPORTER_OTLP_{key}"
        return variables.get(own) or variables.get(shared)

    exporter = variables.get(f"OTEL_{signal}_EXPORTER", "otlp" if setting("ENDPOINT") else "none")
    if exporter == "none" or variables.get("OTEL_SDK_DISABLED") == "true":
        return None
    return setting("PROTOCOL") or "http/protobuf"


@contextmanager
def replaced_by(variables: Mapping[str, str]) -> Iterator[None]:
    """Show a library only these `OTEL_*` variables. Commands that start later still get the user's own."""
    given = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OTEL_")}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(given)


def _ignored(name: str, value: str, expected: str) -> str:
    _log.warning("%s: %r is ignored. It must be %s", name, clip(value, 80), expected)
    return ""


def _choice(choices: list[str], name: str, value: str) -> str:
    return value.lower() if value.lower() in choices else _ignored(name, value, " or ".join(choices))


def _exporters(name: str, value: str) -> str:
    chosen = set()
    for entry in filter(None, map(str.strip, value.split(","))):
        if (known := _choice(["otlp", "none"], name, entry)) and known != entry:
            _log.warning("%s: %r is read as %r. Write it in lower case", name, entry, known)
        chosen.add(known)
    return next((each for each in ("otlp", "none") if each in chosen), "")


def _propagators(name: str, value: str) -> str:
    """Always unset, since only `traceparent` is read and sent."""
    for entry in filter(None, map(str.strip, value.split(","))):
        _choice(["tracecontext", "baggage"], name, entry)
    return ""


def _number(kind: type[float], least: float, most: float, name: str, value: str) -> str:
    try:
        if least <= kind(value) <= most:
            return str(kind(value))
    except ValueError:
        pass
    return _ignored(name, value, f"a {'whole ' if kind is int else ''}number from {least} to {most}")


def _headers(name: str, value: str) -> str:
    """The warning leaves the entry out, since headers hold credentials."""
    entries = [each.strip() for each in value.split(",") if each.strip()]
    valid = [each for each in entries if _HEADER.fullmatch(unquote(each))]
    if valid != entries:
        _log.warning("%s: an entry is ignored. Each must be name=value, in printable ASCII", name)
    return ",".join(valid)


_OTLP = "OTEL_EXPORTER_OTLP_((TRACES|METRICS)_)?"
_SAMPLERS = ["always_on", "always_off", "traceidratio"]
_READERS: dict[str, Callable[[str, str], str]] = {
    "OTEL_SDK_DISABLED": partial(_choice, ["true", "false"]),
    "OTEL_(TRACES|METRICS)_EXPORTER": _exporters,
    "OTEL_PROPAGATORS": _propagators,
    _OTLP + "PROTOCOL": partial(_choice, ["http/protobuf", "grpc"]),
    _OTLP + "COMPRESSION": partial(_choice, ["gzip", "deflate", "none"]),
    _OTLP + "TIMEOUT": partial(_number, float, 0.001, _LARGEST),
    _OTLP + "HEADERS": _headers,
    "OTEL_TRACES_SAMPLER": partial(_choice, [*_SAMPLERS, *(f"parentbased_{each}" for each in _SAMPLERS)]),
    "OTEL_TRACES_SAMPLER_ARG": partial(_number, float, 0, 1),
    "OTEL_METRICS_EXEMPLAR_FILTER": partial(_choice, ["always_on", "always_off", "trace_based"]),
    r"OTEL_(BSP|METRIC_EXPORT)_\w+": partial(_number, int, 1, _LARGEST),
    r"OTEL_\w+_(COUNT|LENGTH)_LIMIT": partial(_number, int, 0, _LARGEST),
}
"""By a pattern of the variable's name. A reader returns the value to use, or an empty string for none."""
