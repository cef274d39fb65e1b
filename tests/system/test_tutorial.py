"""docs/tutorial.md, followed as written but for addresses. The test brings the BMC and its relay."""

import os
import re
import shlex
import ssl
import subprocess
from pathlib import Path

import pytest
import trustme

from faultwright_bmc.redfish.generated.whole_server import server_tree
from support.bmc import PASSWORD, Bmc
from support.processes import COMMAND, ROOT

pytestmark = pytest.mark.needs_server

# What a block is saved as, if the sentence before it says so; its language; its text.
BLOCK = re.compile(r"(?:\bas `([\w.-]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGE = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
RELAYCTL = """#!/bin/sh
if [ "$1" = is-off ]; then [ "$(tail -n 1 "$0.log")" = off ]; else echo "$2" >> "$0.log"; fi
"""


def tls():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    return context


def sled(relay_log):
    bmc = Bmc("basic", tls())

    def follow_the_relay(*_):
        fans = [] if relay_log.read_text().endswith("off\n") else ["FAN0"]
        bmc.readings = dict.fromkeys(["INLET_TEMP", "P12V", *fans], 20.0)

    bmc.on_request = follow_the_relay
    return bmc


@pytest.fixture
def folder(faultwright, tmp_path, monkeypatch):
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    path = os.pathsep.join([str(tmp_path), str(Path(COMMAND).parent), os.environ["PATH"]])
    faultwright.env |= {"PATH": path, "BMC_PASSWORD": PASSWORD, "FAULTWRIGHT_ADMIN_TOKEN": ""}
    return folder


def follow(faultwright, bmc, blocks):
    """What each block of commands printed, with its white space made plain."""
    said, addresses = [], {"https://bmc.example": bmc.url}
    for name, language, text in blocks:
        assert set(re.findall(r"https?://[\w.:]+", text)) <= addresses.keys()
        for written, ours in addresses.items():
            text = text.replace(written, ours)
        if name:
            Path(name).write_text(text)
        elif text.startswith("faultwright up"):
            addresses["http://127.0.0.1:8765"] = faultwright.up(*shlex.split(text)[2:]).url
        else:
            assert language == "sh"
            done = subprocess.run(
                ["sh", "-ec", text], env=faultwright.env, capture_output=True, text=True, timeout=900
            )
            assert done.returncode == ("# exits 1" in text), text + done.stdout + done.stderr
            said.append(" ".join(done.stdout.split()))
    return said


@pytest.mark.timeout(900)
def test_the_tutorial_leads_from_a_recording_to_a_real_fault_on_a_service(faultwright, folder, tmp_path):
    """Every block but those that need check_redfish."""
    (relay := tmp_path / "relayctl").write_text(RELAYCTL)
    relay.chmod(0o755)
    (relay_log := tmp_path / "relayctl.log").touch()
    with sled(relay_log) as bmc:
        blocks = [block for block in BLOCK.findall(PAGE) if "check_redfish" not in block[2]]
        recorded, *later = follow(faultwright, bmc, blocks)

    assert "INLET_TEMP" in recorded
    assert any("6 cases: 6 caught" in each for each in later), later
    assert "P12V" in (folder / "wrong.html").read_text(encoding="utf-8")
    assert "FAN0" in (folder / "sweep.html").read_text(encoding="utf-8")
    assert list((folder / "evidence").glob("capture_*.json"))
    assert "sled" in (folder / "junit.xml").read_text(encoding="utf-8")
    assert relay_log.read_text().split() == ["off", "on", "off", "on"]
    assert {method for method, _ in bmc.requests} == {"GET"}


@pytest.mark.timeout(3600)
def test_the_tutorial_grades_check_redfish_as_it_says(faultwright, folder, check_redfish):
    for release, program in check_redfish.items():
        (folder / release).symlink_to(program.parent)
    with Bmc("basic", tls()) as bmc:
        bmc.replies |= server_tree("both", None).documents
        blocks = BLOCK.findall(PAGE.partition("## 5. ")[0])
        graded, compared, _, kept = follow(faultwright, bmc, blocks)

    assert re.search(r"never fetched [a-z ,]*memory[a-z ,]*drive", graded)
    assert re.search(r"fetched, and ignored .*set fan 4 of 4", graded)
    assert re.search(r"Only noticed.* absent fan 4 of 4", graded)
    assert "Caught health set absent fan 4/4 0/4 0/4~" in graded
    assert re.search(r"The arms differ: 4 of \d+ cases set temperature 4 of 4 \[1.9.0] caught", compared)
    assert "All temp sensors (4) are in good condition" in (folder / "releases.html").read_text("utf-8")
    assert kept.count("8 cases: 8 caught") == 2
