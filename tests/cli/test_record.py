"""`faultwright record`: its exit codes, and what it leaves in the user's folder."""

import signal
import threading

import pytest

from faultwright.errors import FaultwrightError, Refusal
from faultwright.vertical import Recording, Target
from faultwright_bmc.redfish.recorded_tree import read_mockup
from faultwright_cli.actions.record import record_into
from support.bmc import PASSWORD, SENSORS, USERNAME, Bmc

LOGIN = ("--username", USERNAME, "--password-env", "SLED_PASSWORD")
ENV = {"SLED_PASSWORD": PASSWORD}
TARGET = Target("http://sled.invalid")


def test_a_recording_is_a_mockup_only_if_nothing_failed(faultwright, tmp_path):
    whole, lacking = tmp_path / "new/sled", tmp_path / "lacking"
    with Bmc("login") as bmc:
        done = faultwright("record", "--target", bmc.url, "--out", whole, *LOGIN, env=ENV)
        bmc.replies[f"{SENSORS}/FAN0"] = (200, b"<html>", {})
        failed = faultwright("record", "--target", bmc.url, "--out", lacking, *LOGIN, env=ENV)
    assert (done.returncode, failed.returncode, bmc.logins) == (0, 2, {})
    assert f"--mockup {whole}" in done.out and "links to follow" in done.err
    assert sorted(each.name for each in whole.iterdir()) == ["recording.json", "redfish"]
    assert read_mockup(whole).documents.keys() == bmc.documents().keys()
    assert f"{SENSORS}/FAN0: HTTP 200" in failed.out and f"--mockup {lacking}/incomplete" in failed.err
    with pytest.raises(Refusal, match="lacking/incomplete"):
        read_mockup(lacking)
    assert bmc.documents().keys() - read_mockup(lacking / "incomplete").documents.keys() == {
        f"{SENSORS}/FAN0"
    }


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_a_signal_closes_the_login_and_leaves_nothing(faultwright, tmp_path, number):
    ended = threading.Event()

    def interrupt(_, path):
        if path == SENSORS:
            process.send_signal(number)
            ended.wait(60)

    with Bmc("login") as bmc:
        bmc.on_request = interrupt
        arguments = ("record", "--target", bmc.url, "--out", tmp_path / "new/sled", *LOGIN)
        process = faultwright.start(
            *arguments, env=ENV, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
        )
        process.wait()
        ended.set()
    assert (process.returncode, len(bmc.tokens), bmc.logins) == (2, 1, {})
    assert "Nothing was written" in process.err and not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", [".", "notes", "notes/below", "broken"])
def test_a_place_that_is_taken_is_refused_before_anything_is_read(tmp_path, name):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "broken").symlink_to("nowhere")
    with pytest.raises((FaultwrightError, NotADirectoryError), match=r"not an empty folder|Not a directory"):
        record_into(tmp_path / name, lambda request: pytest.fail("it was asked"), TARGET)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["broken", "notes"]


def test_a_file_that_appears_during_the_recording_is_kept(tmp_path):
    def recorder(request):
        (tmp_path / "a").write_text("mine")
        return Recording({"a": b"theirs"})

    with pytest.raises(FaultwrightError, match="not an empty folder"):
        record_into(tmp_path, recorder, TARGET)
    assert (tmp_path / "a").read_text() == "mine"


@pytest.mark.parametrize(("name", "said"), [("../out", "outside its folder"), ("x" * 300, "was not written")])
def test_a_file_that_cannot_be_written_leaves_none_of_the_others(tmp_path, name, said):
    with pytest.raises(FaultwrightError, match=said):
        record_into(tmp_path / "sled", lambda request: Recording({"a/b": b"", name: b""}), TARGET)
    assert list(tmp_path.iterdir()) == []
