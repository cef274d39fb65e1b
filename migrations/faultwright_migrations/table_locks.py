"""Takes a PostgreSQL database's tables away from running replicas for the length of a migration.

A migration locks each table that it changes, and a replica locks the same tables in other orders. So the
migration takes them all first. If that is slow, it lets go and tries again. PostgreSQL looks for a deadlock
once a transaction has waited for a second, so it finds none among those that the attempt itself held up.
One that was waiting already can still be rolled back.
"""

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError

from faultwright.errors import Unavailable
from faultwright.store.tables import meta, metadata
from faultwright.system.clock import Clock
from faultwright.system.retries import poll

PATIENCE = 120.0
"""In seconds. A frozen replica loses its locks after 60."""

_ATTEMPT = 0.5
_TIMED_OUT, _DEADLOCKED = "57014", "40P01"


def lock_tables(connection: Connection, name: str) -> None:
    """The locks last until the transaction ends. `name` is the database's, for the message."""
    ours = metadata.tables.keys() & inspect(connection).get_table_names()
    # Most writers begin with `meta`, so they then wait while they hold nothing.
    tables = sorted(ours, key=lambda table: (table != meta.name, table))
    if not tables:
        return
    clock = Clock()
    deadline = clock.monotonic() + PATIENCE
    # Autovacuum gives way only to one who waits longer than an attempt does. This mode holds up no replica.
    if not _locked(connection, tables, "SHARE UPDATE EXCLUSIVE", PATIENCE) or not poll(
        lambda: _locked(connection, tables, "ACCESS EXCLUSIVE", _ATTEMPT),
        clock,
        seconds=deadline - clock.monotonic(),
        pause=_ATTEMPT,
    ):
        raise Unavailable(
            f"the database {name} was not upgraded, because its tables were in use for {PATIENCE:g} s. "
            "Let any backup, vacuum or report finish, or stop the replicas, and try again"
        )


def _locked(connection: Connection, tables: list[str], mode: str, seconds: float) -> bool:
    quoted = ", ".join(map(connection.dialect.identifier_preparer.quote, tables))
    limits = {"statement_timeout": round(seconds * 1000), "lock_timeout": 0}
    try:
        with connection.begin_nested():
            for limit, milliseconds in limits.items():
                connection.exec_driver_sql(f"SET LOCAL {limit} = {milliseconds}")
            connection.exec_driver_sql(f"LOCK TABLE {quoted} IN {mode} MODE")
            for limit in limits:
                connection.exec_driver_sql(f"SET LOCAL {limit} TO DEFAULT")
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) in (_TIMED_OUT, _DEADLOCKED):
            return False
        raise
    return True
