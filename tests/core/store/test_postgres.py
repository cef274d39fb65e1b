"""What only a database server can get wrong."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from faultwright.errors import FaultwrightError, Unavailable
from faultwright.store import webhook_outbox
from faultwright.store.database import Database, lock_rigs
from faultwright.store.tables import deliveries
from faultwright.system.clock import now
from faultwright_migrations import upgrade
from support import services
from support.postgres import until_blocked


@pytest.mark.parametrize(
    "form", ["postgres:hunter2@127.0.0.1:{}/x", "postgres@127.0.0.1:{}/x?password=hunter2"]
)
def test_a_wrong_password_is_reported_and_not_shown(postgres, form):
    with pytest.raises(Unavailable, match="password authentication failed") as raised:
        upgrade(Database("postgres://" + form.format(postgres.port)))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_cannot_hold_every_name_is_refused(postgres, encoding):
    database = Database(postgres.new_database(f"ENCODING '{encoding}'"))
    with closing(database), pytest.raises(FaultwrightError, match=f"has the encoding {encoding}"):
        upgrade(database)


def test_a_replica_that_freezes_in_a_transaction_loses_its_locks(postgres):
    url = postgres.new_database()
    impatient = Database(f"{url}?options=-c%20idle_in_transaction_session_timeout%3D300ms")
    with closing(Database(url)) as other, closing(impatient):
        upgrade(other)
        assert other.id
        with pytest.raises(Unavailable), impatient.write() as frozen:
            lock_rigs(frozen)
            with other.write() as connection:
                lock_rigs(connection)
        with other.read() as connection:
            assert connection.exec_driver_sql("SHOW idle_in_transaction_session_timeout").scalar() == "1min"


def test_the_first_request_after_a_crash_of_the_server_is_answered(postgres):
    with closing(Database(postgres.new_database())) as database:
        upgrade(database)
        assert database.id
        with pytest.raises(Unavailable), database.write() as connection:
            connection.exec_driver_sql("DELETE FROM meta")
            postgres.sigkill()
        postgres.revive()
        with database.read() as connection:
            assert connection.exec_driver_sql("SELECT value FROM meta").scalar() == database.id


@pytest.mark.parametrize("at_start", ["start_again", "seal_urls"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_replica_starts_while_another_marks_deliveries_as_started(postgres, tmp_path, at_start, order):
    with services.open_in(tmp_path, postgres.new_database()) as service, ThreadPoolExecutor(1) as pool:
        whole = {"type": "run.finished", "subscription": "s", "url": "https://hooks.slack.com/services/T/B/x"}
        rows = [{**whole, "id": id, "body": "{}", "state": "pending", "created_at": now()} for id in "ab"]
        with service.uow.write() as connection:
            connection.execute(deliveries.insert(), rows)
        assert service.uow.database.id
        first, second = ["a/1", "b/1"][::order]
        with service.uow.write() as connection:
            lock_rigs(connection)
            webhook_outbox.mark_started(connection, first)
            starting = pool.submit(getattr(service.resources.webhooks, at_start))
            until_blocked(service.uow.database, "the replica that starts")
            webhook_outbox.mark_started(connection, second)
        starting.result()
        with service.uow.read() as connection:
            assert len(webhook_outbox.unstarted(connection)) == (2 if at_start == "start_again" else 0)
