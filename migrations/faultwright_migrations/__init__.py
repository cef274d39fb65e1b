"""Brings a database to the schema of this release."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, String, Table, inspect, text

from faultwright.errors import FaultwrightError
from faultwright.store.database import Database
from faultwright.store.tables import metadata

REVISIONS = tuple(f"{number:04}" for number in range(1, 19))
"""Oldest first. With this list, Alembic need not be imported for a database that is up to date."""

_ADVISORY_LOCK = 0x6661756C74
_VERSION = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32), nullable=False),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def is_current(database: Database) -> bool:
    """A database of a later release is refused."""
    with database.read() as connection:
        return _revision(connection, database.name) == REVISIONS[-1]


def upgrade(database: Database) -> None:
    """Any number of processes may call this at once."""
    with _sqlite_turn(database):
        if is_current(database) or _create_if_new(database):
            return
        from alembic import command
        from alembic.config import Config

        from faultwright_migrations.table_locks import lock_tables

        with database.write() as connection:
            if not database.sqlite:
                connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
                # Another process, even of a later release, may have migrated it while we waited.
                if _revision(connection, database.name) == REVISIONS[-1]:
                    return
                _check_encoding(connection, database.name)
                lock_tables(connection, database.name)
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "faultwright_migrations:.")
            command.upgrade(config, "head")


def _create_if_new(database: Database) -> bool:
    """Make a new SQLite file's tables as they are now. Loading Alembic would slow a first run by a tenth."""
    if not database.sqlite:
        return False
    with database.write() as connection:
        if inspect(connection).get_table_names():
            return False
        metadata.create_all(connection, checkfirst=False)
        _VERSION.create(connection)
        connection.execute(_VERSION.insert(), {"version_num": REVISIONS[-1]})
    return True


def _revision(connection: Connection, name: str) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision and revision not in REVISIONS:
        raise FaultwrightError(
            f"the database {name} is at revision {revision}, which is newer than this "
            f"release ({REVISIONS[-1]}). Upgrade Faultwright"
        )
    return revision


def _check_encoding(connection: Connection, name: str) -> None:
    if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
        raise FaultwrightError(
            f"the database {name} has the encoding {encoding}, which cannot hold every name. "
            "Create it with ENCODING 'UTF8'"
        )


@contextmanager
def _sqlite_turn(database: Database) -> Iterator[None]:
    """Switching to the write-ahead log fails at once, without waiting, if another process does the same."""
    if not database.sqlite:
        yield
        return
    with Path(f"{database.engine.url.database}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with database.bare() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        yield
