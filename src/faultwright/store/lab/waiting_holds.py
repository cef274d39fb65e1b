"""The holds that wait for a rig, in order of arrival. Call `lock_rigs` before changing them."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, select

from faultwright.records.lab import Hold
from faultwright.store.tables.of_rigs import waiting_holds
from faultwright.system.clock import now

PLACE_KEPT = timedelta(hours=1)
"""An expired waiter is passed over. Renewed within this time, as after an outage, it has its place."""
_IN_ORDER = select(waiting_holds).order_by(waiting_holds.c.seq)


@dataclass(frozen=True)
class Waiter:
    hold: Hold
    """As it was asked for: with either `rig` or `tags`."""
    despite_quarantine: bool = False
    """It named a rig that was already quarantined, as a repair does."""


def live(connection: Connection) -> list[Waiter]:
    return [each for each in _every(connection) if each.hold.expires > now()]


def find(connection: Connection, hold: str) -> Waiter | None:
    return next((each for each in _every(connection) if each.hold.id == hold), None)


def add(connection: Connection, waiter: Waiter) -> None:
    """Also deletes those whose place is no longer kept."""
    for each in _every(connection):
        if each.hold.expires + PLACE_KEPT < now():
            remove(connection, each.hold.id)
    values = {"hold": waiter.hold.model_dump(mode="json"), "despite_quarantine": waiter.despite_quarantine}
    connection.execute(waiting_holds.insert(), {"id": waiter.hold.id, **values})


def save(connection: Connection, hold: Hold) -> None:
    same = waiting_holds.update().where(waiting_holds.c.id == hold.id)
    connection.execute(same.values(hold=hold.model_dump(mode="json")))


def heed_quarantine(connection: Connection, rig: str) -> None:
    """The rig has a new cause for its quarantine, which those who came to repair it do not know of."""
    for each in _every(connection):
        if each.despite_quarantine and each.hold.rig == rig:
            same = waiting_holds.update().where(waiting_holds.c.id == each.hold.id)
            connection.execute(same.values(despite_quarantine=False))


def remove(connection: Connection, hold: str) -> None:
    connection.execute(waiting_holds.delete().where(waiting_holds.c.id == hold))


def _every(connection: Connection) -> list[Waiter]:
    rows = connection.execute(_IN_ORDER)
    return [Waiter(Hold(**row.hold), row.despite_quarantine) for row in rows]
