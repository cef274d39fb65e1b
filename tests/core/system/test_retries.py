import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultwright.system.retries import poll, retry
from support.clocks import SimulatedClock


def is_timeout(error):
    return isinstance(error, TimeoutError)


def failing(*errors):
    """An attempt that raises these in turn and then succeeds, and the errors that it has left."""
    left = list(errors)

    def attempt():
        if left:
            raise left.pop(0)
        return "done"

    return attempt, left


def test_each_retry_is_reported_and_follows_a_pause():
    errors, reported, clock = [TimeoutError(1), TimeoutError(2)], [], SimulatedClock()
    attempt, _ = failing(*errors)
    assert retry(attempt, clock, on=is_timeout, pause=3, before_retry=reported.append) == "done"
    assert (reported, clock.elapsed) == (errors, 6)


def test_another_error_is_not_retried():
    attempt, left = failing(KeyError(), TimeoutError())
    with pytest.raises(KeyError):
        retry(attempt, SimulatedClock(), on=is_timeout)
    assert len(left) == 1


@pytest.mark.parametrize(("limit", "made"), [({"attempts": 4}, 4), ({"seconds": 10, "pause": 4}, 4)])
def test_at_a_limit_the_last_error_is_raised_and_not_reported(limit, made):
    attempt, _ = failing(*map(TimeoutError, range(1, 9)))
    reported = []
    with pytest.raises(TimeoutError, match=str(made)):
        retry(attempt, SimulatedClock(), on=is_timeout, before_retry=reported.append, **limit)
    assert len(reported) == made - 1


@given(seconds=st.integers(0, 20), true_at=st.integers(0, 40), check_takes=st.integers(0, 7))
def test_a_poll_misses_nothing_that_is_true_by_its_deadline(seconds, true_at, check_takes):
    clock = SimulatedClock()

    def holds():
        seen = clock.elapsed >= true_at
        clock.sleep(check_takes)
        return seen

    held = poll(holds, clock, seconds=seconds, pause=1)
    assert held if true_at <= seconds else not held or clock.elapsed >= true_at
    assert clock.elapsed <= seconds + 2 * check_takes + 1


def test_a_poll_does_not_hide_an_error():
    with pytest.raises(KeyError):
        poll(failing(KeyError())[0], SimulatedClock(), seconds=5, pause=1)
