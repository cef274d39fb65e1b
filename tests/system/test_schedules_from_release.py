"""Schedules that a release made, in its database and in Temporal, are taken over by the checkout's code."""

import itertools
import time

import pytest

from support import toy
from support.processes import wait_for
from support.releases import CHECKOUT, RELEASES, install

pytestmark = pytest.mark.needs_server


def add_for_once(service, name, seconds):
    """An interval that comes up in about that many seconds, and then not for an hour. Returns that time."""
    times = itertools.count(int(time.time()) + seconds)
    due, every = next((at, each) for at in times for each in range(3600, 100_000) if at % each == 0)
    body = {"name": name, "every": f"{every}s", "run": {"scenario": toy.scenario()}}
    service.http.post("/v1/schedules", json=body).raise_for_status()
    return due


def in_temporal(service):
    async def listed(client):
        return [each async for each in await client.list_schedules()]

    return service.ask_temporal(listed)


def add_paused(service):
    known = {each.id for each in in_temporal(service)}
    add_for_once(service, "paused", 3000)
    [new] = wait_for(lambda: {each.id for each in in_temporal(service)} - known, "Temporal to list it")
    service.ask_temporal(lambda client: client.get_schedule_handle(new).pause())


@pytest.mark.parametrize("commit", RELEASES)
def test_each_time_before_during_and_after_the_upgrade_makes_one_run(commit, faultwright, pytestconfig):
    def runs(name):
        return service.http.get("/v1/runs", params={"label": f"schedule={name}"}).json()["runs"]

    release = install(commit, pytestconfig.cache.mkdir("releases"))
    faultwright.program = release.program
    service = faultwright.up(plugins=[toy.PLUGIN])
    release.check_runs_in(service.process)
    due = add_for_once(service, "before", 3)
    # On a slow machine the time can pass before Temporal has the schedule. The checkout then fires it.
    wait_for(lambda: any(run["outcome"] for run in runs("before")) or time.time() > due + 10, "the first run")
    wait_for(lambda: in_temporal(service), "Temporal to list a schedule")
    add_paused(service)
    add_for_once(service, "after", 9)
    due = add_for_once(service, "during", 2)
    faultwright.sigkill_all()
    wait_for(lambda: time.time() > due, "a time to pass while nothing runs")

    faultwright.program = CHECKOUT.program
    service.start()
    CHECKOUT.check_runs_in(service.process)
    wait_for(lambda: not in_temporal(service), "Temporal to drop the schedules")
    for name in ("before", "during", "after"):
        [run] = wait_for(lambda name=name: runs(name), f"the run {name} the upgrade")
        assert service.finished(run["id"])["outcome"] == "passed"
    *listed, paused = service.http.get("/v1/schedules").json()["schedules"]
    assert paused["next_at"] is None and "was paused" in paused["problem"]
    assert [(len(runs(each["name"])), each["skipped"], each["problem"]) for each in listed] == [
        (1, 0, None)
    ] * 3
