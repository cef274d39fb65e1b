"""Schedules. The control worker makes Temporal's Schedules match these rows."""

import secrets
from typing import Any

from sqlalchemy import Connection, Row, select

from faultwright.errors import Conflict, NotFound, UnknownName
from faultwright.records.admin import Timing
from faultwright.store.database import insert_new
from faultwright.store.tables import schedules
from faultwright.system.clock import now

ScheduleRow = Row[Any]


def create(connection: Connection, timing: Timing, **values: Any) -> ScheduleRow:
    id = secrets.token_hex(8)
    given = {name: getattr(timing, name) for name in Timing.model_fields}
    insert_new(connection, schedules, [{**given, **values, "id": id, "created_at": now()}])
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
    """Clear the schedule's name. Its row stays until the schedule has been deleted from Temporal too."""
    if not connection.execute(schedules.update().where(schedules.c.name == name), {"name": None}).rowcount:
        raise NotFound(str(UnknownName("schedule", name, (each.name for each in listed(connection)))))


def unsynced(connection: Connection) -> list[ScheduleRow]:
    return list(connection.execute(select(schedules).where(~schedules.c.synced | schedules.c.name.is_(None))))


def mark_all_unsynced(connection: Connection) -> None:
    connection.execute(schedules.update(), {"synced": False})


def change(connection: Connection, id: str, **values: Any) -> None:
    connection.execute(schedules.update().where(schedules.c.id == id).values(values))


def drop(connection: Connection, id: str) -> None:
    connection.execute(schedules.delete().where(schedules.c.id == id))
