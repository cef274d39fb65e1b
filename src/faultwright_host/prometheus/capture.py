"""A capture: several scrapes of one state of the substrate, as a table of series."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from faultwright.vertical import Refusal

Labels = tuple[tuple[str, str], ...]
"""Sorted by name."""
Type = Literal["counter", "gauge", "untyped"]

SCRAPES = 5


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class Scrape(_Record):
    at: float
    """Its Unix time."""
    offset: float
    """The substrate's seconds since the capture's first scrape."""
    error: str | None = None
    """Why it failed, as Prometheus would fail it."""


class Series(NamedTuple):
    name: str
    labels: Labels
    type: Type
    values: tuple[float | None, ...]
    """One for each scrape. None where the scrape lacks the series."""


class Part(_Record):
    """An entity of the substrate."""

    name: str
    other_names: tuple[str, ...] = ()
    kind: str | None = None
    rolls_up: bool = False
    """Other entities' states follow from its own."""


class Fault(_Record):
    key: str
    description: str
    targets: tuple[str, ...]
    shows_by_comparison: bool


class Capture(_Record):
    format: Literal["prometheus-scrapes/1"]
    exporter: str
    job: str
    started_here: bool
    """The exporter is a process of the run's own."""
    process: str | None = None
    """Tells one such process from the next, unless the exporter is stateless."""
    stopped: bool
    """A fault has taken the exporter down."""
    simulated: bool
    faults: tuple[Fault, ...]
    scrapes: tuple[Scrape, ...]
    parts: tuple[Part, ...]
    series: tuple[Series, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError:
            raise Refusal(f"{path.name} was taken by another referee, and holds no scrapes") from None

    @property
    def failed(self) -> bool:
        return any(each.error for each in self.scrapes)


def spelt(name: str, labels: Iterable[tuple[str, str]]) -> str:
    """As PromQL writes a series."""
    inner = ", ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in labels)
    return f"{name}{{{inner}}}" if inner else name
