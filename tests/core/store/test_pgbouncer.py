"""The database behind a real connection pooler."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from faultwright.errors import Unavailable
from faultwright.store.database import Database, lock_rigs
from faultwright.store.tables import meta
from faultwright_migrations import upgrade
from support.pgbouncer import pooled

IDLE_LIMIT = "SHOW idle_in_transaction_session_timeout"


@pytest.mark.parametrize(("mode", "size"), [("session", 20), ("transaction", 2)])
def test_replicas_migrate_and_take_turns_through_a_pooler(postgres, tmp_path, mode, size):
    def count_to_20(url):
        """A statement that is repeated this often is one that the driver would prepare."""
        with closing(Database(url)) as database:
            upgrade(database)
            assert database.id
            for _ in range(20):
                with database.write() as connection:
                    lock_rigs(connection)
                    rows = len(connection.execute(meta.select()).all())
                    connection.execute(meta.insert(), {"key": str(rows), "value": "é"})
                with database.read() as connection:
                    last = connection.execute(meta.select()).all()
            return len(last)

    with pooled(postgres, tmp_path, mode, size) as url, ThreadPoolExecutor(4) as replicas:
        assert max(replicas.map(count_to_20, [url] * 4)) == 81


def test_each_transaction_has_the_idle_limit_and_leaves_the_shared_session_as_it_was(postgres, tmp_path):
    with pooled(postgres, tmp_path, "transaction", size=1) as url, closing(Database(url)) as database:
        for transaction in (database.read, database.write):
            with transaction() as connection:
                assert connection.exec_driver_sql(IDLE_LIMIT).scalar() == "1min"
        with psycopg.connect(url) as stranger:
            assert stranger.execute(IDLE_LIMIT).fetchone() == ("0",)


def test_pooling_by_statement_is_refused_with_the_cause(postgres, tmp_path):
    with (
        pooled(postgres, tmp_path, "statement") as url,
        closing(Database(url)) as database,
        pytest.raises(Unavailable, match="not allowed in statement pooling mode"),
    ):
        upgrade(database)
