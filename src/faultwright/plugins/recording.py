"""What a vertical adds to `record`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from faultwright.plugins.authoring import Target


@dataclass(frozen=True)
class RecordRequest:
    target: Target
    progress: Callable[[str], None]
    """Takes a line that says how far the recording is. It may be called for every request."""


@dataclass(frozen=True)
class Recording:
    """A mockup of live equipment, which the command writes."""

    files: Mapping[str, bytes]
    """By relative path. The top-level entries appear in this order, so put the one that is read last."""
    summary: Sequence[str] = ()
    """Lines that say what was recorded, replaced and left out."""
    complete: bool = True
    """False if it lacks parts because of errors or limits."""
