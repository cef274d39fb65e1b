import threading

from faultwright_worker.lab.processes.start_limit import StartLimiter


def enter(start_limiter):
    entered = threading.Event()

    def go():
        with start_limiter.slot():
            entered.set()

    threading.Thread(target=go, daemon=True).start()
    return entered


def test_the_next_one_waits_for_a_place():
    start_limiter = StartLimiter(1, seconds=3600)
    with start_limiter.slot():
        entered = enter(start_limiter)
        assert not entered.wait(0.1)
    assert entered.wait(60)


def test_one_that_hangs_blocks_nobody():
    start_limiter = StartLimiter(1, seconds=0.01)
    with start_limiter.slot():
        assert enter(start_limiter).wait(60)
