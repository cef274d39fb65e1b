"""URLs that are credentials. Every receiver is on loopback, and no real name is looked up or called."""

import json
import logging
import socketserver
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest

from faultwright.errors import FaultwrightError
from faultwright.service.scheduling.firing import Firing
from faultwright.store import tables
from faultwright.system.clock import now
from support import services, toy
from support.deliveries import announce, deliver, log, subscribe
from support.processes import wait_for
from support.releases import RELEASES, install

pytestmark = pytest.mark.xdist_group("api")

CREDENTIAL = "tOk3nOfTheChannel"
PATH = f"/services/T0/B0/{CREDENTIAL}?sig={CREDENTIAL}"
SLACK, TEAMS = (f"https://{host}{PATH}" for host in ("hooks.slack.com", "a.b.api.powerplatform.com:443"))


@pytest.fixture
def parts(parts):
    allowed = "127.0.0.1,hooks.slack.com,*.api.powerplatform.com"
    return replace(parts, allowlist=services.allowing(allowed, lambda *_: ["127.0.0.1"]))


@pytest.fixture
def url(receiver):
    return f"http://127.0.0.1:{receiver.server_port}{PATH}"


def answers(api):
    return api.get("/v1/webhooks").text + api.get("/v1/deliveries").text


class _Echo(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(self.request.recv(65536))
        while self.request.recv(65536):
            pass


def test_the_url_reaches_its_receiver_and_no_file_answer_or_log(api, parts, receiver, url, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "httpx")
    made = subscribe(api, url, format="slack")
    assert made["url"] == f"http://127.0.0.1:{receiver.server_port}/***"
    receiver.replies += [(500, {}, f"cannot POST {PATH}".encode()), (404, {}, b'{"code": "tOk"}')]
    announce(parts)
    deliver(parts)
    again = api.post(f"/v1/deliveries/{receiver.received[0].headers['webhook-id']}/redeliver")
    deliver(parts)
    assert log(api) == [("delivered", "HTTP 500", "HTTP 404", "HTTP 204")]
    assert {(each.path, "blocks" in each.message) for each in receiver.received} == {(PATH, True)}

    with socketserver.TCPServer(("127.0.0.1", 0), _Echo) as echo:
        threading.Thread(target=echo.handle_request, daemon=True).start()
        subscribe(api, f"http://127.0.0.1:{echo.server_address[1]}{PATH}", format="teams")
        announce(parts)
    assert "RemoteProtocolError" in log(api)[0][1]

    rotated = api.post(f"/v1/webhooks/{made['id']}/rotate")
    assert CREDENTIAL not in answers(api) + again.text + rotated.text + caplog.text
    files = b"".join(each.read_bytes() for each in tmp_path.rglob("faultwright.db*"))
    assert made["id"].encode() in files and CREDENTIAL.encode() not in files


def test_a_real_service_leaves_the_url_in_no_file_of_its_own_or_of_temporal(service, receiver, url, tmp_path):
    (saved := tmp_path / "url.txt").write_text(f"{url}\r\n", encoding="utf-8-sig")
    with saved.open() as file:
        added = service.command("webhooks", "add", "-", "--format=slack", "--outcome=failed", stdin=file)
    try:
        assert "--outcome incomplete" in added.err
        receiver.replies.append((503, {}, PATH.encode()))
        run = service.submit(toy.scenario(blames="a"))
        wait_for(lambda: len(receiver.received) == 2, "the second attempt")
        assert f"<{service.url}/?report={run}|" in receiver.received[1].body.decode()
        assert "HTTP 503" in service.process.err
        files = [each for each in service.command.folder.rglob("*") if each.is_file()]
        assert any(each.is_relative_to(service.command.home / "service") for each in files)
        for each in files:
            with suppress(FileNotFoundError):  # The service still clears up after its run.
                assert CREDENTIAL.encode() not in each.read_bytes(), each
    finally:
        service.http.delete(f"/v1/webhooks/{added.out.strip()}")


@pytest.mark.parametrize("flag", ["--outcome", "--event"])
def test_a_wrong_value_is_blamed_on_its_flag(faultwright, flag):
    done = faultwright.forked("webhooks", "add", "http://127.0.0.1:1/", flag, "nonsense")
    assert (done.returncode, f"{flag}: " in done.err) == (2, True)


@pytest.mark.parametrize(
    "wrong",
    [
        f"hooks.slack.com{PATH}",
        SLACK + " ",
        f"https://other.test{PATH}",
        f"htps://x.test/a@b{PATH}",
        SLACK + "\n",
    ],
)
def test_a_refusal_does_not_repeat_the_url(api, wrong):
    reply = api.post("/v1/webhooks", json={"url": wrong, "format": "slack"})
    assert (reply.status_code, CREDENTIAL in reply.text) == (422, False)


def test_a_known_host_is_encrypted_in_any_format_and_a_slack_channel_gets_its_own(api, parts):
    urls = [SLACK, SLACK.replace("services", "triggers"), TEAMS]
    assert [subscribe(api, each)["format"] for each in urls] == ["slack", "standard", "standard"]
    services.finish(parts, services.submit(parts))
    assert CREDENTIAL not in answers(api) + repr(services.stored(parts))


def everything_stored(parts):
    stored = services.stored(parts)
    return repr([stored, *map(parts.store.get, stored["evidence"])])


def targets(parts):
    found = map(parts.resources.webhooks.target, services.stored(parts)["deliveries"])
    return [(each.url, each.format) for each in found]


def finish_all(parts):
    for run in parts.runs.unfinished()["service"]:
        services.finish(parts, run)


@pytest.mark.parametrize(("url", "format"), [(SLACK, "slack"), (TEAMS, "standard")])
def test_a_callback_is_stored_encrypted_wherever_it_is_given(api, parts, url, format):
    run = {"scenario": toy.scenario(), "callback_url": url}
    suite = {"runs": [run], "callback_url": url}
    for _ in range(2):
        api.post("/v1/runs", json=run, headers={"idempotency-key": "k"}).raise_for_status()
        made = api.post("/v1/suites", json=suite, headers={"idempotency-key": "k"}).json()["id"]
    for kind, what in (("run", run), ("suite", suite)):
        api.post("/v1/schedules", json={"name": kind, "every": "1d", kind: what}).raise_for_status()
    finish_all(parts)
    api.post(f"/v1/suites/{made}/rerun").raise_for_status()
    Firing(parts.runs).fire_due(now() + timedelta(days=1))
    finish_all(parts)
    assert targets(parts) == [(url, format)] * 8
    assert CREDENTIAL not in answers(api) + everything_stored(parts)
    assert {each["url"] for each in api.get("/v1/deliveries").json()["deliveries"]} == {
        url.replace(PATH, "/***")
    }
    with pytest.raises(FaultwrightError, match="is not set"):
        targets(replace(parts, secret_keys=[]))


def test_callbacks_that_were_stored_whole_are_encrypted_at_the_next_start(parts):
    keyless = replace(parts, secret_keys=[])
    api, run = services.api_of(keyless), {"scenario": toy.scenario(), "callback_url": TEAMS}
    api.post("/v1/schedules", json={"name": "s", "every": "1d", "run": run}).raise_for_status()
    api.post("/v1/suites", json={"runs": [run], "callback_url": TEAMS}).raise_for_status()
    finish_all(keyless)
    assert (CREDENTIAL in everything_stored(parts), CREDENTIAL in answers(api)) == (True, False)
    for _ in range(2):
        parts.resources.webhooks.seal_urls()
    assert CREDENTIAL not in everything_stored(parts)
    assert targets(parts) == [(TEAMS, "standard")] * 2


def test_urls_that_were_stored_whole_are_encrypted_at_the_next_start(api, parts):
    kept, removed, plain = (subscribe(api, "http://127.0.0.1:1/hook") for _ in range(3))
    with parts.uow.write() as connection:
        others = tables.subscriptions.update().where(tables.subscriptions.c.id != plain["id"])
        connection.execute(others, {"url": TEAMS})
    services.finish(parts, services.submit(parts))
    api.delete(f"/v1/webhooks/{removed['id']}")
    assert CREDENTIAL not in answers(api)
    for _ in range(2):
        parts.resources.webhooks.seal_urls()
    stored = services.stored(parts)
    assert CREDENTIAL not in repr(stored)
    for made, url in ((kept, TEAMS), (plain, plain["url"])):
        [delivery] = (each for each in stored["deliveries"] if each.subscription == made["id"])
        target = parts.resources.webhooks.target(delivery)
        assert (target.url, target.secrets) == (url, [made["secret"]])


def test_rotating_moves_the_url_to_the_new_key_and_a_lost_key_loses_no_message(api, parts, receiver, url):
    rotate = f"/v1/webhooks/{subscribe(api, url, format='teams')['id']}/rotate"
    only_new, both = (replace(parts, secret_keys=keys) for keys in (["new"], ["new", services.SECRET_KEY]))
    announce(only_new)
    assert log(api) == [("pending", "FAULTWRIGHT_SECRET_KEY lacks the key that this was encrypted with")]
    refused = services.api_of(only_new).post(rotate)
    assert (refused.status_code, "add it again" in refused.text) == (409, True)
    services.api_of(both).post(rotate, json={"overlap": "0s"}).raise_for_status()
    deliver(only_new)
    assert [each.path for each in receiver.received] == [PATH]


@pytest.mark.parametrize(
    ("status", "said", "logged"),
    [
        (200, b"ok", ("delivered", "HTTP 200")),
        (202, b"", ("delivered", "HTTP 202")),
        (400, b'{"error":{"code":"WorkflowIsOff"}}', ("failed", "HTTP 400 WorkflowIsOff")),
        (404, b"no_service", ("failed", "HTTP 404 no_service")),
        (410, b"channel_is_archived", ("failed", "HTTP 410 channel_is_archived")),
        (429, b"rate_limited", ("pending", "HTTP 429 rate_limited")),
        (500, b"rollup_error", ("pending", "HTTP 500 rollup_error")),
    ],
)
def test_a_chats_refusal_is_final_and_logged_with_its_cause(api, parts, receiver, status, said, logged):
    subscribe(api, receiver.url, format="slack")
    receiver.replies.append((status, {}, said))
    announce(parts)
    assert log(api) == [logged]
    assert bool(api.get("/v1/webhooks").json()["webhooks"][0]["disabled"]) == (status == 410)


_FIRST_RELEASE = """
import json, sys
from faultwright.administration import Subscription
from faultwright.ciphers import Cipher
from faultwright.errors import FaultwrightError
from faultwright.store import deliveries, subscriptions
from faultwright.store.database import Database

answer = Subscription(**json.loads(sys.argv[3]))
with Database(sys.argv[1]).write() as connection:
    data = {"rig": "a", "host": None, "reason": "smoke", "run": None}
    deliveries.announce(connection, "rig.quarantined", data, None)
    for each in subscriptions.listed(connection):
        try:
            subscriptions.secrets_of(connection, each.id, Cipher("FAULTWRIGHT_SECRET_KEY", [sys.argv[2]]))
            print("signs")
        except FaultwrightError as error:
            print("waits" if type(error) is FaultwrightError else "gives up")
"""


def test_the_first_release_reads_a_chat_subscription_and_leaves_its_delivery_to_a_new_replica(
    api, parts, receiver, url, pytestconfig, needs_server
):
    [folder] = install(RELEASES[0], pytestconfig.cache.mkdir("releases")).folders
    made = subscribe(api, url, format="slack")
    subscribe(api, receiver.url, events=["suite.finished"])
    arguments = [parts.uow.database.name, services.SECRET_KEY, json.dumps(made)]
    done = subprocess.run(
        [sys.executable, "-c", _FIRST_RELEASE, *arguments],
        env={"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["waits", "signs"], done.stderr
    deliver(parts)
    assert [(each.path, each.message["text"]) for each in receiver.received] == [
        (PATH, "Rig is quarantined: a")
    ]
