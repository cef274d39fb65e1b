"""Lists, quarantines, releases and holds rigs."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection

from faultwright.errors import Conflict
from faultwright.protocol.hosts import Needs
from faultwright.records.lab import Hold, Rig
from faultwright.service.scheduling.placement import suits
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import hosts, rigs, scheduling
from faultwright.store.database import lock_rigs
from faultwright.store.rigs import RigRow
from faultwright.system.clock import now


@dataclass(frozen=True)
class Rigs:
    """A `RigService` on the database."""

    uow: UnitOfWork
    caller: str
    """The name that is recorded as having quarantined, released or held a rig."""

    def rigs(self) -> list[Rig]:
        return [rig for rig in self._every() if rig.state != "retired"]

    def lapse_holds(self) -> None:
        """Every other method does this first. The service also does it unasked, to send the webhook."""
        with self.uow.read() as connection:
            due = rigs.expired_holds(connection)
        if due:
            with self.uow.write(wake_reconciler=True) as connection:
                lock_rigs(connection)
                rigs.lapse_holds(connection)

    def quarantine(self, rig: str, reason: str) -> Rig:
        with self._changing(rig) as (connection, _):
            rigs.quarantine(connection, rig, f"by {self.caller}: {reason}")
        return self._named(rig)

    def release(self, rig: str) -> Rig:
        """Lift the quarantine and any hold. The lab host then clears its own record of earlier runs too."""
        with self._changing(rig) as (connection, row):
            if row.run and not row.quarantine and not row.hold:
                raise Conflict(
                    f"rig {rig!r} is not quarantined: run {row.run} has it. Cancel that run to free it"
                )
            cleared = row.cleared if row.run else row.epoch
            rigs.change(connection, rig, quarantine=None, hold=None, cleared=cleared, released_by=self.caller)
        return self._named(rig)

    def hold(self, rig: str, seconds: float, renew: str | None = None) -> Hold:
        """Take or renew a hold. While it lasts, only runs that name it start on the rig."""
        with self._changing(rig) as (connection, row):
            held = Hold(**row.hold) if row.hold else None
            if renew and not (held and held.id == renew):
                then = "The rig is quarantined" if row.quarantine else "Other runs may now start on it"
                raise Conflict(f"the hold on rig {rig!r} has lapsed or was released. {then}")
            granted = bool(renew and held and held.granted)
            if not granted and not rigs.is_listed(row):
                raise Conflict(f"rig {rig!r} is no longer in the inventory of host {row.host!r}")
            if held and not renew:
                raise Conflict(f"rig {rig!r} is held by {held.by} until {held.expires:%Y-%m-%d %H:%M:%S} UTC")
            hold = Hold(
                id=renew or secrets.token_hex(8),
                by=self.caller,
                expires=now() + timedelta(seconds=seconds),
                granted=granted or not row.run,
            )
            rigs.change(connection, rig, hold=hold.model_dump(mode="json"))
        return hold

    def end_hold(self, rig: str, hold: str) -> None:
        with self._changing(rig) as (connection, row):
            if (row.hold or {}).get("id") == hold:
                rigs.change(connection, rig, hold=None)

    @contextmanager
    def _changing(self, name: str) -> Iterator[tuple[Connection, RigRow]]:
        """A transaction with the rigs locked, and this one's row. A hold in the row has not expired."""
        self.lapse_holds()  # In a transaction of its own, because this one may be refused.
        with self.uow.write(wake_reconciler=True) as connection:
            lock_rigs(connection)
            rigs.lapse_holds(connection)
            yield connection, rigs.locked(connection, name)

    def _every(self) -> list[Rig]:
        self.lapse_holds()
        with self.uow.read() as connection:
            online = {rig.name for host in hosts.known(connection) if host.online for rig in host.offer.rigs}
            queued = [(row.id, Needs(**row.needs)) for row in scheduling.queued(connection)]
            rows = rigs.every(connection).values()
        return [
            Rig(
                name=row.name,
                host=row.host,
                state=_state(row, row.name in online),
                tiers=row.tiers,
                tags=row.tags,
                run=row.run,
                hold=row.hold,
                quarantine=row.quarantine,
                released_by=row.released_by,
                queue=[run for run, needs in queued if suits(needs, row.name, row.tiers, row.tags)],
            )
            for row in rows
        ]

    def _named(self, name: str) -> Rig:
        return next(rig for rig in self._every() if rig.name == name)


def _state(row: RigRow, online: bool) -> str:
    if not rigs.is_listed(row):
        return "retired"
    if row.quarantine:
        return "quarantined"
    return "busy" if row.run else "held" if row.hold else "free" if online else "offline"
