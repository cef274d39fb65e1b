"""Equipment that others wrote counts our injections, while the worker is killed."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import httpx
import pytest

from support.bmc import Bmc, board, free_port, sushy
from support.processes import Process, wait_for
from support.programs import require

pytestmark = pytest.mark.needs_server

HEAD = (
    "format: faultwright/1\nsubstrate: testbed\nrig: sled\n"
    "referee: bmc-sensor-audit\nmode: coverage\nconfig: board.json\nphases:\n"
)
IPMI_ENV = {"IPMI_PASSWORD": "qa-test"}


@pytest.fixture
def ipmitool(tmp_path):
    """The command that reaches a fresh `ipmi_sim`."""
    require("ipmi_sim")
    require("ipmitool")
    folder, port = tmp_path / "sim", free_port(socket.SOCK_DGRAM)
    shutil.copytree(Path(__file__).with_name("ipmi-sim"), folder)
    (folder / "lan.conf").write_text((folder / "lan.conf").read_text().replace("17323", str(port)))
    (folder / "state").mkdir()
    (folder / "inlet_temp").write_text("25\n")
    (folder / "cpu_temp").write_text("45\n")
    command = ["ipmi_sim", "-c", "lan.conf", "-f", "bmc.emu", "-s", "state", "-n"]
    simulator = Process(command, folder / "log", cwd=folder)
    yield f"ipmitool -I lanplus -C 3 -H 127.0.0.1 -p {port} -U qa -E"
    simulator.sigkill()


def log_entries(ipmitool):
    command = [*ipmitool.split(), "sel", "info"]
    said = subprocess.run(command, env=os.environ | IPMI_ENV, capture_output=True, text=True).stdout
    return re.findall(r"^Entries\s*: (\d+)", said, re.MULTILINE)


def test_ipmi_sim_gains_one_log_entry_for_each_injection(faultwright, ipmitool, tmp_path):
    # Each command stops at a gate, once, and the worker is killed there.
    gate = 'gate() { [ -e "$1.open" ] && return; touch "$1.reached"; '
    gate += 'for _ in $(seq 1200); do [ -e "$1.open" ] && return 1; sleep 0.05; done; }; '
    add = f"{ipmitool} raw 0x0a 0x44 0 0 2 0 0 0 0 0x20 0 4 1 1 1 0x59 0 0"
    count = f"{ipmitool} sel info | grep ^Entries"
    probe = f'now=$({count}) || exit 2; [ "$now" != "$FAULTWRIGHT_MARK" ]'
    faults = {
        "before": {"inject": f"gate before && {add}"},
        "after": {"inject": f"{add}; gate after"},
        "probing": {"inject": add, "probe": f"({probe}); seen=$?; [ $seen = 0 ] && gate probing; exit $seen"},
    }
    rig = "".join(
        f"[rigs.sled.faults.{name}]\n"
        + "".join(
            f"{role} = {json.dumps(['sh', '-c', gate + script])}\n"
            for role, script in {"mark": count, "probe": probe, **own}.items()
        )
        for name, own in faults.items()
    )
    phases = "".join(
        f"  - {{action: {{inject: {name}}}, expect: {{referee: {{exit: 0}}}}}}\n" for name in faults
    )
    [at_first] = wait_for(lambda: log_entries(ipmitool), "ipmi_sim")
    with Bmc() as bmc:
        service, lab = faultwright.up("--no-worker"), bmc.inventory(tmp_path, rig)
        worker = faultwright.worker(service, "--lab", lab, env=IPMI_ENV)
        run = service.submit(HEAD + phases, {"board.json": board()})
        for name, added in zip(faults, (0, 2, 3), strict=True):
            wait_for((tmp_path / f"{name}.reached").exists, f"the gate {name!r}")
            worker.sigkill()
            assert log_entries(ipmitool) == [str(int(at_first) + added)]
            (tmp_path / f"{name}.open").touch()
            worker = faultwright.worker(service, "--lab", lab, env=IPMI_ENV)
        document = service.finished(run)
    assert document["outcome"] == "passed", document["reason"]
    assert [each["intents"] for each in document["injections"]] == [2, 1, 1]
    assert log_entries(ipmitool) == [str(int(at_first) + 3)]


def test_sushy_emulator_receives_one_reset(faultwright, tmp_path):
    """The worker dies with the emulator's answer on its way, and again while the system restarts."""
    system = {"uuid": "27946b59-9e44-4fa7-8e91-f3527a1ef094", "name": "sled", "power_state": "On", "nics": []}
    (config := tmp_path / "sushy.conf").write_text(
        f"SUSHY_EMULATOR_FAKE_SYSTEMS = [{system!r}]\nSUSHY_EMULATOR_STATE_DIR = {str(tmp_path)!r}\n"
    )
    workers = []

    class Wire(Bmc):
        def answer(self, method, target, headers, body):
            reply = http.request(method, target, content=body, headers={"Content-Type": "application/json"})
            self.requests.append((method, target))
            posts = [each for each in self.requests if each[0] == "POST"]
            if method == "POST" or (posts and len(workers) == 2 and "/Systems/" in target):
                workers[-1].kill()
            return reply.status_code, reply.content, {}

    with (
        sushy("sushy-emulator", tmp_path, "--fake", "--config", config) as emulator,
        httpx.Client(base_url=emulator.url, trust_env=False, timeout=60) as http,
        Wire() as wire,
    ):
        service, lab = faultwright.up("--no-worker"), wire.inventory(tmp_path)
        workers.append(faultwright.worker(service, "--lab", lab))
        phase = "  - {action: {system_reset: {starts_within: 5s}}, expect: {referee: {exit: 0}}}\n"
        run = service.submit(HEAD + phase, {"board.json": board(["CPU Temp"])})
        for _ in range(2):
            wait_for(lambda: workers[-1].poll() is not None, "the worker to be killed")
            workers.append(faultwright.start("worker", "--server", service.url, "--lab", lab))
        # The emulator keeps no reset time, so once the power is on again only a person can tell.
        state = wait_for(lambda: {service.get(run)["state"]} & {"waiting", "finished"})
        if state == {"waiting"}:
            service.http.post(f"/v1/runs/{run}/decision", json={"decision": "landed"}).raise_for_status()
        document = wait_for(lambda: (now := service.get(run))["state"] == "finished" and now)
        assert document["outcome"] == "passed", document["reason"]
        assert len(re.findall(r"POST \S+/ComputerSystem\.Reset", emulator.err)) == 1
