"""A service's desk and API inside the test's own process, with no Temporal and no lab host."""

from contextlib import contextmanager
from dataclasses import replace

from starlette.testclient import TestClient

from faultwright.config.ciphers import Cipher
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.hosts import Offer, RigOffer
from faultwright.protocol.workflow import RunResult, StepRecord
from faultwright.records.events import Cleanup, Event, Question
from faultwright.records.requests import Submission
from faultwright.service.runs import Desk
from faultwright.store import transitions
from faultwright.store.database import Database
from faultwright.store.tables import metadata
from faultwright.system.evidence import Evidence
from faultwright_api.app import create_app
from faultwright_migrations import upgrade
from support import toy
from support.processes import TOKEN, WEBHOOK_SECRET

SECRET_KEY = "test-secret-key-0123456789abcdefghij"
OFFER = Offer(
    version="1",
    folder="f",
    tiers=[],
    verbs=[],
    referees=[],
    rigs=[RigOffer(name="a", tiers=["none"], equipment=["a"])],
    slots=1,
)


def no_lookup(host, port):
    raise AssertionError(f"{host} was looked up")


def allowing(text, resolve=no_lookup):
    return replace(WebhookAllowlist.of(text), resolve=resolve)


@contextmanager
def open_desk(home, kind=Desk):
    """On the files that `faultwright up` keeps in `home`. It allows no webhook, and looks up no name."""
    database = Database(f"sqlite:///{home}/faultwright.db")
    upgrade(database)
    try:
        yield kind(
            database,
            Evidence(home / "evidence"),
            Catalog.load([toy.PLUGIN]),
            destinations=allowing(""),
            webhook_secrets=[WEBHOOK_SECRET],
            cipher=Cipher("FAULTWRIGHT_SECRET_KEY", [SECRET_KEY]),
        )
    finally:
        database.close()


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def api_of(desk, rate_limit=100_000):
    """A client with the admin's token."""
    return TestClient(create_app(desk, TOKEN, rate_limit), headers=bearer(TOKEN))


def token(api, name, role, **more):
    """The headers of a new token."""
    return bearer(api.post("/v1/tokens", json={"name": name, "role": role, **more}).json()["token"])


def submit(desk, scenario=None, **keys):
    asked = Submission(scenario=scenario or toy.scenario(), **keys)
    return desk.submit(asked.bundle(), asked.options()).id


def ask(desk, run):
    """Record what a lab host says when it needs a person."""
    question = Question(key="q", kind="manual", text="pull PSU 2", answers=["landed", "abort"])
    with desk.writing() as connection:
        transitions.record(connection, StepRecord(run=run, question=question))


def finish(desk, run, healthy=None):
    """Record a pass. With the bytes of a `healthy` capture, the run can be a baseline."""
    ending = RunResult(run=run, outcome="passed", reason="held", cleanup=Cleanup(state="restored"))
    evidence = {"healthy.json": desk.store.put(healthy)} if healthy else {}
    events = [Event(key="healthy", type="output", message="", evidence=evidence)] if healthy else []
    with desk.writing() as connection:
        transitions.record(connection, StepRecord(run=run, events=events))
        transitions.finish(connection, ending)
    return run


def stored(desk):
    """Every row, and the digest of every piece of evidence."""
    with desk.database.read() as connection:
        rows = {name: connection.execute(table.select()).all() for name, table in metadata.tables.items()}
    return {**rows, "evidence": sorted(desk.store.digests())}
