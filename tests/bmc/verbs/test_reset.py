"""The reset verbs against BMCs on loopback. The lab host and the BMC share one simulated clock."""

import errno
from contextlib import ExitStack

import pytest
from pydantic import ValidationError

from faultwright.vertical import Applied, FaultFailed, Refusal
from faultwright_bmc.redfish.remote import moment
from faultwright_bmc.redfish.remote.errors import Unanswered
from faultwright_bmc.redfish.remote.http import busy
from faultwright_bmc.tiers.testbed import TESTBED
from faultwright_bmc.verbs.resets import attempt, power
from faultwright_bmc.verbs.resets.verbs import ManagerReset, SystemReset
from support.bmc import HANG_UP, ROOT, SYSTEM, Bmc, collection, opener
from support.clocks import SimulatedClock
from support.openbmc import OpenBmc, Timings

EARLIER, LATER = "2025-03-01T10:00:00Z", "2025-03-01T11:00:00+00:00"
TASK = f"{ROOT}/TaskService/Tasks/1"
SLOW = Timings(os_shutdown=35, powering_off=5, off=5, powering_on=5, bmc_lingers=5, bmc_away=20)
TRACELESS = Timings(os_shutdown=0, powering_off=0, off=0, powering_on=0)
WARM, CYCLE, OFF = (SystemReset(type=kind) for kind in ("ForceRestart", "PowerCycle", "ForceOff"))


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    simulated = SimulatedClock()
    for module in (moment, attempt, busy, power):
        monkeypatch.setattr(module, "time", simulated)
    return simulated


@pytest.fixture
def testbed(tmp_path):
    with opener(TESTBED, tmp_path) as open_session:
        yield open_session


@pytest.fixture
def bmc():
    with Bmc() as serving:
        yield serving


@pytest.fixture
def session(bmc, testbed):
    return testbed(bmc.access())


@pytest.fixture
def openbmc(clock, testbed):
    """Gives a BMC and a session with it."""
    with ExitStack() as stack:

        def start(timings=SLOW, **setup):
            bmc = stack.enter_context(OpenBmc(timings, clock=clock.monotonic))
            return bmc, testbed(bmc.access() | setup)

        yield start


@pytest.fixture
def restart(testbed):
    """Gives the session of the worker that follows a crash."""
    return lambda session: testbed(session.setup, dict(session.context.notes))


def applied(reset, session):
    before = reset.remember(session)
    reset.apply(session, before)
    return before


def unanswered(reset, session, bmc, *, carried_out):
    """The BMC hangs up on the request, after or before it has acted."""
    if carried_out:
        bmc.on_reset = lambda _: HANG_UP
    else:
        bmc.on_request = lambda method, _: HANG_UP if method == "POST" else None
    before = reset.remember(session)
    with pytest.raises(Unanswered):
        reset.apply(session, before)
    bmc.on_reset = bmc.on_request = lambda *_: None
    return before


def probed(reset, session, before, clock):
    """The last answer of `landed`, when it is asked until `settle` has passed."""
    deadline = clock.elapsed + reset.settle(session)
    while not (answer := reset.landed(session, before)) and clock.elapsed < deadline:
        clock.sleep(5)
    return answer


def seconds_until_back(reset, session, before, clock, limit=200):
    began = clock.elapsed
    while not reset.recovered(session, before):
        if clock.elapsed - began >= limit:
            return None
        clock.sleep(5)
    return clock.elapsed - began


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
    ("reset", "back_after"),
    [(WARM, 15), (SystemReset(type="GracefulRestart"), 50), (CYCLE, 50), (OFF, 5), (ManagerReset(), 25)],
)
def test_a_reset_is_seen_to_land_and_is_over_only_when_all_is_back(openbmc, clock, reset, back_after):
    bmc, session = openbmc()
    reset = reset.model_copy(update={"starts_within": 60}) if reset is CYCLE else reset
    before = applied(reset, session)
    assert not reset.recovered(session, before), "it only looks ready"
    assert probed(reset, session, before, clock) is True
    seconds_until_back(reset, session, before, clock)
    assert back_after <= clock.elapsed <= back_after + 5
    assert reset.interruption_seen(session, before) and len(bmc.log) == 1


@pytest.mark.parametrize(
    ("reset", "answer"), [(WARM, None), (CYCLE, True), (OFF, True), (ManagerReset(), True)]
)
def test_a_reset_that_nobody_watched_has_landed_only_if_it_left_proof(openbmc, clock, restart, reset, answer):
    bmc, session = openbmc()
    before = unanswered(reset, session, bmc, carried_out=True)
    clock.sleep(100)
    assert probed(reset, restart(session), before, clock) is answer


@pytest.mark.parametrize("reset", [WARM, CYCLE, OFF, ManagerReset()])
def test_a_reset_that_was_lost_is_in_doubt_and_soon_counts_as_over(openbmc, clock, reset):
    bmc, session = openbmc()
    before = unanswered(reset, session, bmc, carried_out=False)
    assert probed(reset, session, before, clock) is None
    assert seconds_until_back(reset, session, before, clock) == (90 if reset is OFF else 0)
    assert not reset.interruption_seen(session, before)
    session.restore([Applied(reset, before)])
    assert bmc.log == []


@pytest.mark.parametrize(
    ("earlier", "reset", "answer"),
    [
        ([ManagerReset()], ManagerReset(), False),
        ([CYCLE], CYCLE, False),
        ([ManagerReset()], ManagerReset(type="ForceRestart"), None),
        ([CYCLE], WARM, None),
        ([WARM], WARM, None),
        ([OFF, WARM], WARM, None),
    ],
)
def test_not_landed_needs_an_earlier_reset_of_the_same_kind_that_moved_the_reset_time(
    openbmc, clock, restart, earlier, reset, answer
):
    bmc, session = openbmc(Timings(1, 5, 5, 5, 1, 10))
    for each in earlier:
        assert seconds_until_back(each, session, applied(each, session), clock)
        clock.sleep(10)
    before = unanswered(reset, session, bmc, carried_out=False)
    session = restart(session)
    assert reset.landed(session, before) is None, "it may still begin"
    assert probed(reset, session, before, clock) is answer


@pytest.mark.parametrize(
    ("kind", "answer"), [("PowerCycle", False), ("GracefulRestart", None), ("ForceRestart", None)]
)
def test_a_rig_may_declare_which_resets_move_the_reset_time(openbmc, clock, kind, answer):
    bmc, session = openbmc(reset_time_moves={"Systems/system": ["PowerCycle", "GracefulRestart"]})
    reset = SystemReset(type=kind, starts_within=5)
    assert probed(reset, session, unanswered(reset, session, bmc, carried_out=False), clock) is answer


@pytest.mark.parametrize(
    ("moves", "context", "problem"),
    [
        ({"system": ["PowerCycle"]}, {}, "like 'Systems/system'"),
        ({"Systems/1": ["Reboot"]}, {}, "ForceRestart"),
        ({"Systems/1": ["PowerCycle"]}, {"untrusted": True}, "local run only"),
    ],
)
def test_the_declaration_is_checked(moves, context, problem):
    with pytest.raises(ValidationError, match=problem):
        TESTBED.setup.model_validate({"reset_time_moves": moves}, context=context)


def test_a_reset_that_follows_another_at_once_is_told_from_it(openbmc, clock):
    bmc, session = openbmc(TRACELESS)
    for _ in range(3):
        before = applied(CYCLE, session)
        assert CYCLE.landed(session, before) and CYCLE.recovered(session, before)
        clock.sleep(1)
    assert len(bmc.log) == 3


def test_nothing_is_judged_by_elapsed_time_after_the_host_has_rebooted(openbmc, clock, restart, monkeypatch):
    bmc, session = openbmc(reset_time_moves={"Managers/bmc": ["GracefulRestart"]})
    reset = ManagerReset()
    before = unanswered(reset, session, bmc, carried_out=False)
    clock.sleep(100)
    monkeypatch.setattr(moment, "_epoch", lambda: "another boot")
    session = restart(session)
    assert seconds_until_back(reset, session, before, clock) == 30
    assert reset.landed(session, before) is None


@pytest.mark.parametrize("step", [-3600, 86_400, 5])
def test_a_corrected_clock_is_no_restart(openbmc, clock, step):
    bmc, session = openbmc(Timings(bmc_lingers=20, bmc_away=20))
    reset = ManagerReset()
    before = applied(reset, session)
    bmc.correct_clock(step)
    lost = iter([HANG_UP] * 2)
    bmc.on_request = lambda *_: next(lost, None)
    clock.sleep(5)
    assert reset.landed(session, before) is None
    assert seconds_until_back(reset, session, before, clock) >= 34


@pytest.mark.parametrize("shown", [{}, {"LastResetTime": EARLIER}, {"Oem": {"Acme": {"Uptime": 900}}}])
def test_a_bmc_that_some_worker_saw_go_away_is_back_with_its_sensors(bmc, session, restart, shown):
    reset, healthy = ManagerReset(), bmc.readings
    bmc.manager |= shown
    before = applied(reset, session)
    bmc.down = True
    assert reset.landed(session, before) is True
    assert not reset.recovered(session, before)
    bmc.down, bmc.readings, session = False, {**healthy, "FAN0": None}, restart(session)
    assert not reset.recovered(session, before)
    bmc.readings = healthy
    assert reset.recovered(session, before) and reset.interruption_seen(session, before)


def test_a_moved_reset_time_is_proof_together_with_a_failed_request(bmc, session):
    reset = ManagerReset()
    bmc.manager["LastResetTime"] = EARLIER
    before = applied(reset, session)
    bmc.manager["LastResetTime"] = LATER
    assert reset.landed(session, before) is None and not reset.recovered(session, before)
    lost = iter([HANG_UP] * 2)
    bmc.on_request = lambda *_: next(lost, None)
    assert reset.landed(session, before) and reset.recovered(session, before)


def test_silence_proves_no_reset_that_the_bmc_is_not_known_to_have_accepted(bmc, session):
    before = unanswered(ManagerReset(), session, bmc, carried_out=False)
    bmc.down = True
    assert ManagerReset().landed(session, before) is None


def test_a_silent_bmc_is_no_sign_of_its_hosts_restart(bmc, session):
    before = applied(WARM, session)
    bmc.down = True
    assert WARM.landed(session, before) is None
    bmc.down = False
    assert not WARM.recovered(session, before)


@pytest.mark.parametrize("sign", ["sensor", "boot progress"])
def test_a_warm_reset_may_show_in_other_ways_than_its_power(bmc, session, sign):
    bmc.system["BootProgress"], healthy = {"LastState": "OSRunning"}, bmc.readings
    before = applied(WARM, session)
    assert WARM.landed(session, before) is None
    if sign == "sensor":
        bmc.readings = {**healthy, "FAN0": None}
    else:
        bmc.system["BootProgress"] = {"LastState": "MemoryInitializationStarted"}
    assert WARM.landed(session, before) is True
    bmc.readings = healthy
    assert WARM.recovered(session, before)


def test_a_warm_reset_that_leaves_no_trace_is_over_in_time_but_was_not_seen(openbmc, clock):
    _, session = openbmc(TRACELESS)
    before = applied(WARM, session)
    assert probed(WARM, session, before, clock) is None
    assert WARM.recovered(session, before) and not WARM.interruption_seen(session, before)


def test_a_bmc_that_accepts_its_reset_and_answers_throughout_has_failed(bmc, session, clock):
    reset, bmc.manager["LastResetTime"] = ManagerReset(), EARLIER
    before = applied(reset, session)
    with pytest.raises(FaultFailed, match="had not begun after 30s"):
        probed(reset, session, before, clock)


def test_the_same_proves_nothing_either_way_if_nobody_was_looking(bmc, session, clock, restart):
    reset, bmc.manager["LastResetTime"] = ManagerReset(), EARLIER
    before, session = applied(reset, session), restart(session)
    assert probed(reset, session, before, clock) is None
    assert reset.recovered(session, before)
    with pytest.raises(Refusal, match="nothing shows that it restarted"):
        reset.interruption_seen(session, before)


def test_a_reset_that_was_accepted_is_never_called_not_landed(bmc, testbed, clock, restart):
    bmc.system["LastResetTime"] = EARLIER
    bmc.system["Links"] = {"ManagedBy": [{"@odata.id": "/clock"}]}
    bmc.on_request = lambda *_: bmc.replies.update({"/clock": {"DateTime": clock.now().isoformat()}})
    session = testbed(bmc.access() | {"reset_time_moves": {SYSTEM: ["ForceRestart"]}})
    before = applied(WARM, session)
    with pytest.raises(FaultFailed, match="raise `starts_within`"):
        probed(WARM, restart(session), before, clock)


def test_a_refusal_stays_final_after_a_crash(bmc, session, restart):
    bmc.on_reset = lambda _: (409, {"error": {"message": "Not now"}}, {})
    before = WARM.remember(session)
    with pytest.raises(Refusal, match="Not now"):
        WARM.apply(session, before)
    with pytest.raises(FaultFailed, match="Not now"):
        WARM.landed(restart(session), before)


def with_task(reset, session, bmc):
    bmc.on_reset, bmc.replies[TASK] = lambda _: (202, b"", {"Location": TASK}), {"TaskState": "Running"}
    return applied(reset, session)


@pytest.mark.parametrize("question", ["landed", "recovered"])
@pytest.mark.parametrize("reset", [WARM, OFF, ManagerReset()])
def test_a_task_is_followed_across_a_crash_until_it_fails(bmc, session, clock, restart, reset, question):
    before = with_task(reset, session, bmc)
    clock.sleep(500)
    assert not getattr(reset, question)(session, before)
    bmc.replies[TASK] = {"TaskState": "Exception", "Messages": [{"Message": "No standby power"}]}
    session = restart(session)
    with pytest.raises(FaultFailed, match="No standby power"):
        getattr(reset, question)(session, before)
    session.restore([Applied(reset, before)])
    assert len(bmc.resets) == 1


@pytest.mark.parametrize(
    ("reply", "over"), [((503, b"", {}), False), (HANG_UP, False), ((404, b"", {}), True)]
)
def test_a_task_that_cannot_be_read_just_now_is_not_over(bmc, session, clock, reply, over):
    before = with_task(WARM, session, bmc)
    clock.sleep(500)
    bmc.replies[TASK] = reply
    assert WARM.recovered(session, before) is over


def test_a_reset_that_was_seen_does_not_wait_for_a_task_that_cannot_be_read(bmc, session):
    before = with_task(OFF, session, bmc)
    bmc.system["PowerState"], bmc.replies[TASK] = "Off", (503, b"", {})
    assert OFF.recovered(session, before)


def test_starts_within_counts_from_the_end_of_a_request_that_hung(openbmc, clock):
    bmc, session = openbmc(reset_time_moves={"Systems/system": ["ForceOff"]})
    before = OFF.remember(session)
    bmc.on_request = lambda method, _: (clock.sleep(60), HANG_UP)[1] if method == "POST" else None
    with pytest.raises(Unanswered):
        OFF.apply(session, before)
    assert OFF.landed(session, before) is None and not OFF.recovered(session, before)
    assert probed(OFF, session, before, clock) is False


def test_a_completed_task_has_landed_but_does_not_time_the_restart(bmc, session, clock):
    before = with_task(WARM, session, bmc)
    bmc.replies[TASK] = {"TaskState": "Completed"}
    assert not WARM.recovered(session, before)
    assert probed(WARM, session, before, clock) is True
    assert WARM.recovered(session, before) and not WARM.interruption_seen(session, before)


def test_a_task_that_the_bmcs_own_restart_cut_short_has_not_failed(bmc, session):
    before = with_task(ManagerReset(), session, bmc)
    bmc.down = True
    assert not ManagerReset().recovered(session, before)
    bmc.down, bmc.replies[TASK] = False, {"TaskState": "Exception"}
    assert ManagerReset().recovered(session, before)


def test_a_restart_that_fails_half_way_is_switched_back_on(bmc, session):
    before = with_task(WARM, session, bmc)
    bmc.system["PowerState"], bmc.replies[TASK] = "Off", {"TaskState": "Exception"}
    bmc.on_reset = lambda _: bmc.system.update(PowerState="On")
    session.restore([Applied(WARM, before)])
    assert bmc.resets == ["ForceRestart", "On"]


@pytest.mark.parametrize("answered", [True, False])
def test_a_shutdown_that_is_under_way_is_not_restored_until_it_is_over(openbmc, clock, restart, answered):
    bmc, session = openbmc(Timings(os_shutdown=400))
    reset = SystemReset(type="GracefulShutdown")
    before = applied(reset, session) if answered else unanswered(reset, session, bmc, carried_out=True)
    clock.sleep(390)
    assert reset.landed(session, before) is None and not reset.recovered(session, before)
    with pytest.raises(Refusal, match="may still take effect"):
        session.restore([Applied(reset, before)])
    assert seconds_until_back(reset, session, before, clock) == 15
    for each in (session, restart(session)):
        each.restore([Applied(reset, before)])
        assert reset.recovered(each, before), "nothing is left to wait for"
    assert (bmc.resets, bmc.power, bmc.at_rest()) == (["GracefulShutdown", "On"], "On", True)


def test_a_forced_switch_that_never_comes_fails_in_the_end(bmc, session, clock):
    before = applied(OFF, session)
    clock.sleep(100)
    with pytest.raises(Refusal, match="may still take effect"):
        session.restore([Applied(OFF, before)])
    with pytest.raises(FaultFailed, match="had not begun after 120s"):
        seconds_until_back(OFF, session, before, clock)
    session.restore([Applied(OFF, before)])
    assert bmc.resets == ["ForceOff"]


def test_a_refusal_to_switch_back_fails_the_restore(bmc, session):
    before = applied(OFF, session)
    bmc.system["PowerState"], bmc.on_reset = "Off", lambda _: (409, {"error": {"message": "No PSU"}}, {})
    with pytest.raises(Refusal, match=r"is not On again.*No PSU"):
        session.restore([Applied(OFF, before)])


def test_a_full_disk_does_not_stop_the_restore(openbmc, clock, testbed):
    class Full(dict):
        def __setitem__(self, *_):
            raise OSError(errno.ENOSPC, "No space left on device")

    bmc, session = openbmc()
    before = applied(OFF, session)
    session = testbed(session.setup, Full(session.context.notes))
    assert seconds_until_back(OFF, session, before, clock) == 5
    session.restore([Applied(OFF, before)])
    assert bmc.power == "On"


def test_power_on_waits_for_the_sensors_that_power_off_took(bmc, session):
    on, healthy = SystemReset(type="On"), bmc.readings
    faults = [Applied(OFF, applied(OFF, session))]
    bmc.system["PowerState"], bmc.readings = "Off", {}
    faults.append(Applied(on, applied(on, session)))
    bmc.system["PowerState"] = "On"
    assert not on.recovered(session, faults[1].before)
    bmc.readings = healthy
    assert on.recovered(session, faults[1].before)
    session.restore(faults)
    assert bmc.resets == ["ForceOff", "On"]


def lose_the_fan(bmc, session):
    """Gives the readings that the BMC had."""
    healthy, before = bmc.readings, applied(WARM, session)
    bmc.readings = {**healthy, "FAN0": None}
    assert not WARM.recovered(session, before)
    blip = iter([(503, b"", {})])
    bmc.on_request = lambda *_: next(blip, None)
    assert WARM.lost_entities(session, before) == ["FAN0"]
    return healthy


def test_a_sensor_that_was_lost_earlier_is_waited_for_but_is_no_sign_of_the_next_reset(bmc, session):
    healthy = lose_the_fan(bmc, session)
    before = applied(WARM, session)
    assert WARM.landed(session, before) is None
    bmc.readings = healthy
    assert not WARM.recovered(session, before), "the restart is still to come"


def test_a_lost_sensor_that_has_returned_is_not_missed_while_the_host_is_off(bmc, session):
    bmc.readings = lose_the_fan(bmc, session)
    applied(OFF, session)
    bmc.system["PowerState"], bmc.readings = "Off", {"INLET": 20.0}
    reset = ManagerReset()
    before, bmc.down = applied(reset, session), True
    assert not reset.recovered(session, before)
    bmc.down = False
    assert reset.recovered(session, before)


def test_a_limit_on_the_rate_of_requests_is_no_restart(bmc, session, clock):
    reset, bmc.manager["LastResetTime"] = ManagerReset(), EARLIER
    before = applied(reset, session)
    bmc.on_request = lambda *_: (429, b"", {}) if clock.elapsed < 3 else None
    assert reset.landed(session, before) is None and not reset.recovered(session, before)


@pytest.mark.parametrize(("seen_down", "wait"), [(True, 0), (False, 30)])
def test_a_reset_in_a_journal_of_the_first_release_is_taken_up(bmc, testbed, clock, seen_down, wait):
    bmc.system["LastResetTime"] = EARLIER
    times = {"at": 1_790_000_000.0, "reset_time": 1_740_823_200.0, "uptime": None}
    before = {
        **times,
        "path": SYSTEM,
        "action": "/reset",
        "type": "ForceRestart",
        "power": "On",
        "reading": [],
    }
    notes = {"reset can be probed": True, "seen down": seen_down, "power put back": False}
    session = testbed(bmc.access(), notes)
    assert seconds_until_back(WARM, session, before, clock) == wait
    assert WARM.landed(session, before) is None
