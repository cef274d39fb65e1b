"""Checks a schedule's cron expression and time zone, and works out when it fires.

A time that the clocks skip fires as soon as they have changed, and one that they repeat fires the first time.
A schedule for every hour of the day keeps its pace instead: it fires whenever the clocks show its time.
"""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from faultwright.errors import FaultwrightError
from faultwright.records.admin import Timing


def check(timing: Timing) -> None:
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
        # Cron programs disagree on what two day fields mean, and on L, W and #.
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
    """The first time later than `after`, in UTC. `every` is used only if there is no `cron`."""
    if not cron:
        return datetime.fromtimestamp((after.timestamp() // every + 1) * every, UTC)
    zone = ZoneInfo(timezone)
    local = after.astimezone(zone)
    # If the clocks are about to go back, times of day that have just passed will come again.
    start = local.replace(tzinfo=None, fold=0) - (_instant(local, zone, 1) - _instant(local, zone, 0))
    # The library only matches times of day. Given a zone, it loses some around a change of half an hour.
    matches, found = CronSim(cron, start), []
    for time_of_day in matches:
        instants = _instants(time_of_day, zone, hourly=len(matches.hours) == 24)
        found += [each for each in instants if each > after]
        if instants and instants[0] > after:
            break
    return min(found, default=None)


def _instants(time_of_day: datetime, zone: ZoneInfo, *, hourly: bool) -> list[datetime]:
    """When a schedule fires for a time that the zone's clocks show once, twice or never."""
    first, second = _instant(time_of_day, zone, 0), _instant(time_of_day, zone, 1)
    if first <= second:
        return [first, second] if hourly else [first]
    if hourly:
        return []
    return _instants(time_of_day + timedelta(minutes=1), zone, hourly=False)


def _instant(time_of_day: datetime, zone: ZoneInfo, fold: int) -> datetime:
    """For a time that the clocks skip, fold 0 gives the later instant."""
    return time_of_day.replace(tzinfo=zone, fold=fold).astimezone(UTC)
