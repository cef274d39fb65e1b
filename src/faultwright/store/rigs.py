"""Rigs: their leases, quarantines and holds. All owners of runs in one database use the same rows."""

from typing import Any

from sqlalchemy import Connection, Row, select

from faultwright.errors import NotFound, UnknownName
from faultwright.records.events import Cleanup
from faultwright.records.lab import Hold
from faultwright.store import webhook_outbox
from faultwright.store.database import lock_rigs
from faultwright.store.runs import RunRow
from faultwright.store.tables import rigs
from faultwright.system.clock import now

RigRow = Row[Any]


def every(connection: Connection) -> dict[str, RigRow]:
    return {row.name: row for row in connection.execute(select(rigs).order_by(rigs.c.name))}


def active_hold(row: RigRow) -> Hold | None:
    hold = Hold(**row.hold) if row.hold else None
    return hold if hold and hold.expires > now() else None


def is_leased(connection: Connection, name: str, host: str) -> bool:
    """Whether the rig belongs to this host and a run has it."""
    return bool(connection.scalar(select(rigs.c.run).where(rigs.c.name == name, rigs.c.host == host)))


def lease(connection: Connection, row: RigRow, run: str) -> int:
    """Give the rig to the run, and return the lease's epoch."""
    change(connection, row.name, run=run, epoch=row.epoch + 1)
    return int(row.epoch) + 1


def end_lease(connection: Connection, run: RunRow, cleanup: Cleanup) -> None:
    if cleanup.quarantined:
        quarantine(connection, run.rig, f"after run {run.id}: {cleanup.detail}", run)
    connection.execute(rigs.update().where(rigs.c.run == run.id), {"run": None})


def quarantine(connection: Connection, name: str, reason: str, run: RunRow | None = None) -> None:
    """Start no more runs on the rig. A run that already has it continues."""
    row = locked(connection, name)
    change(connection, name, quarantine=reason)
    if not row.quarantine:
        data = {"rig": name, "host": row.host, "reason": reason, "run": run and run.id}
        webhook_outbox.announce(connection, "rig.quarantined", data, run)


def locked(connection: Connection, name: str) -> RigRow:
    """Take the lock on all rigs, and return this one's row."""
    lock_rigs(connection)
    known = every(connection)
    if name not in known:
        raise NotFound(str(UnknownName("rig", name, known)))
    return known[name]


def change(connection: Connection, name: str, **values: Any) -> None:
    connection.execute(rigs.update().where(rigs.c.name == name), values)
