"""Variables and includes in a submission."""

import pytest

from faultwright.protocol.service import stored_bundle
from support.services import stored

COMMON = "format: faultwright/1\nsubstrate: memory\nsetup: {entities: [FAN1, FAN2]}\nvars: {cycles: 2}"
FANS = """\
include: lib/common.yaml
matrix: {fan: [1, 2]}
phases:
  - repeat: ${cycles}
    expect: {substrate: {"FAN${fan}": reading}}
"""


def submission(scenario=FANS, **variables):
    return {"scenario": scenario, "files": {"lib/common.yaml": COMMON}, "variables": variables}


def test_a_run_has_every_value_and_its_stored_inputs_give_them_again(api, parts):
    run = api.post("/v1/runs", json=submission(fan=2)).json()
    assert run["variables"] == {"fan": "2", "cycles": "2"}
    assert stored_bundle(parts.runs, parts.runs.run(run["id"])).values() == run["variables"]


@pytest.mark.parametrize(
    "fields", [{"var": ["fan=1", "cycles=3"]}, {"variables": '{"fan": 1, "cycles": "3"}'}]
)
def test_a_form_gives_variables(api, fields):
    files = {"scenario": ("fans.yaml", FANS), "lib/common.yaml": ("common.yaml", COMMON.encode("utf-16"))}
    assert api.post("/v1/runs", data=fields, files=files).json()["variables"] == {"fan": "1", "cycles": "3"}


def test_an_open_matrix_is_a_suite_and_not_a_run(api):
    reply = api.post("/v1/runs", json=submission())
    assert reply.status_code == 422
    assert "/v1/suites" in reply.json()["detail"]
    suite = api.post("/v1/suites", json={"name": "n", "runs": [submission(cycles="1")]}).json()
    assert [run["variables"] for run in suite["runs"]] == [{"fan": fan, "cycles": "1"} for fan in "12"]


def test_an_idempotency_key_tells_variables_apart(api):
    replies = [api.post("/v1/runs", json=submission(fan=n), headers={"idempotency-key": "k"}) for n in "112"]
    assert replies[0].json()["id"] == replies[1].json()["id"]
    assert replies[2].status_code == 422


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (submission(fan="1", cycle="1"), "no variable named 'cycle'. Did you mean 'cycles'?"),
        (submission(fan="1", cycles="0"), "scenario.yaml:4:13: with fan=1, cycles=0: phase 1: 'repeat'"),
        (submission(fan=1.10), "send it as text"),
        (submission(fan=True), "send it as text"),
        (submission(fan="\0"), "NUL"),
        (submission(FANS + "x-a: &a {guard: [/]}\n<<: *a", fan="1"), "'guard' works in a local run only"),
        (
            submission(FANS + 'setup: {entities: [FAN1], "${fan}": /a}', fan="state_file"),
            "'state_file' works in a local run only",
        ),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_refused_submission_stores_nothing(api, parts, sent, message):
    before, reply = stored(parts), api.post("/v1/runs", json=sent)
    assert (reply.status_code, stored(parts)) == (422, before)
    assert message in reply.json()["detail"]
