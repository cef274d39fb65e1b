"""Schedules and retention, with the test in Temporal's place."""

from dataclasses import replace

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.records.requests import RunFilter
from faultwright.service import retention
from faultwright.service.admin import Admin
from faultwright.store import runs
from faultwright.store.admin import schedules
from faultwright.system.clock import now
from support import desks, toy


def schedule(api, desk, **run):
    """Returns what fires it."""
    body = {"name": "night", "cron": "0 2 * * *", "run": {"scenario": toy.scenario("nightly"), **run}}
    api.post("/v1/schedules", json=body).raise_for_status()
    with desk.database.read() as connection:
        [row] = schedules.out_of_step(connection)
    return lambda occasion, through=desk: Admin(through).fire(row.id, occasion)


def ids(desk):
    return [run.id for run in desk.runs(RunFilter()).runs]


def prune(desk):
    return retention.prune(desk.database, desk.store, now())


@pytest.mark.parametrize(
    ("keys", "detail"),
    [
        ({}, "either 'cron' or 'every'"),
        ({"cron": "0 2 * * *", "every": "1h"}, "either 'cron' or 'every'"),
        ({"cron": "@daily"}, "five fields"),
        ({"cron": "61 2 * * *"}, "minute"),
        ({"cron": "0 2 30 2 *"}, "day"),
        ({"cron": "0 2 1 * mon"}, "day of the month or the weekday"),
        ({"cron": "0 2 L * *"}, "plain numbers"),
        ({"cron": "0 2 * * *", "timezone": "Europe"}, "timezone"),
        ({"every": "10ms"}, "every"),
        ({"every": "1500ms"}, "every"),
        ({"every": "3000d"}, "every"),
        ({"every": "1h", "run": {"labels": dict.fromkeys(map(str, range(64)), "")}}, "at most 63"),
        ({"every": "1h", "run": {"baseline": "nothing"}}, "the baseline is missing"),
        ({"every": "1h", "run": {"hold": "a"}}, "no 'hold'"),
        ({"every": "1h", "run": {"scenario": "format: faultwright/1"}}, "scenario.yaml"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(api, desk, keys, detail):
    before, run = desks.stored(desk), {"scenario": toy.scenario(), **keys.get("run", {})}
    reply = api.post("/v1/schedules", json={"name": "night", **keys, "run": run})
    assert reply.status_code == 422
    assert detail in reply.json()["detail"]
    assert desks.stored(desk) == before


def test_each_time_starts_one_run_however_often_it_is_retried(api, desk):
    fire = schedule(api, desk)
    for occasion in ("monday", "monday", "tuesday"):
        fire(occasion)
    [first] = ids(desk)
    desks.finish(desk, first)
    fire("monday")
    fire("wednesday")
    [listed] = Admin(desk).schedules()
    assert (ids(desk), listed.skipped) == ([listed.last_run, first], 1)
    desks.finish(desk, listed.last_run)
    api.delete("/v1/schedules/night").raise_for_status()
    assert (fire("thursday"), len(ids(desk))) == ("the schedule was removed", 2)


def test_a_time_at_which_the_scenario_is_refused_leaves_one_incomplete_run(api, desk):
    fire, without_toy = schedule(api, desk), replace(desk, catalog=Catalog.of())
    fire("monday", without_toy)
    fire("monday", without_toy)
    [run], [listed] = desk.runs(RunFilter()).runs, Admin(desk).schedules()
    assert (run.outcome, run.labels, listed.problem) == ("incomplete", {"schedule": "night"}, run.reason)
    assert "toy" in run.reason


def test_retention_deletes_an_old_run_whole_and_keeps_what_a_younger_one_shares(desk):
    empty = desks.stored(desk)
    old = desks.finish(
        desk, desks.submit(desk, toy.scenario("old"), files={"a": "shared"}, labels={"a": "b"})
    )
    young = desks.submit(desk, files={"a": "shared"})
    then = now()
    desks.finish(desk, young)
    assert (retention.prune(desk.database, desk.store, then), ids(desk)) == (1, [young])
    assert desks.stored(desk)["evidence"] == sorted(desk.run(young).evidence.values())
    assert old not in repr(desks.stored(desk))
    prune(desk)
    assert desks.stored(desk) == empty


def test_retention_keeps_a_live_run_and_its_baseline(desk):
    baseline = desks.finish(desk, desks.submit(desk, toy.scenario("baseline")), b"healthy")
    live = desks.submit(desk, baseline=baseline[:8])
    before = desks.stored(desk)
    assert (prune(desk), desks.stored(desk)) == (0, before)
    desks.finish(desk, live)
    assert prune(desk) == 2


def test_retention_keeps_a_schedules_files_and_baseline(api, desk):
    baseline = desks.finish(desk, desks.submit(desk), b"healthy")
    fire = schedule(api, desk, baseline=baseline[:8], files={"a": "nightly"})
    fire("monday")
    desks.finish(desk, ids(desk)[0])
    assert (prune(desk), ids(desk)) == (1, [baseline])
    assert fire("tuesday").startswith("started run")


def test_retention_keeps_a_run_whose_webhook_is_pending(desk, receiver):
    desk = replace(desk, destinations=desks.allowing("127.0.0.1"))
    run = desks.finish(desk, desks.submit(desk, callback_url=receiver.url))
    assert (prune(desk), ids(desk)) == (0, [run])


def test_pages_of_a_rigs_runs_neither_repeat_nor_skip_while_runs_come_and_go(api, desk):
    def on(rig):
        run = desks.submit(desk)
        with desk.database.write() as connection:
            runs.change(connection, run, rig=rig)
        return run

    first, _, second, third = map(on, "abaa")
    page = api.get("/v1/runs?rig=a&limit=1").json()
    desks.finish(desk, third)
    on("a")
    assert ([run["id"] for run in page["runs"]], prune(desk)) == ([third], 1)
    rest = api.get("/v1/runs", params={"rig": "a", "cursor": page["next"]}).json()
    assert ([run["id"] for run in rest["runs"]], rest["next"]) == ([second, first], None)
