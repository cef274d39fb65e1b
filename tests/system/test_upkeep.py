"""One worker's life beside steps: a reload, the output of a command that outlives it, and a sick rig."""

import json
import os
import signal

import pytest

from support import services
from support.lab import HEALTHY, new_world
from support.processes import wait_for

pytestmark = pytest.mark.needs_server

SLOW = """printf 'erasing\\n\\033[1m10 %s' "${RELAY%???}"; until test -e go; do sleep 0.05; done
printf '%s\\n' "${RELAY#????}"; seq 1000 | dd of=/dev/null status=progress; touch landed"""
ADDED = f"""
[rigs.c]
tiers = ["breadboard"]
device = "c"
relay_env = "RELAY"
health = ["sh", "-c", "if test -e sick; then echo no answer for $RELAY; exit 1; fi"]
health_every = "1s"
[rigs.c.faults.slow]
inject = {json.dumps(["sh", "-c", SLOW])}
probe = ["test", "-e", "landed"]
undo = ["rm", "landed"]
"""


def test_a_reloaded_rig_is_used_followed_across_a_crash_and_then_found_sick(tmp_path, monkeypatch, request):
    monkeypatch.setenv("RELAY", "hunter2")
    with new_world(tmp_path) as world:
        folder, inventory, http = world.lab.folder, world.lab.inventory, world.service.http
        request.addfinalizer((folder / "go").touch)
        before = inventory.read_text()
        (folder / "c").mkdir()
        (folder / "c/log").touch()

        def reload(text):
            inventory.write_text(text)
            os.killpg(world.worker.pid, signal.SIGHUP)

        def host():
            return http.get("/v1/hosts").json()["hosts"][0]

        reload(before + ADDED)
        wait_for(lambda: "c" in host()["rigs"], "the new rig")
        run = world.submit({"action": {"inject": "slow"}, **HEALTHY}, rig="c")
        follower = world.start("logs", run, "--follow")
        follower.until_it_says("erasing")

        reload(before + "[rigs.c")
        assert "not valid TOML" in wait_for(lambda: host()["inventory_problem"], "the refusal")
        assert "c" in host()["rigs"]
        inventory.write_text(before + ADDED)
        world.worker.sigkill()
        (folder / "go").touch()
        world.start_worker()
        assert (follower.wait(120), world.service.get(run)["outcome"]) == (0, "passed")
        for shown in (follower.out, world.command("logs", run).out):
            assert [shown.count(each) for each in ("erasing", "[redacted]", "3893 bytes")] == [1, 1, 1]
            assert "hunt" not in shown and "\x1b" not in shown and "the undo command of 'slow'" in shown

        other = services.token(http, "other", "worker", host="lab-2")
        for name in ("lab-1", "lab-2"):
            forged = http.post(
                f"/v1/hosts/{name}/runs/{run}/output", json={"start": 0, "end": 0}, headers=other
            )
            assert forged.status_code == 403

        (folder / "sick").touch()
        reason = wait_for(lambda: world.rig("c")["quarantine"], "the quarantine")
        assert reason.endswith("It said: no answer for [redacted]")
        stored = [file for file in tmp_path.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]
        assert stored == []
