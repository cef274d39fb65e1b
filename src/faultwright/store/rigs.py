"""Rigs: their leases, quarantines and holds. Owners that share a database share these rows."""

import secrets
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Row, select

from faultwright.errors import Conflict, NotFound, UnknownName
from faultwright.protocol.hosts import Needs
from faultwright.records.events import Cleanup
from faultwright.records.lab import Hold, Rig
from faultwright.store import hosts, webhook_outbox
from faultwright.store.database import lock_rigs
from faultwright.store.runs import RunRow
from faultwright.store.tables import rigs, runs
from faultwright.system.clock import now

RigRow = Row[Any]


def every(connection: Connection) -> dict[str, RigRow]:
    return {row.name: row for row in connection.execute(select(rigs).order_by(rigs.c.name))}


def suits(needs: Needs, name: str, tiers: list[str], tags: list[str]) -> bool:
    asked = name == needs.rig if needs.rig else bool(needs.tags) and set(needs.tags) <= set(tags)
    return asked and needs.tier in tiers


def hold_on(row: RigRow) -> Hold | None:
    hold = Hold(**row.hold) if row.hold else None
    return hold if hold and hold.expires > now() else None


def listed(connection: Connection) -> list[Rig]:
    online = {rig.name for host in hosts.known(connection) if host.online for rig in host.offer.rigs}
    queued = select(runs.c.id, runs.c.needs).where(runs.c.state == "queued", runs.c.stop.is_(None))
    waiting = [
        (row.id, Needs(**row.needs))
        for row in connection.execute(queued.order_by(runs.c.priority.desc(), runs.c.seq))
    ]
    return [
        Rig(
            name=row.name,
            host=row.host,
            state=_state(row, row.name in online),
            tiers=row.tiers,
            tags=row.tags,
            run=row.run,
            hold=hold_on(row),
            quarantine=row.quarantine,
            released_by=row.released_by,
            queue=[run for run, needs in waiting if suits(needs, row.name, row.tiers, row.tags)],
        )
        for row in every(connection).values()
    ]


def _state(row: RigRow, online: bool) -> str:
    if row.quarantine:
        return "quarantined"
    return "busy" if row.run else "held" if hold_on(row) else "free" if online else "offline"


def lease(connection: Connection, row: RigRow, run: str) -> int:
    _change(connection, row.name, run=run, epoch=row.epoch + 1)
    return int(row.epoch) + 1


def end_lease(connection: Connection, run: RunRow, cleanup: Cleanup) -> None:
    if cleanup.quarantined:
        quarantine(connection, run.rig, f"after run {run.id}: {cleanup.detail}", run)
    connection.execute(rigs.update().where(rigs.c.run == run.id), {"run": None})


def quarantine(connection: Connection, name: str, reason: str, run: RunRow | None = None) -> None:
    """A run that has the rig goes on. No other starts."""
    row = _locked(connection, name)
    _change(connection, name, quarantine=reason)
    if not row.quarantine:
        data = {"rig": name, "host": row.host, "reason": reason, "run": run and run.id}
        webhook_outbox.announce(connection, "rig.quarantined", data, run)


def release(connection: Connection, name: str, by: str) -> None:
    """The operator vouches for the rig: this also clears what its host remembers of earlier runs."""
    row = _locked(connection, name)
    if row.run and not row.quarantine and not hold_on(row):
        raise Conflict(f"rig {name!r} is not quarantined: run {row.run} has it. Cancel that run to free it")
    cleared = row.cleared if row.run else row.epoch
    _change(connection, name, quarantine=None, hold=None, cleared=cleared, released_by=by)


def hold(connection: Connection, name: str, by: str, seconds: float, renew: str | None) -> Hold:
    """Take or renew a hold. From now on only runs that name it start on the rig."""
    row = _locked(connection, name)
    held = hold_on(row)
    if renew and not (held and held.id == renew):
        raise Conflict(f"the hold on rig {name!r} has expired or was released")
    if held and not renew:
        raise Conflict(f"rig {name!r} is held by {held.by} until {held.expires:%Y-%m-%d %H:%M:%S} UTC")
    held = Hold(
        id=renew or secrets.token_hex(8),
        by=by,
        expires=now() + timedelta(seconds=seconds),
        granted=bool(held and held.granted) or not row.run,
    )
    _change(connection, name, hold=held.model_dump(mode="json"))
    return held


def end_hold(connection: Connection, name: str, hold: str) -> None:
    if (_locked(connection, name).hold or {}).get("id") == hold:
        _change(connection, name, hold=None)


def _locked(connection: Connection, name: str) -> RigRow:
    lock_rigs(connection)
    known = every(connection)
    if name not in known:
        raise NotFound(str(UnknownName("rig", name, known)))
    return known[name]


def _change(connection: Connection, name: str, **values: Any) -> None:
    connection.execute(rigs.update().where(rigs.c.name == name), values)
