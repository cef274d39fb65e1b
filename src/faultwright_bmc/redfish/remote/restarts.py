"""What a system's or a manager's reset time and uptime say about a restart.

Neither is believed as it stands. A reset time also moves when the BMC's clock is corrected, and either may
belong to something else than what was reset: OpenBMC gives a system the reset time of its chassis.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from faultwright_bmc.redfish.links import link_in
from faultwright_bmc.redfish.remote.client import Client
from faultwright_bmc.redfish.remote.moment import Moment
from faultwright_bmc.redfish.source import Document, Unreadable, listed

_UPTIMES = ("uptimeseconds", "uptimeinseconds", "uptime", "servicerootuptimeseconds")
_ROUNDING = 2
"""Seconds by which two of a BMC's times may disagree, since it gives whole seconds."""


class Boot(Moment):
    """One reading of a resource. The moment is when the reading began."""

    took: float = 0
    reset_time: float | None
    uptime: float | None
    clock: float | None = None
    """The BMC's own time."""

    @property
    def age(self) -> float | None:
        """Seconds since the reset time, by the BMC's clock. A correction of both leaves it alone."""
        return None if self.clock is None or self.reset_time is None else self.clock - self.reset_time

    @property
    def marks(self) -> list[str]:
        """What it has that a restart might move."""
        return [name for name in ("reset_time", "uptime") if getattr(self, name) is not None]


def read_boot(bmc: Client, path: str) -> tuple[Document, Boot]:
    began = Moment.now()
    resource, date = bmc.require_dated(path)
    reset_time, uptime = _unix_time(resource.get("LastResetTime")), _uptime(resource)
    if reset_time is None and uptime is None and (data := link_in(resource.get("ManagerDiagnosticData"))):
        with suppress(Unreadable):
            uptime = _uptime(bmc.get(data) or {})
    clock = None if reset_time is None else _clock(bmc, resource, date)
    took = Moment.now().at - began.at
    return resource, Boot(**dict(began), took=took, reset_time=reset_time, uptime=uptime, clock=clock)


def restarted(before: Boot, now: Boot) -> bool:
    """Whether the two readings prove a restart between them. False proves nothing."""
    if now.since(before) is None:
        return before.uptime is not None and now.uptime is not None and now.uptime < before.uptime
    if now.uptime != before.uptime and _began_again(before.uptime, now.uptime, before, now):
        return True
    return _moved(before, now) and _began_again(before.age, now.age, before, now)


def may_have_restarted(before: Boot, now: Boot) -> bool:
    """Whether the reset time has moved, and the BMC's clock does not explain that."""
    return _moved(before, now) and not _kept_counting(before.age, now.age, before, now)


def advanced(before: Boot, now: Boot) -> bool:
    """Whether the reset time has moved forward, while the BMC's clock was seen to run on with no step.

    That is all that shows of a restart if the reset time is in another time zone than it says.
    """
    forward = _moved(before, now) and (now.reset_time or 0) > (before.reset_time or 0)
    return forward and _kept_counting(before.clock, now.clock, before, now)


def unbroken(before: Boot, now: Boot) -> bool:
    """Whether all is as it would be with no restart. That is proof only if a restart is known to show."""
    if not before.marks or before.marks != now.marks or before.reset_time != now.reset_time:
        return False
    # A BMC with no battery has the same reset time after each boot, but its clock starts again.
    counters = ((before.uptime, now.uptime), (before.clock, now.clock))
    return all(old is new is None or _kept_counting(old, new, before, now) for old, new in counters)


def seconds_until_a_restart_shows(boot: Boot) -> float:
    """Just after one restart, the BMC's whole seconds cannot tell it from the next."""
    counts = [each for each in (boot.age, boot.uptime) if each is not None and each >= -_ROUNDING]
    return max([0, *(2 * _ROUNDING + boot.took - each for each in counts)])


def _moved(before: Boot, now: Boot) -> bool:
    # Some firmware subtracts its uptime from its clock at each request, so the result varies by a second.
    old, new = before.reset_time, now.reset_time
    return old is not None and new is not None and abs(new - old) > 1


def _began_again(old: float | None, new: float | None, before: Boot, now: Boot) -> bool:
    """Whether a count of seconds started afresh between the two readings."""
    if old is None or new is None or (elapsed := now.since(before)) is None:
        return False
    slack = _slack(before, now)
    return -_ROUNDING <= new <= elapsed + slack and new < old + elapsed - slack


def _kept_counting(old: float | None, new: float | None, before: Boot, now: Boot) -> bool:
    if old is None or new is None or (elapsed := now.since(before)) is None:
        return False
    slack = _slack(before, now)
    # A count that was near 0 looks the same after a restart.
    return abs(new - old - elapsed) <= slack and new > elapsed + slack


def _slack(before: Boot, now: Boot) -> float:
    return _ROUNDING + max(before.took, now.took)


def _clock(bmc: Client, resource: Document, date: str | None) -> float | None:
    """A manager's `DateTime`, for a system that of its manager, and failing those the reply's `Date`."""
    links = resource.get("Links")
    managers = listed(links, "ManagedBy") if isinstance(links, Mapping) else []
    if "DateTime" not in resource and managers and (manager := link_in(managers[0])):
        with suppress(Unreadable):
            resource = bmc.get(manager) or {}
    if (clock := _unix_time(resource.get("DateTime"))) is None and date:
        with suppress(ValueError, OverflowError):
            return _unix_time(parsedate_to_datetime(date).isoformat())
    return clock


def _unix_time(text: object) -> float | None:
    """None for an invalid time, and for placeholders such as the year 0 or 1970."""
    try:
        moment = datetime.fromisoformat(str(text))
        if moment.replace(tzinfo=None) <= datetime(1970, 1, 1):
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def _uptime(resource: Document) -> float | None:
    oem = resource.get("Oem")
    for part in (resource, *((oem, *oem.values()) if isinstance(oem, Mapping) else ())):
        for key, value in part.items() if isinstance(part, Mapping) else ():
            if key.lower() in _UPTIMES and type(value) in (int, float) and 0 <= value < 1e15:
                return float(value)
    return None
