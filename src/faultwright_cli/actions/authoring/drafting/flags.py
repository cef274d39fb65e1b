"""Checks on flags that several authoring commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from faultwright.errors import FaultwrightError, Refusal
from faultwright.scenario.named_files import find


@contextmanager
def blaming(flag: str) -> Iterator[None]:
    """Turn a `Refusal` raised in the block into an error about this flag."""
    try:
        yield
    except Refusal as refusal:
        raise FaultwrightError(f"{flag}: {refusal}") from refusal


def existing(flag: str, path: Path) -> Path:
    with blaming(flag):
        return find(Path(), str(path), where="")
