"""`read_log` for any Redfish service. Most runs take no reading, so the rest is imported at the first."""

from collections.abc import Callable, MutableMapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

from pydantic import JsonValue

from faultwright.vertical import LogReading
from faultwright_bmc.redfish.remote.access import Access
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.source import Source

if TYPE_CHECKING:
    from faultwright_bmc.redfish.logs.all_logs import AllLogs


@dataclass
class LogReader:
    source: Source
    notes: MutableMapping[str, JsonValue]
    walking: Callable[[], AbstractContextManager[None]]
    """Bounds the time of one pass over the logs."""
    ignore: Sequence[str] = ()
    patience: float = 0
    """A log often comes back later than its BMC, so one that has gone is awaited for so many seconds."""

    @classmethod
    def of(cls, bmc: Client, access: Access, notes: MutableMapping[str, JsonValue]) -> Self:
        return cls(bmc, notes, bmc.walking, access.ignore_logs or (), bmc.busy_timeout)

    def read(self, cursor: JsonValue, resets: int = 0) -> LogReading:
        """`resets` counts the restarts of a manager that the run has asked for."""
        return self._logs.read(cursor, resets)

    @cached_property
    def _logs(self) -> "AllLogs":
        from faultwright_bmc.redfish.logs.all_logs import AllLogs

        return AllLogs(self.source, self.notes, self.walking, self.ignore, self.patience)
