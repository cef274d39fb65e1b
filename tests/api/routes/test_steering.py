"""Who may pause, reorder and answer a run."""

import pytest

from faultwright.records.events import Question
from support import nights, queues, services, toy
from support.made_up_runs import case
from support.services import token


@pytest.fixture
def post(api):
    """Posts as one of three tokens, and gives the status."""
    roles = {"ci": "submitter", "other": "submitter", "oncall": "operator"}
    tokens = {name: token(api, name, role) for name, role in roles.items()}

    def post(who, path, body=None):
        return api.post(f"/v1/{path}", json=body, headers=tokens[who]).status_code

    return post


@pytest.fixture
def run(parts):
    queues.register(parts, "lab")
    run = queues.queue(parts, submitted_by="ci", decision_timeout=600)
    assert run in queues.place(parts)
    return run


def test_a_submitter_pauses_its_own_run_and_leaves_an_operators_pause_alone(parts, post, run):
    pause, unpause = f"runs/{run}/pause", f"runs/{run}/unpause"
    assert (post("other", pause), post("ci", pause)) == (403, 202)
    paused = parts.runs.run(run).paused
    assert (paused.by, (paused.until - paused.since).total_seconds()) == ("ci", 7200)
    assert [post("ci", pause, body) for body in ({"for": "25h"}, {"for": "soon"}, {"fro": 5})] == [422] * 3
    assert (post("other", unpause), post("ci", unpause)) == (403, 202)
    assert post("oncall", pause, {"for": "10m"}) == 202
    assert (post("ci", pause), post("ci", unpause), post("oncall", unpause)) == (403, 403, 202)
    assert parts.runs.run(run).paused is None


@pytest.mark.parametrize(("kind", "status"), [("mismatch", 200), ("manual", 403), ("in_doubt", 403)])
def test_a_submitter_answers_only_a_mismatch_of_its_own_run(parts, post, run, kind, status):
    queues.record(parts, run, question=Question(key="q", kind=kind, text="?", answers=["abort"]))
    answer = f"runs/{run}/decision", {"decision": "abort"}
    assert (post("other", *answer), post("ci", *answer)) == (403, status)
    assert [each.by for each in parts.runs.run(run).decisions] == ["ci"] * (status == 200)


def test_a_submitter_reorders_its_own_queued_runs_and_suites(api, parts, post):
    assert post("ci", "suites", {"name": "night", "runs": [{"scenario": toy.scenario()}] * 2}) == 202
    [suite] = [each["id"] for each in api.get("/v1/suites").json()["suites"]]
    first, _ = (each.id for each in parts.suites.suite(suite).runs)
    for path, priority in ((f"suites/{suite}/priority", 7), (f"runs/{first}/priority", -7)):
        assert post("other", path, {"priority": 1}) == 403
        assert post("ci", path, {"priority": 1_000_001}) == 422
        assert post("ci", path, {"priority": priority}) == 200
    assert [each.priority for each in parts.suites.suite(suite).runs] == [-7, 7]


def test_a_ruling_that_is_sent_again_is_recorded_once_unless_another_came_between(api, parts):
    run = services.submit(parts)
    nights.finish(parts, run, nights.Made(outcome="failed", cases=(case(1, "a", "remove", "missed"),)))
    for ruling in ("real", "real", "false_positive", "real"):
        found = api.post(f"/v1/runs/{run}/rulings", json={"ruling": ruling, "reason": "seen"}).json()
    assert [each["ruling"] for each in found["rulings"]] == ["real", "false_positive", "real"]
