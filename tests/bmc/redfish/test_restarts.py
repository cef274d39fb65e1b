import pytest

from faultwright_bmc.redfish.remote.restarts import Boot, restarted, unbroken

RESTARTED, UNBROKEN, NEITHER = (True, False), (False, True), (False, False)


def boot(at, *, reset_time=None, uptime=None, clock=None, epoch="boot", took=0):
    return Boot(at=at, epoch=epoch, took=took, reset_time=reset_time, uptime=uptime, clock=clock)


def compare(before, now):
    return restarted(before, now), unbroken(before, now)


@pytest.mark.parametrize(
    ("was", "elapsed", "uptime", "answer"),
    [
        (900, 60, 960, UNBROKEN),
        (900, 60, 40, RESTARTED),
        (20, 600, 500, RESTARTED),
        (900, 60, 900, NEITHER),
        (5, 60, 5, NEITHER),
        (1, 60, 61, NEITHER),
        (900, 60, 870, NEITHER),
    ],
)
def test_uptime_is_compared_with_the_time_that_has_passed(was, elapsed, uptime, answer):
    assert compare(boot(0, uptime=was), boot(elapsed, uptime=uptime)) == answer


@pytest.mark.parametrize(
    ("reset_time", "clock", "answer"),
    [
        pytest.param(5000, 6060, UNBROKEN, id="nothing happened"),
        pytest.param(6020, 6060, RESTARTED, id="restarted"),
        pytest.param(100, 140, RESTARTED, id="restarted, and lost the time"),
        pytest.param(5000, 5040, NEITHER, id="the same reset time on each boot"),
        pytest.param(6020, 7080, NEITHER, id="clock corrected forward"),
        pytest.param(4000, 5060, NEITHER, id="clock corrected back"),
        pytest.param(9000, 6060, NEITHER, id="a reset time in the future"),
        pytest.param(5001, 6060, NEITHER, id="rounding"),
        pytest.param(6020, None, NEITHER, id="no clock to compare with"),
        pytest.param(None, None, NEITHER, id="no reset time any more"),
    ],
)
def test_a_reset_time_is_compared_with_the_bmcs_own_clock(reset_time, clock, answer):
    assert (
        compare(boot(0, reset_time=5000, clock=6000), boot(60, reset_time=reset_time, clock=clock)) == answer
    )


def test_a_slow_reply_is_not_taken_for_a_restart():
    assert compare(boot(0, uptime=10, took=9), boot(60, uptime=61)) == NEITHER


@pytest.mark.parametrize("epoch", ["another boot", None])
@pytest.mark.parametrize(("uptime", "answer"), [(80, NEITHER), (30, NEITHER), (10, RESTARTED)])
def test_across_clocks_only_a_shorter_uptime_counts(epoch, uptime, answer):
    assert compare(boot(0, uptime=20, epoch=epoch), boot(60, uptime=uptime)) == answer
