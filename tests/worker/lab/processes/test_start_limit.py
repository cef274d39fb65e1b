import threading

from faultwright_worker.lab.processes.start_limit import Turnstile


def enter(turnstile):
    entered = threading.Event()

    def go():
        with turnstile.passing():
            entered.set()

    threading.Thread(target=go, daemon=True).start()
    return entered


def test_the_next_one_waits_for_a_place():
    turnstile = Turnstile(1, seconds=3600)
    with turnstile.passing():
        entered = enter(turnstile)
        assert not entered.wait(0.1)
    assert entered.wait(60)


def test_one_that_hangs_blocks_nobody():
    turnstile = Turnstile(1, seconds=0.01)
    with turnstile.passing():
        assert enter(turnstile).wait(60)
