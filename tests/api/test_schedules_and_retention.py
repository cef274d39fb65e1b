"""Schedules and retention, in one process."""

from dataclasses import replace
from datetime import timedelta

import pytest

from faultwright.records.requests import RunFilter
from faultwright.service.scheduling import retention
from faultwright.service.scheduling.firing import Firing
from faultwright.store import runs
from faultwright.system.clock import now
from support import services, toy


def schedule(api, parts, **run):
    """Makes a schedule, and returns a function that fires it as if that many days had passed."""
    body = {"name": "night", "cron": "0 2 * * *", "run": {"scenario": toy.scenario("nightly"), **run}}
    api.post("/v1/schedules", json=body).raise_for_status()
    return lambda days: Firing(parts.runs).fire_due(now() + timedelta(days=days, hours=2))


def ids(parts):
    return [run.id for run in parts.runs.runs(RunFilter()).runs]


def prune(parts):
    return retention.prune(parts.uow, parts.store, now())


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
def test_a_bad_schedule_is_refused_with_its_cause(api, parts, keys, detail):
    before, run = services.stored(parts), {"scenario": toy.scenario(), **keys.get("run", {})}
    reply = api.post("/v1/schedules", json={"name": "night", **keys, "run": run})
    assert reply.status_code == 422
    assert detail in reply.json()["detail"]
    assert services.stored(parts) == before


def test_retention_deletes_an_old_run_whole_and_keeps_what_a_younger_one_shares(parts):
    empty = services.stored(parts)
    old = services.finish(
        parts, services.submit(parts, toy.scenario("old"), files={"a": "shared"}, labels={"a": "b"})
    )
    young = services.submit(parts, files={"a": "shared"})
    then = now()
    services.finish(parts, young)
    assert (retention.prune(parts.uow, parts.store, then), ids(parts)) == (1, [young])
    assert services.stored(parts)["evidence"] == sorted(parts.runs.run(young).evidence.values())
    assert old not in repr(services.stored(parts))
    prune(parts)
    assert services.stored(parts) == empty


def test_retention_keeps_a_live_run_and_its_baseline(parts):
    baseline = services.finish(parts, services.submit(parts, toy.scenario("baseline")), b"healthy")
    live = services.submit(parts, baseline=baseline[:8])
    before = services.stored(parts)
    assert (prune(parts), services.stored(parts)) == (0, before)
    services.finish(parts, live)
    assert prune(parts) == 2


def test_retention_keeps_a_schedules_files_and_baseline(api, parts):
    baseline = services.finish(parts, services.submit(parts), b"healthy")
    fire = schedule(api, parts, baseline=baseline[:8], files={"a": "nightly"})
    fire(1)
    services.finish(parts, ids(parts)[0])
    assert (prune(parts), ids(parts)) == (1, [baseline])
    fire(3)
    assert parts.runs.run(ids(parts)[0]).state == "queued"


def test_retention_keeps_a_run_whose_webhook_is_pending(parts, receiver):
    parts = replace(parts, allowlist=services.allowing("127.0.0.1"))
    run = services.finish(parts, services.submit(parts, callback_url=receiver.url))
    assert (prune(parts), ids(parts)) == (0, [run])


def test_pages_of_a_rigs_runs_neither_repeat_nor_skip_while_runs_come_and_go(api, parts):
    def on(rig):
        run = services.submit(parts)
        with parts.uow.write() as connection:
            runs.change(connection, run, rig=rig)
        return run

    first, _, second, third = map(on, "abaa")
    page = api.get("/v1/runs?rig=a&limit=1").json()
    services.finish(parts, third)
    on("a")
    assert ([run["id"] for run in page["runs"]], prune(parts)) == ([third], 1)
    rest = api.get("/v1/runs", params={"rig": "a", "cursor": page["next"]}).json()
    assert ([run["id"] for run in rest["runs"]], rest["next"]) == ([second, first], None)
