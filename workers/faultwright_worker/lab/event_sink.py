"""Where steps send their events."""

from collections.abc import Callable

from faultwright.records.event_types import NewEvent
from faultwright.records.events import Event

Emit = Callable[[NewEvent], None]


class EventBuffer:
    """Holds events until a step's result carries them to the service."""

    def __init__(self) -> None:
        self.events: list[Event] = []

    def emit(self, event: NewEvent) -> None:
        self.events.append(event.event())

    def drain(self) -> list[Event]:
        events, self.events = self.events, []
        return events


def discard(event: NewEvent) -> None:
    """The sink for work that is reported only as a whole, such as a sweep's case."""
