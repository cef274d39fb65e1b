"""Which subscription hears of what, and the links that it gets."""

from dataclasses import replace

import pytest

from faultwright.client import verify_webhook
from faultwright.records.requests import RunOptions, Submission
from faultwright.records.suite import Member, NewSuite
from faultwright_cli import compose
from support import services, toy
from support.deliveries import deliver, subscribe
from support.processes import WEBHOOK_SECRET

pytestmark = pytest.mark.xdist_group("api")

PUBLIC = "https://qa.example/lab"
URL = "http://127.0.0.1:1/never-called"


@pytest.fixture
def parts(parts):
    return replace(parts, allowlist=services.allowing("127.0.0.1"), public_url=PUBLIC)


def night(parts, *outcomes, run_labels=None, **suite):
    member = Member(Submission(scenario=toy.scenario()).bundle(), RunOptions(labels=run_labels or {}))
    new = NewSuite(name="nightly", members=[member] * len(outcomes), **suite)
    made = compose.make_suites(parts.runs).submit_suite(new)
    for run, outcome in zip(made.runs, outcomes, strict=True):
        services.finish(parts, run.id, outcome=outcome, reason="FAN3 was not reported")
    return made.id


def quarantine(api, parts):
    parts.hosts.register("lab-1", services.OFFER)
    api.post("/v1/rigs/a/quarantine", json={"reason": "smoke"}).raise_for_status()


def queued(api, subscription, key="type"):
    found = api.get("/v1/deliveries", params={"subscription": subscription["id"]}).json()["deliveries"]
    return [each[key] for each in reversed(found)]


def test_an_outcome_filter_chooses_among_endings_and_lets_calls_for_a_person_through(api, parts):
    failed, both = (subscribe(api, URL, outcomes=each) for each in (["failed"], ["failed", "incomplete"]))
    outcomes = ("passed", "failed", "incomplete")
    _, *runs = (services.finish(parts, services.submit(parts), outcome=each) for each in outcomes)
    assert (queued(api, failed, "run"), queued(api, both, "run")) == (runs[:1], runs)
    services.ask(parts, services.submit(parts))
    quarantine(api, parts)
    assert queued(api, failed)[1:] == ["run.waiting", "rig.quarantined"]


def test_a_label_filter_needs_every_label_of_an_event_that_has_a_run(api, parts):
    made = subscribe(api, URL, labels={"team": "fans", "build": None})
    labels = [{"team": "fans", "build": ""}, {"team": "fans"}, {"team": "psu", "build": "7"}, {}]
    runs = [services.submit(parts, labels=each) for each in labels]
    for run in runs:
        services.ask(parts, run)
        services.finish(parts, run)
    quarantine(api, parts)
    assert queued(api, made, "run") == [runs[0], runs[0], None]


@pytest.mark.parametrize(
    ("asked", "runs", "suites"),
    [
        ({}, 3, 0),
        ({"events": ["suite.finished"]}, 0, 1),
        ({"events": ["suite.finished", "run.finished"]}, 3, 1),
        ({"format": "slack"}, 0, 1),
        ({"format": "teams", "events": ["run.finished"]}, 3, 0),
        ({"format": "slack", "outcomes": ["failed"]}, 0, 1),
        ({"format": "slack", "outcomes": ["passed"]}, 0, 0),
        ({"format": "slack", "labels": {"of": "suite"}}, 0, 1),
        ({"format": "slack", "labels": {"only": "runs"}}, 3, 0),
    ],
)
def test_a_night_is_one_chat_message_and_a_standard_subscription_gets_what_it_chose(
    api, parts, asked, runs, suites
):
    made = subscribe(api, URL, **asked)
    night(parts, "passed", "failed", "incomplete", labels={"of": "suite"}, run_labels={"only": "runs"})
    assert queued(api, made) == ["run.finished"] * runs + ["suite.finished"] * suites


def test_a_chat_hears_of_a_run_that_is_in_no_suite(api, parts):
    made = subscribe(api, URL, format="teams")
    services.finish(parts, services.submit(parts))
    assert queued(api, made) == ["run.finished"]


@pytest.mark.parametrize("wrong", [{"outcomes": ["error"]}, {"labels": {"a=b": "c"}}, {"format": "irc"}])
def test_a_filter_that_could_never_match_is_refused(api, wrong):
    reply = api.post("/v1/webhooks", json={"url": URL, **wrong})
    assert (reply.status_code, reply.json()["detail"].startswith(*wrong)) == (422, True)


def test_every_message_has_the_link_that_its_document_has(api, parts, receiver):
    secret = subscribe(api, receiver.url, events=["run.waiting", "rig.quarantined"])["secret"]
    run = services.submit(parts)
    services.ask(parts, run)
    quarantine(api, parts)
    ended = services.finish(parts, services.submit(parts, callback_url=receiver.url))
    suite = night(parts, "failed", callback_url=receiver.url)
    deliver(parts)
    keys = [secret, secret, WEBHOOK_SECRET, WEBHOOK_SECRET]
    heard = [verify_webhook(h.body, h.headers, key) for h, key in zip(receiver.received, keys, strict=True)]
    links = [(each.run or each.suite or each.quarantine).links for each in heard]
    pages = [
        f"{PUBLIC}/?report={run}",
        f"{PUBLIC}/",
        f"{PUBLIC}/?report={ended}",
        f"{PUBLIC}/?report={suite}",
    ]
    assert [each.page for each in links] == pages
    for id, kind, given in ((ended, "runs", links[2]), (suite, "suites", links[3])):
        assert api.get(f"/v1/{kind}/{id}").json()["links"]["page"] == given.page
        assert api.get(given.report.removeprefix(PUBLIC)).status_code == 200


def test_the_link_comes_from_the_service_that_sends_and_not_from_the_process_that_ran(parts, receiver):
    local = replace(parts, public_url=None)
    subscribe(services.api_of(parts), receiver.url)
    for sender in (parts, local):
        services.finish(local, services.submit(local))
        deliver(sender)
    assert ["links" in each.message["data"] for each in receiver.received] == [True, False]


def test_a_suite_of_many_long_failures_fits_every_format(api, parts, receiver):
    for format in ("standard", "slack", "teams"):
        subscribe(api, receiver.url, format=format, events=["suite.finished"])
    scenario = Submission(scenario=toy.scenario(name="風" * 100)).bundle()
    labels = {f"key-{number}": "風" * 500 for number in range(8)}
    new = NewSuite(name="🔥" * 200, members=[Member(scenario, RunOptions())] * 12, labels=labels)
    for run in compose.make_suites(parts.runs).submit_suite(new).runs:
        services.finish(parts, run.id, outcome="failed", reason="🔥" * 4000)
    deliver(parts)
    standard, *chats = receiver.received
    assert len(standard.body) < 20_000
    assert standard.message["data"]["counts"] == {"failed": 12} and standard.message["data"]["not_passed"]
    assert [len(each.body) <= 12_000 and b"more did not pass" in each.body for each in chats] == [True] * 2
