"""A database that a release has filled keeps every value of every row when it is migrated."""

from contextlib import ExitStack, closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, select

from faultwright.store.database import Database
from faultwright.store.tables import metadata
from faultwright_migrations import upgrade
from support.lab import FILES, HEALTHY, OURS, Lab, fault, scenario
from support.postgres import Postgres
from support.processes import Service, documents, wait_for
from support.releases import CHECKOUT, RELEASES, install, without_new_keys

pytestmark = [pytest.mark.needs_server, pytest.mark.timeout(600)]

LISTS = ("runs", "tokens", "webhooks", "deliveries", "schedules")


def fill(service, receiver):
    def post(path, **body):
        return service.http.post(f"/v1/{path}", json=body).raise_for_status()

    post("tokens", name="ci", role="submitter")
    post("webhooks", url=receiver.url)
    post("schedules", name="yearly", cron="0 0 29 2 *", run={"scenario": scenario(HEALTHY), "files": FILES})
    wrong = {**fault("plain"), **HEALTHY}
    run = service.finished(service.submit(scenario(wrong), FILES, labels={"build": "Zoë 7"}))["id"]
    post(f"runs/{run}/rulings", ruling="real", reason="it is broken")
    post("rigs/b/quarantine", reason="its fan rattles")
    wait_for(lambda: not get(service, "deliveries?state=pending")["deliveries"], "the webhooks")
    return run


def get(service, path):
    return service.http.get(f"/v1/{path}").raise_for_status().json()


def rows_of(database, tables):
    with database.read() as connection:
        return {
            each.name: connection.execute(select(each).order_by(*each.primary_key)).all() for each in tables
        }


@pytest.mark.parametrize("commit", RELEASES)
@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_every_row_survives_and_is_served_again(commit, kind, faultwright, receiver, pytestconfig):
    release, lab = install(commit, pytestconfig.cache.mkdir("releases")), Lab(faultwright.folder / "lab")
    with ExitStack() as stack:
        url = f"sqlite:///{faultwright.folder}/runs.db"
        if kind == "postgresql":
            url = stack.enter_context(Postgres()).new_database()
        faultwright.env["FAULTWRIGHT_DATABASE_URL"], faultwright.program = url, release.program
        service = Service(faultwright, [*OURS, "up", "--lab", lab.inventory], None)
        release.check_runs_in(service.process)
        run = fill(service, receiver)
        shown = {path: get(service, path) for path in (*LISTS, f"runs/{run}")}
        faultwright.sigkill_all()

        with closing(Database(url)) as database:
            (released := MetaData()).reflect(database.engine, only=lambda name, _: name != "alembic_version")
            before = rows_of(database, released.tables.values())
            empty = {name for name, rows in before.items() if not rows}
            assert empty == ({"blobs"} if kind == "sqlite" else set())
            upgrade(database)
            assert rows_of(database, released.tables.values()) == before
            with database.read() as connection:
                assert compare_metadata(MigrationContext.configure(connection), metadata) == []

        faultwright.program = CHECKOUT.program
        service.start()
        assert {path: without_new_keys(get(service, path), was) for path, was in shown.items()} == shown
        [listed] = documents(faultwright.forked("history", "trial", "--json").out)[0]["series"]
        assert [each["id"] for each in listed["runs"]] == [run]
