"""Restored means seen healthy, with nothing pending, whatever has become of the host's own files."""

import errno
import shutil

import pytest

from faultwright_worker.lab.journal.file import JournalFile

READING = {"expect": {"substrate": {"plain": "reading"}}}
INJECT = {"action": {"inject": "f"}, **READING}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"undo": None},
            "says that it is still there. If it is an event, which a probe goes on seeing, give it a `mark`",
        ),
        ({"undo": None, "probe": "true"}, "give it a `mark`"),
        ({"undo": "true"}, "the probe of 'f' says that it is still there"),
        ({"undo": "echo stuck >&2; false"}, "the undo command of 'f' exited 1. It said: stuck"),
        (
            {"probe": "test -e undone && exit 255; test -e f", "undo": "touch undone"},
            "cannot tell whether it is gone",
        ),
        ({"undo": None, "wears_off": True}, "still there"),
        (
            {"probe": "test -e undone && exit 255; test -e f", "undo": "touch undone", "wears_off": True},
            "cannot tell whether it is gone",
        ),
    ],
)
def test_a_restore_command_that_exits_0_does_not_outweigh_the_probe(rig, changes, cause):
    rig.define({"f": rig.relay("f", **changes)}, restore="true")
    cleanup = rig.walk(INJECT).finish().cleanup
    assert (cleanup.state, cleanup.quarantined) == ("failed", True) and cause in cleanup.detail


@pytest.mark.parametrize(
    "changes",
    [{"undo": None, "mark": "echo 0"}, {"probe": "exit 2"}, {"probe": None}],
    ids=["event", "unsure", "none"],
)
def test_a_probe_that_could_never_see_a_fault_go_is_not_asked_to(rig, changes):
    rig.define({"f": rig.relay("f", **changes)})
    assert rig.walk(INJECT).finish().cleanup.state == "restored"


@pytest.mark.parametrize(
    ("probe", "cause"),
    [
        ("rm undone && exit 255; test -e f", "still there"),
        ("test -e undone && exit 255; test -e f", "cannot tell"),
    ],
    ids=["for a moment", "for good"],
)
def test_an_undo_phase_whose_probe_could_not_tell_does_not_vouch_for_the_rig(rig, probe, cause):
    rig.define({"f": rig.relay("f", probe=probe, undo="touch undone")})
    cleanup = rig.walk(INJECT, {"action": {"undo": "f"}}).finish().cleanup
    assert cleanup.quarantined and cause in cleanup.detail


@pytest.mark.parametrize(("comes_back", "undos"), [(False, 1), (True, 2)])
def test_a_fault_that_came_back_after_its_undo_phase_is_undone_again(rig, comes_back, undos):
    rig.define({"f": rig.relay("f", undo="rm f; echo >> undos")})
    walk = rig.walk(INJECT, {"action": {"undo": "f"}}).until()
    if comes_back:
        (rig.device / "f").touch()
    assert (walk.finish().cleanup.state, rig.has("f")) == ("restored", False)
    assert len((rig.device / "undos").read_text()) == undos


def test_an_undo_and_a_restore_that_fail_at_first_are_tried_again(rig):
    third_time = "echo >> {0}; test $(wc -l < {0}) = 3 || exit 255"
    rig.define(
        {"f": rig.relay("f", undo=f"{third_time.format('undos')}; rm f")},
        restore=third_time.format("restores"),
    )
    assert (rig.walk(INJECT).finish().cleanup.state, rig.has("f")) == ("restored", False)


@pytest.mark.parametrize(("status", "quarantined"), [(255, True), (1, False)])
def test_an_injection_that_was_cut_off_and_never_seen_may_still_land(rig, status, quarantined):
    rig.define({"f": rig.relay("f", inject=f"echo >> tries; exit {status}")}, restore="true")
    walk = rig.walk(INJECT).until()
    assert walk.stop().quarantined == quarantined
    assert len((rig.device / "tries").read_text()) == (1 if quarantined else 3)


@pytest.mark.parametrize(
    "edit",
    [
        lambda rig: rig.define({"f": rig.relay("another")}),
        lambda rig: rig.define({"renamed": rig.relay("f")}),
        lambda rig: rig.define({}),
    ],
    ids=["edited", "renamed", "removed"],
)
@pytest.mark.parametrize("then", [{"action": {"undo": "f"}, **READING}, READING], ids=["undo", "restore"])
def test_a_fault_is_probed_and_undone_by_the_commands_that_injected_it(rig, edit, then):
    rig.define({"f": rig.relay("f")})
    walk = rig.walk(INJECT, then).until("phase-1/capture-1")
    run = walk.restart(edit(rig)).finish()
    assert (run.outcome, run.cleanup.state, rig.has("f")) == ("passed", "restored", False), run.reason


def test_an_injection_in_doubt_is_probed_by_its_own_commands(rig):
    rig.define(
        {"f": rig.relay("f", inject="echo >> f; exit 255", probe="test -e mended || exit 2; test -e f")}
    )
    walk = rig.walk(INJECT).until()
    (rig.device / "mended").touch()
    run = walk.restart(rig.define({"f": rig.relay("another")})).finish()
    assert (run.outcome, run.injections[0].how, rig.has("another")) == ("passed", "probe", False)


@pytest.mark.parametrize("edit", [{"name": "b"}, {"device": "elsewhere"}], ids=["renamed", "moved"])
def test_a_rig_that_leaves_the_inventory_is_restored_as_it_was_opened(rig, edit):
    rig.define({"f": rig.relay("f")}, restore="touch restored")
    walk = rig.walk(INJECT, READING).until("phase-1/capture-1")
    run = walk.restart(rig.define({}, restore="touch wrong", **edit)).finish()
    assert (run.outcome, run.cleanup.state) == ("incomplete", "restored"), run.cleanup
    assert [rig.has(name) for name in ("f", "restored", "wrong")] == [False, True, False]
    assert [each.owner().state for each in rig.host.equipment([str(rig.device)])] == ["closed"]


def test_a_secret_stays_hidden_after_the_inventory_has_dropped_its_key(rig, monkeypatch):
    monkeypatch.setenv("PDU", "hunter2")
    rig.define({"f": rig.relay("f", undo="echo denied $PDU; false")}, pdu_password_env="PDU")
    walk = rig.walk(INJECT, READING).until("phase-1/capture-1")
    assert "denied [redacted]" in walk.restart(rig.define({})).finish().cleanup.detail
    assert b"hunter2" not in walk.journal.read_bytes()


def fill_the_disk(rig, walk, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(JournalFile, "append", full)
    monkeypatch.setattr("pathlib.Path.write_text", full)


def lose_the_evidence(rig, walk, monkeypatch):
    shutil.rmtree(rig.folder.parent / "evidence")
    walk.restart()


@pytest.mark.parametrize(
    ("trouble", "state"),
    [
        (fill_the_disk, "restored"),
        (lose_the_evidence, "restored"),
        (lambda rig, walk, monkeypatch: shutil.rmtree(rig.folder), "restored"),
        (lambda rig, walk, monkeypatch: shutil.rmtree(rig.host.lock_dir), "restored"),
        (lambda rig, walk, monkeypatch: shutil.rmtree(rig.host.folder), "failed"),
    ],
    ids=["full disk", "evidence", "inventory's folder", "lock folder", "state folder"],
)
def test_trouble_with_the_hosts_own_files_does_not_stop_the_restore(rig, monkeypatch, trouble, state):
    rig.define({"f": rig.relay("f")}, restore="touch restored")
    walk = rig.walk(INJECT).until("phase-1/capture-1")
    trouble(rig, walk, monkeypatch)
    cleanup = walk.stop()
    assert (cleanup.state, rig.has("f"), rig.has("restored")) == (state, False, True), cleanup


def test_a_rig_that_fails_its_health_check_is_closed_to_other_state_folders_at_once(rig):
    rig.define({}, health="false")
    assert rig.walk(READING).finish().outcome == "incomplete"
    assert [each.owner().state for each in rig.host.equipment([str(rig.device)])] == ["quarantined"]


def test_a_secrets_variable_that_is_not_set_gets_a_warning(rig, caplog):
    rig.define({"f": rig.relay("f")}, pdu_password_env="PDU_PASWORD")
    assert rig.walk(INJECT).finish().outcome == "passed"
    assert "names the variable PDU_PASWORD, which is not set" in caplog.text
