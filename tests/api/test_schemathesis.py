"""Requests made from the OpenAPI document, to an API in this process that has no way to send a webhook."""

import json
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from support import services, toy
from support.processes import TOKEN
from support.suites import end, new_suite

PATHS = json.loads((Path(__file__).parents[1] / "snapshots/openapi.json").read_text())["paths"]
pytestmark = pytest.mark.xdist_group("schemathesis")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The schema, and names that exist. The run and the suite have finished, so no request waits."""
    with services.open_in(tmp_path_factory.mktemp("schemathesis")) as parts:
        parts.hosts.register("lab-1", services.OFFER)
        run = services.finish(parts, services.submit(parts))
        known = {
            "run": run,
            "suite": end(parts, parts.suites.submit_suite(new_suite("a")), "failed").id,
            "rig": "a",
            "host": "lab-1",
            "digest": parts.runs.run(run).evidence["input.json"],
        }
        yield schemathesis.openapi.from_asgi("/openapi.json", services.api_of(parts).app), known


def give_real_scenarios(body):
    if isinstance(body, dict) and "scenario" in body:
        body["scenario"] = toy.scenario()
    elif isinstance(body, dict | list):
        for part in body.values() if isinstance(body, dict) else body:
            give_real_scenarios(part)


@pytest.mark.parametrize(("method", "path"), [(method, path) for path in PATHS for method in PATHS[path]])
def test_no_request_gets_a_server_error(served, method, path):
    schema, known = served
    operation, statuses = schema[path][method], set()

    @settings(max_examples=12, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]), st.booleans())
    def send(case, real):
        if real:
            case.path_parameters |= {key: known[key] for key in case.path_parameters if key in known}
            give_real_scenarios(case.body)
        reply = case.call(headers=services.bearer(TOKEN))
        assert reply.status_code < 500, reply.text
        statuses.add(reply.status_code)

    send()
    assert statuses - {401, 403}
