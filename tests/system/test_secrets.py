"""Planted secrets are looked for in everything that a service keeps or sends."""

import base64
import json
import shlex
import sys
from urllib.parse import quote

import pytest

from support import blabber, toy
from support.bmc import PASSWORD, USERNAME, Bmc
from support.collector import Collector
from support.processes import TOKEN, WEBHOOK_SECRET, wait_for

pytestmark = pytest.mark.needs_server

BASIC = base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
FORMS = [PASSWORD, PASSWORD[-11:], json.dumps(PASSWORD)[1:-1], quote(PASSWORD), BASIC, BASIC[8:20]]
PDU = "outlet's $ecret\\-of-the-pdu"
MASK = b"[redacted]"


def histories(service, runs):
    ids = [service.workflow_id(run) for run in runs]

    async def fetch(client):
        found = [await client.get_workflow_handle(id).fetch_history() for id in ids]
        return b"".join(event.SerializeToString() for history in found for event in history.events)

    return service.ask_temporal(fetch)


def files(folder, pattern):
    return b"".join(file.read_bytes() for file in folder.rglob(pattern) if file.is_file())


def scenario(**phase):
    head = {"format": "faultwright/1", "substrate": "testbed", "referee": "blabber", "config": "none"}
    return json.dumps({**head, "rig": "sled", "phases": [{**phase, "expect": {"referee": {"exit": 0}}}]})


def test_a_password_that_the_referee_and_a_rig_command_print_shows_nowhere(faultwright, receiver, tmp_path):
    talk = "import os, sys; p = os.environ['PDU']; print(p); sys.exit(f'relay refused {p} {[p]}')"
    (faultwright.folder / "settings.env").write_text(
        f"PDU={shlex.quote(PDU)}\nSLED_PASSWORD={shlex.quote(PASSWORD)}"
    )
    rig = 'pdu_password_env = "PDU"\n'
    rig += f"[rigs.sled.faults.talk]\ninject = {json.dumps([sys.executable, '-c', talk])}\n"
    rig += 'probe = ["false"]\nundo = ["true"]\n'
    with Bmc("basic") as bmc, Collector() as collector:
        env = {"BLABBER": tmp_path, "FAULTWRIGHT_DEBUG": "1", **collector.env}
        service = faultwright.up("--lab", bmc.inventory(tmp_path, rig), plugins=[blabber.PLUGIN], env=env)

        def run(**phase):
            options = {"callback_url": receiver.url, "on_unanswered": "incomplete"}
            return service.finished(service.submit(scenario(**phase), **options))

        flagged = run()
        (tmp_path / "crash").touch()
        crashed, refused = run(), run(action={"inject": "talk"})
        ids = [each["id"] for each in (flagged, crashed, refused)]
        wait_for(lambda: len(collector.named("webhook run.finished")) == 3, "the last spans")

    def served(*paths):
        return b"".join(service.http.get(path).raise_for_status().content for path in paths)

    assert [each["outcome"] for each in (flagged, crashed, refused)] == ["failed", "incomplete", "incomplete"]
    assert "plain [redacted]" in crashed["reason"]
    assert "relay refused [redacted]" in json.dumps(refused)
    (faultwright.folder / "settings.env").write_text("")
    evidence = f"/v1/runs/{flagged['id']}/evidence/"
    places = {
        "history": histories(service, ids),
        "rows": files(faultwright.home, "faultwright.db*"),
        "logs": service.process.err.encode(),
        "spans": b"".join(collector.bodies),
        "webhooks": b"".join(each.body for each in receiver.received),
        "the capture": served(evidence + flagged["evidence"]["capture_001.json"]),
        "the referee's report": served(evidence + flagged["evidence"]["report_phase_1.json"]),
        "every file": files(faultwright.folder, "*"),
    }
    for link in ("self", "events", "junit", "report"):
        places[link] = served(*(each["links"][link] for each in (flagged, crashed, refused)))
    assert [place for place, data in places.items() if MASK not in data] == []
    secrets = [*FORMS, "of-the-pdu", TOKEN, WEBHOOK_SECRET]
    assert [(place, s) for place, data in places.items() for s in secrets if s.encode() in data] == []

    capturing, judging = (json.loads((tmp_path / f"{role}.env").read_text()) for role in ("capture", "judge"))
    assert capturing.pop("BMC_PASSWORD") == PASSWORD
    assert capturing.keys() == judging.keys()
    assert not [name for name in judging if name.startswith(("FAULTWRIGHT_", "OTEL_", "SLED_", "PYTEST_"))]


def test_with_a_payload_key_temporal_holds_no_plain_text(faultwright, tmp_path):
    old, new = "old-payload-key-" * 2, "new-payload-key-" * 2
    service = faultwright.up("--no-worker", env={"FAULTWRIGHT_PAYLOAD_KEY": f"{old},{new}"})
    token = service.http.post("/v1/tokens", json={"name": "lab-1", "role": "worker"}).json()["token"]
    host = {"FAULTWRIGHT_HOME": tmp_path / "host", "FAULTWRIGHT_TOKEN": token}
    for key in ("", new):
        refused = faultwright("worker", "--server", service.url, env=host | {"FAULTWRIGHT_PAYLOAD_KEY": key})
        assert refused.returncode == 2
        assert "FAULTWRIGHT_PAYLOAD_KEY must be as on the service, which encrypts" in refused.err

    faultwright.worker(service, plugins=[toy.PLUGIN], env=host | {"FAULTWRIGHT_PAYLOAD_KEY": f"{new},{old}"})
    text = json.loads(toy.scenario("unannounced product"))
    text["phases"].insert(0, {"wait": "10ms", "expect": {"referee": {"exit": 0}}})
    text["format"] = "faultwright/1"
    first = service.finished(service.submit(json.dumps(text)))
    assert (first["outcome"], first["host"]) == ("passed", "lab-1")
    history = histories(service, [first["id"]]) + files(faultwright.home / "service", "*")
    assert b"binary/encrypted" in history
    plain = [
        b"unannounced",
        b"waiting before",
        b"is missing",
        b"remove b",
        first["evidence"]["input.json"].encode(),
    ]
    assert [each for each in plain if each in history] == []


def test_a_workers_token_fetches_what_a_baseline_and_a_rejudge_need(faultwright, tmp_path):
    service = faultwright.up("--no-worker")
    text = json.loads(toy.scenario())
    text["phases"].insert(0, {"expect": {"referee": {"exit": 0}}})
    token = service.http.post("/v1/tokens", json={"name": "lab-1", "role": "worker"}).json()["token"]
    host = {"FAULTWRIGHT_HOME": tmp_path, "FAULTWRIGHT_TOKEN": token}
    faultwright.worker(service, plugins=[toy.PLUGIN], env=host)

    def passed_on_a_host_with_no_evidence(start):
        for file in tmp_path.glob("lab/evidence/sha256/*/*"):
            file.unlink()
        run = service.finished(start())
        assert run["outcome"] == "passed", run["reason"]
        for digest in run["evidence"].values():
            path = f"/v1/runs/{run['id']}/evidence/{digest}"
            wait_for(lambda path=path: service.http.get(path).is_success, "the upload")
        return run["id"]

    first = passed_on_a_host_with_no_evidence(lambda: service.submit(json.dumps(text)))
    second = passed_on_a_host_with_no_evidence(lambda: service.submit(json.dumps(text), baseline=first))
    passed_on_a_host_with_no_evidence(lambda: service.http.post(f"/v1/runs/{second}/rejudge").json()["id"])
