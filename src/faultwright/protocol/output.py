"""The output of rigs' commands, on its way from a lab host through the service to a reader."""

from collections.abc import Callable, Iterator
from typing import Protocol, Self, runtime_checkable

from pydantic import AwareDatetime, ConfigDict, Field, model_validator

from faultwright.errors import Unavailable
from faultwright.records.wire import Wire
from faultwright.system.clock import Clock

MOST_OUTPUT = 64 << 20
"""The bytes of a lab host's log of one run's output."""
_ASK_EVERY = 0.5


class OutputPiece(Wire):
    """Something that a rig's command did, with secrets redacted."""

    at: AwareDatetime
    number: int
    """The same for all the pieces of one command. It starts again at 1 if the run moves to another rig."""
    step: str
    command: str
    """In words. Its arguments are left out, since they may hold a password."""
    kind: str
    """`began`, `out`, `err`, `note` or `ended`."""
    text: str = ""
    """Of `out` and `err`: it may start or end inside a line, and a carriage return redraws the line."""


class OutputChunk(Wire):
    """The bytes from `start` to `end` of a lab host's log of one run."""

    model_config = ConfigDict(defer_build=False)  # FastAPI warns if a request body's model is built late.

    moves: int = Field(default=0, ge=0, le=1000)
    """The job's. A run that has moved has a log for each rig."""
    start: int = Field(ge=0, le=MOST_OUTPUT)
    end: int = Field(ge=0, le=MOST_OUTPUT)
    pieces: list[OutputPiece] = []
    last: bool = False
    """The run has left the rig, and the log ends here."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        """The bound on `end` then bounds what is stored."""
        if sum(len(piece.model_dump_json().encode()) for piece in self.pieces) > self.end - self.start:
            raise ValueError("the pieces take more bytes than there are from `start` to `end`")
        return self


class OutputPage(Wire):
    pieces: list[OutputPiece]
    next: str
    """Send it as `after`, for what follows these pieces."""
    more: bool = False
    """More is stored already, or the run has finished and the last of its output is on its way."""
    ended: bool = False
    """The run has finished, and these are its last pieces."""
    waiting_for: str | None = None
    """As in the run's document."""


@runtime_checkable
class OutputService(Protocol):
    def output(self, run: str, after: str = "") -> OutputPage: ...


def pages(
    service: OutputService, run: str, clock: Clock, *, follow: bool, away: Callable[[Unavailable], None]
) -> Iterator[OutputPage]:
    """Those that there are now or, with `follow`, all until the run has finished.

    A follower outlasts a service that has answered before, and calls `away` for each failed request.
    """
    page = None
    while True:
        try:
            page = service.output(run, page.next if page else "")
        except Unavailable as error:
            if not (follow and page):
                raise
            away(error)
            clock.sleep(_ASK_EVERY)
            continue
        yield page
        if page.ended or not (follow or page.more):
            return
        if not (page.more and page.pieces):
            clock.sleep(_ASK_EVERY)
