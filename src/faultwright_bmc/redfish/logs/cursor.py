"""Where a reading of the logs ended.

A cursor stands for a trace of each entry that was seen. It holds only what has changed since a list in
the session's notes, and each of those lists holds only what has changed since the one before it.
"""

import hashlib
from collections.abc import MutableMapping, Sequence

from pydantic import JsonValue

from faultwright.vertical import Model
from faultwright_bmc.redfish.logs.entries import Trace
from faultwright_bmc.redfish.remote.moment import Moment

_MOST_IN_A_CURSOR = 3
_MOST_CACHED = 64
_NOTE = "log entries "


class Traces(Model):
    base: str | None = None
    """The note that has the list which this one is made from."""
    pieces: list[tuple[int, int] | Trace] = []
    """Slices of that list, and traces that it lacks."""


class Mark(Model):
    """One log, as it was last read."""

    traces: Traces = Traces()
    lost: Traces = Traces()
    """Entries that went missing. A log may show them again once it has loaded, and they are not new then."""
    backwards: bool = False
    """It lists the newest first."""
    count: int | None = None
    """How many entries it had, if `traces` are only of the newest."""
    clock: int | None = None


class Cursor(Model):
    logs: dict[str, Mark | None] = {}
    """By path below the service root. None for a log that could not be read."""
    drops: dict[str, int] = {}
    """For each log, how many of the readings before this one found it disabled or full."""
    boots: str = ""
    """It changes when a manager has restarted."""
    moment: Moment | None = None


class TraceStore:
    def __init__(self, notes: MutableMapping[str, JsonValue]) -> None:
        self._notes = notes
        self._cache: dict[str, list[Trace]] = {}

    def load(self, traces: Traces) -> list[Trace]:
        """Raises `KeyError` for a cursor of another run."""
        return _expanded(traces, self._noted(traces.base))

    def save(self, traces: Sequence[Trace], earlier: Traces) -> Traces:
        base = self._noted(earlier.base)
        positions = {each: at for at, each in enumerate(base)}
        pieces: list[tuple[int, int] | Trace] = []
        for trace in traces:
            if (at := positions.get(trace)) is None:
                pieces.append(trace)
            elif pieces and not isinstance(last := pieces[-1], Trace) and last[1] == at:
                pieces[-1] = (last[0], at + 1)
            else:
                pieces.append((at, at + 1))
        uses_base = not all(isinstance(each, Trace) for each in pieces)
        saved = Traces.model_construct(base=earlier.base if uses_base else None, pieces=pieces)
        if len(pieces) <= _MOST_IN_A_CURSOR:
            return saved
        name = hashlib.blake2b(saved.model_dump_json().encode(), digest_size=8).hexdigest()
        if _NOTE + name not in self._notes:
            self._notes[_NOTE + name] = saved.model_dump(mode="json")
        return Traces(base=name, pieces=[(0, len(traces))])

    def _noted(self, name: str | None) -> list[Trace]:
        chain, base = [], name
        while base and base not in self._cache:
            chain.append(Traces.model_validate(self._notes[_NOTE + base]))
            base = chain[-1].base
        traces = self._cache.get(base or "", [])
        for each in reversed(chain):
            traces = _expanded(each, traces)
        if name:
            self._cache.pop(name, None)
            self._cache[name] = traces
        if len(self._cache) > _MOST_CACHED:
            del self._cache[next(iter(self._cache))]
        return traces


def _expanded(traces: Traces, base: Sequence[Trace]) -> list[Trace]:
    return [
        each
        for piece in traces.pieces
        for each in ([piece] if isinstance(piece, Trace) else base[piece[0] : piece[1]])
    ]
