import pytest

from faultwright.vertical import Applied, Refusal
from faultwright_bmc.redfish.remote.restarts import Boot, restarted
from faultwright_bmc.tiers.testbed import TESTBED
from faultwright_bmc.verbs.reset import ManagerReset, SystemReset
from support.bmc import HANG_UP, MANAGER, ROOT, SYSTEM, Bmc, collection, opener

EARLIER, LATER = "2025-03-01T10:00:00Z", "2025-03-01T11:00:00+00:00"


@pytest.fixture
def bmc():
    with Bmc() as serving:
        yield serving


@pytest.fixture
def session(bmc, tmp_path):
    with opener(TESTBED, tmp_path) as testbed:
        yield testbed(bmc.access())


def applied(reset, session):
    before = reset.remember(session)
    reset.apply(session, before)
    return before


def test_the_default_type_is_one_that_the_bmc_allows(bmc, session):
    applied(ManagerReset(), session)
    bmc.manager["Actions"]["#Manager.Reset"] = {"target": "/reset", "@Redfish.ActionInfo": "/info"}
    bmc.replies["/info"] = {"Parameters": [{"Name": "ResetType", "AllowableValues": ["GracefulRestart"]}]}
    applied(ManagerReset(), session)
    assert bmc.resets == ["ForceRestart", "GracefulRestart"]


@pytest.mark.parametrize(
    ("raw", "replies", "problem"),
    [
        ("PowerCycle", {}, "no reset of type PowerCycle, only On, ForceOff"),
        ({"member": "hots"}, {}, "Did you mean 'host'"),
        ({}, {f"{ROOT}/Systems": collection([SYSTEM, f"{SYSTEM}2"])}, "`member`: host, host2"),
        ({}, {f"{ROOT}/Systems": (404, b"", {})}, "lists nothing"),
        ({}, {SYSTEM: {"Actions": None}}, "no ComputerSystem.Reset action"),
    ],
)
def test_a_reset_that_cannot_work_is_refused_by_reading_alone(bmc, session, raw, replies, problem):
    bmc.replies = replies
    with pytest.raises(Refusal, match=problem):
        SystemReset.model_validate(raw).check(session)
    assert bmc.resets == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"LastResetTime": EARLIER}, {"LastResetTime": LATER}),
        ({"Oem": {"Acme": {"UptimeSeconds": 900}}}, {"Oem": {"Acme": {"UptimeSeconds": 3}}}),
    ],
)
def test_a_reset_is_probed_by_its_time_and_is_over_when_the_sensors_are_back(bmc, session, old, new):
    reset, healthy = ManagerReset(), bmc.readings
    bmc.manager |= old
    before = applied(reset, session)
    assert reset.settle(session) == 30
    assert not reset.landed(session, before)
    assert not reset.recovered(session, before), "it only looks ready"
    bmc.down = True
    assert reset.landed(session, before) is None
    assert not reset.recovered(session, before)
    bmc.manager |= new
    bmc.down, bmc.readings = False, {**healthy, "FAN0": None}
    assert reset.landed(session, before) is True
    assert not reset.recovered(session, before)
    bmc.readings = healthy
    assert reset.recovered(session, before)
    assert reset.landed(session, None) is None


@pytest.mark.parametrize(
    ("reset", "time", "answer"),
    [
        (ManagerReset(), EARLIER, False),
        (SystemReset(type="ForceRestart"), EARLIER, False),
        (SystemReset(type="ForceOff"), EARLIER, False),
        (SystemReset(type="GracefulRestart"), EARLIER, None),
        (SystemReset(type="On"), EARLIER, None),
        (ManagerReset(), "0000-00-00T00:00:00+00:00", None),
        (ManagerReset(), "1970-01-01T00:00:00+00:00", None),
        (ManagerReset(), None, None),
    ],
)
def test_not_landed_is_said_only_where_it_is_certain(bmc, session, reset, time, answer):
    bmc.manager["LastResetTime"] = bmc.system["LastResetTime"] = time
    assert reset.landed(session, reset.remember(session)) is answer


@pytest.mark.parametrize(
    ("was", "elapsed", "uptime", "answer"),
    [
        (900, 60, 960, False),
        (900, 60, 40, True),
        (20, 600, 500, True),
        (900, 60, 900, None),
        (1, 60, 61, None),
    ],
)
def test_uptime_is_compared_with_the_time_that_has_passed(was, elapsed, uptime, answer):
    before, now = Boot(at=0, reset_time=None, uptime=was), Boot(at=elapsed, reset_time=None, uptime=uptime)
    assert restarted(before, now) is answer


def test_a_bmc_with_no_reset_time_is_back_only_once_some_worker_saw_it_down(bmc, session, tmp_path):
    reset = ManagerReset(starts_within="1h")
    before = applied(reset, session)
    assert reset.settle(session) == 0
    assert not reset.recovered(session, before)
    assert ManagerReset(starts_within=0).recovered(session, before)
    bmc.down = True
    assert not reset.recovered(session, before)
    bmc.down = False
    with opener(TESTBED, tmp_path) as testbed:
        assert reset.recovered(testbed(bmc.access(), dict(session.notes)), before)


def test_an_unanswered_reset_does_not_count_as_refused(bmc, session):
    bmc.on_reset = lambda _: HANG_UP
    with pytest.raises(Exception, match=MANAGER) as failure:
        applied(ManagerReset(), session)
    assert not isinstance(failure.value, Refusal)
    assert len(bmc.resets) == 1


def test_power_off_waits_for_no_sensor_and_restore_switches_back_on_once(bmc, session):
    off = SystemReset(type="ForceOff")
    before = applied(off, session)
    assert not off.recovered(session, before)
    bmc.system["PowerState"], bmc.readings = "Off", {}
    assert off.landed(session, before) and off.recovered(session, before)
    bmc.on_reset = lambda _: bmc.system.update(PowerState="On")
    for _ in range(2):
        session.restore([Applied(off, before)])
    assert bmc.resets == ["ForceOff", "On"]
    assert off.recovered(session, before), "nothing is left to wait for"


def test_power_on_waits_for_the_sensors_that_power_off_took(bmc, session):
    off, on, healthy = SystemReset(type="ForceOff"), SystemReset(type="On"), bmc.readings
    faults = [Applied(off, applied(off, session))]
    bmc.system["PowerState"], bmc.readings = "Off", {}
    faults.append(Applied(on, applied(on, session)))
    bmc.system["PowerState"] = "On"
    assert not on.recovered(session, faults[1].before)
    bmc.readings = healthy
    assert on.recovered(session, faults[1].before)
    session.restore(faults)
    assert bmc.resets == ["ForceOff", "On"]
