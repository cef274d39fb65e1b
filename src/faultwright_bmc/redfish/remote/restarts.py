"""Tell from a system's or a manager's reset time or uptime whether it has restarted."""

import time
from collections.abc import Mapping
from datetime import datetime

from faultwright.vertical import Model
from faultwright_bmc.redfish.links import link_in
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.source import Document

_UPTIMES = ("uptimeseconds", "uptimeinseconds", "uptime", "servicerootuptimeseconds")
_SLACK = 2
"""Seconds by which an uptime may differ from our clock through rounding and latency."""


class Boot(Model):
    at: float
    """When it was read, by our clock."""
    reset_time: float | None
    uptime: float | None

    @property
    def shows_restarts(self) -> bool:
        return self.reset_time is not None or self.uptime is not None


def read_boot(bmc: Client, resource: Document) -> Boot:
    reset_time, uptime = _moment(resource.get("LastResetTime")), _uptime(resource)
    if reset_time is None and uptime is None and (data := link_in(resource.get("ManagerDiagnosticData"))):
        uptime = _uptime(bmc.get(data) or {})
    return Boot(at=time.time(), reset_time=reset_time, uptime=uptime)


def restarted(before: Boot, now: Boot) -> bool | None:
    if before.reset_time is not None and now.reset_time is not None:
        # Some firmware subtracts its uptime from its clock, so the result can vary by a second.
        moved = abs(now.reset_time - before.reset_time)
        return False if moved == 0 else None if moved == 1 else True
    if before.uptime is None or now.uptime is None:
        return None
    elapsed = now.at - before.at
    if now.uptime < before.uptime:
        return True
    if now.uptime > elapsed + _SLACK:
        return False if now.uptime > before.uptime or elapsed < _SLACK else None
    return True if before.uptime < now.uptime < before.uptime + elapsed - _SLACK else None


def _moment(text: object) -> float | None:
    """A Unix time. None for an invalid one, and for placeholders such as the year 0 or 1970."""
    try:
        moment = datetime.fromisoformat(str(text))
        return moment.timestamp() if moment.replace(tzinfo=None) > datetime(1970, 1, 1) else None
    except (ValueError, OverflowError):
        return None


def _uptime(resource: Document) -> float | None:
    oem = resource.get("Oem")
    for part in (resource, *((oem, *oem.values()) if isinstance(oem, Mapping) else ())):
        for key, value in part.items() if isinstance(part, Mapping) else ():
            if key.lower() in _UPTIMES and isinstance(value, int | float) and not isinstance(value, bool):
                return value
    return None
