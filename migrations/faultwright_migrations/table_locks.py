"""Takes a PostgreSQL database's tables away from running replicas for the length of a migration.

A migration locks each table that it changes, and a replica locks the same tables in other orders. So the
migration takes them all first. If that is slow, it lets go before PostgreSQL looks for a deadlock, which by
default is after a second, and tries again.
"""

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError

from faultwright.errors import Unavailable
from faultwright.store.tables import meta, metadata
from faultwright.system.clock import Clock
from faultwright.system.retries import poll

PATIENCE = 120.0
"""In seconds. A frozen replica loses its locks after 60."""

_TIMED_OUT, _DEADLOCKED = "57014", "40P01"


def lock_tables(connection: Connection, name: str) -> None:
    """The locks last until the transaction ends. `name` is the database's, for the message."""
    ours = metadata.tables.keys() & inspect(connection).get_table_names()
    # Most writers begin with `meta`, so they then wait while they hold nothing.
    tables = sorted(ours, key=lambda table: (table != meta.name, table))
    if tables and not poll(lambda: _locked(connection, tables), Clock(), seconds=PATIENCE, pause=0.5):
        raise Unavailable(
            f"the database {name} was not upgraded, because its tables were in use for {PATIENCE:g} s. "
            "Let any backup finish, or stop the replicas, and try again"
        )


def _locked(connection: Connection, tables: list[str]) -> bool:
    quoted = ", ".join(map(connection.dialect.identifier_preparer.quote, tables))
    try:
        with connection.begin_nested():
            connection.exec_driver_sql("SET LOCAL statement_timeout = '500ms'")
            connection.exec_driver_sql(f"LOCK TABLE {quoted}")
            connection.exec_driver_sql("SET LOCAL statement_timeout TO DEFAULT")
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) in (_TIMED_OUT, _DEADLOCKED):
            return False
        raise
    return True
