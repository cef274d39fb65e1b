"""Keeps the new entries of a rig's event log with each collection, whatever the scenario expects."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import JsonValue

from faultwright.errors import Refusal, explain
from faultwright.plugins.event_log import KeepsLog, LogReading
from faultwright.records.event_types import LogRead
from faultwright.records.events import LogExcerpt
from faultwright_worker.lab.evidence.log_excerpts import KEPT, extended, log_event
from faultwright_worker.lab.journal import memos
from faultwright_worker.lab.journal.state import Journal
from faultwright_worker.lab.processes.redaction import Redactor

_AFTER_STOP = 10
"""Seconds for which a reading may hold up the restore."""


def mark_start(session: KeepsLog, journal: Journal) -> None:
    """It is only for evidence, so a log that cannot be read ends nothing."""
    try:
        cursor = session.read_log(None).cursor
    except Exception:
        return
    journal.remember(memos.COLLECTED_LOG, memos.LogPosition(cursor=cursor))


@dataclass(frozen=True, kw_only=True)
class CollectedLog:
    session: KeepsLog
    journal: Journal
    redact: Redactor
    put: Callable[[bytes], str]
    stopping: threading.Event
    abandon: Callable[[], Callable[[], None]]
    """Gives the session up, so that its next user opens another. Returns what closes it."""

    def since(self, cursor: JsonValue, place: str) -> LogRead:
        """The newest entries after the cursor, which then moves on."""
        try:
            reading = self._read(cursor)
        except Exception as error:
            reading = LogReading(cursor=cursor, gaps=[f"it could not be read: {explain(error)}"])
        left_out = LogExcerpt(count=max(0, len(reading.entries) - KEPT))
        seen = extended(left_out, replace(reading, entries=reading.entries[-KEPT:]), self.redact)
        event = log_event(f"collected/{place}/log", None, seen, f"collected/{place}/event_log.json", self.put)
        with suppress(OSError):
            self.journal.remember(memos.COLLECTED_LOG, memos.LogPosition(cursor=reading.cursor))
        return event.model_copy(update={"message": f"collected at {place}: {event.message}"})

    def _read(self, cursor: JsonValue) -> LogReading:
        """A session serves one thread at a time, so one that is still reading is left to that thread."""
        future: Future[LogReading] = Future()

        def read() -> None:
            try:
                future.set_result(self.session.read_log(cursor))
            except Exception as error:
                future.set_exception(error)

        (thread := threading.Thread(target=read, daemon=True)).start()
        while thread.is_alive() and not self.stopping.is_set():
            thread.join(0.1)
        thread.join(_AFTER_STOP)
        if future.done():
            return future.result()
        close = self.abandon()
        future.add_done_callback(lambda _: close())
        raise Refusal("the restore could not wait for it")
