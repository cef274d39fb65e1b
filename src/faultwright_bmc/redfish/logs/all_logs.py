"""Reads all the logs of a Redfish service: their new entries, and each reason to doubt them."""

import hashlib
import time
from collections.abc import Callable, MutableMapping, Sequence
from contextlib import AbstractContextManager
from typing import cast

from pydantic import JsonValue

from faultwright.vertical import LogReading
from faultwright_bmc.redfish.logs.cursor import Cursor, Mark, TraceStore
from faultwright_bmc.redfish.logs.one_log import Interval, Read, read_service
from faultwright_bmc.redfish.logs.services import Services, find_services, is_ignored, require
from faultwright_bmc.redfish.remote.moment import Moment
from faultwright_bmc.redfish.source import Source, Unreadable

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5
_DROPS = "log drops"
"""A note like `Cursor.drops`. A reading may be made again from the same cursor, and must not forget them."""


class AllLogs:
    """`LogReader` explains the arguments."""

    def __init__(
        self,
        source: Source,
        notes: MutableMapping[str, JsonValue],
        walking: Callable[[], AbstractContextManager[None]],
        ignore: Sequence[str],
        patience: float,
    ) -> None:
        self._source, self._store, self._walking = source, TraceStore(notes), walking
        self._notes, self._ignore, self._patience = notes, ignore, patience
        self._readable: set[str] = set()
        """The logs that the latest reading could read."""

    def read(self, given: JsonValue, resets: int) -> LogReading:
        cursor = None if given is None else Cursor.model_validate(given)
        marks = cursor.logs if cursor else {}
        awaited = {name for name, mark in marks.items() if mark} if cursor else self._readable
        deadline, pause = time.monotonic() + self._patience, _FIRST_PAUSE
        reads: dict[str, Read] = {}
        while True:
            with self._walking():
                services, moment = find_services(self._source, self._ignore), Moment.now()
                boots = hashlib.blake2b(ascii((resets, services.reset_times)).encode(), digest_size=4)
                since = Interval(
                    moment.since(cursor.moment) if cursor and cursor.moment else None,
                    cursor is not None and cursor.boots != boots.hexdigest(),
                    services.clock,
                )
                troubles = self._read_the_rest(services, marks, since, reads)
            if awaited <= {*reads, *services.ignored} or time.monotonic() + pause > deadline:
                break
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        self._readable = set(reads)
        logs = {**dict.fromkeys(troubles), **{name: read.mark for name, read in reads.items()}}
        end = Cursor(logs=logs, drops=self._note_drops(cursor, reads), boots=boots.hexdigest(), moment=moment)
        return LogReading(
            cursor=end.model_dump(mode="json", exclude_defaults=True),
            entries=[entry for read in reads.values() for entry in read.entries],
            gaps=self._gaps(services, marks, reads, troubles) if cursor else (),
        )

    def _note_drops(self, cursor: Cursor | None, reads: dict[str, Read]) -> dict[str, int]:
        """Doubts each log that has dropped entries since the cursor. Returns the counts as they were."""
        drops = cast("dict[str, int]", self._notes.get(_DROPS, {}))
        if dropping := {name: drops.get(name, 0) + 1 for name, read in reads.items() if read.dropping}:
            self._notes[_DROPS] = {**drops, **dropping}
        for name, read in reads.items():
            if cursor and not read.dropping and drops.get(name) != cursor.drops.get(name):
                read.doubts.append("was disabled or full at an earlier reading")
        return drops

    def _read_the_rest(
        self, services: Services, marks: dict[str, Mark | None], since: Interval, reads: dict[str, Read]
    ) -> dict[str, str]:
        """Adds to `reads`. Returns why each of the other logs could not be read."""
        troubles = dict(services.unlisted)
        for name in (each for each in services.links if each not in reads):
            try:
                service = require(self._source, services.links[name])
                reads[name] = read_service(self._source, service, self._store, marks.get(name), since)
            except Unreadable as trouble:
                troubles[name] = str(trouble)
        return troubles

    def _gaps(
        self,
        services: Services,
        marks: dict[str, Mark | None],
        reads: dict[str, Read],
        troubles: dict[str, str],
    ) -> list[str]:
        doubts = {name: [f"cannot be read: {trouble.rstrip('.')}"] for name, trouble in troubles.items()}
        for name, read in reads.items():
            unseen = "could not be read" if name in marks else "was not there"
            doubts[name] = [*read.doubts, *([] if marks.get(name) else [f"{unseen} at the reading before"])]
        for name in marks.keys() - doubts.keys():
            if not (name.endswith("*") or is_ignored(name, [*self._ignore, *services.unlisted])):
                doubts[name] = ["is no longer listed"]
        gaps = [
            f"the log {name} {', and '.join(texts)}. {_way_out(texts[0], name)}"
            for name, texts in sorted(doubts.items())
            if texts
        ]
        gaps += [
            f"the log {name} was read before, and `ignore_logs` has since been changed to leave it out"
            for name in services.ignored
            if marks.get(name)
        ]
        if not (reads or gaps):
            gaps.append(
                f"`ignore_logs` leaves out every log: {', '.join(services.ignored)}. Leave at least one in"
                if services.ignored
                else "no system or manager has a log service. Enable one on the BMC, or drop `expect.log`"
            )
        unused = [
            each for each in self._ignore if not any(is_ignored(one, [each]) for one in services.ignored)
        ]
        if gaps and unused:
            gaps[0] += f". No log matches {', '.join(map(repr, unused))} in `ignore_logs`"
        return gaps


def _way_out(doubt: str, name: str) -> str:
    first = {"is disabled": "Enable it, or leave", "is full": "Clear it, or leave"}.get(doubt.split(",")[0])
    return f'{first or "To do without it, leave"} it out with `ignore_logs = ["{name}"]`'
