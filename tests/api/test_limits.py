import asyncio
import json
import re

import pytest

from support import services, toy
from support.processes import TOKEN

TOY = json.loads(toy.scenario()) | {"format": "faultwright/1"}
SEEN = {"expect": {"referee": {"exit": 0}}}


def phases(*given):
    return {"scenario": json.dumps({**TOY, "phases": given})}


@pytest.mark.parametrize(
    ("keys", "limit"),
    [
        ({"files": dict.fromkeys(map(str, range(5000)), "")}, "5,000 files"),
        ({"labels": dict.fromkeys(map(str, range(65)), "")}, "64"),
        ({"labels": {"a": "x" * 501}}, "500"),
        ({"scenario": "#" * ((1 << 20) + 1)}, "1 MiB"),
        (phases(*[{}] * 10_001), "10,?000"),
        (phases({"repeat": 1000, "phases": [{"repeat": 1000, **SEEN}]}), "100,?000"),
        (phases({"captures": 1_000_001, **SEEN}), "1,?000,?000"),
        (phases(*[{"captures": 600_000, **SEEN}] * 2), "1,?000,?000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_submission_past_a_limit_is_refused_and_stores_nothing(api, parts, keys, limit):
    before, run = services.stored(parts), {"scenario": toy.scenario(), **keys}
    for path, body in (("runs", run), ("schedules", {"name": "a", "every": "1h", "run": run})):
        reply = api.post(f"/v1/{path}", json=body)
        assert reply.status_code == 422
        assert re.search(limit, reply.json()["detail"])
    assert services.stored(parts) == before


def test_a_form_with_too_many_files_is_refused_as_json_is(api):
    files = [("scenario", ("s.yaml", toy.scenario())), *(("files", (f"{n}.json", "")) for n in range(5001))]
    reply = api.post("/v1/runs", files=files)
    assert (reply.status_code, reply.json()["detail"]) == (422, "files: more than the limit of 5,000 files")


@pytest.mark.parametrize(
    ("method", "path", "mebibytes"),
    [
        ("POST", "/v1/runs", 32),
        ("POST", "/v1/schedules", 32),
        ("POST", "/v1/suites", 128),
        ("POST", "/v1/tokens", 1),
        ("PUT", "/v1/evidence/a", 256),
    ],
)
@pytest.mark.parametrize("declared", [True, False])
def test_an_endless_body_is_not_read_past_the_limit(api, parts, method, path, mebibytes, declared):
    before, read, sent = services.stored(parts), [], []
    headers = [(b"authorization", f"Bearer {TOKEN}".encode())] + [(b"content-length", b"9" * 12)] * declared
    scope = {"type": "http", "method": method, "path": path, "query_string": b"", "headers": headers}

    async def receive():
        read.append(1)
        return {"type": "http.request", "body": bytes(1 << 20), "more_body": True}

    async def send(message):
        sent.append(message)

    asyncio.run(api.app(scope, receive, send))
    assert (sent[0]["status"], len(read)) == (413, 0 if declared else mebibytes + 1)
    assert services.stored(parts) == before


def test_a_token_past_its_rate_is_told_when_to_return_and_may_still_read(parts):
    api, body = services.api_of(parts, rate_limit=1), {"scenario": toy.scenario()}
    ci = services.token(api, "ci", "submitter")
    assert api.post("/v1/runs", json=body, headers=ci).status_code == 202
    before = services.stored(parts)
    refused = api.post("/v1/runs", json={"scenario": toy.scenario("another")}, headers=ci)
    assert (refused.status_code, 1 <= int(refused.headers["retry-after"]) <= 60) == (429, True)
    assert services.stored(parts) == before
    assert api.get("/v1/runs", headers=ci).status_code == 200
