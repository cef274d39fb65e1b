"""Gets each rig's hold and quarantine into the lock folder of the rig's machine.

A lab host does that whenever it registers. A process that has the database and shares the lock folder
also does it at once, so it works with no lab host running.

The copies also flow back: a database that was restored from a backup gets what it has lost from them.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection

from faultwright.protocol.hosts import Offer, RigOffer
from faultwright.protocol.restrictions import Bar, Mirror, Mirrored, Restriction
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.database import Database, lock_rigs
from faultwright.store.lab import rigs, waiting_holds
from faultwright.store.lab.rigs import RigRow


def locks_of(row: RigRow) -> list[str]:
    """Empty for a rig that only the first release has offered. That release mirrors nothing."""
    return RigOffer(**row.offer).locks if row.offer else []


def is_in_folder(row: RigRow, folder: str | None) -> bool:
    return bool(folder and row.offer and RigOffer(**row.offer).lock_folder == folder)


def was_ever_restricted(row: RigRow) -> bool:
    return bool(row.revision or row.quarantine or row.hold)


def last_report(row: RigRow) -> Mirrored | None:
    return Mirrored(**row.mirrored) if row.mirrored else None


def has_mirrored(row: RigRow, revision: int) -> bool:
    report = last_report(row)
    return bool(report and report.revision >= revision) or not was_ever_restricted(row)


def restriction_of(database: Database, row: RigRow) -> Restriction:
    file = database.engine.url.database
    return Restriction(
        database=database.id,
        rig=row.name,
        origin=f"the database {file}" if database.sqlite else f"the service of host {row.host!r}",
        revision=row.revision,
        locks=locks_of(row),
        hold=row.hold,
        quarantine=row.quarantine,
        left_unfit_at=row.left_unfit_at,
        released_at=row.released_at,
        cleared=row.cleared,
        leased=bool(row.run and row.hold and not row.hold["granted"]),
        hold_ids=row.hold_ids,
        quarantine_ids=row.quarantine_ids,
    )


def record(connection: Connection, rows: dict[str, RigRow], reports: Iterable[Mirrored]) -> None:
    """Store what a lock folder reports of these rigs. Call `lock_rigs` before reading them."""
    for report in reports:
        if (row := rows.get(report.rig)) is None:
            continue
        if report.newer and _is_news(row, report.newer):
            _take_back(connection, report.newer)
        elif report.revision > row.revision:
            # The database was restored from a backup, and the lock folder would ignore its changes.
            rigs.change(connection, row.name, revision=report.revision + 1, mirrored=None)
        else:
            rigs.change(connection, row.name, mirrored=report.model_dump(mode="json"))


def check_offer(connection: Connection, database: str, offer: Offer) -> None:
    """Compare the offered rigs' rows with their lock folder. The offer must still have its own bars.

    Call it with the rigs locked, once each has a row.
    """
    copied = {bar.source.rig for rig in offer.rigs for bar in rig.bars if bar.source}
    rows = rigs.named(connection, {*copied, *(rig.name for rig in offer.rigs)})
    for rig in offer.rigs:
        for copy in _news(rows, database, rig.bars):
            _take_back(connection, copy)
        row = rows[rig.name]
        # A local run on another machine may have a rig of the same name.
        if row.unchecked and (row.offer or {}).get("lock_folder") == rig.lock_folder:
            rigs.change(connection, rig.name, unchecked=False)


def _news(rows: dict[str, RigRow], database: str, bars: Iterable[Bar]) -> list[Restriction]:
    copies = (bar.source for bar in bars if bar.source and bar.source.database == database)
    return [copy for copy in copies if copy.rig in rows and _is_news(rows[copy.rig], copy)]


def _is_news(row: RigRow, copy: Restriction) -> bool:
    return bool(copy.hold_unknown_to(row.hold_ids) or copy.quarantine_unknown_to(row.quarantine_ids))


def _take_back(connection: Connection, copy: Restriction) -> None:
    """A hold comes back too: its command may still be running, and it lapses otherwise."""
    row = rigs.locked(connection, copy.rig)
    if not _is_news(row, copy):
        return
    if hold := copy.hold_unknown_to(row.hold_ids):
        rigs.put_hold(connection, row, hold)
        waiting_holds.remove(connection, hold.id)
    if reason := copy.quarantine_unknown_to(row.quarantine_ids):
        rigs.quarantine(connection, row.name, reason, keep_earlier=(row.quarantine or "") not in reason)
        if not row.quarantine:
            rigs.change(connection, row.name, left_unfit_at=copy.left_unfit_at)
    row = rigs.locked(connection, row.name)
    rigs.change(
        connection,
        row.name,
        hold_ids=rigs.with_ids(row.hold_ids, copy.hold_ids),
        quarantine_ids=rigs.with_ids(row.quarantine_ids, copy.quarantine_ids + row.quarantine_ids[-1:]),
        revision=max(row.revision, copy.revision) + 1,
        mirrored=None,
    )


@dataclass(frozen=True)
class OwnFolder:
    """The lock folder of this process, for the rigs that use it too."""

    uow: UnitOfWork
    folder: Mirror

    def catch_up(self) -> None:
        """Mirror what has changed since the last report."""
        with self.uow.read() as connection:
            rows = rigs.ever_restricted(connection)
        due = [row for row in rows if not has_mirrored(row, row.revision)]
        database = self.uow.database
        reports = [self.folder.mirror(restriction_of(database, row)) for row in due if self._has(row)]
        if reports:
            with self.uow.write() as connection:
                lock_rigs(connection)
                record(connection, rigs.named(connection, (each.rig for each in reports)), reports)

    def check(self) -> None:
        """Compare the rows of this folder's rigs with its copies."""
        database = self.uow.database.id
        with self.uow.read() as connection:
            rows = rigs.every(connection)
        ours = [row for row in rows.values() if self._has(row)]
        news = _news(rows, database, (bar for row in ours for bar in self.folder.bars(locks_of(row))))
        if news or any(row.unchecked for row in ours):
            with self.uow.write(wake_reconciler=True) as connection:
                lock_rigs(connection)
                for copy in news:
                    _take_back(connection, copy)
                for row in ours:
                    rigs.change(connection, row.name, unchecked=False)

    def bars(self, row: RigRow) -> list[Bar] | None:
        """None for a rig of another folder."""
        return self.folder.bars(locks_of(row)) if self._has(row) else None

    def _has(self, row: RigRow) -> bool:
        # A folder that was wiped has lost its id, but local runs on a SQLite file are on this machine.
        local = row.local_inventory and self.uow.database.sqlite
        return bool(locks_of(row) and (local or is_in_folder(row, self.folder.id())))
