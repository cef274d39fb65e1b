"""Calls several functions at the same time, each in a thread."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def together(first: Callable[[], T], *others: Callable[[], Any]) -> T:
    """Run them side by side, and return once all have ended. The first one's error comes first."""
    if not others:
        return first()
    with ThreadPoolExecutor(len(others)) as pool:
        futures = [pool.submit(other) for other in others]
        result = first()
    for future in futures:
        future.result()
    return result
