"""Keeps the garbage collector away from what lives as long as the process."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """For a block that mostly imports. The collector rests meanwhile, and never scans what was made."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
