from datetime import timedelta

import pytest
from starlette.testclient import TestClient

from faultwright.store import tables
from faultwright.system.clock import now
from faultwright_api.app import create_app
from support import services
from support.services import bearer, token


def sign_in(api, headers=None, **body):
    reply = api.post("/v1/sign-ins", headers=headers, json=body or None)
    assert reply.status_code == 201, reply.text
    return bearer(reply.json()["secret"])


def who(api, headers):
    reply = api.get("/v1/whoami", headers=headers)
    return (reply.json()["name"], reply.json()["role"]) if reply.is_success else reply.status_code


def grow_older(parts, **age):
    with parts.uow.write() as connection:
        for row in connection.execute(tables.sign_ins.select()).all():
            own = tables.sign_ins.update().where(tables.sign_ins.c.hash == row.hash)
            connection.execute(own, {"expires_at": row.expires_at - timedelta(**age)})


@pytest.mark.parametrize(
    ("role", "signed_in_as"),
    [("viewer", "viewer"), ("submitter", "submitter"), ("operator", "operator"), ("admin", "operator")],
)
def test_a_sign_in_acts_as_its_token_until_that_is_revoked(api, role, signed_in_as):
    own = token(api, "dana", role)
    headers, code = sign_in(api, own), sign_in(api, own, once=True)
    assert who(api, headers) == ("dana", signed_in_as)
    api.delete("/v1/tokens/dana").raise_for_status()
    assert who(api, headers) == api.post("/v1/sign-ins", headers=code).status_code == 401


def test_a_sign_in_cannot_make_anything_that_outlasts_it(api):
    headers = sign_in(api)
    asked = [("sign-ins", {}), ("sign-ins", {"once": True}), ("tokens", {"name": "mine", "role": "admin"})]
    assert {api.post(f"/v1/{path}", json=body, headers=headers).status_code for path, body in asked} == {403}


def test_a_code_does_nothing_but_sign_in_once(api):
    code = sign_in(api, once=True)
    assert who(api, code) == 401
    assert api.post("/v1/sign-ins", headers=code, json={"once": True}).status_code == 403
    assert who(api, sign_in(api, code)) == ("admin", "operator")
    again = api.post("/v1/sign-ins", headers=code)
    assert again.status_code == 401 and "faultwright console" in again.json()["detail"]


def test_a_code_lasts_ten_minutes_and_a_sign_in_two_weeks(api, parts):
    early, late = sign_in(api, once=True), sign_in(api, once=True)
    grow_older(parts, minutes=5)
    headers = sign_in(api, early)
    grow_older(parts, minutes=5)
    assert api.post("/v1/sign-ins", headers=late).status_code == 401
    grow_older(parts, days=13)
    assert who(api, headers) == ("admin", "operator")
    grow_older(parts, days=1)
    assert who(api, headers) == 401
    sign_in(api)
    assert [row.expires_at > now() for row in services.stored(parts)["sign_ins"]] == [True]


@pytest.mark.parametrize("admin_token", ["fw_another-admin-token", None])
def test_changing_the_admins_token_ends_its_sign_ins_and_no_others(api, parts, admin_token):
    admins, danas = sign_in(api), sign_in(api, token(api, "dana", "viewer"))
    with TestClient(create_app(parts.resources, parts.uow.database, parts.catalog, admin_token, 9)) as later:
        assert (who(later, admins), who(later, danas)) == (401, ("dana", "viewer"))


def test_signing_out_ends_that_sign_in_alone_and_no_secret_is_stored(api, parts):
    own = token(api, "dana", "viewer")
    first, second = sign_in(api, own), sign_in(api, own)
    assert second["authorization"].split()[1] not in str(services.stored(parts))
    for headers in (first, own):
        assert api.delete("/v1/sign-ins/current", headers=headers).status_code == 204
    assert [who(api, each) for each in (first, second, own)] == [401, *[("dana", "viewer")] * 2]
