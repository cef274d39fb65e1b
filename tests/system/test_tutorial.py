"""docs/tutorial.md, followed as written but for addresses. The test brings the BMC and its relay."""

import os
import re
import shlex
import ssl
import subprocess
from pathlib import Path

import pytest
import trustme

from support.bmc import PASSWORD, Bmc
from support.processes import COMMAND, ROOT

pytestmark = pytest.mark.needs_server

# What a block is saved as, if the sentence before it says so; its language; its text.
BLOCK = re.compile(r"(?:\bas `([\w.-]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
RELAYCTL = """#!/bin/sh
if [ "$1" = is-off ]; then [ "$(tail -n 1 "$0.log")" = off ]; else echo "$2" >> "$0.log"; fi
"""


def sled(relay_log):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    bmc = Bmc("basic", tls)

    def follow_the_relay(*_):
        fans = [] if relay_log.read_text().endswith("off\n") else ["FAN0"]
        bmc.readings = dict.fromkeys(["INLET_TEMP", "P12V", *fans], 20.0)

    bmc.on_request = follow_the_relay
    return bmc


@pytest.mark.timeout(900)
def test_the_tutorial_leads_from_the_mock_to_a_real_fault_on_a_service(faultwright, tmp_path, monkeypatch):
    (folder := tmp_path / "empty").mkdir()
    (relay := tmp_path / "relayctl").write_text(RELAYCTL)
    relay.chmod(0o755)
    (relay_log := tmp_path / "relayctl.log").touch()
    monkeypatch.chdir(folder)
    path = os.pathsep.join([str(tmp_path), str(Path(COMMAND).parent), os.environ["PATH"]])
    faultwright.env |= {"PATH": path, "BMC_PASSWORD": PASSWORD, "FAULTWRIGHT_ADMIN_TOKEN": ""}

    said = ""
    with sled(relay_log) as bmc:
        addresses = {"https://bmc.example": bmc.url}
        for name, language, text in BLOCK.findall((ROOT / "docs/tutorial.md").read_text(encoding="utf-8")):
            assert set(re.findall(r"https?://[\w.:]+", text)) <= addresses.keys()
            for written, ours in addresses.items():
                text = text.replace(written, ours)
            if name:
                (folder / name).write_text(text)
            elif text.startswith("faultwright up"):
                addresses["http://127.0.0.1:8765"] = faultwright.up(*shlex.split(text)[2:]).url
            else:
                assert language == "sh"
                done = subprocess.run(
                    ["sh", "-ec", text], env=faultwright.env, capture_output=True, text=True, timeout=240
                )
                assert done.returncode == ("# exits 1" in text), text + done.stdout + done.stderr
                said += done.stdout

    assert "6 cases: 6 caught\n" in said, said
    assert "P12V" in (folder / "wrong.html").read_text(encoding="utf-8")
    assert "FAN0" in (folder / "sweep.html").read_text(encoding="utf-8")
    assert list((folder / "evidence").glob("capture_*.json"))
    assert "sled" in (folder / "junit.xml").read_text(encoding="utf-8")
    assert relay_log.read_text().split() == ["off", "on", "off", "on"]
    assert {method for method, _ in bmc.requests} == {"GET"}
