import signal
from signal import SIGINT, SIGTERM

import pytest

from faultwright_cli.signals import Interrupts
from support.clocks import SimulatedClock


@pytest.fixture(autouse=True)
def handlers_put_back():
    before = {number: signal.getsignal(number) for number in (SIGINT, SIGTERM, signal.SIGHUP)}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.parametrize(
    ("sent", "leaves"),
    [
        pytest.param([(0, SIGTERM), (0, SIGTERM)], False, id="timeout"),
        pytest.param([(0, SIGINT), (0.2, SIGINT), (1, SIGTERM)], False, id="forwarded by a wrapper"),
        pytest.param([(0, SIGTERM), (5, signal.SIGHUP)], False, id="systemd"),
        pytest.param([(0, SIGINT), (7.5, SIGTERM), (0, SIGTERM)], False, id="a CI runner"),
        pytest.param([(0, SIGINT), (2, SIGINT)], True, id="Ctrl-C again"),
        pytest.param([(0, SIGINT), (1, SIGINT), (1, SIGINT)], True, id="Ctrl-C held down"),
        pytest.param([(0, SIGTERM), (2, SIGINT)], True, id="Ctrl-C after kill"),
        pytest.param([(0, SIGTERM), (2, SIGTERM)], True, id="kill again"),
    ],
)
def test_only_a_deliberate_second_signal_leaves(sent, leaves):
    clock, left = SimulatedClock(), []
    interrupts = Interrupts(clock)
    with interrupts.deferred(leave=lambda: left.append(True)):
        for pause, number in sent:
            clock.sleep(pause)
            signal.raise_signal(number)
    assert (interrupts.received, bool(left)) == (True, leaves)


def test_with_no_run_at_stake_a_signal_ends_the_command_and_its_echo_spares_the_cleanup():
    interrupts = Interrupts(SimulatedClock())
    with pytest.raises(KeyboardInterrupt):
        interrupts.handle(SIGTERM)
    interrupts.handle(SIGTERM)
