import httpx
import pytest

from support.clocks import SimulatedClock
from support.openbmc import MANAGER, SYSTEM, OpenBmc, Timings


@pytest.fixture
def clock():
    return SimulatedClock()


@pytest.fixture
def bmc(clock):
    with OpenBmc(Timings(1, 1, 1, 1, 1, 2), clock=clock.monotonic) as serving:
        yield serving


@pytest.fixture
def http(bmc):
    with httpx.Client(base_url=bmc.url, trust_env=False, verify=False) as client:
        yield client


@pytest.mark.parametrize(
    ("kind", "states", "moves"),
    [
        ("ForceRestart", "PoweringOff Off PoweringOn On On", False),
        ("GracefulRestart", "On PoweringOff Off PoweringOn On", False),
        ("PowerCycle", "On PoweringOff Off PoweringOn On", True),
        ("GracefulShutdown", "On PoweringOff Off Off Off", True),
    ],
)
def test_the_systems_reset_time_moves_only_with_the_chassis_power(bmc, http, clock, kind, states, moves):
    first = http.get(SYSTEM).json()["LastResetTime"]
    http.post(f"{SYSTEM}/Actions/ComputerSystem.Reset", json={"ResetType": kind}).raise_for_status()
    for state in states.split():
        assert http.get(SYSTEM).json()["PowerState"] == state
        clock.sleep(1)
    assert (http.get(SYSTEM).json()["LastResetTime"] != first) is moves
    assert bmc.at_rest() and bmc.log == [(SYSTEM, kind)]


def test_the_manager_answers_before_it_goes_away_and_its_reset_time_follows_its_clock(bmc, http, clock):
    times = [http.get(MANAGER).json()["LastResetTime"]]
    bmc.correct_clock(60)
    http.post(f"{MANAGER}/Actions/Manager.Reset", json={"ResetType": "ForceRestart"}).raise_for_status()
    times.append(http.get(MANAGER).json()["LastResetTime"])
    clock.sleep(1)
    with pytest.raises(httpx.TransportError):
        http.get(MANAGER)
    clock.sleep(2)
    assert times[0] < times[1] < http.get(MANAGER).json()["LastResetTime"]
