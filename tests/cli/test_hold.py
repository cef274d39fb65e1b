"""`rigs hold` on a state folder, with no service."""

import json
import os
import pty
import signal
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.processes import COMMAND, wait_for
from support.queues import register
from support.services import open_in

# It ends when its file is removed, and by itself after a minute.
FLASH = """\
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if sys.argv[1] == "daemon":
    os.setsid()
open(sys.argv[1], "w").close()
end = time.monotonic() + 60
while os.path.exists(sys.argv[1]) and time.monotonic() < end:
    time.sleep(0.02)
"""


@pytest.fixture
def rigs(faultwright, tmp_path):
    (tmp_path / "flash.py").write_text(FLASH)
    with open_in(faultwright.home) as service:
        register(service, "h", "a", "b")
        yield service.rigs


def hold(faultwright, tmp_path, script, *options, **more):
    script = script.replace("FLASH", f"{sys.executable} -I -S flash.py")
    return faultwright.start("rigs", "hold", "a", *options, "--", "sh", "-c", script, cwd=tmp_path, **more)


@pytest.mark.parametrize(
    ("script", "file", "send", "code"),
    [
        ("FLASH child & exit 7", "child", None, 7),
        pytest.param(
            "env -i FLASH daemon &",
            "daemon",
            None,
            0,
            marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux has subreapers"),
        ),
        ("FLASH child; true", "child", os.kill, 2),
        ("FLASH daemon; true", "daemon", os.killpg, 2),
    ],
)
def test_a_hold_lasts_until_the_last_process_of_its_command(
    faultwright, rigs, tmp_path, script, file, send, code
):
    holder = hold(faultwright, tmp_path, script)
    wait_for((tmp_path / file).exists)
    if send:
        send(holder.pid, signal.SIGTERM)
    holder.until_it_says("stays held until these processes")
    assert rigs.rigs()[0].state == "held"
    (tmp_path / file).unlink()
    assert holder.wait(60) == code and rigs.rigs()[0].state == "free"


def test_sigterm_reaches_what_the_command_left_behind(faultwright, rigs, tmp_path):
    holder = hold(faultwright, tmp_path, "sleep 100 &")
    holder.until_it_says("stays held until these processes")
    holder.terminate()
    assert holder.wait(60) == 0 and rigs.rigs()[0].state == "free"


def test_a_killed_holder_leaves_its_rig_quarantined(faultwright, rigs, tmp_path):
    holder = hold(faultwright, tmp_path, "FLASH child", "--expires", "2s")
    wait_for((tmp_path / "child").exists)
    os.killpg(holder.pid, signal.SIGKILL)
    assert "lapsed" in wait_for(lambda: rigs.rigs()[0].quarantine)


def test_nested_holds_are_all_passed_on_and_one_of_the_same_rig_ends_nothing(faultwright, rigs, tmp_path):
    inner = f"{COMMAND} rigs hold b -- {COMMAND} rigs hold a -- printenv FAULTWRIGHT_HOLD"
    holder = hold(faultwright, tmp_path, f"{inner} && FLASH child")
    wait_for(lambda: (tmp_path / "child").exists() or holder.poll() is not None)
    a, b = rigs.rigs()
    outer, _ = holder.out.strip().split(",")
    assert (a.hold.id, b.hold) == (outer, None)
    (tmp_path / "child").unlink()
    assert holder.wait(60) == 0


def test_the_command_keeps_the_terminal_and_gets_its_ctrl_c(faultwright, rigs, tmp_path):
    ours, theirs = pty.openpty()
    # A session's leader gets the first terminal that it opens.
    faultwright.program = ("sh", "-c", f'exec "$@" <>{os.ttyname(theirs)}', "sh", COMMAND)
    # Short sleeps, because a shell puts off its trap when Ctrl-C comes just before it blocks.
    wait = "for _ in $(seq 900); do sleep 0.1; done"
    script = f"trap 'exit 5' INT; read word </dev/tty; echo got $word; {wait}"
    holder = hold(faultwright, tmp_path, script)
    os.write(ours, b"yes\n")
    holder.until_it_says("got yes")
    os.write(ours, b"\x03")
    assert holder.wait(60) == 5
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("stray", [(200, {"status": "maintenance"}), (404, {})])
def test_a_stray_reply_to_a_renewal_neither_ends_the_hold_nor_stops_the_renewals(
    faultwright, tmp_path, stray
):
    """A gateway in front of the service may answer like this while the service restarts."""
    (tmp_path / "flash.py").write_text(FLASH)
    granted = 200, {"id": "h", "by": "qa", "rig": "a", "expires": "2100-01-01T00:00:00Z", "granted": True}
    requests = []

    class Gateway(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(self.command)
            status, body = stray if requests.count("POST") == 2 else granted
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"rigs": []} if self.command == "GET" else body).encode())

        do_GET = do_POST = do_DELETE = answer

    with HTTPServer(("127.0.0.1", 0), Gateway) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        options = "--expires", "1s", "--server", url
        holder = hold(faultwright, tmp_path, "FLASH child", *options, env={"FAULTWRIGHT_TOKEN": "t"})
        wait_for((tmp_path / "child").exists)
        wait_for(lambda: requests.count("POST") > 2 or "DELETE" in requests)
        assert "DELETE" not in requests
        (tmp_path / "child").unlink()
        assert holder.wait(60) == 0 and requests.count("DELETE") == 1
        server.shutdown()


def test_a_hold_says_what_it_waits_for_and_tells_its_command_which_rig_it_got(faultwright, rigs):
    holds = {name: rigs.hold(name, 600) for name in "ab"}
    holder = faultwright.start("rigs", "hold", "--tag", "any", "--", "printenv", "FAULTWRIGHT_RIG")
    impatient = faultwright.start("rigs", "hold", "a", "--wait", "0", "--", "echo", "ran")
    assert impatient.wait(60) == 2 and "--wait gave up on rig a, which" in impatient.err and not impatient.out
    holder.until_it_says(f"Waiting for rig a, which {rigs.caller} holds")
    rigs.end_hold("b", holds["b"].id)
    assert holder.wait(60) == 0 and holder.out == "b\n"
    assert [(rig.state, rig.waiting_holds) for rig in rigs.rigs()] == [("held", []), ("free", [])]
