from dataclasses import replace

import pytest

from faultwright.records.requests import MAX_LABELS, RunOptions
from faultwright.store import runs
from support import services, toy
from support.services import token
from support.suites import HOOK, end, new_suite


@pytest.fixture
def parts(parts):
    return replace(parts, allowlist=services.allowing("127.0.0.1"))


def row_of(parts, run):
    with parts.uow.read() as connection:
        return runs.find(connection, run)


def test_a_rerun_is_a_new_run_of_the_same_inputs_that_names_the_first(api, parts):
    first = services.submit(parts, labels={"build": "7"}, priority=3)
    assert api.post(f"/v1/runs/{first}/rerun").status_code == 409
    before = parts.runs.run(services.finish(parts, first, outcome="failed"))
    reply = api.post(f"/v1/runs/{first[:6]}/rerun", headers=token(api, "dana", "submitter"))
    again = parts.runs.run(reply.json()["id"])
    assert (reply.status_code, reply.headers["location"]) == (202, f"/v1/runs/{again.id}")
    assert (again.state, again.submitted_by, again.priority) == ("queued", "dana", 3)
    assert (again.labels, again.evidence) == ({"build": "7", "reruns": first}, before.evidence)
    assert parts.runs.run(first) == before


def test_a_repeated_request_starts_one_rerun(api, parts):
    first, other = (services.finish(parts, services.submit(parts)) for _ in range(2))
    replies = [
        api.post(f"/v1/runs/{run}/rerun", headers={"idempotency-key": "k"}) for run in (first, first, other)
    ]
    assert replies[0].json()["id"] == replies[1].json()["id"] and replies[2].status_code == 422
    assert len(api.get("/v1/runs?state=queued").json()["runs"]) == 1


def test_only_the_submitter_and_operators_have_a_rerun_tell_the_callback(api, parts):
    callers = [token(api, *each) for each in [("ci", "submitter"), ("on", "operator"), ("x", "submitter")]]
    body = {"scenario": toy.scenario(), "callback_url": HOOK}
    first = services.finish(parts, api.post("/v1/runs", json=body, headers=callers[0]).json()["id"])
    again = [api.post(f"/v1/runs/{first}/rerun", headers=each).json()["id"] for each in callers]
    assert [row_of(parts, run).callback_url for run in again] == [HOOK, HOOK, None]


def test_a_rerun_that_passes_leaves_the_first_runs_suite_failed(api, parts):
    suite = end(parts, parts.suites.submit_suite(new_suite("a")), "failed")
    again = api.post(f"/v1/runs/{suite.runs[0].id}/rerun").json()
    services.finish(parts, again["id"])
    assert again["suite"] is None and parts.suites.suite(suite.id) == suite


def test_a_refused_run_cannot_be_repeated(api, parts):
    refused = parts.runs.refuse("fans", "fans.yaml:3:1: no such verb", RunOptions())
    reply = api.post(f"/v1/runs/{refused.id}/rerun")
    assert reply.status_code == 409 and "no such verb" in reply.json()["detail"]


def test_a_run_with_as_many_labels_as_it_may_have_can_be_repeated(api, parts):
    labels = {f"key{number}": "x" for number in range(MAX_LABELS)}
    first = services.finish(parts, services.submit(parts, labels=labels))
    assert api.post(f"/v1/runs/{first}/rerun").json()["labels"] == labels
