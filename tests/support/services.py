"""A service's resources and API inside the test's own process, with no Temporal and no lab host."""

from collections.abc import Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import SecretStr
from starlette.testclient import TestClient

from faultwright.config.settings import Settings
from faultwright.config.webhook_allowlist import WebhookAllowlist
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.hosts import Offer, RigOffer
from faultwright.protocol.workflow import RunResult, StepRecord
from faultwright.records.events import Cleanup, Event, Question
from faultwright.records.requests import Submission
from faultwright.service.unit_of_work import UnitOfWork
from faultwright.store import transitions
from faultwright.store.tables import metadata
from faultwright.system.evidence import Store
from faultwright_api.app import create_app
from faultwright_cli import compose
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


@dataclass(frozen=True)
class InProcess:
    """The resources of `faultwright serve`, wired as it wires them. Change a setting with `replace`.

    By default it allows no webhook, and looks up no name.
    """

    uow: UnitOfWork
    store: Store
    catalog: Catalog
    allowlist: WebhookAllowlist = field(default_factory=lambda: allowing(""))
    webhook_secrets: Sequence[str] = (WEBHOOK_SECRET,)
    secret_keys: Sequence[str] = (SECRET_KEY,)
    public_url: str | None = None
    temporal_ui: str | None = None
    temporal_ui_read_only: bool = False
    lock_dir: Path = Path("/nonexistent")
    """By default it shares no lock folder with a lab host."""

    @cached_property
    def resources(self):
        # `model_construct` reads no variable of the environment.
        settings = Settings.model_construct(
            webhook_secret=SecretStr(",".join(self.webhook_secrets)),
            secret_key=SecretStr(",".join(self.secret_keys)),
            public_url=self.public_url,
        )
        storage = compose.Storage(self.uow, self.store, self.lock_dir)
        ui = {"temporal_ui": self.temporal_ui, "temporal_ui_read_only": self.temporal_ui_read_only}
        return compose.make_resources(settings, storage, self.catalog, self.allowlist, **ui)

    runs = property(lambda self: self.resources.runs)
    suites = property(lambda self: self.resources.suites)
    rigs = property(lambda self: self.resources.rigs)
    hosts = property(lambda self: self.resources.hosts)
    schedules = property(lambda self: self.resources.schedules)


@contextmanager
def open_in(home, database_url=None):
    """A service on the files that `faultwright up` keeps in `home`, or on that database."""
    url = database_url and SecretStr(database_url)
    storage = compose.open_storage(Settings.model_construct(home=home, database_url=url))
    with closing(storage.uow.database):
        yield InProcess(storage.uow, storage.store, Catalog.load([toy.PLUGIN]))


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def app_of(service, rate_limit=100_000):
    return create_app(service.resources, service.uow.database, service.catalog, TOKEN, rate_limit)


def api_of(service, rate_limit=100_000):
    """A client with the admin's token."""
    return TestClient(app_of(service, rate_limit), headers=bearer(TOKEN))


def token(api, name, role, **more):
    """The headers of a new token."""
    return bearer(api.post("/v1/tokens", json={"name": name, "role": role, **more}).json()["token"])


def submit(service, scenario=None, **keys):
    asked = Submission(scenario=scenario or toy.scenario(), **keys)
    return service.runs.submit(asked.bundle(), asked.options()).id


def ask(service, run):
    """Record what a lab host says when it needs a person."""
    question = Question(key="q", kind="manual", text="pull PSU 2", answers=["landed", "abort"])
    with service.uow.write() as connection:
        transitions.record(connection, StepRecord(run=run, question=question))


def finish(service, run, healthy=None, *, outcome="passed", reason="held"):
    """Record a pass, or another outcome. With the bytes of a `healthy` capture, the run can be a baseline."""
    ending = RunResult(run=run, outcome=outcome, reason=reason, cleanup=Cleanup(state="restored"))
    evidence = {"healthy.json": service.store.put(healthy)} if healthy else {}
    events = [Event(key="healthy", type="output", message="", evidence=evidence)] if healthy else []
    with service.uow.write() as connection:
        transitions.record(connection, StepRecord(run=run, events=events))
        transitions.finish(connection, ending)
    return run


def stored(service):
    """Every row, and the digest of every piece of evidence."""
    with service.uow.read() as connection:
        rows = {name: connection.execute(table.select()).all() for name, table in metadata.tables.items()}
    return {**rows, "evidence": sorted(service.store.digests())}
