from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import pytest
from junitparser import JUnitXml
from sqlalchemy import Engine, event

from faultwright.client import (
    Client,
    Conflict,
    RefusedMember,
    RerunRequest,
    SuiteFilter,
    Tags,
    verify_webhook,
)
from faultwright.config.settings import Settings
from faultwright.records.lab import HOLD_VARIABLE
from faultwright.records.suite import MAX_SUITE_RUNS
from faultwright.records.suite_requests import SuiteRequest
from faultwright.service.submitting.validate import Validator
from faultwright.store import runs
from faultwright_cli import compose
from support import services, toy
from support.processes import TOKEN, WEBHOOK_SECRET
from support.suites import HOOK, end, member, messages, new_suite, scenario

GOOD = {"scenario": scenario("good")}
BAD = {"scenario": scenario("bad", substrate="memroy"), "scenario_path": "bad.yaml"}
FANS = {"matrix": {"fan": [1, 2]}, "vars": {"speed": "low"}}


@pytest.fixture
def parts(parts):
    return replace(parts, allowlist=services.allowing("127.0.0.1"))


@pytest.fixture
def client(api):
    """The real client, whose requests go to the API in this process."""
    with Client("http://127.0.0.1:9", TOKEN) as client:
        client.close()
        client._http = api
        yield client


def row_of(parts, run):
    with parts.uow.read() as connection:
        return runs.find(connection, run.id)


def test_a_post_makes_a_run_for_each_rig_and_combination_and_a_repeat_makes_none(api):
    fans = {"scenario": scenario("fans", **FANS), "rigs": ["x", "y"], "variables": {"speed": "high"}}
    body = {"name": "nightly", "runs": [GOOD, fans], "callback_url": HOOK, "labels": {"build": "7"}}
    first, again = (api.post("/v1/suites", json=body, headers={"idempotency-key": k}) for k in ("k", '"k"'))
    made = api.get(first.headers["location"]).json()
    assert (first.status_code, first.json(), again.json()) == (202, made, made)
    assert (made["name"], made["state"], made["exit_code"]) == ("nightly", "queued", None)
    assert [(run["rig"], run["variables"]) for run in made["runs"][1:]] == [
        (rig, {"fan": fan, "speed": "high"}) for rig in "xy" for fan in "12"
    ]
    assert len(api.get("/v1/runs", params={"label": "build=7"}).json()["runs"]) == 5


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ({"runs": []}, "runs: List should have at least 1"),
        ({"runs": [GOOD | {"rigs": ["x", "y"]}, BAD]}, "runs.1: bad.yaml:1:"),
        ({"runs": [GOOD, GOOD | {"priorty": 1}]}, "runs.1.priorty: unknown key"),
        ({"runs": [GOOD, {"refused": "why"}]}, "runs.1.name: Field required"),
        ({"runs": [GOOD, GOOD | {"variables": {"fan": 1}}]}, "runs.1: "),
        ({"runs": [GOOD, GOOD | {"baseline": "abcd"}]}, "runs.1: the baseline is missing"),
        ({"runs": [GOOD | {"rigs": []}]}, "runs.0: 'rigs' is empty"),
        ({"runs": [GOOD | {"rigs": ["x"], "rig": "y"}]}, "runs.0: give 'rig' or 'rigs'"),
        ({"runs": [GOOD | {"uses": {"a": "b"}}]}, "runs.0: no shared file named 'b'"),
        ({"runs": [GOOD | {"uses": {"../a": "b"}}], "shared_files": {"b": ""}}, "cannot name a file"),
        ({"runs": [GOOD | {"uses": {"scenario.yaml": "b"}}], "shared_files": {"b": ""}}, "sent twice"),
        ({"runs": [GOOD], "callback_url": "http://127.0.0.2:9/", "keep_going": True}, "127.0.0.2"),
        (
            {"runs": [GOOD | {"labels": {"own": ""}}], "labels": {str(n): "" for n in range(64)}},
            "runs.0: labels: more than the limit of 64",
        ),
        (
            {"runs": [GOOD | {"uses": {str(n): "b" for n in range(33)}}], "shared_files": {"b": "x" * 2**20}},
            "runs.0: its files are larger than the limit of 32 MiB",
        ),
        (
            {"runs": [{"scenario": scenario("f", **FANS), "rigs": ["x"] * 2501}], "keep_going": True},
            f"limit of {MAX_SUITE_RUNS:,} runs",
        ),
        (
            {"runs": [GOOD | {"files": {str(n): "" for n in range(500)}, "rigs": ["x"] * 1000}]},
            "limit of 500,000 files",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause_and_stores_nothing(api, parts, body, detail):
    before = services.stored(parts)
    timed = {"name": "n", "every": "1h", "suite": body}
    for reply in (api.post("/v1/suites", json=body), api.post("/v1/schedules", json=timed)):
        assert reply.status_code == 422
        assert detail in reply.json()["detail"] or "labels: at most 63" in reply.json()["detail"]
    assert services.stored(parts) == before


def test_a_refused_scenario_keeps_its_place_in_the_problem(api):
    problem = api.post("/v1/suites", json={"runs": [GOOD, BAD]}).json()
    assert (problem["file"], problem["line"]) == ("bad.yaml", 1)


@pytest.mark.parametrize(
    ("keys", "detail"),
    [
        ({}, "give either 'run' or 'suite'"),
        ({"run": GOOD, "suite": {"runs": [GOOD]}}, "give either 'run' or 'suite'"),
        ({"suite": {"runs": [GOOD, BAD], "keep_going": True}}, "runs.1: bad.yaml"),
        ({"suite": {"runs": [GOOD, GOOD | {"hold": "h"}]}}, "runs.1: a schedule takes no"),
        ({"suite": {"runs": [GOOD, {"name": "x", "refused": "why"}]}}, "runs.1: x was refused"),
    ],
)
def test_a_schedule_takes_only_a_suite_that_could_pass(api, keys, detail):
    assert detail in api.post("/v1/schedules", json={"name": "n", "every": "1h", **keys}).json()["detail"]


def test_with_keep_going_every_refusal_is_an_incomplete_run_of_the_suite(client, parts):
    bad = member("bad", {"substrate": "memroy"}, rig="x")
    undecodable = member("odd", files={"odd.yaml": b"\xff\x00\xff"})
    members = ["good", bad, RefusedMember("unread", "line 1\nline 2"), undecodable]
    made = client.submit_suite(new_suite(*members, keep_going=True, callback_url=HOOK))
    assert [(run.name, run.outcome) for run in made.runs] == [
        ("good", None),
        *((name, "incomplete") for name in ("bad", "unread", "odd")),
    ]
    assert "Did you mean 'memory'" in made.runs[1].reason and made.runs[1].rig == "x"
    assert end(parts, made, "passed").exit_code == 2
    only_refused = client.submit_suite(new_suite(bad, keep_going=True, callback_url=HOOK))
    assert (only_refused.state, only_refused.exit_code) == ("finished", 2)
    assert [each["data"]["exit_code"] for each in messages(parts)] == [2, 2]


def test_the_client_sends_each_file_once_and_the_service_gets_every_run_as_it_was(client, parts):
    files = {"config.json": b"c" * 100_000, "blob": b"\xff" * 30_000}
    rigs = ["x", "y", Tags(tags=["t"]), "z", None]
    members = [member(name, files=files, rig=rig, priority=3) for name in "abc" for rig in rigs]
    sent = SuiteRequest.of(new_suite(*members)).model_dump_json(exclude_defaults=True)
    assert 140_000 < len(sent) < 150_000
    received = SuiteRequest.model_validate_json(sent).new_suite().members
    assert [(each.bundle, each.options) for each in received] == [(m.bundle, m.options) for m in members]
    last = parts.runs.run(client.submit_suite(new_suite(*members)).runs[-1].id)
    assert client.evidence(last.id, last.evidence["input/blob"]) == files["blob"]


def test_other_requests_are_answered_and_stored_while_a_suite_is_checked(api, parts, monkeypatch):
    checking, go_on, validate = Event(), Event(), Validator.validate

    def slowly(self, bundle, *more):
        if bundle.scenario == "slow.yaml":
            checking.set()
            assert go_on.wait(60)
        return validate(self, bundle, *more)

    monkeypatch.setattr(Validator, "validate", slowly)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(
            api.post, "/v1/suites", json={"runs": [GOOD, GOOD | {"scenario_path": "slow.yaml"}]}
        )
        assert checking.wait(60)
        assert api.post("/v1/runs", json=GOOD).status_code == 202
        assert len(api.get("/v1/runs").json()["runs"]) == 1
        go_on.set()
        assert slow.result().status_code == 202


def test_a_wait_ends_with_the_last_run_and_the_reports_have_every_run(api, client, parts):
    made = client.submit_suite(new_suite("a", "b"))
    with pytest.raises(TimeoutError, match=f"suite {made.id} has not finished"):
        client.wait_suite(made.id, 0.01)
    assert JUnitXml.fromstring(api.get(made.links.junit).content).errors == 2
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(api.get, f"/v1/suites/{made.id[:5]}", params={"wait": 600})
        end(parts, made, "passed", "failed")
        assert waiting.result().json()["exit_code"] == 1
    assert client.wait_suite(made.id).outcome == "failed"
    report = JUnitXml.fromstring(api.get(made.links.junit).content)
    assert (report.name, len(list(report)), report.failures + report.errors) == ("night", 2, 1)
    page = api.get(made.links.report)
    assert "why b failed" in page.text and "default-src 'none'" in page.headers["content-security-policy"]


def test_an_id_of_the_other_kind_is_pointed_to_its_route(api, client):
    made = client.submit_suite(new_suite("a"))
    assert "It is a suite's id" in api.get(f"/v1/runs/{made.id}").json()["detail"]
    assert api.get(f"/v1/suites/{made.runs[0].id}").status_code == 404


def test_a_submitter_cancels_only_its_own_suite(api, client):
    ann, bob = (services.token(api, name, "submitter") for name in ("ann", "bob"))
    path = api.post("/v1/suites", json={"runs": [GOOD]}, headers=ann).headers["location"]
    assert [api.post(f"{path}/cancel", headers=who).status_code for who in (bob, ann)] == [403, 202]
    assert client.cancel_suite(path.rpartition("/")[2]).cancelled_by == "ann"


FAILED = RerunRequest(failed=True)


def test_a_rerun_repeats_what_did_not_pass_and_both_documents_name_the_other(api, client, parts):
    fans = member("fans", FANS, {"data": b"x"}, priority=5, labels={"own": "1"}, on_unanswered="incomplete")
    fans = replace(fans, bundle=replace(fans.bundle, variables={"speed": "high"}))
    made = client.submit_suite(new_suite("a", fans, callback_url=HOOK, labels={"build": "7"}))
    with pytest.raises(Conflict, match="has not finished"):
        client.rerun(made.id)
    first = end(parts, made, "passed", "passed", "failed")
    second = client.rerun(first.id[:6], FAILED, "key")
    [run] = second.runs
    assert (run.variables, run.labels) == ({"fan": "2", "speed": "high"}, {"build": "7", "own": "1"})
    kept = ("manifest", "needs", "priority", "decision_timeout")
    ours, theirs = row_of(parts, run), row_of(parts, first.runs[2])
    assert [getattr(ours, name) for name in kept] == [getattr(theirs, name) for name in kept]
    second = end(parts, second, "passed")
    assert client.rerun(first.id, FAILED, "key") == second
    assert client.suite(first.id) == first.model_copy(update={"rerun_by": [second.id]})
    data = messages(parts)[-1]["data"]
    assert (data["outcome"], data["reruns"], data["earlier_outcome"]) == ("passed", first.id, "failed")
    assert data["reason"] == f"rerun of {first.id} (an earlier try failed): 1 run passed"
    assert first.id in api.get(second.links.report).text
    with pytest.raises(Conflict, match="nothing to rerun"):
        client.rerun(second.id, FAILED)
    assert client.rerun(second.id).earlier_outcome == "failed"
    whole = api.post(f"/v1/suites/{first.id}/rerun")
    assert (whole.status_code, len(api.get(whole.headers["location"]).json()["runs"])) == (202, 3)
    other = api.post(f"/v1/suites/{first.id}/rerun", headers={"idempotency-key": "key"})
    assert "used for another request" in other.json()["detail"]
    assert len(client.suites(SuiteFilter()).suites) == 4


def test_only_a_run_that_failed_must_have_the_same_rig_again(client, parts):
    parts.hosts.register("lab", services.OFFER)
    made = client.submit_suite(new_suite(*(member(name, rig=Tags(tags=["t"])) for name in "abc")))
    end(parts, made, "failed", "incomplete", "passed", rig="a")
    needs = [row_of(parts, run).needs for run in client.rerun(made.id).runs]
    assert [(each["rig"], each["tags"]) for each in needs] == [("a", []), (None, ["t"]), (None, ["t"])]


def test_a_rerun_has_the_callers_hold_and_not_the_first_one(client, parts, monkeypatch):
    monkeypatch.setenv(HOLD_VARIABLE, "first")
    made = end(parts, client.submit_suite(new_suite("a")), "failed")
    monkeypatch.setenv(HOLD_VARIABLE, "second")
    held = client.rerun(made.id)
    monkeypatch.delenv(HOLD_VARIABLE)
    holds = [row_of(parts, each.runs[0]).needs["hold"] for each in (made, held, client.rerun(made.id))]
    assert holds == ["first", "second", None]


def test_a_rerun_with_too_many_labels_is_refused(api, client, parts):
    made = end(parts, client.submit_suite(new_suite(member("a", labels={"own": ""}))), "failed")
    reply = api.post(f"/v1/suites/{made.id}/rerun", json={"labels": {str(n): "" for n in range(64)}})
    assert "labels: more than the limit of 64" in reply.json()["detail"]


def test_a_member_without_inputs_stays_incomplete_in_every_rerun(client, parts):
    made = client.submit_suite(new_suite("a", "lost", RefusedMember("unread", "no such file")))
    end(parts, made, "failed", "failed")
    parts.store.path(parts.runs.run(made.runs[1].id).evidence["input/lost.yaml"]).unlink()
    second = end(parts, client.rerun(made.id, FAILED), "passed")
    third = client.rerun(second.id, FAILED)
    assert (second.exit_code, third.exit_code) == (2, 2)
    assert [run.name for run in third.runs] == ["lost", "unread"]
    assert "cannot be read" in third.runs[0].reason and third.runs[1].reason == "no such file"


def test_trust_does_not_cross_between_local_commands_and_the_service(client, parts, tmp_path):
    def local(owner):
        storage = compose.Storage(parts.uow, parts.store, parts.lock_dir)
        settings = Settings.model_construct(home=tmp_path)
        return compose.make_suites(compose.make_runs(settings, storage, parts.catalog, local_owner=owner))

    trusting = member("own", {"arms": {"one": {"executable": "/opt/referee"}}})
    made = end(parts, local("local-1").submit_suite(new_suite("plain", trusting)), "failed", "failed")
    again = local("local-2").rerun(made.id)
    assert [(run.state, row_of(parts, run).owner) for run in again.runs] == [("queued", "local-2")] * 2
    served = client.rerun(made.id)
    assert [run.outcome for run in served.runs] == [None, "incomplete"]
    assert "executable" in served.runs[1].reason
    with pytest.raises(Conflict, match="belongs to the service"):
        local("local-3").rerun(end(parts, served, "failed").id)


@pytest.mark.xdist_group("api")
def test_a_real_service_runs_a_suite_and_sends_one_signed_message(service, receiver):
    wrong = member("wrong", files={"wrong.yaml": toy.scenario("wrong", blames="a").encode()})
    with Client(service.url, TOKEN) as client:
        made = client.submit_suite(new_suite("right", wrong, callback_url=receiver.url))
        done = client.wait_suite(made.id, timeout=200)
    hook = receiver.first("suite.finished", made.id)
    told = verify_webhook(hook.body, hook.headers, WEBHOOK_SECRET).suite
    assert (told.exit_code, done.exit_code, told.counts) == (1, 1, {"failed": 1, "passed": 1})
    assert ([each.title for each in told.not_passed], receiver.received) == (["wrong"], [hook])


@pytest.mark.parametrize(
    ("name", "role", "told"), [("ci", None, 2), ("other", "submitter", 0), ("other", "operator", 2)]
)
def test_only_its_submitter_or_an_operator_has_a_rerun_tell_the_first_callbacks(api, parts, name, role, told):
    ci, body = (
        services.token(api, "ci", "submitter"),
        {"runs": [{**GOOD, "callback_url": HOOK}], "callback_url": HOOK},
    )
    first = end(
        parts, parts.suites.suite(api.post("/v1/suites", json=body, headers=ci).json()["id"]), "failed"
    )
    rerun = api.post(f"/v1/suites/{first.id}/rerun", headers=services.token(api, name, role) if role else ci)
    end(parts, parts.suites.suite(rerun.json()["id"]), "passed")
    assert [each["data"]["outcome"] for each in messages(parts)] == ["failed"] * 2 + ["passed"] * told


def test_a_rerun_never_takes_failed_only_for_all(api, parts):
    first = end(parts, parts.suites.submit_suite(new_suite("a", "b")), "passed", "failed")
    path, as_curl = f"/v1/suites/{first.id}/rerun", {"content-type": "application/x-www-form-urlencoded"}
    assert api.post(f"{path}?failed=true").status_code == 422
    assert [
        run["name"] for run in api.post(path, content='{"failed": true}', headers=as_curl).json()["runs"]
    ] == ["b"]


def test_many_refused_runs_take_no_more_statements_than_a_few(api, parts):
    api.post("/v1/webhooks", json={"url": HOOK}).raise_for_status()
    statements = []
    event.listen(Engine, "before_cursor_execute", count := lambda *_: statements.append(1))
    try:
        for size in (2, 40):
            statements.append(0)
            parts.suites.submit_suite(new_suite(*[RefusedMember("x", "why")] * size))
    finally:
        event.remove(Engine, "before_cursor_execute", count)
    assert statements.index(0, 1) == len(statements) / 2
    assert [each["data"]["reason"] for each in messages(parts)] == ["why"] * 42


def test_a_refused_entry_tells_its_own_callback_unless_that_was_refused(api):
    entries = [{**BAD, "callback_url": HOOK}, {**GOOD, "callback_url": "http://127.0.0.2:9/"}]
    made = api.post("/v1/suites", json={"runs": entries, "keep_going": True}).json()
    assert made["counts"] == {"incomplete": 2}
    assert [each["url"] for each in api.get("/v1/deliveries").json()["deliveries"]] == [HOOK]
