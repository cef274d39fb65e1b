"""Reads Prometheus's text format, and puts several scrapes side by side."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from faultwright.vertical import Refusal
from faultwright_host.prometheus.capture import Labels, Series, Type

MOST_SERIES = 50_000

Key = tuple[str, Labels]

_TYPE = re.compile(r"^#[ \t]*TYPE[ \t]+(\S+)[ \t]+(\S+)", re.MULTILINE)
_SAMPLE = re.compile(r"^[ \t]*+(?=[^#\s])([^\s{]*+(?>[ \t]*+\{.*\})?)[ \t]*+(\S*+)(.*)", re.MULTILINE)
"""A line's series, its value and the rest, which may be a timestamp."""
_ACCUMULATES = ("_total", "_count", "_sum", "_bucket")


class Exposition(NamedTuple):
    samples: dict[Key, float]
    types: dict[str, str]


def parse(text: str) -> Exposition:
    """Raises `ValueError` for what Prometheus could not read either."""
    if len(lines := _SAMPLE.findall(text)) > MOST_SERIES:
        raise Refusal(f"a scrape has more than the limit of {MOST_SERIES:,} series")
    samples: dict[Key, float] = {}
    for series, value, rest in lines:
        try:
            samples.setdefault(_key(series), float(value))
            int(rest.strip() or 0)
        except (ValueError, LookupError):
            raise ValueError(f"the line {f'{series} {value}{rest}'[:80]!r} is no sample") from None
    return Exposition(samples, dict(_TYPE.findall(text)))


def side_by_side(scrapes: Sequence[Exposition]) -> tuple[Series, ...]:
    keys: dict[Key, float] = {}
    declared: dict[str, str] = {}
    for scrape in scrapes:
        keys |= scrape.samples
        declared |= scrape.types
    rows = zip(*(map(scrape.samples.get, keys) for scrape in scrapes), strict=True)
    return tuple(
        Series(name, labels, _type(name, declared), values)
        for (name, labels), values in zip(keys, rows, strict=True)
    )


@lru_cache(maxsize=MOST_SERIES)
def _key(series: str) -> Key:
    """One series at a time, since each comes again in every scrape. Given types, the library renames some."""
    [[sample]] = (family.samples for family in text_string_to_metric_families(f"{series} 0"))
    return sample.name, tuple(sorted(each for each in sample.labels.items() if each[1]))


def _type(name: str, declared: Mapping[str, str]) -> Type:
    own = declared.get(name)
    if own in ("gauge", "summary"):
        return "gauge"
    return "counter" if own == "counter" or name.endswith(_ACCUMULATES) else "untyped"
