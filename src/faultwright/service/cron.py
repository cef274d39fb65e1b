"""Checks a schedule's cron expression and time zone, and works out when it next fires."""

import math
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from faultwright.errors import FaultwrightError
from faultwright.records.admin import Timing


def check(timing: Timing) -> None:
    """Raises unless Temporal would fire the schedule when cron would."""
    try:
        zone = ZoneInfo(timing.timezone)
    except (KeyError, ValueError, OSError):
        raise FaultwrightError(f"timezone: {timing.timezone!r} is not a zone such as Europe/Berlin") from None
    if timing.cron is None:
        return
    fields = timing.cron.split()
    try:
        if len(fields) != 5:
            raise CronSimError("it needs five fields: minute, hour, day, month, weekday")
        # Temporal requires both day fields to match, where cron takes either. It also lacks L, W and #.
        if (
            "*" not in (fields[2], fields[4])
            or set("LW") & set(fields[2].upper())
            or set("L#") & set(fields[4].upper())
        ):
            raise CronSimError("restrict the day of the month or the weekday, by plain numbers or names")
        next(CronSim(timing.cron, datetime.now(zone)))
    except (CronSimError, StopIteration, ValueError) as error:
        why = str(error) or "it never comes"
        raise FaultwrightError(f"cron: {timing.cron!r} cannot be used: {why}") from None


def next_time(cron: str | None, every: float, timezone: str, after: datetime) -> datetime | None:
    """`every` is used only if there is no `cron`."""
    if cron:
        return next(CronSim(cron, after.astimezone(ZoneInfo(timezone))), None)
    # Temporal counts intervals from the Unix epoch.
    return datetime.fromtimestamp(math.ceil(after.timestamp() / every) * every, UTC)
