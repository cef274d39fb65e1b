import asyncio

import pytest
from standardwebhooks import Webhook, WebhookVerificationError
from temporalio.client import Client

from support import toy
from support.processes import WEBHOOK_SECRET, wait_for
from support.webhooks import Receiver

pytestmark = pytest.mark.xdist_group("api")


def delivery(service, receiver, **options):
    """Runs a scenario. Returns its id and, once no more attempts can follow, how its delivery ended."""
    run = service.submit(toy.scenario(), callback_url=receiver.url, **options)
    id = receiver.first("run.finished", run).headers["webhook-id"]

    async def result():
        return await (await Client.connect(service.temporal)).get_workflow_handle(f"webhook-{id}-1").result()

    return run, asyncio.run(result())


def test_the_verdict_arrives_signed(service, receiver):
    run, ended = delivery(service, receiver, labels={"build": "é7"})
    [hook] = receiver.received
    data = Webhook(WEBHOOK_SECRET).verify(hook.body, hook.headers)["data"]
    assert (data["id"], data["outcome"], data["exit_code"]) == (run, "passed", 0)
    assert (data["labels"], ended) == ({"build": "é7"}, "delivered")
    with pytest.raises(WebhookVerificationError):
        Webhook(WEBHOOK_SECRET).verify(hook.body.replace(b"passed", b"failed"), hook.headers)


def test_410_ends_the_delivery_and_leaves_the_outcome(service, receiver):
    receiver.replies.append((410, {}))
    run, ended = delivery(service, receiver)
    assert (ended, len(receiver.received), service.get(run)["outcome"]) == ("failed", 1, "passed")


def test_a_redirect_is_retried_and_not_followed(service, receiver):
    with Receiver() as elsewhere:
        receiver.replies.append((307, {"location": elsewhere.url}))
        _, ended = delivery(service, receiver)
    assert (ended, len(receiver.received), elsewhere.received) == ("delivered", 2, [])


def test_retry_after_postpones_the_next_attempt(service, receiver):
    receiver.replies.append((429, {"retry-after": "600"}))
    run = service.submit(toy.scenario(), callback_url=receiver.url)
    id = receiver.first("run.finished", run).headers["webhook-id"]

    async def planned_pause():
        handle = (await Client.connect(service.temporal)).get_workflow_handle(f"webhook-{id}-1")
        [attempt] = (await handle.describe()).raw_description.pending_activities
        if attempt.HasField("next_attempt_schedule_time") and attempt.HasField("last_attempt_complete_time"):
            return attempt.next_attempt_schedule_time.seconds - attempt.last_attempt_complete_time.seconds
        return None

    assert 599 <= wait_for(lambda: asyncio.run(planned_pause()), "the retry to be planned") <= 601


def test_a_large_message_is_cut_to_fit_and_says_so(service, receiver):
    delivery(service, receiver, labels={f"key-{n}": "x" * 500 for n in range(64)})
    [hook] = receiver.received
    assert len(hook.body) < 20_000
    assert (hook.message["data"]["truncated"], hook.message["data"]["outcome"]) == (True, "passed")
