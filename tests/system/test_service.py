"""The service's processes are killed and started again."""

import signal

import psutil
import pytest
from standardwebhooks import Webhook

from support import toy
from support.processes import WEBHOOK_SECRET, alive, documents, wait_for

pytestmark = pytest.mark.needs_server


def test_a_run_passes_on_the_next_worker_with_each_injection_once(faultwright, receiver, tmp_path):
    service = faultwright.up("--no-worker")
    lab = {"plugins": [toy.PLUGIN], "env": {"FAULTWRIGHT_HOME": tmp_path / "lab"}}
    first = faultwright.worker(service, **lab)
    run = service.submit(toy.scenario(trouble="capture:pause", folder=tmp_path), callback_url=receiver.url)
    referee = wait_for(lambda: toy.pids(tmp_path), "the referee to pause")
    first.sigkill()
    wait_for(lambda: not alive(referee), "the referee to end with its worker")
    (tmp_path / "go").touch()
    faultwright.worker(service, **lab)

    ended = service.finished(run)
    assert ended["outcome"] == "passed", ended["reason"]
    assert [(each["phase"], each["intents"]) for each in ended["injections"]] == [(1, 1), (2, 1), (3, 1)]
    assert [len(phase["captures"]) for phase in ended["phases"]] == [1, 1, 1]
    assert [each["type"] for each in ended["incidents"]] == ["recovered"]
    assert receiver.first("run.finished", run).message["data"]["outcome"] == "passed"
    for digest in ended["evidence"].values():
        assert service.http.get(f"/v1/runs/{run}/evidence/{digest}").status_code == 200


def test_runs_webhooks_and_clients_outlast_a_killed_service(faultwright, receiver, tmp_path):
    service = faultwright.up(plugins=[toy.PLUGIN])
    receiver.replies += [(503, {})] * 100
    service.submit(toy.scenario(), callback_url=receiver.url)
    file = tmp_path / "paused.yaml"
    file.write_text(toy.scenario(trouble="capture:pause", folder=tmp_path))
    client = faultwright.start("run", "--json", "--server", service.url, file)
    client.until_it_says("phase 2")
    wait_for(lambda: toy.pids(tmp_path), "the referee to pause")
    wait_for(lambda: len(receiver.received) > 1, "a retry")

    service.process.sigkill()
    client.until_it_says("Waiting for it")
    (tmp_path / "go").touch()
    receiver.replies.clear()
    before = len(receiver.received)
    service.start()

    assert client.wait(120) == 0, client.err
    assert len(documents(client.out)[0]["injections"]) == 3
    wait_for(lambda: len(receiver.received) > before, "the webhook after the restart")
    assert len({(each.headers["webhook-id"], each.body) for each in receiver.received}) == 1
    last = receiver.received[-1]
    assert Webhook(WEBHOOK_SECRET).verify(last.body, last.headers)["data"]["outcome"] == "passed"


def test_up_keeps_its_secrets_refuses_a_second_and_stops_cleanly(faultwright):
    unset = {"FAULTWRIGHT_ADMIN_TOKEN": "", "FAULTWRIGHT_WEBHOOK_SECRET": ""}
    service = faultwright.up(env=unset)
    for file in (faultwright.home / "admin-token", faultwright.home / "webhook-secret"):
        assert str(file) in service.process.out
        assert file.read_text().strip() not in service.process.out + service.process.err
        assert file.stat().st_mode & 0o077 == 0
    assert faultwright("runs", "--server", service.url, env=unset).returncode == 0

    second = faultwright("up", "--port=0", "--temporal-port=0", "--ui-port=0")
    assert (second.returncode, "another `faultwright up` is using" in second.err) == (2, True)

    family = [child.pid for child in psutil.Process(service.process.pid).children(recursive=True)]
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        service.process.send_signal(number)
    assert service.process.wait(60) == 0
    assert family
    assert not alive(family)
