"""The referee's silence counts only if every standing fault was there for the captures that it judged."""

import pytest

from faultwright.protocol.step_outcome import Incomplete
from support.lab import FILES, scenario
from support.walker import Walk

CLEAN = {"expect": {"referee": {"exit": 0}}}
FLAGGED = {"expect": {"referee": {"exit": 1, "findings": {"names": ["plain"]}}}}
ONLY = {"expect": {"referee": {"exit": 1, "findings": {"names": ["plain"], "not_names": ["late"]}}}}
QUIET, PLAIN, UNDO = (
    {"action": each} for each in ({"inject": "quiet"}, {"inject": "plain"}, {"undo": "plain"})
)


def outcome(run):
    untrusted = run.outcome == "incomplete" and "untrusted" in run.reason and "`inject quiet" in run.reason
    return "untrusted" if untrusted else run.outcome


@pytest.mark.parametrize(
    ("later", "if_it_heals"),
    [
        ([CLEAN], "untrusted"),
        ([PLAIN, UNDO | CLEAN], "untrusted"),
        ([PLAIN | ONLY], "untrusted"),
        ([{"action": {"inject": "event"}} | CLEAN], "untrusted"),
        ([PLAIN | FLAGGED], "passed"),
    ],
    ids=["no action", "an undo", "another fault", "an event", "a verdict that rests on no silence"],
)
@pytest.mark.parametrize("heals", [False, True], ids=["stays", "heals"])
def test_an_earlier_fault_must_still_be_there(rig, later, if_it_heals, heals):
    event = rig.relay("event", undo=None, mark="echo 0")
    rig.define({"quiet": rig.relay("quiet"), "plain": rig.visible("plain"), "event": event})
    walk = rig.walk(QUIET, *later).until("phase-1/judge")
    if heals:
        (rig.device / "quiet").unlink()
    assert outcome(walk.finish()) == (if_it_heals if heals else "passed")


def test_a_fault_that_was_away_for_one_capture_is_noticed_though_it_came_back(rig):
    rig.define({"quiet": rig.relay("quiet")})
    walk = rig.walk(QUIET | CLEAN | {"captures": 3}).until("phase-1/capture-2")
    (rig.device / "quiet").unlink()
    walk.until("phase-1/capture-3")
    (rig.device / "quiet").touch()
    assert outcome(walk.finish()) == "untrusted"


@pytest.mark.parametrize(("lapse", "expected"), [("rm unsure && exit 2", "passed"), ("exit 2", "untrusted")])
def test_a_probe_that_can_no_longer_tell_confirms_nothing(rig, lapse, expected):
    rig.define(
        {
            "quiet": rig.relay(
                "quiet", probe=f"test -e unsure && {lapse}; test -e quiet", undo="rm -f quiet unsure"
            )
        }
    )
    walk = rig.walk(QUIET | CLEAN).until("phase-1/capture-1")
    (rig.device / "unsure").touch()
    assert outcome(walk.finish()) == expected


@pytest.mark.parametrize(
    ("mark", "expect", "trouble", "expected"),
    [
        (None, CLEAN, None, "passed"),
        (None, CLEAN, "restart", "untrusted"),
        (None, CLEAN, "delay", "untrusted"),
        (None, FLAGGED, None, "untrusted"),
        ("echo 0", CLEAN, "restart", "passed"),
        ("echo 0", FLAGGED, None, "failed"),
        ("echo 0", FLAGGED, "restart", "untrusted"),
    ],
)
def test_a_fault_that_wore_off_before_the_capture(rig, mark, expect, trouble, expected):
    rig.define({"quiet": rig.relay("quiet", undo=None, wears_off=True, mark=mark)})
    walk = rig.walk(QUIET | expect).until("phase-1/capture-1")
    (rig.device / "quiet").unlink()
    rig.host.clock.sleep(60 if trouble == "delay" else 0)
    assert outcome((walk.restart() if trouble == "restart" else walk).finish()) == expected


@pytest.mark.parametrize(("gone_before", "expected"), [("capture-1", "passed"), ("judge", "untrusted")])
def test_a_restart_in_a_later_phase_matters_only_if_the_fault_had_not_worn_off(rig, gone_before, expected):
    rig.define({"quiet": rig.relay("quiet", undo=None, wears_off=True)})
    walk = rig.walk(QUIET, CLEAN).until(f"phase-1/{gone_before}")
    (rig.device / "quiet").unlink()
    assert outcome(walk.until("phase-2/capture-1").restart().finish()) == expected


def test_a_decision_that_a_fault_landed_does_not_vouch_for_the_referees_silence(rig):
    rig.define({"quiet": rig.relay("quiet", inject="exit 1", probe=None)})
    assert outcome(rig.walk(QUIET | CLEAN).until().answer("landed").finish()) == "untrusted"


@pytest.mark.parametrize(
    ("affects", "later", "expected"),
    [
        (["plain"], {}, "passed"),
        (["plain", "late"], {}, "untrusted"),
        (["plain"], {"undo": None, "mark": "echo 0"}, "untrusted"),
    ],
    ids=["replaced", "replaced on one entity of two", "followed by an event"],
)
def test_only_faults_that_stay_on_all_of_its_entities_replace_an_earlier_one(rig, affects, later, expected):
    rig.define({"quiet": rig.relay("quiet"), "other": rig.relay("other", **later)})
    first = {"action": {"inject": {"fault": "quiet", "affects": affects}}}
    second = {"action": {"inject": {"fault": "other", "affects": ["plain"]}}}
    walk = rig.walk(first, second | CLEAN).until("phase-1/judge")
    (rig.device / "quiet").unlink()
    assert outcome(walk.finish()) == expected


def test_a_name_is_not_ruled_out_while_the_probe_of_an_earlier_fault_cannot_tell(rig):
    quiet = rig.relay("quiet", probe="test -e unsure && exit 255; test -e quiet", undo="rm -f quiet unsure")
    rig.define({"quiet": quiet, "plain": rig.visible("plain")})
    walk = rig.walk(QUIET, PLAIN | ONLY).until("phase-1/judge")
    (rig.device / "unsure").touch()
    assert outcome(walk.finish()) == "untrusted"


def test_a_rejudge_doubts_a_fault_that_was_gone_in_a_phase_which_was_never_judged(rig):
    rig.define({"quiet": rig.relay("quiet"), "plain": rig.visible("plain")})
    phases = (QUIET, PLAIN, UNDO | CLEAN)
    walk = rig.walk(*phases).until("phase-1/judge")
    (rig.device / "quiet").unlink()
    walk.until("phase-3/judge").last = Incomplete("cancelled", None)
    walk.finish()
    assert outcome(Walk.of(rig.host, scenario(*phases), FILES, rejudges=walk).finish()) == "untrusted"
