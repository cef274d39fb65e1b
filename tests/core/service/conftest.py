import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store.evidence import DatabaseEvidence
from faultwright.system.evidence import Evidence
from faultwright.telemetry.base import Telemetry
from support.services import InProcess


@pytest.fixture
def service(database, tmp_path):
    store = Evidence(tmp_path / "evidence") if database.sqlite else DatabaseEvidence(database)
    return InProcess(UnitOfWork(database, Telemetry()), store, Catalog.of())
