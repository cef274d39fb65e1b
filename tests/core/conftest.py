import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.dry_run import dry_run
from faultwright.store.database import Database
from faultwright.syntax.encoding import ScenarioError
from faultwright_migrations import upgrade
from support.postgres import Postgres
from support.processes import ROOT

PAPER = ROOT / "examples/paper/vertical.py"
BOARD = ROOT / "tests/conformance/scenarios/board.json"
HEAD = """\
format: qa-scenario/2
substrate: memory
referee: bmc-sensor-audit
config: board.json
setup: {entities: [BOW_TEMP, AFT_TEMP, spare]}
phases:
  - expect: {referee: {exit: 0}}
"""


@pytest.fixture(scope="session")
def catalog():
    return Catalog.load([str(PAPER)])


@pytest.fixture
def write(tmp_path):
    """Writes a valid scenario of 7 lines, with a second phase and with parts replaced."""

    def write(phase=None, swap=None, *, native=False):
        text = HEAD + (f"  - {phase}\n" if phase else "")
        for old, new in ((swap or {}) | ({"qa-scenario/2": "faultwright/1"} if native else {})).items():
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "board.json").write_bytes(BOARD.read_bytes())
        (tmp_path / "s.yaml").write_text(text, encoding="utf-8")
        return tmp_path / "s.yaml"

    return write


@pytest.fixture
def read(catalog):
    def read(path):
        plan = OnDisk(path).plan(catalog)
        dry_run(plan)
        return plan

    return read


@pytest.fixture
def refusal(read):
    def refusal(path):
        with pytest.raises(ScenarioError) as caught:
            read(path)
        assert caught.value.file == str(path)
        return caught.value

    return refusal


@pytest.fixture(scope="session")
def postgres(needs_server):
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.needs_server)])
def url(request, tmp_path):
    """The URL of an empty database."""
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
