"""A PostgreSQL database is migrated while replicas of the earlier release use it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import permutations

import psycopg
import pytest

from faultwright.errors import Unavailable
from faultwright.store.database import Database
from faultwright_migrations import is_current, table_locks, upgrade
from support.postgres import Postgres, until_blocked
from support.processes import wait_for
from support.schemas import migrate


@pytest.fixture
def released(postgres):
    with closing(Database(postgres.new_database())) as database:
        migrate(database, "0001")
        yield database


@pytest.mark.parametrize(("first", "second"), list(permutations(["rigs", "runs", "deliveries"], 2)))
def test_neither_side_fails_in_whatever_order_a_replica_reads_its_tables(released, first, second):
    with ThreadPoolExecutor(1) as pool:
        with released.read() as replica:
            replica.exec_driver_sql(f"SELECT * FROM {first}")
            migrating = pool.submit(upgrade, released)
            until_blocked(released, "the migration")
            replica.exec_driver_sql(f"SELECT * FROM {second}")
        migrating.result()
    assert is_current(released)


@pytest.mark.parametrize("use", ["SELECT * FROM runs", "ANALYZE runs"])
def test_a_table_that_stays_in_use_leaves_the_schema_as_it_was(released, monkeypatch, use):
    with released.read() as other, monkeypatch.context() as patch:
        patch.setattr(table_locks, "PATIENCE", 0.1)
        other.exec_driver_sql(use)
        with pytest.raises(Unavailable, match="was not upgraded, because its tables were in use"):
            upgrade(released)
    assert not is_current(released)
    upgrade(released)
    assert is_current(released)


def test_the_migration_itself_may_take_longer_than_taking_its_locks(released):
    with released.write() as connection:
        table_locks.lock_tables(connection, released.name)
        assert connection.exec_driver_sql("SHOW statement_timeout").scalar() == "0"


@pytest.mark.needs_server
def test_a_long_autovacuum_gives_way(monkeypatch):
    monkeypatch.setattr(table_locks, "PATIENCE", 30)
    with Postgres() as server, closing(Database(server.new_database())) as database:
        migrate(database, "0001")
        with psycopg.connect(server.url(database.engine.url.database), autocommit=True) as operator:
            # At this pace, the vacuum of a few thousand pages takes many minutes.
            operator.execute(
                "ALTER TABLE meta SET "
                "(fillfactor = 10, autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1)"
            )
            operator.execute("INSERT INTO meta SELECT n, n FROM generate_series(1, 60000) n")
        with psycopg.connect(server.url("postgres"), autocommit=True) as operator:
            operator.execute("ALTER SYSTEM SET autovacuum_naptime = 1")
            operator.execute("SELECT pg_reload_conf()")
            vacuums = "SELECT 1 FROM pg_stat_activity WHERE query ~ '^autovacuum: .*meta$'"
            wait_for(lambda: operator.execute(vacuums).fetchall(), "autovacuum")
        upgrade(database)
        assert is_current(database)
        assert "canceling autovacuum task" in server.log


def with_default(database, setting):
    """The same database, opened anew once this setting is its default."""
    with database.write() as connection:
        connection.exec_driver_sql(f"ALTER DATABASE {database.engine.url.database} SET {setting}")
    return closing(Database(database.engine.url.render_as_string(hide_password=False)))


def test_a_short_lock_timeout_does_not_end_the_wait_for_the_tables(released, monkeypatch):
    monkeypatch.setattr(table_locks, "PATIENCE", 0.1)
    with (
        with_default(released, "lock_timeout = '200ms'") as database,
        database.read() as backup,
        database.write() as connection,
    ):
        backup.exec_driver_sql("SELECT * FROM runs")
        with pytest.raises(Unavailable, match="its tables were in use"):
            table_locks.lock_tables(connection, database.name)
        assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "200ms"


@pytest.mark.parametrize("isolation", ["repeatable read", "serializable"])
def test_a_writer_sees_what_was_committed_while_it_waited_whatever_the_default(released, isolation):
    count = "SELECT count(*) FROM meta"
    with with_default(released, f"default_transaction_isolation = '{isolation}'") as database:
        database.ping()  # The writer then gets a connection that has been a reader's.
        with database.write() as waiting:
            before = waiting.exec_driver_sql(count).scalar()
            with database.write() as other:
                other.exec_driver_sql("INSERT INTO meta VALUES ('key', 'value')")
            assert waiting.exec_driver_sql(count).scalar() == before + 1
