"""Collects evidence from a rig when something has gone wrong. Nothing that happens here is raised."""

import logging
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from faultwright.errors import FaultwrightError, explain
from faultwright.records.event_types import EvidenceCollected, NewEvent
from faultwright.records.events import Collection, Event
from faultwright.system import files
from faultwright.wording import clip
from faultwright_worker.lab.evidence.collect_commands import run_commands
from faultwright_worker.lab.evidence.collected_files import Intake
from faultwright_worker.lab.evidence.ledger import Ledger
from faultwright_worker.lab.host.host import LabHost
from faultwright_worker.lab.host.inventory import LabRig, rig_settings
from faultwright_worker.lab.host.rig_commands import command_variables
from faultwright_worker.lab.host.rig_lock import RigLock
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.supervised import inherited_environment
from faultwright_worker.lab.processes.transcript import Spools

_log = logging.getLogger(__name__)

MOST_COLLECTIONS = 5
"""At the mismatches after which a run goes on. Its ending may have one more."""
_WAIT_FOR_LOCK = 5
_AROUND_COMMANDS = 30
"""Seconds for taking the lock, reading the event log and storing the files."""
_MOST_PROBLEMS = 20
_ENTRY = "collected-"
_SECRETS = ".secrets"
"""A file in a collection's folder, with a digest of each secret that its commands were given."""
_UNREDACTABLE = "its files were dropped: the worker was restarted without a secret that they may hold"


@dataclass(kw_only=True)
class Collector:
    """Each collection has a *place*: the path of a phase or a case, or `ending`.

    Its commands are started at most once, because its folder is made first. After a crash, whatever they
    had written by then is stored.
    """

    host: LabHost
    run: str
    folder: Path
    ledger: Ledger
    redact: Redactor
    rig: Callable[[], LabRig | None]
    lock: Callable[[], RigLock]
    log: Callable[[str], NewEvent | None]
    """Stores the new entries of the rig's event log, for a place."""
    live: Spools | None = field(default=None, init=False)
    """Set by whoever sends the run's output on."""
    was_stopped: bool = field(default=False, init=False)
    """The run's stop has cut a collection short, so the restore is not held up by another."""
    _endings: dict[str, dict[str, str | None]] = field(default_factory=dict, init=False)

    @property
    def has_commands(self) -> bool:
        with suppress(FaultwrightError):
            return bool((rig := self.rig()) and rig.entry.collect)
        return False

    @property
    def takes_more(self) -> bool:
        """Whether a mismatch in the middle of the run is still worth a collection."""
        return self.has_commands and len(self.ledger.names(_ENTRY)) < MOST_COLLECTIONS

    @property
    def longest(self) -> float:
        """The seconds that one collection may take."""
        return rig_settings(self.rig()).collecting_time + _AROUND_COMMANDS

    def collect(self, place: str, stopping: threading.Event) -> Event | None:
        """In the middle of a run. A second call for the same place gives the first one's event."""
        if self.takes_more:
            self.gather(place, stopping)
        return self._store(place)

    def gather(self, place: str, stopping: threading.Event, at_most: float = float("inf")) -> None:
        """Run the commands, unless the rig is no longer this run's. `store_all` does the slow rest."""
        with self._harmless():
            rig, lock, folder = self.rig(), self.lock(), self.folder / place
            if not (rig and rig.entry.collect and lock.held() and sorted(rig.equipment) == lock.addresses):
                return
            if folder.exists() or self.ledger.get(_ENTRY + place):
                return
            self.folder.mkdir(mode=0o700, exist_ok=True)  # Nothing in it is redacted yet.
            folder.mkdir()
            environment = inherited_environment() | command_variables(self.run, rig.name)
            digests = self.redact.digests(self.run, environment.values())
            files.write(folder / _SECRETS, "\n".join(digests).encode())
            seconds = min(rig.entry.collecting_time, at_most)
            spool_for = partial(self.live.spool, f"{place}/collect") if self.live else lambda _: nullcontext()
            try:
                with lock.locked(_WAIT_FOR_LOCK):
                    lock.check()
                    endings = run_commands(
                        rig, folder, environment, seconds, self.host.child_cleanup, stopping, spool_for
                    )
            except (FaultwrightError, OSError) as error:
                endings = dict.fromkeys(rig.entry.collect, f"was not run: {error}")
            self._endings[place], self.was_stopped = endings, stopping.is_set()
            if not self.was_stopped and lock.held() and (entries := self.log(place)):
                self.ledger.add(f"log-{place}", entries)

    def store_all(self) -> None:
        """Put into the ledger all that was gathered, also by a worker that has died since."""
        with self._harmless():
            for folder in sorted(self.folder.glob("*")):
                self._store(folder.name)

    def _store(self, place: str) -> Event | None:
        event, folder = self.ledger.get(_ENTRY + place), self.folder / place
        with self._harmless():
            if folder.exists():
                event = event or self.ledger.add(_ENTRY + place, self._take_in(place))
                shutil.rmtree(folder)
        return event

    def _take_in(self, place: str) -> EvidenceCollected:
        folder, intake = self.folder / place, Intake(self.redact, self.host.evidence_cache.put)
        begun = sorted(each.name for each in folder.iterdir() if each.is_dir())
        if place in self._endings:
            intake.take(folder, self._endings[place])
        elif begun and not self.redact.digests(self.run).issuperset((folder / _SECRETS).read_text().split()):
            intake.problems.append(_UNREDACTABLE)
        else:
            intake.take(folder, dict.fromkeys(begun, "may have died with the worker"))
        collection = Collection(
            folder=f"collected/{place}",
            files=len(intake.evidence),
            problems=[clip(each, 500) for each in intake.problems[:_MOST_PROBLEMS]],
        )
        return EvidenceCollected(
            key=collection.folder,
            message="; ".join([collection.in_words(), *collection.problems[:3]]),
            collection=collection,
            evidence={
                f"{collection.folder}/{name}": digest for name, digest in sorted(intake.evidence.items())
            },
        )

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = self.redact.text(explain(error))
            _log.warning("evidence could not be collected: %s", cause, extra={"run_id": self.run})
