import asyncio
import hashlib
import json
from xml.etree import ElementTree

import httpx
import pytest
from temporalio.client import Client

from support import toy
from support.processes import alive, wait_for

pytestmark = pytest.mark.xdist_group("api")


@pytest.fixture(scope="module")
def failed(service):
    return service.finished(service.submit(toy.scenario("a *bold* <claim>", blames="a")))


def paused(service, folder):
    run = service.submit(toy.scenario(trouble="capture:pause", folder=folder))
    wait_for(lambda: toy.pids(folder), "the referee to pause")
    return run


def events(reply):
    fields = {}
    for line in reply.iter_lines():
        if line:
            fields.update([line.split(": ", 1)])
        elif "data" in fields:
            yield fields
            fields = {}


def test_the_document_shows_expected_beside_observed(failed):
    assert (failed["state"], failed["outcome"], failed["exit_code"]) == ("finished", "failed", 1)
    assert failed["phases"][0]["mismatches"] == [
        {"what": "findings.names", "expected": "a finding on a", "observed": "b: is missing", "arm": None}
    ]
    assert [(each["verb"], each["targets"]) for each in failed["injections"]] == [("remove", ["b"])]
    assert failed["cleanup"]["state"] == "restored"


def test_the_start_of_an_id_finds_the_run(service, failed):
    assert service.get(failed["id"][:8]) == failed


def test_evidence_is_served_by_its_digest(service, failed):
    assert {"input/scenario.yaml", "capture_001.json", "report_phase_1.json"} <= set(failed["evidence"])
    for digest in failed["evidence"].values():
        data = service.http.get(f"/v1/runs/{failed['id']}/evidence/{digest}").content
        assert hashlib.sha256(data).hexdigest() == digest


def test_a_run_serves_only_its_own_evidence(service, failed):
    other, digest = service.submit(toy.scenario()), failed["evidence"]["input/scenario.yaml"]
    assert service.http.get(f"/v1/runs/{other}/evidence/{digest}").status_code == 404
    assert service.http.get(f"/v1/runs/{other}/evidence/short").status_code in (404, 422)


def test_the_junit_report_has_the_failure(service, failed):
    root = ElementTree.fromstring(service.http.get(failed["links"]["junit"]).content)
    assert root.find("testsuite").get("name") == "a *bold* <claim>"
    assert "expected a finding on a" in root.find(".//failure").get("message")


def test_events_arrive_live_and_go_on_after_the_last_event_id(service, tmp_path):
    run, seen = paused(service, tmp_path), []
    path = f"/v1/runs/{run}/events"
    with service.http.stream("GET", path) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        for event in events(reply):
            seen.append(event)
            if event["event"] == "judged":
                break
    assert service.http.get(f"/v1/runs/{run}", params={"wait": 0.05}).json()["state"] == "running"
    with service.http.stream("GET", path, headers={"last-event-id": seen[-1]["id"]}) as reply:
        (tmp_path / "go").touch()
        seen += events(reply)
    assert seen == list(events(service.http.get(path)))
    assert (seen[0]["event"], seen[-1]["event"]) == ("submitted", "finished")
    assert all(json.loads(event["data"])["type"] == event["event"] for event in seen)


def test_cancel_ends_the_referee_restores_and_injects_no_more(service, tmp_path):
    run = paused(service, tmp_path)
    assert service.http.post(f"/v1/runs/{run}/cancel").status_code == 202
    ended = service.finished(run)
    assert (ended["exit_code"], ended["reason"]) == (2, "cancelled by admin")
    assert ended["cleanup"]["state"] == "restored"
    assert [each["phase"] for each in ended["injections"]] == [1, 2]
    assert not alive(toy.pids(tmp_path))


def test_a_finished_run_is_not_changed(service, failed):
    assert service.http.post(f"/v1/runs/{failed['id']}/cancel").json() == failed
    assert (
        service.http.post(f"/v1/runs/{failed['id']}/decision", json={"decision": "abort"}).status_code == 409
    )


def test_runs_are_filtered_and_paged_newest_first(service):
    def listed(**query):
        page = service.http.get("/v1/runs", params={"label": "paged", **query}).raise_for_status().json()
        return [run["id"] for run in page["runs"]], page["next"]

    ids = [service.submit(toy.scenario(blames=name), labels={"paged": name}) for name in "bab"]
    _, middle, _ = map(service.finished, ids)
    first, cursor = listed(limit=2)
    assert first == [ids[2], ids[1]]
    service.submit(toy.scenario())
    assert listed(limit=2, cursor=cursor) == ([ids[0]], None)
    assert listed(outcome="failed")[0] == [ids[1]]
    assert listed(label=["paged", "paged=b"], state="finished")[0] == [ids[2], ids[0]]
    assert listed(since=middle["created_at"])[0] == [ids[2], ids[1]]
    assert listed(until=middle["created_at"])[0] == [ids[0]]
    assert listed(state="queued")[0] == listed(rig="none")[0] == []


def test_temporal_shows_the_name_and_each_step_in_words(service, failed):
    async def look():
        handle = (await Client.connect(service.temporal)).get_workflow_handle(f"a-bold-claim-{failed['id']}")
        await handle.result()
        steps = [
            json.loads(event.user_metadata.summary.data)
            async for event in handle.fetch_history_events()
            if event.HasField("activity_task_scheduled_event_attributes")
        ]
        return await (await handle.describe()).static_summary(), steps

    name, steps = asyncio.run(look())
    assert name == r"a \*bold\* \<claim\>"
    assert steps[0] == "prepare"
    assert steps[-4:] == ["phase 1: remove b", "phase 1: capture", "phase 1: judge", "restore"]
    assert httpx.get(failed["links"]["temporal_ui"]).status_code == 200
