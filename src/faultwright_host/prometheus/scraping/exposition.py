"""Reads Prometheus's text format, and puts several scrapes side by side."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Literal

from prometheus_client.parser import text_string_to_metric_families

from faultwright_host.prometheus.capture import Labels, Series

MOST_SERIES = 50_000

Type = Literal["counter", "gauge", "untyped"]
Samples = dict[tuple[str, Labels], tuple[Type, float]]

_TYPE = re.compile(r"^#[ \t]*TYPE[ \t]+(\S+)[ \t]+(\S+)", re.MULTILINE)
_ACCUMULATES = ("_total", "_count", "_sum", "_bucket")


class TooManySeries(Exception):
    pass


def parse(text: str) -> Samples:
    """Raises `ValueError` for what Prometheus could not read either."""
    declared = dict(_TYPE.findall(text))
    samples: Samples = {}
    for line in map(str.strip, text.split("\n")):
        if line and line[0] != "#":
            name, labels, value = _sample(line)
            samples.setdefault((name, labels), (_type(name, declared), value))
            if len(samples) > MOST_SERIES:
                raise TooManySeries
    return samples


def side_by_side(scrapes: Sequence[Samples]) -> tuple[Series, ...]:
    types = {key: kind for scrape in scrapes for key, (kind, _) in scrape.items()}
    return tuple(
        Series(
            name=key[0],
            labels=key[1],
            type=kind,
            values=tuple(scrape[key][1] if key in scrape else None for scrape in scrapes),
        )
        for key, kind in types.items()
    )


@lru_cache(maxsize=20_000)
def _sample(line: str) -> tuple[str, Labels, float]:
    """Line by line, since most lines come again in every scrape. The library also renames typed series."""
    try:
        [[sample]] = (family.samples for family in text_string_to_metric_families(line))
    except (ValueError, LookupError):
        raise ValueError(f"the line {line[:80]!r} is no sample") from None
    return sample.name, tuple(sorted(each for each in sample.labels.items() if each[1])), float(sample.value)


def _type(name: str, declared: Mapping[str, str]) -> Type:
    own = declared.get(name)
    if own in ("gauge", "summary"):
        return "gauge"
    return "counter" if own == "counter" or name.endswith(_ACCUMULATES) else "untyped"
