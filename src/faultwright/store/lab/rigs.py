"""Rigs: their leases, quarantines and holds. All owners of runs in one database use the same rows."""

import json
import re
import secrets
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from faultwright.errors import NotFound, UnknownName
from faultwright.protocol.hosts import RigOffer
from faultwright.protocol.restrictions import ungranted
from faultwright.records.events import Cleanup
from faultwright.records.lab import Hold
from faultwright.records.wire import updated
from faultwright.store import webhook_outbox
from faultwright.store.database import insert_new, lock_rigs
from faultwright.store.lab import waiting_holds
from faultwright.store.runs import RunRow
from faultwright.store.tables import as_stored, rigs
from faultwright.system.clock import now
from faultwright.wording import clip

RigRow = Row[Any]

_RUNS_TURN = timedelta(seconds=10)
"""How long the next hold waits for a queued run to take a rig that a hold has left."""
_IDS_KEPT = 50

_EVERY = select(rigs).order_by(rigs.c.name)
_NAMED = _EVERY.where(rigs.c.name.in_(bindparam("names", expanding=True)))
_OF_HOSTS = _EVERY.where(rigs.c.host.in_(bindparam("names", expanding=True)))
_RETIRED = _EVERY.where(rigs.c.retired)
_HELD = select(rigs).where(rigs.c.hold.is_not(None))
_EVER_RESTRICTED = _EVERY.where(
    (rigs.c.revision > 0) | rigs.c.quarantine.is_not(None) | rigs.c.hold.is_not(None)
)
_MENTIONING = _EVERY.where(as_stored(rigs.c.offer).contains(bindparam("pattern"), escape="/"))


def every(connection: Connection) -> dict[str, RigRow]:
    return {row.name: row for row in connection.execute(_EVERY)}


def named(connection: Connection, names: Iterable[str]) -> dict[str, RigRow]:
    return {row.name: row for row in connection.execute(_NAMED, {"names": list(names)})}


def of_hosts(connection: Connection, names: Iterable[str]) -> Sequence[RigRow]:
    return connection.execute(_OF_HOSTS, {"names": list(names)}).all()


def retired(connection: Connection) -> Sequence[RigRow]:
    return connection.execute(_RETIRED).all()


def ever_restricted(connection: Connection) -> Sequence[RigRow]:
    """Those that have had a hold or a quarantine."""
    return connection.execute(_EVER_RESTRICTED).all()


def in_lock_folder(connection: Connection, folder: str) -> list[RigRow]:
    # One NUL in any offer would make PostgreSQL refuse a filter on a JSON key, so the text is searched.
    pattern = re.sub(r"[/%_]", r"/\g<0>", json.dumps(folder))
    found = connection.execute(_MENTIONING, {"pattern": pattern})
    return [row for row in found if row.offer.get("lock_folder") == folder]


def active_hold(row: RigRow) -> Hold | None:
    hold = Hold(**row.hold) if row.hold else None
    return hold if hold and hold.expires > now() else None


def is_listed(row: RigRow) -> bool:
    """A rig that the service has retired is still listed if a local run has used it since."""
    return not row.retired or bool(row.local_inventory)


def held(connection: Connection) -> list[RigRow]:
    return list(connection.execute(_HELD))


def with_hold(connection: Connection, hold: str) -> RigRow | None:
    return next((row for row in held(connection) if row.hold["id"] == hold), None)


def put_hold(connection: Connection, row: RigRow, hold: Hold) -> Hold:
    """Give the rig this hold, or store a change to the one that it has. Returns it as it is stored."""
    hold = updated(hold, rig=row.name, has_rig=True)
    ids = with_ids(row.hold_ids, [hold.id])
    change(connection, row.name, hold=hold.model_dump(mode="json"), hold_ids=ids, runs_turn_until=None)
    return hold


def drop_hold(connection: Connection, row: RigRow) -> None:
    """If it was granted, queued runs that name the hold can then no longer start on the rig.

    The lock folder's report goes too, because a waiter may come back with the same id.
    """
    if not row.hold:
        return
    id, granted = row.hold["id"], row.hold["granted"]
    turn = now() + _RUNS_TURN if granted else None
    ids = (
        row.hold_ids if granted else with_ids([each for each in row.hold_ids if each != id], [ungranted(id)])
    )
    change(connection, row.name, hold=None, hold_ids=ids, runs_turn_until=turn, mirrored=None)


def with_ids(earlier: list[str], later: list[str]) -> list[str]:
    """For `hold_ids` and `quarantine_ids`, which keep the most recent."""
    return [*dict.fromkeys(reversed(earlier + later))][:_IDS_KEPT][::-1]


def lapse_holds(connection: Connection) -> None:
    """Drop each expired hold. If it was in use, its command may have left the rig in any state.

    Call `lock_rigs` first.
    """
    for row in held(connection):
        if active_hold(row):
            continue
        drop_hold(connection, row)
        if (hold := Hold(**row.hold)).granted and not hold.ended_at:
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
    change(connection, row.name, run=run, epoch=row.epoch + 1, runs_turn_until=None)
    return int(row.epoch) + 1


def end_lease(connection: Connection, run: RunRow, cleanup: Cleanup) -> None:
    if cleanup.quarantined:
        quarantine(connection, run.rig, f"after run {run.id}: {cleanup.detail}", run)
    connection.execute(
        rigs.update().where(rigs.c.run == run.id), {"run": None, **_image_left_by(run, cleanup)}
    )


def _image_left_by(run: RunRow, cleanup: Cleanup) -> dict[str, str | None]:
    if run.image and run.image.get("installed") is not None:
        return {"image": run.image["sha256"], "build": run.image.get("build")}
    # A quarantine at this point may be for an install that failed half-way.
    return {"image": None, "build": None} if run.image and cleanup.quarantined else {}


def quarantine(
    connection: Connection, name: str, reason: str, run: RunRow | None = None, *, keep_earlier: bool = False
) -> None:
    """Start no more runs on the rig. A run that already has it continues."""
    row = locked(connection, name)
    if keep_earlier and row.quarantine:
        repeated = f"{row.quarantine}; and ".startswith(f"{reason}; and ")
        reason = row.quarantine if repeated else clip(f"{reason}; and {row.quarantine}", 4000)
    only_runs = run is not None and (not row.quarantine or row.left_unfit_at)
    ids = with_ids(row.quarantine_ids, [secrets.token_hex(8)])
    change(
        connection, name, quarantine=reason, quarantine_ids=ids, left_unfit_at=now() if only_runs else None
    )
    waiting_holds.heed_quarantine(connection, name)
    if not row.quarantine:
        data = {"rig": name, "host": row.host, "reason": reason, "run": run and run.id}
        webhook_outbox.announce(connection, "rig.quarantined", data, run)


def locked(connection: Connection, name: str) -> RigRow:
    """Take the lock on all rigs, and return this one's row."""
    lock_rigs(connection)
    if (row := named(connection, [name]).get(name)) is None:
        raise NotFound(str(UnknownName("rig", name, every(connection))))
    return row


def add(connection: Connection, host: str, rig: RigOffer) -> None:
    """Does nothing if the rig has a row."""
    insert_new(connection, rigs, [{"name": rig.name, "host": host, "tiers": rig.tiers, "tags": rig.tags}])


def change(connection: Connection, name: str, **values: Any) -> None:
    if values.keys() & {"hold", "quarantine"}:
        values["revision"] = rigs.c.revision + 1
    connection.execute(rigs.update().where(rigs.c.name == name).values(values))
