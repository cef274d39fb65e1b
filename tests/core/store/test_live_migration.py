"""A PostgreSQL database is migrated while replicas of the earlier release use it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import permutations

import pytest

from faultwright.errors import Unavailable
from faultwright.store.database import Database
from faultwright_migrations import is_current, table_locks, upgrade
from support.postgres import until_blocked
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


def test_a_table_that_stays_in_use_leaves_the_schema_as_it_was(released, monkeypatch):
    with released.read() as backup, monkeypatch.context() as patch:
        patch.setattr(table_locks, "PATIENCE", 0.1)
        backup.exec_driver_sql("SELECT * FROM runs")
        with pytest.raises(Unavailable, match="was not upgraded, because its tables were in use"):
            upgrade(released)
    assert not is_current(released)
    upgrade(released)
    assert is_current(released)


def test_the_migration_itself_may_take_longer_than_taking_its_locks(released):
    with released.write() as connection:
        table_locks.lock_tables(connection, released.name)
        assert connection.exec_driver_sql("SHOW statement_timeout").scalar() == "0"
