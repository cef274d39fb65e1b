"""A suite has one outcome and one message, on both databases and whoever ends its last run."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import pytest

from faultwright.errors import FaultwrightError, NotFound
from faultwright.plugins.catalog import Catalog
from faultwright.records.admin import DeliveryFilter, ScheduleRequest, SubscriptionRequest
from faultwright.records.requests import RunFilter
from faultwright.records.suite import RefusedMember, is_suite_id
from faultwright.records.suite_requests import SuiteFilter, SuiteRequest
from faultwright.service.scheduling import retention
from faultwright.service.scheduling.firing import Firing
from faultwright.store import runs, tables, transitions, webhook_outbox
from faultwright.system.clock import now
from support import queues, services, toy
from support.suites import HOOK, end, member, messages, new_suite


@pytest.fixture
def service(service):
    return replace(service, catalog=Catalog.load([toy.PLUGIN]), allowlist=services.allowing("127.0.0.1"))


def at_once(*calls):
    start = Barrier(len(calls))
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: (start.wait(), call())[1], calls))


def test_a_suite_goes_through_its_states_and_each_receiver_hears_of_it_once(service):
    service.resources.webhooks.subscribe(SubscriptionRequest(url=HOOK + "2", events=["suite.finished"]))
    made = service.suites.submit_suite(new_suite("a", "b", callback_url=HOOK, labels={"build": "7"}))
    first, last = made.runs

    def state():
        found = service.suites.summary(made.id[:6])
        assert [each.id for each in service.suites.suites(SuiteFilter(state=found.state)).suites] == [made.id]
        return found.state, found.counts, found.exit_code

    assert is_suite_id(made.id) and not is_suite_id(first.id)
    assert (first.suite, first.labels) == (made.id, {"build": "7"})
    assert state() == ("queued", {"queued": 2}, None)
    with service.uow.write() as connection:
        runs.change(connection, first.id, state="running", started_at=now(), rig="sled-7")
    assert state() == ("running", {"queued": 1, "running": 1}, None)
    services.ask(service, first.id)
    assert state() == ("waiting", {"queued": 1, "waiting": 1}, None)
    queues.finish(service, first.id, "failed", "FAN0 was missed", state="failed")
    assert (state(), messages(service)) == (("running", {"failed": 1, "queued": 1}, None), [])
    for _ in range(2):
        queues.finish(service, last.id)
    assert state() == ("finished", {"failed": 1, "passed": 1}, 1)
    sent = service.resources.webhooks.deliveries(DeliveryFilter(suite=made.id[:6])).deliveries
    assert sorted((each.type, each.url) for each in sent) == [("suite.finished", HOOK + n) for n in ("", "2")]
    data = messages(service)[0]["data"]
    assert data["reason"] == "the restore failed in 1 run; 1 of 2 runs did not pass: a on sled-7"
    [listed] = data["not_passed"]
    assert (listed["id"], listed["rig"], listed["reason"]) == (first.id, "sled-7", "FAN0 was missed")
    assert listed["restore_failed"] and len(messages(service)) == 2


def test_finishers_and_cancels_that_meet_end_each_suite_once(service):
    made = [service.suites.submit_suite(new_suite(*"abcd", callback_url=HOOK)) for _ in range(4)]
    for number, suite in enumerate(made):
        calls = [lambda run=run: queues.finish(service, run.id) for run in suite.runs * 2]
        at_once(*calls, *[lambda id=suite.id: service.suites.cancel_suite(id)] * (number % 2))
        found = service.suites.suite(suite.id)
        assert (found.outcome == "passed") == all(run.outcome == "passed" for run in found.runs)
    assert [each["data"]["id"] for each in messages(service)] == [suite.id for suite in made]


def test_a_crash_as_the_suite_ends_leaves_its_last_run_to_be_ended_again(service, monkeypatch):
    made = service.suites.submit_suite(new_suite("a", callback_url=HOOK))
    with monkeypatch.context() as broken, pytest.raises(ZeroDivisionError):
        broken.setattr(webhook_outbox, "announce_suite", lambda *_: 1 / 0)
        end(service, made, "passed")
    assert service.suites.suite(made.id) == made
    assert (end(service, made, "passed").outcome, len(messages(service))) == ("passed", 1)


def test_a_suite_whose_last_run_an_earlier_release_ended_is_still_finished(service, monkeypatch):
    made, live = (service.suites.submit_suite(new_suite("a", callback_url=HOOK)) for _ in range(2))
    with monkeypatch.context() as earlier:
        earlier.setattr(transitions, "finish_suite", lambda *_: None)
        assert end(service, made, "failed").outcome is None
    at_once(*[service.suites.finish_left_over] * 2)
    assert [service.suites.summary(each.id).outcome for each in (made, live)] == ["failed", None]
    assert len(messages(service)) == 1


def test_requests_with_one_key_that_meet_make_one_suite(service):
    asked = new_suite("a", RefusedMember("b", "unreadable"))
    made = at_once(*[lambda: service.suites.submit_suite(asked, "key")] * 4)
    assert len({suite.id for suite in made}) == 1
    assert len(service.runs.runs(RunFilter()).runs) == 2
    with pytest.raises(FaultwrightError, match=f"another request, which made suite {made[0].id}"):
        service.suites.submit_suite(new_suite("a"), "key")


def test_a_cancel_keeps_what_has_passed_and_lets_nothing_more_pass(service):
    made = service.suites.submit_suite(new_suite("a", "b"))
    queues.finish(service, made.runs[0].id)
    cancelled = service.resources.acting_as("ann").suites.cancel_suite(made.id)
    assert (cancelled.outcome, [run.cancelled_by for run in cancelled.runs]) == (None, [None, "ann"])
    done = end(service, service.suites.cancel_suite(made.id), "passed")
    assert (done.exit_code, done.reason) == (2, "cancelled by ann; 1 of 2 runs did not pass: b")
    passed = end(service, service.suites.submit_suite(new_suite("a")), "passed")
    assert service.suites.cancel_suite(passed.id) == passed


def test_suites_are_listed_in_pages_by_name_outcome_and_label(service):
    made = [
        end(service, service.suites.submit_suite(new_suite("a", name=name, labels=labels)), outcome).id
        for name, labels, outcome in [
            ("night", {"board": 'a"b'}, "passed"),
            ("night", {"board": "c", "rc": ""}, "failed"),
            ("smoke", {}, "failed"),
        ]
    ]

    def listed(**wanted):
        page = service.suites.suites(SuiteFilter(limit=1, **wanted))
        rest = listed(**wanted | {"cursor": page.next}) if page.next else []
        return [made.index(each.id) for each in page.suites] + rest

    assert (listed(), listed(name="night"), listed(outcome="failed")) == ([2, 1, 0], [1, 0], [2, 1])
    assert (listed(label=["board"]), listed(label=['board=a"b'])) == ([1, 0], [0])
    assert (listed(label=["board", "rc="]), listed(state="queued")) == ([1], [])


def test_the_message_of_a_large_suite_fits_and_names_the_failure_first(service):
    wide = "\U0001f525" * 500
    refused = [RefusedMember(wide, wide * 8)] * 40
    labels = {f"{number}{wide[:190]}": wide for number in range(10)}
    made = service.suites.submit_suite(new_suite(*refused, "a", name=wide, callback_url=HOOK, labels=labels))
    end(service, made, "failed")
    [message] = messages(service)
    assert len(json.dumps(message)) < 20_000
    assert message["data"]["counts"] == {"failed": 1, "incomplete": 40}
    assert [each["outcome"] for each in message["data"]["not_passed"][:2]] == ["failed", "incomplete"]


def test_retention_deletes_a_suite_whole_or_not_at_all(service):
    def prune(before=None):
        return retention.prune(service.uow, service.store, before or now())

    made = service.suites.submit_suite(new_suite("a", "b", callback_url=HOOK, labels={"k": "v"}))
    baseline = services.finish(service, made.runs[0].id, healthy=b"healthy")
    between = now()
    assert prune() == 0  # One run is live.
    queues.finish(service, made.runs[1].id)
    assert prune() == 0  # Its message is pending.
    with service.uow.write() as connection:
        connection.execute(tables.deliveries.update().values(state="delivered"))
    assert prune(between) == 0
    suite = SuiteRequest.of(new_suite(member("a", files={"x": b"shared"}, baseline=baseline[:8])))
    service.schedules.schedule(ScheduleRequest(name="n", every=60, suite=suite))
    assert prune() == 0  # A schedule's member is judged against one run.
    service.schedules.unschedule("n")
    assert prune() == 2
    with pytest.raises(NotFound):
        service.suites.suite(made.id)
    with service.uow.read() as connection:
        kept = [table.name for table in tables.metadata.sorted_tables if connection.scalar(table.select())]
    assert set(kept) <= {"meta", "blobs"}


def schedule(service, *members):
    suite = SuiteRequest.of(new_suite(*members, name="", callback_url=HOOK))
    return service.schedules.schedule(ScheduleRequest(name="nightly", every=60, suite=suite)).next_at


def fire(service, at):
    """Several replicas look at once. Returns all suites, oldest first, and the schedule."""
    at_once(*[lambda: Firing(service.runs).fire_due(at)] * 3)
    listed = reversed(service.suites.suites(SuiteFilter()).suites)
    return [service.suites.suite(each.id) for each in listed], service.schedules.schedules()[0]


def test_each_time_of_a_schedule_starts_one_suite_unless_the_last_is_going(service):
    matrix = member("m", {"matrix": {"n": [1, 2]}}, {"x": b"\xff"}, labels={"schedule": "mine"})
    due = schedule(service, "a", matrix)
    [first], listed = fire(service, due)
    assert (listed.last_suite, listed.suite_runs, listed.problem) == (first.id, 3, None)
    assert (first.name, first.submitted_by) == ("nightly", "schedule nightly")
    assert [each.labels for each in (first, *first.runs)] == [{"schedule": "nightly"}] * 4
    with service.uow.write() as connection:  # The replica died before it moved the schedule on.
        connection.execute(tables.schedules.update().values(handled_until=listed.created_at, last_suite=None))
    found, listed = fire(service, due)
    assert (found, listed.last_suite, listed.skipped) == ([first], first.id, 0)
    found, listed = fire(service, listed.next_at)
    assert (found, listed.skipped) == ([first], 1)
    end(service, first, *["passed"] * 3)
    with service.uow.write() as connection:
        connection.execute(tables.deliveries.delete())
    assert retention.prune(service.uow, service.store, now()) == 3
    [second], _ = fire(service, listed.next_at)
    assert [(run.title, run.state) for run in second.runs] == [(run.title, "queued") for run in first.runs]


def test_a_scheduled_member_that_is_refused_leaves_the_rest_going_and_the_suite_incomplete(service):
    earlier = services.finish(service, services.submit(service), healthy=b"healthy")
    due = schedule(service, "a", member("b", baseline=earlier))
    with service.uow.write() as connection:
        connection.execute(tables.runs.delete())
    [made], listed = fire(service, due)
    assert [run.state for run in made.runs] == ["queued", "finished"]
    assert "the baseline is missing" in listed.problem
    assert end(service, made, "passed").exit_code == 2
    assert [each["data"]["outcome"] for each in messages(service)] == ["incomplete"]


def test_a_scheduled_suite_that_is_refused_whole_is_still_reported(service):
    due = schedule(service, "a")
    [made], listed = fire(replace(service, webhook_secrets=()), due)
    assert (made.outcome, made.labels) == ("incomplete", {"schedule": "nightly"})
    assert "FAULTWRIGHT_WEBHOOK_SECRET" in listed.problem
    assert [each["type"] for each in messages(service)] == ["suite.finished"]
