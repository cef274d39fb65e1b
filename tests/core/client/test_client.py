"""The client for scripts, against a real service."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from faultwright.client import (
    BadSignature,
    Client,
    Denied,
    FaultwrightError,
    NotFound,
    RunOptions,
    verify_webhook,
)
from support import toy
from support.pages import example
from support.processes import ROOT, TOKEN, WEBHOOK_SECRET, Faultwright

pytestmark = pytest.mark.xdist_group("client")
PAPER = ROOT / "examples/paper"


@pytest.fixture(scope="module")
def service(tmp_path_factory, needs_server):
    with Faultwright(tmp_path_factory.mktemp("client")) as faultwright:
        yield faultwright.up(plugins=[toy.PLUGIN, PAPER / "vertical.py"])


@pytest.fixture
def client(service):
    with Client(service.url, TOKEN) as opened:
        yield opened


def test_the_documented_script_gets_a_verdict(service):
    done = subprocess.run(
        [sys.executable, "-c", example("reference/api.md", "python", "client.submit")],
        cwd=ROOT / "src/faultwright_bmc/scenarios",
        env={"FAULTWRIGHT_SERVER": service.url, "FAULTWRIGHT_TOKEN": TOKEN},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr


def test_files_travel_by_path_or_with_text_for_a_vertical_that_only_the_service_has(client):
    scenario, files = (
        PAPER / "uncited.yaml",
        {"bibliography.json": (PAPER / "bibliography.json").read_bytes()},
    )
    runs = [client.submit(scenario), client.submit_text(scenario.read_text(), files)]
    assert [client.wait(run.id).outcome for run in runs] == ["passed", "passed"]


def test_the_documented_receiver_verifies_the_webhook_of_a_failed_run(client, receiver, capsys):
    run = client.submit_text(toy.scenario(blames="a"), options=RunOptions(callback_url=receiver.url))
    assert client.wait(run.id).exit_code == 1
    sent, page = receiver.first("run.finished", run.id), {}
    exec(example("reference/api.md", "python", "verify_webhook"), page)
    assert page["receive"](sent.body.replace(b"failed", b"passed"), sent.headers, WEBHOOK_SECRET) == 401
    assert page["receive"](sent.body, sent.headers, WEBHOOK_SECRET) == 204
    assert capsys.readouterr().out == f"{run.id} failed\n"


def test_a_timeout_leaves_the_run_going(client):
    scenario = json.loads(toy.scenario()) | {"format": "faultwright/1"}
    scenario["phases"][0]["wait"] = "1h"
    run = client.submit_text(json.dumps(scenario))
    with pytest.raises(TimeoutError, match=run.id):
        client.wait(run.id, timeout=0.1)
    assert client.run(run.id).state != "finished"
    client.cancel(run.id)
    assert client.wait(run.id).exit_code == 2


def test_refusals_are_typed(service, client):
    with pytest.raises(NotFound):
        client.wait("0123456789abcdef")
    with pytest.raises(FaultwrightError, match="format"):
        client.submit_text("format: nonsense")
    with pytest.raises(FaultwrightError, match="cannot be read"):
        client.submit("absent.yaml")
    with Client(service.url, "fw_other") as stranger, pytest.raises(Denied):
        stranger.submit_text(toy.scenario())


def signed(age=0):
    at = datetime.now(UTC) - timedelta(seconds=age)
    data = {"rig": "sled", "host": "lab", "reason": "stuck", "run": None}
    body = json.dumps({"type": "rig.quarantined", "timestamp": at.isoformat(), "data": data})
    headers = {"Webhook-Id": "msg_1", "Webhook-Timestamp": str(int(at.timestamp()))}
    return body.encode(), headers | {"Webhook-Signature": Webhook(WEBHOOK_SECRET).sign("msg_1", at, body)}


def test_a_quarantine_is_typed_too():
    message = verify_webhook(*signed(), WEBHOOK_SECRET + "\n")
    assert (message.id, message.run, message.quarantine.rig) == ("msg_1", None, "sled")


@pytest.mark.parametrize(
    ("age", "headers", "secret"),
    [
        (3600, {}, WEBHOOK_SECRET),
        (0, {}, "whsec_b3RoZXI="),
        *((0, {"Webhook-Signature": each}, WEBHOOK_SECRET) for each in ("", "v1", "v1,é")),
        (0, {"Webhook-Timestamp": "soon"}, WEBHOOK_SECRET),
    ],
)
def test_a_bad_signature_raises(age, headers, secret):
    body, good = signed(age)
    with pytest.raises(BadSignature):
        verify_webhook(body, good | headers, secret)


def test_an_empty_secret_verifies_nothing():
    with pytest.raises(FaultwrightError, match="whsec_"):
        verify_webhook(*signed(), "")
