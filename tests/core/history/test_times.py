"""What is a slowdown, in a history and between two suites."""

import pytest

from support.nights import Nights, builds, spelt


def booting(*seconds, outcomes=None, boots=1, **fields):
    ready = [(each,) * boots for each in seconds]
    return Nights(spelt(outcomes or "P" * len(seconds), ready=ready, **fields))


def slow_since(nights):
    [trend] = nights.series().trends
    return trend.slowdown and int(trend.slowdown.run.partition(".")[0])


@pytest.mark.parametrize(
    ("seconds", "since"),
    [
        pytest.param((60, 62, 59, 90, 91), 3, id="a step"),
        pytest.param((60, 180, 59, 61, 60, 62, 90, 91, 88, 92), 6, id="a step after an outlier"),
        pytest.param((60, 61, 59, 60, 90, 91, 60, 92, 90), 4, id="a step with one quick run in it"),
        pytest.param((60, 60, 61, 60, 66, 72, 79, 87, 95, 105), 6, id="a drift"),
        pytest.param((60, 62, 59, 61, 200), None, id="the newest run alone"),
        pytest.param((60, 62, 59, 200, 61), None, id="an outlier"),
        pytest.param((60, 62, 59, 90, 91, 90, 60, 61, 60), None, id="one that is over"),
        pytest.param((60, 60, 60, 72, 72, 72), None, id="less than a quarter"),
        pytest.param((0.3, 0.3, 0.3, 1.1, 1.1, 1.1), None, id="less than a second"),
        pytest.param((40, 70, 45, 80, 50, 42, 75, 85), None, id="a time that always scatters"),
        pytest.param((90, 91, 92, 60, 61, 60), None, id="quicker"),
    ],
)
def test_a_slowdown_is_large_and_lasts(seconds, since):
    assert slow_since(booting(*seconds)) == since


def test_a_slowdown_has_both_times_and_what_changed():
    [trend] = booting(60, 62, 59, 90, 92, facts=builds("11122")).series().trends
    assert (trend.slowdown.before, trend.slowdown.after, trend.least, trend.most) == (60, 91, 59, 92)
    assert [(each.what, each.after) for each in trend.slowdown.changes] == [("build", "2")]


def test_an_incomplete_run_has_no_part_in_a_trend():
    assert slow_since(booting(60, 62, 59, 90, 91, outcomes="PPPIF")) is None
    assert slow_since(booting(60, 62, 59, 90, 91, outcomes="PPPFF")) == 3


@pytest.mark.parametrize(("later", "since"), [(31, None), (61, 3)])
def test_a_detection_one_capture_later_is_no_slowdown(later, since):
    assert slow_since(Nights(spelt("P" * 6, detect=[29] * 3 + [later] * 3, interval=30))) == since


@pytest.mark.parametrize(
    ("rigs", "seconds", "since"),
    [
        ("abcabcc", (20, 20, 40, 20, 20, 40, 40), None),
        ("abacccc", (20, 20, 20, 40, 40, 40, 40), None),
        ("abcabcab", (20, 20, 40, 20, 20, 40, 32, 32), 6),
        ("abcdef", (20, 21, 20, 40, 41, 40), 3),
    ],
)
def test_a_slower_rig_is_no_slowdown(rigs, seconds, since):
    assert slow_since(booting(*seconds, rig=[*rigs], tags=("sled",))) == since


@pytest.mark.parametrize(
    ("seconds", "boots", "pair", "expected"),
    [
        pytest.param((60, 61, 90, 91), 1, (1, 2), "slower", id="the next run bears it out"),
        pytest.param((60, 61, 90, 91), 1, (0, 3), "slower", id="the run before bears it out"),
        pytest.param((60, 61, 90), 1, (1, 2), "slower_once", id="no run can say yet"),
        pytest.param((60, 90), 3, (0, 1), "slower", id="it is the median of several"),
        pytest.param((60, 61, 90, 60), 3, (1, 2), None, id="the next run shows an outlier"),
        pytest.param((60, 61, 60, 30, 60, 61), 1, (3, 4), None, id="the first run was the outlier"),
        pytest.param((40, 70, 45, 80, 50, 42, 75, 85), 1, (5, 6), None, id="it always scatters"),
    ],
)
def test_a_comparison_calls_it_slower_only_if_more_than_one_time_says_so(seconds, boots, pair, expected):
    found = booting(*seconds, boots=boots).compare(*pair)
    assert [name for name in ("slower", "slower_once") if getattr(found, name)] == [*filter(None, [expected])]
    assert found.exit_code == (expected == "slower")
