import base64
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from support import toy
from support.processes import ROOT, TOKEN
from support.programs import require

pytestmark = pytest.mark.xdist_group("api")

BUNDLED = ROOT / "src/faultwright_bmc/scenarios"
TOY = toy.scenario()


def problem(reply, status):
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.json()["status"] == status
    return reply.json()["detail"]


def newest(service):
    return [run["id"] for run in service.http.get("/v1/runs?limit=1").json()["runs"]]


@pytest.mark.parametrize("header", [None, "Bearer wrong", f"Basic {TOKEN}", "Bearer", "Bearer é".encode()])
def test_every_route_under_v1_needs_the_token(service, header):
    paths = service.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/v1") for method in paths[path]]
    assert len(routes) > 10
    with httpx.Client(base_url=service.url, headers={"authorization": header} if header else {}) as http:
        for method, path in routes:
            reply = http.request(method, path.replace("{", "").replace("}", ""))
            assert "token" in problem(reply, 401)
            assert reply.headers["www-authenticate"] == "Bearer"
        assert http.get("/healthz").json() == http.get("/readyz").json() == {"status": "ok"}


def test_a_submission_is_accepted_with_its_location(service):
    reply = service.http.post("/v1/runs", json={"scenario": TOY, "labels": {"build": "7"}})
    assert reply.status_code == 202
    run = service.http.get(reply.headers["location"], params={"wait": 100}).json()
    assert (run["id"], run["outcome"], run["labels"]) == (reply.json()["id"], "passed", {"build": "7"})


def test_an_idempotency_key_makes_one_run(service):
    def post(key, scenario=TOY):
        return service.http.post("/v1/runs", json={"scenario": scenario}, headers={"idempotency-key": key})

    with ThreadPoolExecutor(6) as pool:
        [run] = {reply.json()["id"] for reply in pool.map(post, ["job-1"] * 6)}
    assert post('"job-1"').json()["id"] == run
    assert f"another request, which made run {run}" in problem(post("job-1", toy.scenario("other")), 422)
    assert newest(service) == [run]
    assert post("job-2").json()["id"] != run


@pytest.mark.parametrize(
    "parts",
    [
        ["scenario=@sensor-removed.yaml", "files=@board.json", "label=via=curl", "priority=3"],
        ["scenario=<sensor-removed.yaml", "board.json=@board.json", 'labels={"via": "curl"}', "priority=3"],
    ],
)
def test_curl_submits_a_form(service, parts):
    command = [
        require("curl"),
        "-sS",
        "--noproxy",
        "*",
        "-H",
        f"Authorization: Bearer {TOKEN}",
        f"{service.url}/v1/runs",
    ]
    command += [argument for part in parts for argument in ("-F", part)]
    accepted = json.loads(subprocess.check_output(command, cwd=BUNDLED))
    run = service.finished(accepted["id"])
    assert (run["outcome"], run["labels"], run["priority"]) == ("passed", {"via": "curl"}, 3)


def test_a_refused_scenario_gets_its_place_and_makes_no_run(service):
    before = newest(service)
    reply = service.http.post("/v1/runs", json={"scenario": TOY.replace('"remove"', '"remov"')})
    assert "Did you mean 'remove'?" in problem(reply, 422)
    place = reply.json()
    assert TOY.splitlines()[place["line"] - 1][place["column"] - 1 :].startswith('"remove"')
    assert newest(service) == before


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        (b"", "not valid JSON"),
        (b"format: qa-scenario/2", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "the body"),
        (b'{"scenario": "a", "scenario": "b"}', "given twice"),
        ({}, "scenario: Field required"),
        ({"scenario": TOY, "callback": "x"}, "callback: unknown key"),
        ({"scenario": TOY, "callback_url": "nowhere"}, "not a webhook URL"),
        ({"scenario": TOY, "labels": {"a": "\x1b[2J"}}, "control characters"),
        ({"scenario": TOY, "labels": {"a=b": "c"}}, "'='"),
        ({"scenario": TOY, "labels": {"\ud800": "c"}}, "labels"),
        ({"scenario": TOY, "priority": 10**30}, "priority"),
        ({"scenario": TOY, "files": {"../a.json": ""}}, "cannot name a file"),
        ({"scenario": TOY, "files": {"scenario.yaml": ""}}, "the scenario's own name"),
        ({"scenario": TOY, "binary_files": {"a": "!"}}, "not valid base64"),
        ({"scenario": "\ud800"}, "Unicode"),
        ({"scenario": (BUNDLED / "sensor-removed.yaml").read_text()}, "Send it as 'board.json'"),
        ({"scenario": TOY.replace('"entities"', '"state_file": "state.json", "entities"')}, "state_file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_a_problem_that_names_the_cause(service, body, detail):
    content = body if isinstance(body, bytes) else json.dumps(body)
    assert detail.lower() in problem(service.http.post("/v1/runs", content=content), 422).lower()


@pytest.mark.parametrize(
    ("parts", "detail"),
    [
        ([("files", ("a.json", "{}"))], "-F scenario=@FILE"),
        ([("scenario", ("a.yaml", TOY))] * 2, "given twice"),
        ([("scenario", ("a.yaml", TOY)), ("priority", (None, "high"))], "priority"),
        ([("scenario", ("a.yaml", TOY)), ("label", (None, "nightly"))], "KEY=VALUE"),
        ([("scenario", ("a.yaml", TOY)), ("files", (None, "board.json"))], "-F files=@FILE"),
        ([("scenario", (None, "fans.yaml"))], "-F scenario=@FILE"),
    ],
)
def test_a_bad_form_is_a_problem_that_names_the_cause(service, parts, detail):
    assert detail in problem(service.http.post("/v1/runs", files=parts), 422)


def test_a_body_past_the_limit_is_refused(service):
    assert "32 MiB" in problem(service.http.post("/v1/runs", content=b" " * (33 << 20)), 413)


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/v1/runs/nothing", 404),
        ("GET", "/v1/runs/%00", 404),
        ("GET", "/v1/runs/nothing/events", 404),
        ("GET", "/v1/runs/nothing/report.xml", 404),
        ("POST", "/v1/runs/nothing/cancel", 404),
        ("GET", "/v2", 404),
        ("DELETE", "/v1/runs", 405),
        ("GET", "/v1/runs/nothing?wait=nan", 422),
        ("GET", "/v1/runs?state=done", 422),
        ("GET", "/v1/runs?lable=a", 422),
        ("GET", "/v1/runs?cursor=x", 422),
        ("GET", "/v1/runs?since=0001-01-01T00:00:00%2B10:00", 422),
    ],
)
def test_every_error_is_a_problem(service, method, path, status):
    assert problem(service.http.request(method, path), status)


def test_a_file_that_is_not_utf8_arrives_whole(service):
    run = service.submit(TOY, binary_files={"raw.bin": base64.b64encode(b"\xff\0").decode()})
    digest = service.get(run)["evidence"]["input/raw.bin"]
    assert service.http.get(f"/v1/runs/{run}/evidence/{digest}").content == b"\xff\0"


def test_the_examples_in_the_openapi_document_pass(service):
    document = service.http.get("/openapi.json").json()
    examples = document["paths"]["/v1/runs"]["post"]["requestBody"]["content"]["application/json"]["examples"]
    assert examples
    for example in examples.values():
        assert service.finished(service.submit(**example["value"]))["outcome"] == "passed"


def test_every_reference_in_the_openapi_document_resolves(service):
    reply = service.http.get("/openapi.json")
    named = {piece.partition('"')[0] for piece in reply.text.split("#/components/schemas/")[1:]}
    assert {"Submission", "Problem", "Run"} <= named <= set(reply.json()["components"]["schemas"])
