"""`faultwright serve` and its workers, on PostgreSQL and a Temporal that is not theirs."""

import asyncio
import signal
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest
import trustme
from temporalio.client import Client, WorkflowFailureError

from faultwright.config.settings import Settings
from faultwright.errors import FaultwrightError, Unavailable
from faultwright.protocol.workflow import control_queue
from faultwright.store.database import Database
from faultwright_cli.temporal import client as temporal_client
from support import lab, toy
from support.cluster import NAMESPACE, Api, Replica, Temporal, caddy
from support.postgres import Postgres, reserve_port
from support.processes import wait_for

pytestmark = pytest.mark.xdist_group("serve")

PLUGINS = (*lab.OURS, f"--plugin={toy.PLUGIN}")
FRONTS = """{
    admin off
    auto_https off
    default_bind 127.0.0.1
    servers {
        protocols h1 h2
        strict_sni_host insecure_off
    }
}
https://:{$TLS} {
    tls ../server.pem ../server.pem
    reverse_proxy h2c://{$TEMPORAL}
}
https://:{$STRICT} {
    tls ../server.pem ../server.pem {
        client_auth {
            mode require_and_verify
            trust_pool file ../ca.pem
        }
    }
    @stranger not header Authorization "Bearer the-api-key"
    handle @stranger {
        header content-type application/grpc
        header grpc-status 16
        respond 200
    }
    reverse_proxy h2c://{$TEMPORAL}
}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, needs_server):
    """Temporal has two fronts: one with TLS, and a strict one that wants a certificate and an API key."""
    folder, authority = tmp_path_factory.mktemp("site"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name in ("server", "client"):
        issued = authority.issue_cert(f"{name}.test")
        issued.private_key_and_cert_chain_pem.write_to_path(folder / f"{name}.pem")
    (folder / "notes.txt").write_text("not a certificate")
    trusting = {"TEMPORAL_TLS_CA": folder / "ca.pem", "TEMPORAL_TLS_SERVER_NAME": "server.test"}
    own = dict.fromkeys(["TEMPORAL_TLS_CERT", "TEMPORAL_TLS_KEY"], folder / "client.pem")
    with ExitStack() as stack:
        postgres, temporal = map(stack.enter_context, (Postgres(), Temporal(folder / "temporal")))
        tls, strict = (stack.enter_context(reserve_port()).getsockname()[1] for _ in range(2))
        ports = {"TLS": tls, "STRICT": strict, "TEMPORAL": temporal.address}
        stack.enter_context(caddy(folder / "caddy", FRONTS, tls, strict, **ports))
        yield SimpleNamespace(
            folder=folder,
            postgres=postgres,
            plain=temporal.address,
            tls=f"127.0.0.1:{tls}",
            strict=f"127.0.0.1:{strict}",
            trusting=trusting,
            credentials={**trusting, **own, "TEMPORAL_API_KEY": "the-api-key"},
        )


def connect(address, settings, namespace=NAMESPACE):
    settings = Settings(**{name.lower(): value for name, value in settings.items()})
    return asyncio.run(temporal_client.connect(settings, address, namespace, {}))


def test_tls_needs_only_the_authority_and_the_server_s_name(site):
    assert connect(site.tls, site.trusting).namespace == NAMESPACE


@pytest.mark.parametrize(
    ("change", "waits", "cause"),
    [
        ({"TEMPORAL_API_KEY": "another"}, False, "Check FAULTWRIGHT_TEMPORAL_API_KEY"),
        ({"TEMPORAL_API_KEY": None}, False, "Check FAULTWRIGHT_TEMPORAL_API_KEY"),
        ({"TEMPORAL_TLS_CERT": None, "TEMPORAL_TLS_KEY": None}, True, "Temporal at"),
        ({"TEMPORAL_TLS_SERVER_NAME": "other.test"}, True, "NotValidForName"),
        ({"TEMPORAL_TLS_KEY": None}, False, "go together"),
        ({"TEMPORAL_TLS_KEY": "server.pem"}, False, "not a PEM certificate and its unencrypted key"),
        ({"TEMPORAL_TLS_CA": "notes.txt"}, False, "notes.txt holds no PEM certificate"),
        ({"TEMPORAL_TLS_CA": "absent.pem"}, False, "absent.pem: cannot be read: No such file"),
    ],
)
def test_wrong_credentials_are_named(site, monkeypatch, change, waits, cause):
    monkeypatch.chdir(site.folder)
    with pytest.raises(FaultwrightError, match=cause) as raised:
        connect(site.strict, site.credentials | change)
    assert isinstance(raised.value, Unavailable) == waits


def test_a_missing_namespace_is_named(site):
    with pytest.raises(FaultwrightError, match="has no namespace 'other'"):
        connect(site.plain, {}, "other")


def test_a_worker_dials_out_over_mutual_tls_and_drains_on_sigterm(site, faultwright, tmp_path):
    bench, database = lab.Lab(tmp_path / "bench"), site.postgres.new_database()
    ui = {"TEMPORAL_UI": "https://temporal.example/", "TEMPORAL_UI_READ_ONLY": "true"}
    replica = Replica(faultwright, database, site.strict, *PLUGINS, **site.credentials, **ui)
    api = Api(replica.url)
    faultwright.env["PYTHONPROFILEIMPORTTIME"] = "1"
    worker = api.worker(faultwright, "lab-1", "--lab", bench.inventory, plugins=PLUGINS, **site.credentials)
    first = worker.ready().process

    bench.arm("in-inject")
    run = api.submit(lab.scenario(lab.fault("blind"), lab.UNDO), lab.FILES)
    held = bench.caught()
    assert psutil.CONN_LISTEN not in {each.status for each in psutil.Process(first.pid).net_connections()}
    first.send_signal(signal.SIGTERM)
    first.until_it_says("Stopping, once")
    assert first.poll() is None
    held.release()
    assert first.wait(120) == 0
    assert bench.devices["a"].faults() == {"blind"}

    worker.revive()
    ended = api.finished(run)  # With no probe, an injection that was cut short would have to ask a person.
    assert ended["outcome"] == "passed", ended["reason"]
    assert bench.devices["a"].count("inject") == 1
    viewer = api.ask("POST", "tokens", json={"name": "vera", "role": "viewer"}).json()["token"]
    link = Api(replica.url, viewer).get(f"runs/{run}")["links"]["temporal_ui"]
    assert link == f"https://temporal.example/namespaces/{NAMESPACE}/workflows/trial-{run}"
    imported = first.err + worker.process.err
    assert "temporalio.worker" in imported
    assert not [name for name in ("sqlalchemy", "psycopg", "alembic") if name in imported]

    async def where_it_ran():
        client = await Client.connect(site.plain, namespace=NAMESPACE)
        queue = control_queue(Database(database).id)
        assert (await client.get_workflow_handle(f"trial-{run}").describe()).task_queue == queue
        # As after a restore from a backup that is older than the run.
        with pytest.raises(WorkflowFailureError) as raised:
            await client.execute_workflow("Run", {"run": "0123456789"}, id="unknown", task_queue=queue)
        assert "there is no run" in str(raised.value.cause)

    asyncio.run(where_it_ran())
    replica.process.send_signal(signal.SIGTERM)
    assert replica.process.wait(120) == 0


def test_a_run_whose_substrate_died_with_its_host_ends_incomplete(site, faultwright, receiver, tmp_path):
    service = (faultwright, site.postgres.new_database(), site.plain, *PLUGINS)
    api = Api(Replica(*service).url)
    worker = api.worker(faultwright, "lost", plugins=PLUGINS).ready()
    run = api.submit(toy.scenario(trouble="capture:pause", folder=tmp_path), callback_url=receiver.url)
    wait_for(lambda: toy.pids(tmp_path), "the referee to pause")
    worker.sigkill()
    Replica(*service, HOST_TIMEOUT="1s")

    ended = api.finished(run)
    assert (ended["outcome"], ended["reason"]) == ("incomplete", "its host 'lost' was silent for 1s")
    assert receiver.first("run.finished", run).message["data"]["exit_code"] == 2
