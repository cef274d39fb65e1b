"""What `/metrics` says of a lab."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import event

from faultwright.errors import Unavailable
from faultwright.records.events import Pause
from faultwright.service.lab import gauges
from faultwright.service.lab.host_upkeep import HostUpkeep
from faultwright.store import runs
from faultwright.store.database import Database
from faultwright.store.lab import hosts
from faultwright.system.clock import now
from faultwright.telemetry import from_environment
from support import services
from support.collector import Collector
from support.processes import wait_for
from support.prometheus import promtool, samples
from support.queues import finish, place, queue, register
from support.silence import silence

on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def with_metrics(service):
    service = replace(service, uow=replace(service.uow, telemetry=from_environment(scraped=True)))
    service.uow.telemetry.watch(partial(gauges.read, service.rigs, service.runs.is_interrupted), lambda: True)
    return service


@pytest.fixture
def service(service, monkeypatch):
    # However slow the test is, only `silence` makes a host offline.
    monkeypatch.setattr(hosts, "OFFLINE_AFTER", timedelta(minutes=30))
    return with_metrics(service)


def scrape(service):
    return service.uow.telemetry.scrape().decode()


def values(service, name):
    return samples(scrape(service), f"faultwright_{name}")


def hours_ago(hours):
    return now() - timedelta(hours=hours)


def test_a_queue_is_stuck_only_if_it_waits_for_more_than_its_turn(service):
    for host, rig in {"well": "soaking", "dead": "lost", "drained": "resting", "other": "sick"}.items():
        register(service, host, rig)
    register(service, "other", "sick", "held", "taken")
    register(service, "laptop", "taken", "own", owner="local-1")
    queue(service, "own", owner="local-1")
    for rig in ("soaking", "lost"):
        queue(service, rig)
    place(service)
    local = queue(service, "taken", owner="local-1", state="running")
    with service.uow.write() as connection:
        connection.exec_driver_sql(f"UPDATE rigs SET run = '{local}' WHERE name = 'taken'")
    HostUpkeep(service.uow, "pat").drain("drained")
    silence(service, "dead")
    silence(service, "drained")
    service.rigs.quarantine("sick", "smoke")
    service.rigs.hold("held", 3600)
    queue(service, "soaking", created_at=hours_ago(5))
    for rig in ("soaking", "lost", "lost", "resting", "sick", "held", "taken", "misspelt"):
        queue(service, rig)
    place(service)
    queue(service, "soaking")
    queue(service, tags=["any"])
    queue(service, "lost", stop="cancelled")

    stuck = {"rig lost": 2, "rig sick": 1, "rig taken": 1, "rig misspelt": 1}
    waiting = {"rig soaking": 3, "rig resting": 1, "rig held": 1, "tags any": 1}
    assert values(service, "queue_depth") == stuck | waiting
    assert values(service, "queue_stuck") == stuck | dict.fromkeys(waiting, 0)
    assert round(values(service, "queue_oldest_seconds")["rig soaking"] / 3600) == 5
    assert values(service, "host_up") == {"well": 1, "other": 1, "dead": 0, "drained": 0}
    assert values(service, "host_drained") == {"well": 0, "other": 0, "dead": 0, "drained": 1}
    assert "sick quarantined" in values(service, "rig_state")


@on_sqlite
def test_a_run_that_no_scheduler_looks_at_is_stuck(service):
    register(service, "h")
    queue(service, created_at=hours_ago(1))
    assert values(service, "queue_stuck") == {"tier memory": 1}


@on_sqlite
def test_a_drained_host_does_not_excuse_a_rig_that_has_left_it(service):
    register(service, "old", "a")
    HostUpkeep(service.uow, "pat").drain("old")
    silence(service, "old")
    register(service, "new", "a")
    silence(service, "new")
    queue(service, "a")
    assert values(service, "queue_stuck") == {"rig a": 1}


@on_sqlite
def test_a_removed_host_and_an_emptied_queue_lose_their_series(service):
    register(service, "h", "a")
    run = queue(service, "a")
    silence(service, "h")
    names = ("host_up", "host_drained", "rig_state", "queue_depth")
    assert all(values(service, name) for name in names)
    finish(service, run)
    HostUpkeep(service.uow, "pat").remove_host("h")
    assert not any(values(service, name) for name in names)


def test_runs_that_wait_for_a_person_are_counted_with_the_longest_wait(service):
    assert values(service, "waiting_runs") == {"question": 0, "pause": 0}
    for hours_left in (21, 23):
        question = {"key": "q", "kind": "manual", "text": "t", "answers": ["abort"]}
        question["deadline"] = hours_ago(-hours_left).isoformat()
        queue(service, state="waiting", question=question, decision_timeout=24 * 3600)
    pause = Pause(by="pat", since=hours_ago(1), until=hours_ago(-1)).model_dump(mode="json")
    queue(service, state="running", pause=pause)
    queue(service, state="running", pause=pause, stop="cancelled")
    queue(service, state="running")
    assert values(service, "waiting_runs") == {"question": 2, "pause": 1}
    hours = {name: round(each / 3600) for name, each in values(service, "waiting_oldest_seconds").items()}
    assert hours == {"question": 3, "pause": 1}


@on_sqlite
def test_promtool_accepts_every_metric_and_names_stay_text(service):
    name = 'a"} 1 \\ {{風}}'
    register(service, "h", name)
    ended, _ = queue(service, name), queue(service, name)
    place(service)
    finish(service, ended)
    queue(service, tags=["x\nfaultwright_host_up 0", "\ud800\0", "y" * 500])
    service.uow.telemetry.delivering(None)[1]("host.offline", "HTTP 500", False)
    promtool("check", "metrics", input=scrape(service))
    [rig, tags] = sorted(values(service, "queue_depth"))
    assert (rig, len(tags), values(service, "host_up")) == (f"rig {name}", 100, {"h": 1})
    assert values(service, "rig_busy_seconds_total").keys() == {name}
    assert values(service, "webhook_failures_total") == {"host.offline": 1}
    assert values(service, "runs_total") == {"success passed": 1, "failure failed": 0, "error incomplete": 0}


@on_sqlite
def test_queues_beyond_the_limit_are_summed_up_and_the_stuck_keep_their_names(service, monkeypatch):
    monkeypatch.setattr(gauges, "MOST_QUEUES", 2)
    register(service, "h", "a", "b", "c")
    for rig in ("a", "b", "c") * 2:
        queue(service, rig)
    place(service)
    queue(service, "misspelt")
    assert values(service, "queue_depth") == {"rig misspelt": 1, "rig a": 1, "other": 2}


@on_sqlite
def test_a_scrape_costs_the_database_no_more_after_300_finished_runs(service):
    steps = []

    @event.listens_for(service.uow.database.engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    def steps_after(finished):
        ended = {
            "owner": "service",
            "name": "n",
            "state": "finished",
            "submitted_by": "me",
            "created_at": now(),
        }
        with service.uow.write() as connection:
            runs.add_all(connection, [({"id": runs.new_id(), **ended}, []) for _ in range(finished)])
        steps.clear()
        scrape(service)
        return len(steps)

    register(service, "h", "a")
    queue(service, "a"), queue(service, "a"), place(service)
    few, many = steps_after(3), steps_after(300)
    assert 0 < many < few * 1.05


@on_sqlite
def test_scrapes_at_once_each_get_everything_once(service):
    register(service, "h")
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(values, [service] * 24, ["host_up"] * 24)) == [{"h": 1}] * 24


@on_sqlite
@pytest.mark.parametrize(
    "variables",
    [
        {"OTEL_SDK_DISABLED": "true"},
        {"OTEL_METRICS_EXPORTER": "none", "OTEL_METRICS_EXEMPLAR_FILTER": "nonsense"},
        {"OTEL_TRACES_EXPORTER": "otlp", "OTEL_PYTHON_EXPORTER_OTLP_HTTP_CREDENTIAL_PROVIDER": "missing"},
    ],
)
def test_no_variable_empties_the_scrape(service, monkeypatch, variables):
    register(service, "h")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert values(with_metrics(service), "host_up") == {"h": 1}


@on_sqlite
def test_a_database_that_is_down_fails_the_scrape_and_is_exported_as_down(service, monkeypatch):
    def refuse(_):
        raise Unavailable("the database is down")

    def exported(name):
        return [each.as_int for each in collector.points(f"faultwright.{name}")]

    register(service, "h")
    with Collector() as collector:
        for name, value in collector.env.items():
            monkeypatch.setenv(name, value)
        service = with_metrics(service)
        api = services.api_of(service)
        assert api.get("/metrics").headers["content-type"].startswith("text/plain; version=0.0.4")
        wait_for(lambda: exported("database.up") == exported("host.up") == [1], "an export")
        monkeypatch.setattr(Database, "read", refuse)
        assert api.get("/metrics").status_code == 503
        wait_for(lambda: exported("database.up") == [0], "the news")
        collector.metrics.clear()
        wait_for(lambda: exported("database.up"), "another export")
        service.uow.telemetry.close()
    assert exported("host.up") == exported("waiting.runs") == []
