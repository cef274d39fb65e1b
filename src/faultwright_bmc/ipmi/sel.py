"""Has the simulator write its system event log, reads that, and carries it over to the next simulator.

Entries come from comparing states, and never from applying a fault. So a fault that is applied again, after a
crash or for the undo of another, writes nothing.
"""

import time
from collections.abc import MutableMapping

from pydantic import JsonValue

from faultwright.vertical import LogReading, Model
from faultwright_bmc.ipmi.commands import SEL_CAPACITY, set_counts
from faultwright_bmc.ipmi.entries import entry_of
from faultwright_bmc.ipmi.machine import SENSORS, Machine
from faultwright_bmc.ipmi.simulator import Simulator
from faultwright_bmc.ipmi.system_interface import Command

_GET_ENTRY: Command = (0x0A, 0x43)
_ADD_ENTRY: Command = (0x0A, 0x44)
_CLEAR: Command = (0x0A, 0x47)
_SET_TIME: Command = (0x0A, 0x49)
_LAST = b"\xff\xff"
_EVENT = slice(7, None)
"""What a record keeps when it is added again. Its number and its time may change."""

_NOTE = "ipmi log"
_CHANGED = "the SEL was cleared or changed by another program"
_FULL = f"the SEL is full, with {SEL_CAPACITY} entries"
_OFF = "the BMC's event logging was switched off"


class _Change(Model):
    """One note."""

    kept: int
    """How many of the earlier records are still there."""
    added: list[str]
    gaps: list[str]
    logged: dict[str, int]


class Sel:
    """Until it is first read, it has only the entries of the standing faults. From then on it keeps all."""

    def __init__(self, notes: MutableMapping[str, JsonValue]) -> None:
        self._notes, self._noted = notes, 0
        self._records: list[bytes] = []
        self._gaps: list[str] = []
        self._logged: dict[str, int] = {}
        """The state that the entries lead to, for each sensor that has had a fault."""
        while (note := notes.get(f"{_NOTE} {self._noted}")) is not None:
            self._take(_Change.model_validate(note))
            self._noted += 1

    def load(self, simulator: Simulator) -> None:
        """Give a new simulator the entries so far, and the time of day."""
        for record in self._records:
            simulator.ask(_SET_TIME, *record[3:7])
            simulator.ask(_ADD_ENTRY, *record)
        simulator.ask(_SET_TIME, *int(time.time()).to_bytes(4, "little"))

    def write(self, simulator: Simulator, machine: Machine) -> None:
        """Log what has changed since the last call."""
        if not self._noted:
            simulator.ask(_CLEAR, 0, 0, *b"CLR", 0xAA)
            self._records, self._gaps, self._logged = [], [], {}
        change = self._change(simulator, machine)
        if self._noted and (change.added or change.gaps or change.logged):
            self._note(change)
        self._take(change)

    def read(self, simulator: Simulator, machine: Machine, cursor: JsonValue) -> LogReading:
        self.write(simulator, machine)
        if not self._noted:
            added = [each.hex() for each in self._records]
            self._note(_Change(kept=0, added=added, gaps=self._gaps, logged=self._logged))
        end: JsonValue = [len(self._gaps), len(self._records)]
        match cursor:
            case [int(gaps_before), int(records_before)]:
                gaps = list(dict.fromkeys([*self._gaps[gaps_before:], *_dropping(machine, self._records)]))
                new = [] if _CHANGED in gaps else self._records[records_before:]
                return LogReading(cursor=end, entries=[*map(entry_of, new)], gaps=gaps)
        return LogReading(cursor=end)

    def _change(self, simulator: Simulator, machine: Machine) -> _Change:
        lines, logged = list[str](), dict[str, int]()
        for name, sensor in SENSORS.items():
            state, before = machine.sensors[name], self._logged.get(name, sensor.healthy)
            if state.scanning and state.counts != before:
                logged[name] = state.counts
                lines += set_counts(sensor, before) + set_counts(sensor, state.counts, log=True)
                lines += set_counts(sensor, machine.shown(sensor))
        simulator.tell(lines)
        records, kept = _records_of(simulator), len(self._records)
        gaps = _dropping(machine, records) if logged else []
        if [each[_EVENT] for each in records[:kept]] != [each[_EVENT] for each in self._records]:
            kept, gaps = 0, [_CHANGED, *gaps]
        return _Change(kept=kept, added=[each.hex() for each in records[kept:]], gaps=gaps, logged=logged)

    def _note(self, change: _Change) -> None:
        self._notes[f"{_NOTE} {self._noted}"] = change.model_dump(mode="json")
        self._noted += 1

    def _take(self, change: _Change) -> None:
        self._records[change.kept :] = map(bytes.fromhex, change.added)
        self._gaps += change.gaps
        self._logged |= change.logged


def _dropping(machine: Machine, records: list[bytes]) -> list[str]:
    """Why a new entry would be lost now."""
    return [_OFF] if not machine.logs_events else [_FULL] if len(records) >= SEL_CAPACITY else []


def _records_of(simulator: Simulator) -> list[bytes]:
    records, following = [], bytes(2)
    while following != _LAST and (reply := simulator.try_asking(_GET_ENTRY, 0, 0, *following, 0, 0xFF)):
        following = reply[:2]
        records.append(reply[2:])
    return records
