"""Who gets a link to the Temporal UI, and for which runs."""

from dataclasses import replace

import pytest

from faultwright.records.requests import RunOptions
from support import services
from support.suites import HOOK, messages, scenario

UI = "https://temporal.example"


@pytest.mark.parametrize("read_only", [False, True])
def test_only_operators_get_links_to_a_ui_that_can_stop_runs(parts, read_only):
    service = replace(
        parts, temporal_ui=UI, temporal_ui_read_only=read_only, allowlist=services.allowing("127.0.0.1")
    )
    submission = {"scenario": scenario("fans"), "callback_url": HOOK}
    with services.api_of(service) as api:
        for role in ("admin", "operator", "submitter", "viewer"):
            headers = services.token(api, f"one-{role}", role)
            author = {} if role == "viewer" else headers
            run = api.post("/v1/runs", json=submission, headers=author)
            suite = api.post("/v1/suites", json={"runs": [submission]}, headers=author)
            run_path, suite_path = f"/v1/runs/{run.json()['id']}", f"/v1/suites/{suite.json()['id']}"
            paths = ["/v1/runs", run_path, f"{run_path}/summary", suite_path]
            answers = [api.get(path, headers=headers) for path in paths]
            if role != "viewer":
                answers += [run, suite]
                answers += [api.post(f"{path}/cancel", headers=headers) for path in (run_path, suite_path)]
            linked = {UI in answer.raise_for_status().text for answer in answers}
            assert linked == {read_only or role in ("admin", "operator")}, role


def test_reports_and_webhooks_have_no_link_since_they_are_passed_on(parts):
    service = replace(parts, temporal_ui=UI, allowlist=services.allowing("127.0.0.1"))
    run = services.submit(service, callback_url=HOOK)
    services.ask(service, run)
    with services.api_of(service) as api:
        assert UI in api.get(f"/v1/runs/{run}").text
        for report in ("report.html", "report.xml"):
            assert UI not in api.get(f"/v1/runs/{run}/{report}").raise_for_status().text
    assert [UI in str(message) for message in messages(service)] == [False]


def test_a_run_that_never_had_a_workflow_has_no_link(parts):
    service = replace(parts, temporal_ui=UI)
    assert service.runs.refuse("bad", "it is refused", RunOptions()).links.temporal_ui is None
    assert service.runs.run(services.finish(service, services.submit(service))).links.temporal_ui is None


@pytest.mark.parametrize(
    ("name", "keys", "start"),
    [
        ("fan pull", {"vars": {"fan": 3}}, "fan-pull-fan=3-"),
        ("it's 100%/a?b #c", {}, "it-s-100-a-b-c-"),
        ("é" * 200, {}, "%C3%A9" * 60 + "-"),
        ("***", {}, ""),
    ],
)
def test_the_link_names_the_workflow_after_its_scenario(parts, name, keys, start):
    service = replace(parts, temporal_ui=UI)
    run = services.submit(service, scenario(name, **keys))
    assert service.runs.run(run).links.temporal_ui == f"{UI}/namespaces/default/workflows/{start}{run}"
