"""Lists the evidence that no step's result in the journal is sure to name."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from faultwright.records.event_types import NewEvent
from faultwright.records.events import Event
from faultwright.system import files


class Ledger:
    """A folder with a file for each event. The restore reports them all again, and the upload sends them.

    So such evidence reaches the service after a crash, after a cancel, and from a run that has no journal.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sent: set[str] = set()

    def add(self, name: str, event: NewEvent) -> Event:
        stored = event.event()
        files.write(self._folder / f"{name}.json", stored.model_dump_json(exclude_defaults=True).encode())
        return stored

    def get(self, name: str) -> Event | None:
        with suppress(OSError, ValidationError):
            return Event.model_validate_json((self._folder / f"{name}.json").read_bytes())
        return None

    def names(self, prefix: str = "") -> list[str]:
        with suppress(OSError):
            return sorted(file.stem for file in self._folder.glob(f"{prefix}*.json"))
        return []

    def events(self) -> list[Event]:
        return sorted(filter(None, map(self.get, self.names())), key=lambda event: event.at)

    def unsent(self) -> dict[str, list[str]]:
        """The digests of each entry, but for those that this process has seen sent."""
        found = ((name, self.get(name)) for name in self.names() if name not in self._sent)
        return {name: list(event.evidence.values()) for name, event in found if event}

    def mark_sent(self, name: str) -> None:
        self._sent.add(name)
