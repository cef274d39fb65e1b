"""Stores a run's transcript as evidence, in parts."""

from contextlib import suppress
from dataclasses import dataclass

from faultwright.records.event_types import OutputKept
from faultwright.records.events import Event
from faultwright_worker.lab.evidence.ledger import Ledger
from faultwright_worker.lab.host.evidence import EvidenceCache
from faultwright_worker.lab.processes.transcript import BRIEF, Transcript

PART = 1 << 20
PARTS_IN_FULL = 32
"""After this many, only a brief excerpt of each output is kept, so that a chatty soak stays small."""


@dataclass(frozen=True)
class CommandLog:
    transcript: Transcript
    ledger: Ledger
    store: EvidenceCache
    batch: int | None

    def keep(self, *, at_least: int = 1) -> list[Event]:
        """Store what is new, if that has so many bytes. What the disk refuses is left for the next call."""
        with suppress(OSError), self.transcript.taken(at_least) as text:
            if text:
                number = len(self.ledger.names("commands-")) + 1
                if number >= PARTS_IN_FULL:
                    self.transcript.longest = BRIEF
                name = f"commands/{f'batch-{self.batch}-' if self.batch else ''}{number:03}.log"
                event = OutputKept(
                    key=name, message="kept the commands' output", evidence={name: self.store.put(text)}
                )
                return [self.ledger.add(f"commands-{number}", event)]
        return []
