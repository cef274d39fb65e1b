import math
from pathlib import Path

import pytest

from chaos import disturbances, plans
from chaos.plans import Strike, Trial
from chaos.rigs import whole_world
from chaos.trials import Checker
from support.lab import fault
from support.processes import wait_for

pytestmark = pytest.mark.xdist_group("chaos")
UNTIL_ASKED = math.inf
"""Remote equipment then acts only once the run has asked its question."""


@pytest.fixture(scope="module")
def world(tmp_path_factory, needs_server):
    with whole_world(tmp_path_factory.mktemp("chaos")) as world:
        yield world


@pytest.fixture(scope="module")
def check(world):
    checker = Checker()

    def check(scenario, *strikes, **options):
        result = checker.check(world, Trial(scenario, strikes, **options))
        assert set(result.struck) == set(strikes), "a boundary was never reached"
        assert not result.violations, result
        return result

    return check


GROUPS = {
    "opening": plans.OPENING,
    "injecting": ("after-intent", "in-inject", "end-of-inject", "after-failed", *plans.ENDED),
    "recording": ("after-applied", "torn-done", *plans.AROUND, *plans.RECOVERING),
    "observing": ("torn-applied", "after-undo-applied", *plans.OBSERVING),
    "undoing": ("after-undo-intent", "in-undo", "end-of-undo", "after-undo-done"),
    "restoring": plans.RESTORING,
}
"""A kill at one boundary can lead a run past another, so those are in different groups."""


def test_the_groups_hold_every_boundary():
    assert sorted(sum(GROUPS.values(), ())) == sorted(plans.INJECTING + plans.ENDED + plans.ELSEWHERE)


@pytest.mark.parametrize("group", GROUPS)
def test_killing_the_worker_at_each_boundary_changes_nothing(check, group):
    strikes = [Strike(point) for point in GROUPS[group]]
    assert check("plain", *strikes).figures["same verdict"]


@pytest.mark.parametrize(
    ("scenario", "ending"),
    [
        ("blind", "same verdict"),
        ("late", "same verdict"),
        ("fleeting", "incomplete after a fault wore off unseen"),
    ],
)
def test_each_kind_of_fault_is_injected_once(check, scenario, ending):
    result = check(scenario, Strike("after-intent"), Strike("end-of-inject"), rig="bare")
    assert result.figures[ending] and result.figures["kills between intent and done"] == 2


@pytest.mark.parametrize(
    "strikes",
    [
        [
            Strike(point, disturbances.child)
            for point in ("in-inject", "end-of-inject", "in-judge", "in-restore")
        ],
        [Strike("end-of-inject", disturbances.worker_and_child)],
        [Strike("after-intent", disturbances.pause)],
        [Strike("end-of-inject", disturbances.temporal)],
        [Strike("end-of-inject", disturbances.service)],
    ],
    ids=lambda strikes: strikes[0].disturbance.__name__,
)
def test_other_deaths_change_nothing(check, strikes):
    assert check("plain", *strikes).figures["same verdict"]


def test_a_command_that_closes_its_descriptors_is_waited_for_or_ended(check):
    outlives, is_killed = (
        Strike("in-inject", disturbances.worker_and_supervisor),
        Strike("in-undo", disturbances.child),
    )
    assert check("plain", outlives, is_killed, rig="closing").figures["same verdict"]


def test_a_cut_ssh_is_asked_about_and_not_run_again(check):
    result = check("plain", Strike("in-inject", disturbances.cut), rig="ssh", linger=UNTIL_ASKED)
    assert result.figures["same verdict"] and result.figures["decisions"] == 1


@pytest.mark.parametrize("seen", [True, False], ids=["seen", "unseen"])
def test_a_cut_ssh_with_nobody_to_ask_is_restored_only_if_its_fault_was_seen(world, seen):
    lab, device = world.lab, world.lab.devices["ssh"]
    run, far_end = world.caught_at("in-inject", fault("plain"), rig="ssh", on_unanswered="incomplete")
    lab.arm("after-restoring")
    lab.sshd.cut(far_end.pid)
    restore = lab.caught(besides=[far_end])
    if seen:
        far_end.release()
        wait_for(lab.is_idle, "the far end to act")
    restore.release()
    ended = world.service.finished(run)
    far_end.release()
    wait_for(lab.is_idle, "the far end to act")
    faults, state = device.faults(), world.rig("ssh")["state"]
    world.tidy()
    assert (ended["outcome"], device.count("inject", run)) == ("incomplete", 1)
    if seen:
        assert (ended["cleanup"]["state"], faults) == ("restored", set()) and state != "quarantined"
    else:
        assert (state, faults) == ("quarantined", {"plain"}) and "may still land" in ended["cleanup"][
            "detail"
        ]


def test_a_reset_that_the_bmc_holds_is_not_sent_again(check):
    """The warm restart leaves the reset time alone. The manager then restarts while no worker looks."""
    result = check("warm", Strike("holding-request"), Strike("after-applied"), rig="sled", linger=UNTIL_ASKED)
    assert result.figures["same verdict"] and result.figures["decisions"] == 1
    assert result.injected == {"system_reset ForceRestart": 1, "manager_reset GracefulRestart": 1}


def test_a_fault_that_a_reboot_took_is_not_injected_again(check):
    result = check("plain", Strike("end-of-inject", disturbances.reboot))
    assert result.injected == {"plain": 1}
    assert result.document["outcome"] == "incomplete" and "vanished" in result.document["reason"]


def test_a_lost_journal_ends_the_run_and_quarantines_the_rig(check):
    result = check("plain", Strike("end-of-inject", disturbances.lost_journal), rig="bare")
    assert result.injected == {"plain": 1}
    assert result.document["outcome"] == "incomplete" and result.document["cleanup"]["quarantined"]


@pytest.mark.needs_server
def test_without_the_journal_the_checker_finds_doubles(tmp_path):
    with whole_world(tmp_path, plugins=[Path(__file__).with_name("amnesia.py")]) as world:
        result = Checker().check(world, Trial("plain", (Strike("end-of-inject"),)))
    assert result.injected["plain"] == 2 and "doubled" in result.violations
