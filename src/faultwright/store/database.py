"""Opens connections and transactions, which behave the same on SQLite and PostgreSQL.

Building a statement costs several times as much as running it. So the store builds those of every step and
of every pass of the reconciler once, with `bindparam`.
"""

import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Engine,
    Insert,
    Row,
    Select,
    Table,
    bindparam,
    create_engine,
    event,
    make_url,
    select,
)
from sqlalchemy.exc import ArgumentError, DBAPIError, TimeoutError

from faultwright.errors import Conflict, FaultwrightError, NotFound, Unavailable
from faultwright.records.suite import is_suite_id
from faultwright.store.tables import meta
from faultwright.syntax.plain_text import as_unicode
from faultwright.wording import clip

_CONNECTION_DEFAULTS = {
    "application_name": "faultwright",
    "connect_timeout": 5,
    # Without these, a query to a server that lost its power waits for hours.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}
"""Defaults for PostgreSQL. A parameter in the URL overrides its default."""

_IDLE_LIMIT = "idle_in_transaction_session_timeout"
"""Without it, a replica that freezes or loses its network keeps its locks, and no run can start or end."""

_LOCK_RIGS = select(meta.c.key).where(meta.c.key == "id").with_for_update()


class Database:
    def __init__(self, url: str) -> None:
        self.engine = _engine(url)
        self.sqlite = self.engine.dialect.name == "sqlite"
        path = as_unicode(self.engine.url.database or "") or None
        self.name = str(self.engine.url.set(drivername=self.engine.dialect.name, database=path, query={}))
        """The URL for messages. It has no password, and no query, since that may hold one too."""
        # SQLite makes a second writer sleep and retry. With this lock, a waiting thread starts at once.
        self._writer: AbstractContextManager[Any] = threading.Lock() if self.sqlite else nullcontext()
        self._url_limits_idling = _IDLE_LIMIT in str(self.engine.url.query.get("options"))

    @contextmanager
    def bare(self) -> Iterator[Connection]:
        """A connection on which no transaction has been started."""
        with self._as_unavailable(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection whose queries all see the same snapshot."""
        with self.bare() as connection:
            if self.sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
                self._limit_idling(connection)
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. Lock a row with `with_for_update()` before deciding anything by it."""
        with self._as_unavailable(), self._writer, self.engine.begin() as connection:
            if self.sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                self._limit_idling(connection)
            yield connection

    @cached_property
    def id(self) -> str:
        """A random id, by which a rig's owner record and Temporal's queues tell databases apart."""
        with self.write() as connection:
            insert_new(connection, meta, [{"key": "id", "value": secrets.token_hex(8)}])
            return str(connection.scalar(select(meta.c.value).where(meta.c.key == "id")))

    def ping(self) -> None:
        """Raises `Unavailable` unless the database answers."""
        with self.read() as connection:
            connection.exec_driver_sql("SELECT 1")

    def close(self) -> None:
        self.engine.dispose()

    def _limit_idling(self, connection: Connection) -> None:
        """A pooler refuses start-up options and shares its sessions, so each transaction sets the limit."""
        if not self._url_limits_idling:
            connection.exec_driver_sql(f"SET LOCAL {_IDLE_LIMIT} = '60s'")

    @contextmanager
    def _as_unavailable(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise Unavailable(f"the database {self.name} cannot be used: {cause}") from error


def lock_rigs(connection: Connection) -> None:
    """Lock out every other transaction that leases or frees a rig. Call it before locking any row.

    A transaction that changes several runs or several deliveries calls it too, or two could deadlock.
    """
    connection.execute(_LOCK_RIGS)


def find_by_id(
    connection: Connection, query: Select[Any], column: ColumnElement[str], id: str, kind: str
) -> Row[Any]:
    """The row with this id, or the only one whose id starts with these four or more characters.

    `query` must be a constant, because a statement is kept for each.
    """
    found = connection.execute(_by_id(query, column), {"wanted": id}).all()
    if not found and len(id) >= 4 and id.isalnum():
        # A range uses the index, but only SQLite is sure to sort ids by their bytes.
        by_bytes = connection.dialect.name == "sqlite"
        starts = column.between(id, id + "z") if by_bytes else column.startswith(id)
        found = connection.execute(query.where(starts).limit(2)).all()
    if not found:
        # A client of a release that knows no suites asks for one as for a run.
        hint = ". It is a suite's id: see /v1/suites" if kind == "run" and is_suite_id(id) else ""
        raise NotFound(f"there is no {kind} {clip(id, 80)!r}{hint}")
    if len(found) > 1:
        raise Conflict(f"several {kind}s start with {id!r}. Give more of the id")
    return found[0]


@cache
def _by_id(query: Select[Any], column: ColumnElement[str]) -> Select[Any]:
    return query.where(column == bindparam("wanted"))


def insert_new(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert the rows whose keys are not there yet."""
    if rows:
        connection.execute(_insert_new(connection.dialect.name, table), rows)


@cache
def _insert_new(dialect: str, table: Table) -> Insert:
    if dialect == "sqlite":
        return table.insert().prefix_with("OR IGNORE")
    from sqlalchemy.dialects.postgresql import insert

    return insert(table).on_conflict_do_nothing()


def _engine(text: str) -> Engine:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url and url.get_backend_name() in ("postgresql", "postgres"):
        defaults = {name: value for name, value in _CONNECTION_DEFAULTS.items() if name not in url.query}
        if options := url.normalized_query.get("options"):
            url = url.update_query_dict({"options": " ".join(options)})
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            # Whatever the server's default: a writer that waited for a lock must see what its holder wrote.
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            pool_size=10,
            max_overflow=15,
            hide_parameters=True,
            # No statement is prepared: behind a pooler, the next transaction may get another session.
            connect_args={**defaults, "client_encoding": "utf8", "prepare_threshold": None},
        )
    if not url or url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise FaultwrightError(
            "FAULTWRIGHT_DATABASE_URL must look like sqlite:////path/file.db or postgresql://user@host/name"
        )
    # The path is taken as written: in a URL, `?` and `%` would mean something else.
    path = Path(text.partition(":///")[2])
    path.parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(
        url.set(drivername="sqlite", database=str(path), query={}),
        hide_parameters=True,
        max_overflow=-1,
        # A connection drops its page cache when another commits, so the last one used is the one to reuse.
        pool_use_lifo=True,
        connect_args={"timeout": 30, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA foreign_keys=ON")

    return engine
