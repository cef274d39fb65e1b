"""The API and the webhook sender in this process, with receivers on loopback. No real name is looked up."""

import socket
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from faultwright.store import tables
from faultwright.store.admin import subscriptions
from faultwright.system.clock import now
from support import services, toy
from support.deliveries import announce, deliver, log, subscribe
from support.processes import WEBHOOK_SECRET, documents, wait_for

pytestmark = pytest.mark.xdist_group("api")


@pytest.fixture
def parts(parts):
    return replace(parts, allowlist=services.allowing("127.0.0.1"))


def signed_with(hook, *secrets):
    found = []
    for secret in secrets:
        with suppress(WebhookVerificationError):
            Webhook(secret).verify(hook.body, hook.headers)
            found.append(secret)
    return found


def test_a_subscription_gets_the_events_that_it_chose_under_its_own_secret(api, parts, receiver):
    every, one = subscribe(api, receiver.url), subscribe(api, receiver.url, events=["rig.quarantined"])
    parts.hosts.register("lab-1", services.OFFER)
    run = services.submit(parts)
    services.ask(parts, run)
    services.finish(parts, run)
    for _ in range(2):
        api.post("/v1/rigs/a/quarantine", json={"reason": "smoke"}).raise_for_status()
    deliver(parts)

    def heard(subscription):
        return [each.message for each in receiver.received if signed_with(each, subscription["secret"])]

    assert [each["type"] for each in heard(every)] == ["run.waiting", "run.finished", "rig.quarantined"]
    assert heard(every)[0]["data"]["question"]["text"] == "pull PSU 2"
    assert [each["data"]["reason"] for each in heard(one)] == ["by admin: smoke"]
    assert log(api, run=run) == [("delivered", "HTTP 204")] * 2
    assert len(log(api, subscription=one["id"])) == 1
    page = api.get("/v1/deliveries?limit=3").json()
    assert (len(page["deliveries"]), len(log(api, cursor=page["next"]))) == (3, 1)


def test_a_delivery_is_given_up_after_three_days_and_can_be_sent_again(api, parts, receiver):
    subscribe(api, receiver.url)
    receiver.replies += [(500, {})] * 2
    announce(parts)
    assert log(api) == [("pending", "HTTP 500")]
    with parts.uow.write() as connection:
        first = {"at": (now() - timedelta(days=3, seconds=1)).isoformat(), "result": "HTTP 500"}
        connection.execute(tables.deliveries.update(), {"attempts": [first]})
    deliver(parts, timedelta(days=4))
    assert log(api, state="failed") == [("failed", "HTTP 500", "HTTP 500; given up")]
    assert (
        api.post(f"/v1/deliveries/{receiver.received[0].headers['webhook-id']}/redeliver").status_code == 202
    )
    deliver(parts)
    assert log(api) == [("delivered", "HTTP 500", "HTTP 500; given up", "HTTP 204")]
    assert len({(each.headers["webhook-id"], each.body) for each in receiver.received}) == 1


def test_both_secrets_sign_while_they_overlap_and_none_is_stored_plain(api, parts, receiver):
    made = subscribe(api, receiver.url)
    secrets = [made["secret"]]
    for overlap in ("1h", "0s"):
        secrets.append(
            api.post(f"/v1/webhooks/{made['id']}/rotate", json={"overlap": overlap}).json()["secret"]
        )
        announce(parts)
    assert [signed_with(each, *secrets) for each in receiver.received] == [secrets[:2], secrets[2:]]
    kept = repr(services.stored(parts)) + api.get("/v1/webhooks").text
    assert [secret for secret in secrets if secret.removeprefix("whsec_") in kept] == []


def test_a_callback_is_signed_with_each_of_the_services_secrets(parts, receiver):
    secrets = [WEBHOOK_SECRET, subscriptions.new_secret()]
    announce(replace(parts, webhook_secrets=secrets), callback_url=receiver.url)
    assert signed_with(*receiver.received, *secrets) == secrets


def test_a_delivery_waits_for_the_key_that_opens_its_secret(api, parts, receiver):
    def with_keys(*keys):
        return replace(parts, secret_keys=keys)

    secret = subscribe(api, receiver.url)["secret"]
    announce(with_keys("new"))
    assert log(api) == [("pending", "FAULTWRIGHT_SECRET_KEY lacks the key that this was encrypted with")]
    deliver(with_keys("new", services.SECRET_KEY))
    assert signed_with(*receiver.received, secret)
    refused = services.api_of(replace(parts, secret_keys=())).post("/v1/webhooks", json={"url": receiver.url})
    assert (refused.status_code, "FAULTWRIGHT_SECRET_KEY" in refused.text) == (409, True)


def test_410_disables_a_subscription(api, parts, receiver):
    subscribe(api, receiver.url)
    receiver.replies.append((410, {}))
    announce(parts)
    announce(parts)
    assert log(api) == [("failed", "HTTP 410")]
    assert "410" in api.get("/v1/webhooks").json()["webhooks"][0]["disabled"]


def test_nothing_is_sent_for_a_removed_subscription(api, parts, receiver):
    made = subscribe(api, receiver.url)
    services.finish(parts, services.submit(parts))
    assert api.delete(f"/v1/webhooks/{made['id']}").status_code == 204
    announce(parts)
    assert ([each[0] for each in log(api)], receiver.received) == (["failed"], [])


def test_the_address_that_was_checked_is_dialled_and_a_changed_one_is_not(parts, receiver):
    good, bad = "127.0.0.1", "127.0.0.2"
    answers = iter([[good], [bad, good], [bad]])
    parts = replace(parts, allowlist=services.allowing(f"hooks.test,{good}", lambda *_: next(answers)))
    api, place = services.api_of(parts), f"hooks.test:{receiver.server_port}"
    with socket.create_server((bad, receiver.server_port)) as forbidden:
        subscribe(api, f"http://{place}/hook")
        announce(parts)
        announce(parts)
        forbidden.setblocking(False)
        with pytest.raises(BlockingIOError):
            forbidden.accept()
    assert [each.headers["host"] for each in receiver.received] == [place]
    (state, result), delivered = log(api)
    assert (state, delivered) == ("failed", ("delivered", "HTTP 204"))
    assert f"may not go to hooks.test at {bad}" in result


@pytest.mark.parametrize(
    "host", ["other.test", "hooks.test.other.test", "127.0.0.2", "2130706434", "[::ffff:7f00:2]"]
)
def test_an_unlisted_destination_is_refused_without_a_lookup(parts, receiver, host):
    api = services.api_of(replace(parts, allowlist=services.allowing("hooks.test,127.0.0.1")))
    before, url = services.stored(parts), f"http://{host}:{receiver.server_port}/"
    for path, body in (
        ("webhooks", {"url": url}),
        ("runs", {"scenario": toy.scenario(), "callback_url": url}),
    ):
        reply = api.post(f"/v1/{path}", json=body)
        assert (reply.status_code, "FAULTWRIGHT_WEBHOOK_ALLOW" in reply.text) == (422, True)
    assert services.stored(parts) == before


def test_the_commands_subscribe_rotate_and_redeliver_on_a_real_service(service, receiver):
    def webhooks(*arguments):
        done = service.command("webhooks", *arguments)
        assert done.returncode == 0, done.err
        return done.out

    remote = f"--server={service.url}"
    [made] = documents(webhooks("add", receiver.url, "--event=run.finished", "--json"))
    secrets = [made["secret"], webhooks("rotate", made["id"], "--overlap=1h", remote).strip()]
    run = service.submit(toy.scenario())
    hook = receiver.first("run.finished", run)
    assert signed_with(hook, *secrets, WEBHOOK_SECRET) == secrets
    webhooks("redeliver", hook.headers["webhook-id"], remote)
    wait_for(lambda: len(receiver.of("run.finished", run)) == 2, "the redelivery")
    assert receiver.of("run.finished", run)[1].headers["webhook-id"] == hook.headers["webhook-id"]
    assert "HTTP 204" in webhooks("log", "--run", run, remote)
    webhooks("remove", made["id"], remote)
    assert service.http.get("/v1/webhooks").json() == {"webhooks": []}
