"""Schedules. These rows are the truth, and the reconciler makes Temporal's Schedules match them."""

import math
import secrets
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from sqlalchemy import Connection, Row, select

from faultwright.errors import Conflict, FaultwrightError, NotFound, UnknownName
from faultwright.records.admin import Schedule, Timing
from faultwright.store.database import insert_new
from faultwright.store.tables import schedules
from faultwright.system.clock import now

ScheduleRow = Row[Any]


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


def create(connection: Connection, timing: Timing, **values: Any) -> Schedule:
    id = secrets.token_hex(8)
    given = {name: getattr(timing, name) for name in Timing.model_fields}
    insert_new(connection, schedules, [{**given, **values, "id": id, "created_at": now()}])
    if (row := find(connection, id)) is None:
        raise Conflict(f"there is a schedule named {timing.name!r}. Remove it first, or choose another name")
    return _public(row)


def find(connection: Connection, id: str) -> ScheduleRow | None:
    return connection.execute(
        select(schedules).where(schedules.c.id == id, schedules.c.name.is_not(None))
    ).first()


def listed(connection: Connection) -> list[Schedule]:
    live = select(schedules).where(schedules.c.name.is_not(None)).order_by(schedules.c.name)
    return [_public(row) for row in connection.execute(live)]


def remove(connection: Connection, name: str) -> None:
    """Its row stays, without a name, until Temporal has dropped it too."""
    if not connection.execute(schedules.update().where(schedules.c.name == name), {"name": None}).rowcount:
        raise NotFound(str(UnknownName("schedule", name, (each.name for each in listed(connection)))))


def out_of_step(connection: Connection) -> list[ScheduleRow]:
    return list(connection.execute(select(schedules).where(~schedules.c.synced | schedules.c.name.is_(None))))


def sync_again(connection: Connection) -> None:
    connection.execute(schedules.update(), {"synced": False})


def change(connection: Connection, id: str, **values: Any) -> None:
    connection.execute(schedules.update().where(schedules.c.id == id).values(values))


def drop(connection: Connection, id: str) -> None:
    connection.execute(schedules.delete().where(schedules.c.id == id))


def _public(row: ScheduleRow) -> Schedule:
    if row.cron:
        next_at = next(CronSim(row.cron, datetime.now(ZoneInfo(row.timezone))), None)
    else:
        # Temporal counts intervals from the epoch.
        next_at = datetime.fromtimestamp(math.ceil(now().timestamp() / row.every) * row.every, UTC)
    return Schedule(
        **{name: getattr(row, name) for name in Schedule.model_fields if name != "next_at"}, next_at=next_at
    )
