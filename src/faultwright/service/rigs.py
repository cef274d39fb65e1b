"""Lists, quarantines, releases and holds rigs."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from faultwright.errors import Conflict
from faultwright.protocol.hosts import Needs
from faultwright.records.lab import Hold, Rig
from faultwright.service.scheduling.placement import suits
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import hosts, rigs, scheduling
from faultwright.store.rigs import RigRow
from faultwright.system.clock import now


@dataclass(frozen=True)
class Rigs:
    """A `RigService` on the database."""

    uow: UnitOfWork
    caller: str
    """The name that is recorded as having quarantined, released or held a rig."""

    def rigs(self) -> list[Rig]:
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
                hold=rigs.active_hold(row),
                quarantine=row.quarantine,
                released_by=row.released_by,
                queue=[run for run, needs in queued if suits(needs, row.name, row.tiers, row.tags)],
            )
            for row in rows
        ]

    def quarantine(self, rig: str, reason: str) -> Rig:
        with self.uow.write(wake_reconciler=True) as connection:
            rigs.quarantine(connection, rig, f"by {self.caller}: {reason}")
        return self._named(rig)

    def release(self, rig: str) -> Rig:
        """Lift the quarantine and any hold. The lab host then clears its own record of earlier runs too."""
        with self.uow.write(wake_reconciler=True) as connection:
            row = rigs.locked(connection, rig)
            if row.run and not row.quarantine and not rigs.active_hold(row):
                raise Conflict(
                    f"rig {rig!r} is not quarantined: run {row.run} has it. Cancel that run to free it"
                )
            cleared = row.cleared if row.run else row.epoch
            rigs.change(connection, rig, quarantine=None, hold=None, cleared=cleared, released_by=self.caller)
        return self._named(rig)

    def hold(self, rig: str, seconds: float, renew: str | None = None) -> Hold:
        """Take or renew a hold. While it lasts, only runs that name it start on the rig."""
        with self.uow.write() as connection:
            row = rigs.locked(connection, rig)
            held = rigs.active_hold(row)
            if renew and not (held and held.id == renew):
                raise Conflict(f"the hold on rig {rig!r} has expired or was released")
            if held and not renew:
                raise Conflict(f"rig {rig!r} is held by {held.by} until {held.expires:%Y-%m-%d %H:%M:%S} UTC")
            hold = Hold(
                id=renew or secrets.token_hex(8),
                by=self.caller,
                expires=now() + timedelta(seconds=seconds),
                granted=bool(held and held.granted) or not row.run,
            )
            rigs.change(connection, rig, hold=hold.model_dump(mode="json"))
        return hold

    def end_hold(self, rig: str, hold: str) -> None:
        with self.uow.write(wake_reconciler=True) as connection:
            if (rigs.locked(connection, rig).hold or {}).get("id") == hold:
                rigs.change(connection, rig, hold=None)

    def _named(self, name: str) -> Rig:
        return next(rig for rig in self.rigs() if rig.name == name)


def _state(row: RigRow, online: bool) -> str:
    if row.quarantine:
        return "quarantined"
    return "busy" if row.run else "held" if rigs.active_hold(row) else "free" if online else "offline"
