import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, Table, select

from faultwright.errors import Conflict, FaultwrightError, NotFound, Unavailable
from faultwright.records.events import Event
from faultwright.store import runs
from faultwright.store.database import Database
from faultwright.store.tables import metadata
from faultwright.system.clock import now
from faultwright.system.evidence import digest_of
from faultwright_migrations import REVISIONS, upgrade
from support.schemas import migrate


def add(connection, id):
    values = {"owner": "o", "name": "n", "state": "queued", "created_at": now(), "submitted_by": "me"}
    runs.add_all(connection, [({"id": id, **values}, [])])


def test_the_migrations_make_exactly_the_tables(url):
    with closing(Database(url)) as database:
        migrate(database, "head")
        with database.read() as connection:
            assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_new_sqlite_file_is_the_same_as_a_migrated_one(tmp_path):
    def contents(name, make):
        with closing(Database(f"sqlite:///{tmp_path}/{name}.db")) as database:
            make(database)
            with database.read() as connection:
                entries = connection.exec_driver_sql("SELECT name, sql FROM sqlite_master").all()
                revision = connection.exec_driver_sql("SELECT * FROM alembic_version").all()
        # A migration adds its columns at the end, and SQLite puts them on one line.
        parts = {name: re.split(r"[(),]", (sql or "").replace('"', "")) for name, sql in entries}
        order = {name: sorted if (sql or "").startswith("CREATE TABLE") else list for name, sql in entries}
        return revision, {name: order[name](filter(None, map(str.strip, parts[name]))) for name in parts}

    assert contents("new", upgrade) == contents("migrated", lambda database: migrate(database, "head"))


def test_the_listed_revisions_are_those_of_the_scripts():
    config = Config()
    config.set_main_option("script_location", "faultwright_migrations:.")
    scripts = ScriptDirectory.from_config(config).walk_revisions()
    assert [script.revision for script in scripts] == list(reversed(REVISIONS))


def test_those_who_open_a_fresh_database_at_once_get_the_same_one(url):
    def identity(_):
        with closing(Database(url)) as database:
            upgrade(database)
            return database.id

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(identity, range(6)))) == 1


def test_a_released_run_with_separate_accents_in_its_name_is_found_after_the_migration(url):
    name = "Lu\u0308fter"
    with closing(Database(url)) as database:
        migrate(database, "0001")
        with database.write() as connection:
            row = {"id": "aaaa1", "owner": "o", "name": name, "name_digest": digest_of(name.encode())}
            row |= {"state": "queued", "priority": 0, "labels": {}, "submitted_by": "me", "created_at": now()}
            row |= dict.fromkeys(["abandoned", "attention", "workflow_started"], False)
            connection.execute(Table("runs", MetaData(), autoload_with=connection).insert(), row)
        upgrade(database)
        with database.read() as connection:
            for asked in (name, "L\u00fcfter"):
                assert (
                    connection.scalar(select(metadata.tables["runs"].c.name).where(runs.named(asked))) == name
                )


def test_a_database_of_a_later_release_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(FaultwrightError, match="newer than this release"):
        upgrade(database)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "notes.db").write_text("not a database " * 100)
    with pytest.raises(Unavailable, match=r"notes\.db cannot be used"):
        upgrade(Database(f"sqlite:///{tmp_path}/notes.db"))


def test_a_past_burst_of_readers_does_not_make_sqlite_drop_its_cache_at_each_write(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/runs.db")) as database:
        upgrade(database)
        with ExitStack() as burst:
            for _ in range(5):
                burst.enter_context(database.read())
        versions = set()
        for number in range(20):
            with database.write() as connection:
                # It changes when another connection has committed, which is when the cache is dropped.
                versions.add(connection.exec_driver_sql("PRAGMA data_version").scalar())
                add(connection, f"run{number}")
        assert len(versions) == 1


def test_a_transaction_that_fails_leaves_nothing(database):
    with pytest.raises(ZeroDivisionError), database.write() as connection:
        add(connection, "aaaa1")
        raise ZeroDivisionError
    with database.read() as connection:
        assert runs.unfinished(connection) == {}


def test_an_event_that_is_recorded_again_changes_nothing(database):
    with database.write() as connection:
        add(connection, "aaaa1")
        for message in ("first", "second"):
            runs.append(connection, "aaaa1", [Event(key="step", type="captured", message=message)])
        assert [event.message for _, event in runs.history(connection, "aaaa1")] == ["first"]


def test_the_start_of_an_id_must_fit_one_run(database):
    with database.write() as connection:
        add(connection, "aaaa1f")
        add(connection, "aaaa2f")
        assert runs.find(connection, "aaaa2").id == "aaaa2f"
        with pytest.raises(Conflict, match="Give more of the id"):
            runs.find(connection, "aaaa")
        with pytest.raises(NotFound):
            runs.find(connection, "aaa%")
        with pytest.raises(NotFound):
            runs.find(connection, "AAAA2")
