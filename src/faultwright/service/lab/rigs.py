"""Lists, quarantines, releases and holds rigs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Connection

from faultwright.errors import Conflict, NotFound, UnknownName
from faultwright.protocol.restrictions import Bar, foreign
from faultwright.records.lab import Hold, Rig
from faultwright.records.wire import updated
from faultwright.service.lab import holding, listing, mirroring
from faultwright.service.lab.mirroring import OwnFolder
from faultwright.service.scheduling import holds
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.database import lock_rigs
from faultwright.store.lab import hosts, rigs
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

    def rigs(self, *, with_queues: bool = True) -> list[Rig]:
        self.own_folder.check()
        self.catch_up()
        every = self._described("listed" if with_queues else "counted")
        return [rig for rig in every if rig.state != "retired"]

    def rig(self, name: str) -> Rig:
        """One of `rigs`, with its queue."""
        self.own_folder.check()
        self.catch_up()
        for rig in self._described("listed", only=name):
            if rig.state != "retired":
                return rig
        raise NotFound(str(UnknownName("rig", name, self.states())))

    def states(self) -> dict[str, str]:
        """Each listed rig's state. Unlike `rigs`, it changes nothing and reads no queued run."""
        return {rig.name: rig.state for rig in self._described("unread") if rig.state != "retired"}

    def catch_up(self) -> None:
        """End the holds that are over, and mirror what has changed. A service does it every second."""
        with self.uow.read() as connection:
            due = any(row.hold.get("ended_at") or not rigs.active_hold(row) for row in rigs.held(connection))
        if due:
            with self.uow.write() as connection:
                lock_rigs(connection)
                holds.settle(connection, self._own_bars)
        self.own_folder.catch_up()

    def check_lock_folders(self) -> None:
        """Start no run on a rig until its lock folder has been compared with the database.

        A service calls it before it places any run, since it cannot tell whether its database is a backup.
        """
        with self.uow.write() as connection:
            lock_rigs(connection)
            for row in filter(mirroring.locks_of, rigs.every(connection).values()):
                rigs.change(connection, row.name, unchecked=True)
        self.own_folder.check()

    def quarantine(self, rig: str, reason: str) -> Rig:
        """An earlier reason is kept, since whoever releases the rig must know of it."""
        with self._changing() as connection:
            rigs.quarantine(connection, rig, f"by {self.caller}: {reason}", keep_earlier=True)
        return self._once_mirrored(rig)

    def release(self, rig: str, seen: tuple[str, str | None] | None = None) -> Rig:
        """Lift the quarantine and any hold. The lab host then clears its own record of earlier runs too.

        `seen` is the quarantine and the hold's id that the person saw, if the client knows them.
        """
        self.own_folder.check()
        with self._changing() as connection:
            row = rigs.locked(connection, rig)
            if seen:
                _check_unchanged(row, *seen)
            if row.run and not row.quarantine and not row.hold:
                raise Conflict(
                    f"rig {rig!r} is not quarantined: run {row.run} has it. Cancel that run to free it"
                )
            rigs.drop_hold(connection, row)
            released = {"released_by": self.caller, "released_at": now()}
            cleared = row.cleared if row.run else row.epoch
            rigs.change(connection, rig, quarantine=None, cleared=cleared, **released)
        return self._once_mirrored(rig)

    def hold(self, rig: str, seconds: float, renew: str | None = None, within: Sequence[str] = ()) -> Hold:
        """Take or renew a hold. While it lasts, only runs that name it start on the rig."""
        with self._changing() as connection:
            row = rigs.locked(connection, rig)
            if renew:
                hold = updated(holding.renewable(row, renew), by=self.caller, seconds=seconds)
                hold = holding.renew(connection, row, hold)
            else:
                hold = holding.new_hold(self.caller, seconds, within, rig)
                hold = holding.take(connection, row, hold, self._own_bars)
        if hold.granted:
            return hold
        with self._changing() as connection:
            holding.renewable(row := rigs.locked(connection, rig), hold.id)
            answer = holding.grant_if_secured(connection, row, self._own_bars)
        return _unless_refused(answer)

    def queue_hold(
        self, seconds: float, *, rig: str | None = None, tags: Sequence[str] = (), within: Sequence[str] = ()
    ) -> Hold:
        """Join the queue for this rig, or for the first with these tags that comes free."""
        hold = holding.new_hold(self.caller, seconds, within, rig, tags)
        with self._changing() as connection:
            holding.join_queue(connection, hold, self._own_bars)
            answer = holding.stay_in_queue(connection, hold.id, self._own_bars)
        return self._granted_if_secured(_unless_refused(answer))

    def renew_hold(self, hold: str) -> Hold:
        """Keep a hold of `queue_hold` in the queue or, once it is granted, on its rig."""
        with self._changing() as connection:
            answer = holding.stay_in_queue(connection, hold, self._own_bars)
        return self._granted_if_secured(_unless_refused(answer))

    def end_hold(self, rig: str | None, hold: str) -> None:
        """A granted hold stays until its runs have ended. `rig` may be None for one of `queue_hold`."""
        with self._changing() as connection:
            if rig is None or (rigs.locked(connection, rig).hold or {}).get("id") == hold:
                holding.leave(connection, hold)

    def _granted_if_secured(self, hold: Hold) -> Hold:
        """If another state folder has just taken the equipment, the hold goes on waiting in its place."""
        if hold.granted or not hold.has_rig:
            return hold
        with self._changing() as connection:
            row = rigs.with_hold(connection, hold.id)
            answer = holding.grant_if_secured(connection, row, self._own_bars) if row else None
        if isinstance(answer, Hold):
            return answer
        return updated(hold, has_rig=False, securing=False, waiting_for=f"rig {hold.rig}")

    @contextmanager
    def _changing(self) -> Iterator[Connection]:
        """A transaction with the rigs locked. A hold in a rig's row has not expired."""
        self.catch_up()  # In a transaction of its own, because this one may be refused.
        with self.uow.write(wake_reconciler=True) as connection:
            lock_rigs(connection)
            holds.settle(connection, self._own_bars)
            yield connection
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
        [rig] = self._described("listed", only=name)
        return updated(rig, mirrored=done)

    def _described(self, queues: listing.Queues, only: str | None = None) -> list[Rig]:
        with self.uow.read() as connection:
            return listing.describe(connection, self._own_bars, queues, only)

    def _own_bars(self, row: RigRow) -> list[Bar] | None:
        bars = self.own_folder.bars(row)
        return None if bars is None else foreign(bars, self.uow.database.id, row.name)


def _check_unchanged(row: RigRow, quarantine: str, hold: str | None) -> None:
    if not row.quarantine:
        raise Conflict(f"rig {row.name!r} is not quarantined")
    if row.quarantine != quarantine:
        raise Conflict(f"rig {row.name!r} has another quarantine now: {row.quarantine}")
    if row.hold and row.hold["id"] != hold:
        raise Conflict(f"rig {row.name!r} is now held by {row.hold['by']}, and a release would end that hold")


def _unless_refused(answer: Hold | Conflict) -> Hold:
    if isinstance(answer, Conflict):
        raise answer
    return answer
