"""Schedules and retention, on a real service and its Temporal."""

import pytest

from support import toy
from support.processes import documents, wait_for

pytestmark = pytest.mark.needs_server


def test_schedules_skip_overlaps_outlast_a_restart_and_end_when_removed(faultwright, tmp_path):
    def schedule(*arguments):
        return faultwright(f"--plugin={toy.PLUGIN}", "schedule", *arguments)

    def listed():
        return {each["name"]: each for each in service.http.get("/v1/schedules").json()["schedules"]}

    def runs():
        return service.http.get("/v1/runs", params={"label": "schedule=often"}).json()["runs"]

    service, file = faultwright.up(plugins=[toy.PLUGIN]), tmp_path / "paused.yaml"
    file.write_text(toy.scenario(trouble="capture:pause", folder=tmp_path))
    added = schedule("add", "often", file, "--every=1s", "--label=team=fans", "--server", service.url)
    assert added.returncode == 0, added.err
    added = schedule("add", "night", file, "--nightly=02:30", "--timezone=Asia/Kolkata", "--json")
    assert "T02:30:00+05:30" in documents(added.out)[0]["next_at"]
    yearly = {"name": "leap", "cron": "0 0 29 feb *", "run": {"scenario": toy.scenario()}}
    assert service.http.post("/v1/schedules", json=yearly).status_code == 201

    wait_for(lambda: listed()["often"]["skipped"] >= 2, "two overlaps")
    [first] = runs()
    assert (first["submitted_by"], first["labels"]["team"]) == ("schedule often", "fans")

    service.process.sigkill()
    (tmp_path / "go").touch()
    service.start()
    assert service.finished(first["id"])["outcome"] == "passed"
    later, first = wait_for(lambda: len(found := runs()) > 1 and found, "the next run")[-2:]
    assert later["created_at"] >= first["finished_at"]

    assert "often" in schedule("list", "--server", service.url).out
    assert schedule("remove", "often").returncode == 0
    assert {name: each["problem"] for name, each in listed().items()} == {"leap": None, "night": None}
    for name in ("leap", "night"):
        assert service.http.delete(f"/v1/schedules/{name}").status_code == 204
    assert not listed()


def test_retention_is_off_until_it_is_set_and_spares_a_live_run(faultwright, tmp_path):
    service, shared = faultwright.up(plugins=[toy.PLUGIN]), {"notes.txt": "in both runs"}
    old = service.finished(service.submit(toy.scenario("old"), shared))
    live = service.submit(toy.scenario(trouble="capture:pause", folder=tmp_path), shared)
    wait_for(lambda: toy.pids(tmp_path), "the referee to pause")
    digest = service.get(old["id"])["evidence"]["input/scenario.yaml"]
    [file] = faultwright.home.glob(f"evidence/*/*/{digest}")

    service.process.sigkill()
    faultwright.env["FAULTWRIGHT_RETENTION"] = "1s"
    service.start()
    wait_for(lambda: not file.exists(), "the old run's scenario to go")
    assert service.http.get(old["links"]["self"]).status_code == 404
    kept = service.get(live)["evidence"]
    assert kept["input/notes.txt"] == old["evidence"]["input/notes.txt"]
    assert all(service.http.get(f"/v1/runs/{live}/evidence/{each}").is_success for each in kept.values())
