"""When a schedule fires on the nights on which the clocks change."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

import pytest

from faultwright.service.scheduling.cron import next_time

DAY = timedelta(days=1)


def times(cron, zone, after, until):
    found = []
    while (after := next_time(cron, 0, zone, after)) <= until:
        found.append(after)
    return found


def changes(zone):
    """Each day of 2025, in UTC, on which the zone's clocks change, with its offsets before and after."""
    days = [datetime(2025, 1, 1, tzinfo=UTC) + DAY * number for number in range(366)]
    offsets = [(day, day.astimezone(ZoneInfo(zone)).utcoffset()) for day in days]
    return tuple((day, before, after) for (day, before), (_, after) in pairwise(offsets) if before != after)


@pytest.mark.parametrize(
    ("zone", "cron", "day", "expected"),
    [
        ("Europe/Berlin", "0 2 * * *", "2025-03-30", ["03:00+02:00"]),
        ("Europe/Berlin", "30 2 * * *", "2025-10-26", ["02:30+02:00"]),
        ("Europe/Berlin", "0,30 2,3 * * *", "2025-03-30", ["03:00+02:00", "03:30+02:00"]),
        ("Europe/Berlin", "*/30 2 * * *", "2025-03-30", ["03:00+02:00"]),
        ("Europe/Berlin", "30 2 * * sun", "2025-03-30", ["03:00+02:00"]),
        ("America/Santiago", "0 0 * * *", "2025-09-07", ["01:00-03:00"]),
        ("America/Santiago", "0 */12 * * *", "2025-09-07", ["01:00-03:00", "12:00-03:00"]),
        ("America/Santiago", "30 23 * * *", "2025-04-05", ["23:30-03:00"]),
        ("Australia/Lord_Howe", "15 2 * * *", "2025-10-05", ["02:30+11:00"]),
        ("Australia/Lord_Howe", "45 1 * * *", "2025-04-06", ["01:45+11:00"]),
        ("Australia/Lord_Howe", "0 */12 * * *", "2025-10-05", ["00:00+10:30", "12:00+11:00"]),
    ],
)
def test_a_skipped_time_fires_after_the_change_and_a_repeated_one_the_first_time(zone, cron, day, expected):
    noon = datetime.fromisoformat(f"{day}T12:00Z")
    found = [each.astimezone(ZoneInfo(zone)) for each in times(cron, zone, noon - 2 * DAY, noon + 2 * DAY)]
    shown = [each.isoformat(timespec="minutes").split("T") for each in found]
    assert [time for date, time in shown if date == day] == expected


def test_a_nightly_run_happens_once_on_every_night_in_every_zone():
    one_zone_of_each_kind = {changes(zone): zone for zone in sorted(available_timezones())}
    assert len(one_zone_of_each_kind) > 20
    for days, zone in one_zone_of_each_kind.items():
        for day, _, _ in days:
            for hour in (22, 23, 0, 1, 2, 3, 4):
                for minute in (0, 15, 45):
                    cron, found = f"{minute} {hour} * * *", [day - 3 * DAY]
                    for _ in range(6):
                        found.append(next_time(cron, 0, zone, found[-1]))
                    gaps = [later - earlier for earlier, later in pairwise(found[1:])]
                    assert all(abs(gap - DAY) <= timedelta(hours=2) for gap in gaps), (zone, cron, found)


@pytest.mark.parametrize("cron", ["30 2 * * *", "45 1 * * *", "*/20 * * * *"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe"])
def test_the_next_time_is_the_same_whenever_it_is_asked_for(zone, cron):
    for day, _, _ in changes(zone):
        planned = times(cron, zone, day - DAY, day + 3 * DAY)
        for asked in (day + timedelta(minutes=minutes) for minutes in range(0, 24 * 60, 7)):
            assert next_time(cron, 0, zone, asked) == next(each for each in planned if each > asked)


def test_a_schedule_for_every_hour_keeps_its_pace():
    for day, _, _ in changes("Europe/Berlin"):
        found = times("10,40 * * * *", "Europe/Berlin", day - DAY, day + DAY)
        assert {later - earlier for earlier, later in pairwise(found)} == {timedelta(minutes=30)}


def test_an_interval_is_counted_from_the_epoch():
    six = datetime(2025, 1, 1, 6, tzinfo=UTC)
    assert next_time(None, 6 * 3600, "UTC", six - timedelta(microseconds=1)) == six
    assert next_time(None, 6 * 3600, "UTC", six) == six + timedelta(hours=6)
