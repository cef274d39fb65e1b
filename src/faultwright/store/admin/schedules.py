"""Schedules, and how far each has fired."""

import secrets
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, select

from faultwright.errors import Conflict, NotFound, UnknownName
from faultwright.records.admin import Timing
from faultwright.store.database import insert_new
from faultwright.store.tables import schedules
from faultwright.system.clock import now

ScheduleRow = Row[Any]


def create(connection: Connection, timing: Timing, **values: Any) -> ScheduleRow:
    id, at = secrets.token_hex(8), now()
    given = {name: getattr(timing, name) for name in Timing.model_fields}
    insert_new(connection, schedules, [{**given, **values, "id": id, "created_at": at, "handled_until": at}])
    if (row := find(connection, id)) is None:
        raise Conflict(f"there is a schedule named {timing.name!r}. Remove it first, or choose another name")
    return row


def find(connection: Connection, id: str) -> ScheduleRow | None:
    return connection.execute(
        select(schedules).where(schedules.c.id == id, schedules.c.name.is_not(None))
    ).first()


def listed(connection: Connection) -> list[ScheduleRow]:
    live = select(schedules).where(schedules.c.name.is_not(None)).order_by(schedules.c.name)
    return list(connection.execute(live))


def remove(connection: Connection, name: str) -> None:
    if not connection.execute(schedules.delete().where(schedules.c.name == name)).rowcount:
        raise NotFound(str(UnknownName("schedule", name, (each.name for each in listed(connection)))))


def advance(connection: Connection, seen: ScheduleRow, handled_until: datetime, **values: Any) -> None:
    """Changes nothing if another replica has advanced the schedule since it was seen."""
    same = (schedules.c.id == seen.id, schedules.c.handled_until.is_not_distinct_from(seen.handled_until))
    connection.execute(schedules.update().where(*same).values(handled_until=handled_until, **values))


def pause(connection: Connection, id: str, problem: str) -> None:
    connection.execute(schedules.update().where(schedules.c.id == id).values(paused=True, problem=problem))


def temporal_id(id: str) -> str:
    """The id that the first release gave the schedule in Temporal."""
    return f"faultwright-schedule-{id}"


def every_id(connection: Connection) -> list[str]:
    return list(connection.scalars(select(schedules.c.id)))


def drop_removed(connection: Connection) -> None:
    """The first release removes a schedule by clearing its name."""
    connection.execute(schedules.delete().where(schedules.c.name.is_(None)))
