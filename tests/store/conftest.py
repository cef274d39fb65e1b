import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.service.runs import Desk
from faultwright.store.database import Database
from faultwright.store.evidence import Blobs
from faultwright.system.evidence import Evidence
from faultwright_migrations import upgrade
from support.postgres import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    """Of an empty database."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/état 100%?/runs.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def database(url):
    database = Database(url)
    upgrade(database)
    assert database.id
    yield database
    database.close()


@pytest.fixture
def desk(database, tmp_path):
    store = Evidence(tmp_path / "evidence") if database.sqlite else Blobs(database)
    return Desk(database, store, Catalog.of())
