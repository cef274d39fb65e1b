"""Rigs: their leases, quarantines and holds. All owners of runs in one database use the same rows."""

from typing import Any

from sqlalchemy import Connection, Row, select

from faultwright.errors import NotFound, UnknownName
from faultwright.protocol.hosts import RigOffer
from faultwright.records.events import Cleanup
from faultwright.records.lab import Hold
from faultwright.store import webhook_outbox
from faultwright.store.database import insert_new, lock_rigs
from faultwright.store.runs import RunRow
from faultwright.store.tables import rigs
from faultwright.system.clock import now
from faultwright.wording import clip

RigRow = Row[Any]


def every(connection: Connection) -> dict[str, RigRow]:
    return {row.name: row for row in connection.execute(select(rigs).order_by(rigs.c.name))}


def active_hold(row: RigRow) -> Hold | None:
    hold = Hold(**row.hold) if row.hold else None
    return hold if hold and hold.expires > now() else None


def is_listed(row: RigRow) -> bool:
    """A rig that the service has retired is still listed if a local run has used it since."""
    return not row.retired or bool(row.local_inventory)


def expired_holds(connection: Connection) -> list[RigRow]:
    rows = connection.execute(select(rigs).where(rigs.c.hold.is_not(None)))
    return [row for row in rows if not active_hold(row)]


def lapse_holds(connection: Connection) -> None:
    """Drop each expired hold. If it was granted, its command may have left the rig in any state.

    Call `lock_rigs` first.
    """
    for row in expired_holds(connection):
        change(connection, row.name, hold=None)
        if (hold := Hold(**row.hold)).granted:
            reason = (
                f"the hold of {hold.by} lapsed at {hold.expires:%Y-%m-%d %H:%M:%S} UTC, "
                "so its command may be unfinished or still running"
            )
            quarantine(connection, row.name, reason, keep_earlier=True)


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
    connection.execute(rigs.update().where(rigs.c.run == run.id), {"run": None, **_image_left_by(run)})


def _image_left_by(run: RunRow) -> dict[str, str]:
    held = run.image and run.image.get("installed") is not None
    return {"image": run.image["sha256"]} if held else {}


def quarantine(
    connection: Connection, name: str, reason: str, run: RunRow | None = None, *, keep_earlier: bool = False
) -> None:
    """Start no more runs on the rig. A run that already has it continues."""
    row = locked(connection, name)
    if keep_earlier and row.quarantine:
        reason = clip(f"{reason}; and {row.quarantine}", 4000)
    only_runs = run is not None and (not row.quarantine or row.left_unfit_at)
    change(connection, name, quarantine=reason, left_unfit_at=now() if only_runs else None)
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


def add(connection: Connection, host: str, rig: RigOffer) -> None:
    """Does nothing if the rig has a row."""
    insert_new(connection, rigs, [{"name": rig.name, "host": host, "tiers": rig.tiers, "tags": rig.tags}])


def change(connection: Connection, name: str, **values: Any) -> None:
    if values.keys() & {"hold", "quarantine"}:
        values["revision"] = rigs.c.revision + 1
    connection.execute(rigs.update().where(rigs.c.name == name).values(values))
