"""Each of a schedule's times makes one run, whatever becomes of the replicas. The tests name the time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.records.admin import ScheduleRequest
from faultwright.records.requests import RunFilter, RunOptions, Submission
from faultwright.service.scheduling.firing import Firing
from faultwright.store import runs, tables
from support import services, toy

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
NIGHT = datetime(2025, 3, 30, 1, tzinfo=UTC)
"""Berlin's clocks go from 02:00 to 03:00."""


@pytest.fixture
def service(service):
    """It has a nightly schedule that was made an hour before `NIGHT`."""
    service = replace(service, catalog=Catalog.load([toy.PLUGIN]))
    add(service, "night")
    store(service, created_at=NIGHT - HOUR, handled_until=NIGHT - HOUR)
    return service


def add(service, name):
    run = Submission(scenario=toy.scenario())
    service.schedules.schedule(
        ScheduleRequest(name=name, cron="0 2 * * *", timezone="Europe/Berlin", run=run)
    )


def store(service, **columns):
    with service.uow.write() as connection:
        connection.execute(tables.schedules.update().values(columns))


def fire(service, at, **limits):
    """Two looks at the schedules. Returns the ids of all runs, oldest first."""
    for _ in range(2):
        Firing(service.runs, **limits).fire_due(at)
    return [run.id for run in reversed(service.runs.runs(RunFilter()).runs)]


def finish(service, run, at):
    services.finish(service, run)
    with service.uow.write() as connection:
        runs.change(connection, run, created_at=at, finished_at=at)


def test_a_time_starts_one_run_unless_the_last_has_not_finished(service):
    assert fire(service, NIGHT - MINUTE) == []
    [first] = fire(service, NIGHT)
    assert fire(service, NIGHT + DAY) == [first]
    finish(service, first, NIGHT + DAY)
    assert fire(service, NIGHT + DAY + HOUR) == [first]
    _, second = fire(service, NIGHT + 2 * DAY)
    [listed] = service.schedules.schedules()
    assert (listed.last_run, listed.skipped) == (second, 1)
    finish(service, second, NIGHT + 2 * DAY)
    service.schedules.unschedule("night")
    assert fire(service, NIGHT + 3 * DAY) == [first, second]


def test_the_run_starts_at_the_time_that_next_at_gave(service):
    service.schedules.unschedule("night")
    add(service, "new")
    due = service.schedules.schedules()[0].next_at.astimezone(UTC)
    assert len(fire(service, due)) == 1
    assert service.schedules.schedules()[0].next_at - due > 20 * HOUR


def test_replicas_that_look_at_once_start_one_run_and_count_one_skip(service):
    with ThreadPoolExecutor(4) as replicas:
        for night in (NIGHT, NIGHT + DAY):
            found = replicas.map(fire, [service] * 4, [night + MINUTE * number for number in range(4)])
            assert {len(each) for each in found} == {1}
    assert service.schedules.schedules()[0].skipped == 1


def test_a_replica_that_dies_after_storing_the_run_neither_doubles_it_nor_loses_the_next(service):
    [first] = fire(service, NIGHT)
    finish(service, first, NIGHT)
    store(service, handled_until=NIGHT - HOUR, last_run=None)
    assert fire(service, NIGHT + 2 * HOUR, catch_up=HOUR) == [first]
    assert [(each.last_run, each.problem) for each in service.schedules.schedules()] == [(first, None)]
    store(service, handled_until=NIGHT - HOUR)
    assert len(fire(service, NIGHT + DAY)) == 2


def test_the_times_that_passed_while_no_replica_ran_make_one_run(service):
    [late] = fire(service, NIGHT + 5 * DAY + HOUR)
    finish(service, late, NIGHT + 5 * DAY + HOUR)
    assert fire(service, NIGHT + 5 * DAY + 2 * HOUR) == [late]


def test_a_time_that_is_older_than_the_limit_is_reported_and_a_later_one_still_fires(service):
    assert fire(service, NIGHT + 2 * HOUR, catch_up=HOUR) == []
    assert "2025-03-30 01:00 UTC was missed" in service.schedules.schedules()[0].problem
    assert len(fire(service, NIGHT + 3 * DAY - MINUTE, catch_up=HOUR)) == 1


def test_a_short_interval_goes_on_after_a_long_absence(service):
    store(service, cron=None, every=1)
    Firing(service.runs, catch_up=HOUR).fire_due(NIGHT + DAY)
    assert len(service.runs.runs(RunFilter()).runs) == 1


def test_a_paused_schedule_starts_no_run(service):
    store(service, paused=True)
    assert fire(service, NIGHT) == []


def test_a_clock_that_has_gone_back_is_reported(service):
    assert fire(service, NIGHT - 3 * DAY) == []
    assert "clock has gone back" in service.schedules.schedules()[0].problem


def test_a_time_at_which_the_scenario_is_refused_leaves_one_incomplete_run(service):
    [run] = map(service.runs.run, fire(replace(service, catalog=Catalog.of()), NIGHT))
    [listed] = service.schedules.schedules()
    assert (run.outcome, run.labels, listed.problem) == ("incomplete", {"schedule": "night"}, run.reason)
    assert "toy" in run.reason


def test_a_broken_schedule_holds_up_no_other(service):
    store(service, timezone="Gone/Since")
    add(service, "other")
    store(service, handled_until=NIGHT - HOUR)
    with pytest.raises(KeyError, match="Gone/Since"):
        fire(service, NIGHT)
    assert [run.labels for run in service.runs.runs(RunFilter()).runs] == [{"schedule": "other"}]


@pytest.mark.parametrize(
    ("last_run_ended", "pruned", "fires"),
    [
        (None, False, True),
        (NIGHT - 20 * HOUR, False, True),
        (NIGHT + MINUTE, False, False),
        (NIGHT + MINUTE, True, False),
    ],
)
def test_a_schedule_of_the_first_release_fires_only_what_it_had_not(service, last_run_ended, pruned, fires):
    last = None
    if last_run_ended:
        last = replace(service.runs, caller="schedule night").refuse("n", "why", RunOptions()).id
        with service.uow.write() as connection:
            runs.change(connection, last, finished_at=last_run_ended)
            if pruned:
                connection.execute(tables.runs.delete())
        store(service, created_at=NIGHT - 30 * DAY, last_run=last)
    store(service, handled_until=None)
    assert len({*fire(service, NIGHT + 10 * MINUTE)} - {last}) == fires
