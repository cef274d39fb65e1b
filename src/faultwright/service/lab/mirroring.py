"""Gets each rig's hold and quarantine into the lock folder of the rig's machine.

A lab host does that whenever it registers. A process that has the database and shares the lock folder
also does it at once, so it works with no lab host running.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection

from faultwright.protocol.hosts import RigOffer
from faultwright.protocol.restrictions import Bar, Mirror, Mirrored, Restriction
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.database import Database, lock_rigs
from faultwright.store.lab import rigs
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
    )


def record(connection: Connection, rows: dict[str, RigRow], reports: Iterable[Mirrored]) -> None:
    """Store what a lock folder reports of these rigs. Call `lock_rigs` before reading them."""
    for report in reports:
        if (row := rows.get(report.rig)) is None:
            continue
        if report.revision > row.revision:
            # The database was restored from a backup, and the lock folder would ignore its changes.
            rigs.change(connection, row.name, revision=report.revision + 1, mirrored=None)
        else:
            rigs.change(connection, row.name, mirrored=report.model_dump(mode="json"))


@dataclass(frozen=True)
class OwnFolder:
    """The lock folder of this process, for the rigs that use it too."""

    uow: UnitOfWork
    folder: Mirror

    def catch_up(self) -> None:
        """Mirror what has changed since the last report."""
        with self.uow.read() as connection:
            rows = rigs.every(connection).values()
        due = [row for row in rows if not has_mirrored(row, row.revision)]
        database = self.uow.database
        reports = [self.folder.mirror(restriction_of(database, row)) for row in due if self._has(row)]
        if reports:
            with self.uow.write() as connection:
                lock_rigs(connection)
                record(connection, rigs.every(connection), reports)

    def bars(self, row: RigRow) -> list[Bar] | None:
        """None for a rig of another folder."""
        return self.folder.bars(locks_of(row)) if self._has(row) else None

    def _has(self, row: RigRow) -> bool:
        # A folder that was wiped has lost its id, but local runs on a SQLite file are on this machine.
        local = row.local_inventory and self.uow.database.sqlite
        return bool(locks_of(row) and (local or is_in_folder(row, self.folder.id())))
