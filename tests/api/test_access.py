import json

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from faultwright.protocol.workflow import Job
from faultwright.store import runs
from support import services, toy
from support.processes import documents
from support.services import OFFER, bearer, token

pytestmark = pytest.mark.xdist_group("api")

ADMIN = {"admin"}
WORKER = {"worker", *ADMIN}
OPERATOR = {"operator", *ADMIN}
SUBMITTER = {"submitter", *OPERATOR}
VIEWER = {"viewer", *SUBMITTER}
ANY_TOKEN = VIEWER | WORKER
ANYONE = {None, *ANY_TOKEN}
ROUTES = {
    "GET /healthz": ANYONE,
    "GET /readyz": ANYONE,
    "GET /openapi.json": ANYONE,
    "GET /docs": ANYONE,
    "GET /docs/": ANYONE,
    "GET /docs/{name}": ANYONE,
    "GET /": ANYONE,
    "GET /static/{version}/{name:path}": ANYONE,
    "GET /v1/whoami": ANY_TOKEN,
    "DELETE /v1/sign-ins/current": ANY_TOKEN,
    "POST /v1/sign-ins": VIEWER,
    "GET /metrics": VIEWER,
    "GET /v1/lab": VIEWER,
    "GET /v1/runs/{run}/summary": VIEWER,
    "GET /v1/suites/{suite}/summary": VIEWER,
    "GET /v1/rigs/{rig}/queue": VIEWER,
    "GET /v1/runs": VIEWER,
    "GET /v1/runs/{run}": VIEWER,
    "GET /v1/runs/{run}/events": VIEWER,
    "GET /v1/runs/{run}/output": VIEWER,
    "GET /v1/runs/{run}/report.xml": VIEWER,
    "GET /v1/runs/{run}/evidence/{digest}": VIEWER,
    "GET /v1/runs/{run}/report.html": VIEWER,
    "GET /v1/suites": VIEWER,
    "GET /v1/suites/{suite}": VIEWER,
    "GET /v1/suites/{suite}/report.xml": VIEWER,
    "GET /v1/suites/{suite}/report.html": VIEWER,
    "GET /v1/suites/{suite}/compare/{later}": VIEWER,
    "GET /v1/history": VIEWER,
    "GET /v1/rigs": VIEWER,
    "GET /v1/hosts": VIEWER,
    "GET /v1/schedules": VIEWER,
    "POST /v1/runs": SUBMITTER,
    "POST /v1/runs/{run}/cancel": SUBMITTER,
    "POST /v1/runs/{run}/rejudge": SUBMITTER,
    "POST /v1/runs/{run}/rerun": SUBMITTER,
    "POST /v1/suites": SUBMITTER,
    "POST /v1/suites/{suite}/cancel": SUBMITTER,
    "POST /v1/suites/{suite}/rerun": SUBMITTER,
    "POST /v1/runs/{run}/pause": SUBMITTER,
    "POST /v1/runs/{run}/unpause": SUBMITTER,
    "POST /v1/runs/{run}/priority": SUBMITTER,
    "POST /v1/suites/{suite}/priority": SUBMITTER,
    "POST /v1/runs/{run}/decision": SUBMITTER,
    "POST /v1/hosts/{host}/drain": OPERATOR,
    "POST /v1/hosts/{host}/undrain": OPERATOR,
    "DELETE /v1/hosts/{host}": OPERATOR,
    "POST /v1/runs/{run}/rulings": OPERATOR,
    "POST /v1/rigs/{rig}/quarantine": OPERATOR,
    "POST /v1/rigs/{rig}/release": OPERATOR,
    "POST /v1/rigs/{rig}/hold": OPERATOR,
    "DELETE /v1/rigs/{rig}/hold/{hold}": OPERATOR,
    "POST /v1/holds": OPERATOR,
    "POST /v1/holds/{hold}/renew": OPERATOR,
    "DELETE /v1/holds/{hold}": OPERATOR,
    "GET /v1/webhooks": OPERATOR,
    "GET /v1/deliveries": OPERATOR,
    "POST /v1/deliveries/{delivery}/redeliver": OPERATOR,
    "POST /v1/schedules": OPERATOR,
    "DELETE /v1/schedules/{name}": OPERATOR,
    "PUT /v1/hosts/{host}": WORKER,
    "POST /v1/hosts/{host}/runs/{run}/output": WORKER,
    "POST /v1/evidence/missing": WORKER,
    "GET /v1/evidence/{digest}": WORKER,
    "PUT /v1/evidence/{digest}": WORKER,
    "POST /v1/tokens": ADMIN,
    "GET /v1/tokens": ADMIN,
    "DELETE /v1/tokens/{name}": ADMIN,
    "POST /v1/webhooks": ADMIN,
    "POST /v1/webhooks/{subscription}/rotate": ADMIN,
    "DELETE /v1/webhooks/{subscription}": ADMIN,
}


def placed(parts, host):
    """A live run on this host, and the digest of its scenario."""
    run = services.submit(parts, toy.scenario(host))
    with parts.uow.write() as connection:
        runs.change(
            connection,
            run,
            state="running",
            job=Job(run=run, host=host, database="d", manifest="m").model_dump(),
        )
    return run, parts.runs.run(run).evidence["input/scenario.yaml"]


def test_the_table_has_every_route(api):
    found = {
        f"{verb} {route.path}" for route in iter_route_contexts(api.app.routes) for verb in route.methods
    }
    assert {route.replace("HEAD ", "GET ") for route in found} == set(ROUTES)


def test_each_route_lets_in_its_roles_and_no_other(api, parts):
    tokens = {None: {}} | {role: token(api, f"a-{role}", role) for role in ANY_TOKEN}
    _, digest = placed(parts, "a-worker")
    del api.headers["authorization"]
    wrong = []
    for route, allowed in ROUTES.items():
        method, path = route.replace("{digest}", digest).replace("{", "").replace("}", "").split()
        for role, headers in tokens.items():
            status = api.request(method, path, headers=headers).status_code
            refusal = None if role in allowed else 403 if role else 401
            if (status if status in (401, 403) else None) != refusal:
                wrong.append((route, role, status))
    assert wrong == []


def test_a_workers_token_speaks_only_for_its_host(api, parts):
    headers, offer = token(api, "left", "worker", host="lab-1"), OFFER.model_dump()
    assert api.put("/v1/hosts/lab-2", json=offer, headers=headers).status_code == 403
    assert api.put("/v1/hosts/lab-1", json=offer, headers=headers).status_code == 200
    assert [host.name for host in parts.hosts.hosts()] == ["lab-1"]

    def fetching(digest):
        return api.get(f"/v1/evidence/{digest}", headers=headers).status_code

    (run, own), (_, other) = placed(parts, "lab-1"), placed(parts, "lab-2")
    assert (fetching(own), fetching(other)) == (200, 403)
    services.finish(parts, run)
    assert fetching(own) == 403


def test_starts_cancels_decisions_and_releases_record_who_asked(api, parts):
    ci, other, oncall = (
        token(api, "ci", "submitter"),
        token(api, "other", "submitter"),
        token(api, "oncall", "operator"),
    )
    run = api.post("/v1/runs", json={"scenario": toy.scenario()}, headers=ci).json()["id"]
    services.ask(parts, run)
    api.post(f"/v1/runs/{run}/decision", json={"decision": "landed"}, headers=oncall).raise_for_status()
    assert api.post(f"/v1/runs/{run}/cancel", headers=other).status_code == 403
    api.post(f"/v1/runs/{run}/cancel", headers=ci).raise_for_status()
    found = api.post(f"/v1/runs/{run}/cancel", headers=oncall).json()
    assert (found["submitted_by"], found["cancelled_by"], found["decisions"][0]["by"]) == (
        "ci",
        "ci",
        "oncall",
    )

    parts.hosts.register("lab-1", OFFER)
    assert api.post("/v1/rigs/a/quarantine").json()["quarantine"].startswith("by admin")
    assert api.post("/v1/rigs/a/release", headers=oncall).json()["released_by"] == "oncall"


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"name": "admin", "role": "viewer"}, 409),
        ({"name": "revoked", "role": "viewer"}, 409),
        ({"name": "schedule night", "role": "viewer"}, 422),
        ({"name": "a", "role": "viewer", "host": "lab-1"}, 422),
        ({"name": "me@lab", "role": "worker"}, 422),
    ],
)
def test_a_token_cannot_take_anothers_name_or_an_unusable_host(api, body, status):
    token(api, "revoked", "viewer")
    api.delete("/v1/tokens/revoked").raise_for_status()
    assert api.post("/v1/tokens", json=body).status_code == status


@pytest.mark.parametrize("remote", [False, True])
def test_the_command_makes_a_token_that_is_stored_hashed_and_revoked_at_once(service, remote):
    name, where = f"ci-{remote}", ["--server", service.url] * remote
    secret = service.command("token", "create", name, "--role=submitter", *where).out.strip()

    def whoami():
        return httpx.get(f"{service.url}/v1/whoami", headers=bearer(secret), verify=False)

    assert whoami().json() == {"name": name, "role": "submitter", "host": None}
    database = b"".join(file.read_bytes() for file in service.command.home.glob("faultwright.db*"))
    assert (name.encode() in database, secret.encode() in database) == (True, False)
    assert service.command("token", "revoke", name, *where).returncode == 0
    assert whoami().status_code == 401
    listed = documents(service.command("token", "list", "--json", *where).out)
    assert [bool(each["revoked_at"]) for each in listed if each["name"] == name] == [True]
    assert secret not in json.dumps(listed)
