"""Lists, quarantines, releases and holds rigs."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import Connection

from faultwright.errors import Conflict
from faultwright.protocol.hosts import Needs, RigOffer
from faultwright.protocol.restrictions import Bar, Mirrored, foreign
from faultwright.records.lab import Hold, Rig
from faultwright.records.wire import updated
from faultwright.service.lab import mirroring
from faultwright.service.lab.mirroring import OwnFolder
from faultwright.service.scheduling.placement import suits
from faultwright.service.scheduling.scheduler import make_way
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import scheduling
from faultwright.store.database import lock_rigs
from faultwright.store.lab import hosts, rigs
from faultwright.store.lab.hosts import KnownHost
from faultwright.store.lab.rigs import RigRow
from faultwright.system.clock import Clock, now
from faultwright.system.retries import poll

_WAIT_FOR_HOST = 8
"""Seconds. A lab host registers, and so learns of a change, every three."""


@dataclass(frozen=True)
class Rigs:
    """A `RigService` on the database."""

    uow: UnitOfWork
    own_folder: OwnFolder
    caller: str
    """The name that is recorded as having quarantined, released or held a rig."""
    clock: Clock = field(default_factory=Clock)

    def rigs(self) -> list[Rig]:
        self.catch_up()
        return [rig for rig in self._every() if rig.state != "retired"]

    def catch_up(self) -> None:
        """Lapse the holds that have expired, and mirror what has changed. A service does it every second."""
        with self.uow.read() as connection:
            due = rigs.expired_holds(connection)
        if due:
            with self.uow.write(wake_reconciler=True) as connection:
                lock_rigs(connection)
                rigs.lapse_holds(connection)
        self.own_folder.catch_up()

    def quarantine(self, rig: str, reason: str) -> Rig:
        with self._changing(rig) as (connection, _):
            rigs.quarantine(connection, rig, f"by {self.caller}: {reason}")
        return self._once_mirrored(rig)

    def release(self, rig: str) -> Rig:
        """Lift the quarantine and any hold. The lab host then clears its own record of earlier runs too."""
        with self._changing(rig) as (connection, row):
            if row.run and not row.quarantine and not row.hold:
                raise Conflict(
                    f"rig {rig!r} is not quarantined: run {row.run} has it. Cancel that run to free it"
                )
            released = {"released_by": self.caller, "released_at": now()}
            cleared = row.cleared if row.run else row.epoch
            rigs.change(connection, rig, quarantine=None, hold=None, cleared=cleared, **released)
        return self._once_mirrored(rig)

    def hold(self, rig: str, seconds: float, renew: str | None = None, within: Sequence[str] = ()) -> Hold:
        """Take or renew a hold. While it lasts, only runs that name it start on the rig."""
        with self._changing(rig) as (connection, row):
            if renew:
                hold = _renewable(row, renew)
            elif held := row.hold and Hold(**row.hold):
                raise Conflict(f"rig {rig!r} is held by {held.by} until {held.expires:%Y-%m-%d %H:%M:%S} UTC")
            else:
                hold = Hold(
                    id=secrets.token_hex(8), by=self.caller, expires=now(), granted=False, within=[*within]
                )
            if not hold.granted and not rigs.is_listed(row):
                raise Conflict(f"rig {rig!r} is no longer in the inventory of host {row.host!r}")
            hold = updated(hold, by=self.caller, expires=now() + timedelta(seconds=seconds))
            rigs.change(connection, rig, hold=hold.model_dump(mode="json"))
        return hold if hold.granted else self._grant_if_secured(rig, hold)

    def end_hold(self, rig: str, hold: str) -> None:
        with self._changing(rig) as (connection, row):
            if (row.hold or {}).get("id") == hold:
                rigs.change(connection, rig, hold=None)

    def _grant_if_secured(self, rig: str, hold: Hold) -> Hold:
        with self._changing(rig) as (connection, row):
            _renewable(row, hold.id)
            if row.run and hold.within:
                for bar in self._bars(row, _online(hosts.known(connection))):
                    if bar.secured and bar.hold and bar.hold in hold.within:
                        make_way(connection, row.run, bar.hold)
            last = mirroring.last_report(row)
            report = last if last and last.hold == hold.id else None
            if not (refusal := report and report.refusal):
                waiting_for = _obstacle(row, report)
                hold = updated(hold, granted=not waiting_for, waiting_for=waiting_for)
            rigs.change(connection, rig, hold=None if refusal else hold.model_dump(mode="json"))
        if refusal:
            raise Conflict(f"rig {rig!r} {refusal}")
        return hold

    @contextmanager
    def _changing(self, name: str) -> Iterator[tuple[Connection, RigRow]]:
        """A transaction with the rigs locked, and this one's row. A hold in the row has not expired."""
        self.catch_up()  # In a transaction of its own, because this one may be refused.
        with self.uow.write(wake_reconciler=True) as connection:
            lock_rigs(connection)
            rigs.lapse_holds(connection)
            yield connection, rigs.locked(connection, name)
        self.own_folder.catch_up()

    def _once_mirrored(self, name: str) -> Rig:
        """The rig, once its latest change binds its whole machine, or its host has had time enough."""

        def current() -> RigRow:
            with self.uow.read() as connection:
                return rigs.every(connection)[name]

        changed = current()

        def mirrored() -> bool:
            return mirroring.has_mirrored(current(), changed.revision)

        with self.uow.read() as connection:
            online = any(host.online and host.name == changed.host for host in hosts.known(connection))
        patience = _WAIT_FOR_HOST if online and mirroring.locks_of(changed) else 0
        done = poll(mirrored, self.clock, seconds=patience, pause=0.1)
        return updated(next(rig for rig in self._every() if rig.name == name), mirrored=done)

    def _every(self) -> list[Rig]:
        with self.uow.read() as connection:
            online = _online(hosts.known(connection))
            queued = [(row.id, Needs(**row.needs)) for row in scheduling.queued(connection)]
            rows = rigs.every(connection).values()
        listed = []
        for row in rows:
            bars = self._bars(row, online)
            rig = Rig(
                name=row.name,
                host=row.host,
                state=_state(row, bars, row.name in online),
                tiers=row.tiers,
                tags=row.tags,
                run=row.run,
                hold=row.hold,
                quarantine=row.quarantine,
                released_by=row.released_by,
                queue=[run for run, needs in queued if suits(needs, row.name, row.tiers, row.tags)],
                elsewhere=[bar.reason for bar in bars],
                mirrored=mirroring.has_mirrored(row, row.revision),
            )
            listed.append(rig)
        return listed

    def _bars(self, row: RigRow, online: dict[str, RigOffer]) -> list[Bar]:
        if (bars := self.own_folder.bars(row)) is not None:
            return foreign(bars, self.uow.database.id, row.name)
        return online[row.name].bars if row.name in online else []


def _online(known: list[KnownHost]) -> dict[str, RigOffer]:
    return {rig.name: rig for host in known if host.online for rig in host.offer.rigs}


def _renewable(row: RigRow, hold: str) -> Hold:
    if (row.hold or {}).get("id") != hold:
        then = "The rig is quarantined" if row.quarantine else "Other runs may now start on it"
        raise Conflict(f"the hold on rig {row.name!r} has lapsed or was released. {then}")
    return Hold(**row.hold)


def _obstacle(row: RigRow, report: Mirrored | None) -> str | None:
    """What a hold still waits for, given the lock folder's report on it."""
    if row.run:
        return f"the run that has rig {row.name}"
    if not mirroring.locks_of(row):
        return None
    return report.waiting_for if report else f"host {row.host} to secure rig {row.name}"


def _state(row: RigRow, bars: list[Bar], online: bool) -> str:
    if not rigs.is_listed(row):
        return "retired"
    if row.quarantine or any(bar.needs_person for bar in bars):
        return "quarantined"
    return "busy" if row.run else "held" if row.hold or bars else "free" if online else "offline"
