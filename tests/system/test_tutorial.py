"""docs/guides/monitor.md and first-scenario.md, as written. The tests bring the BMC and its relay."""

import json
import re
import ssl

import pytest
import trustme

from faultwright_bmc.redfish.generated.whole_server import server_tree
from support.bmc import PASSWORD, Bmc
from support.pages import blocks_of, follow, put_on_path
from support.programs import require

pytestmark = pytest.mark.needs_server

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
    put_on_path(faultwright, tmp_path)
    faultwright.env["BMC_PASSWORD"] = PASSWORD
    return folder


@pytest.mark.timeout(900)
def test_the_scenario_guide_leads_from_a_mock_to_a_real_fault_on_a_service(faultwright, folder, tmp_path):
    require("curl")
    (relay := tmp_path / "relayctl").write_text(RELAYCTL)
    relay.chmod(0o755)
    (relay_log := tmp_path / "relayctl.log").touch()
    with sled(relay_log) as bmc:
        blocks = blocks_of("guides/first-scenario.md")
        *said, by_curl = follow(faultwright, {"https://bmc.example": bmc.url}, blocks)

    assert any("6 cases: 6 caught" in each for each in said), said
    assert json.loads(by_curl)["outcome"] == "passed"
    assert "P12V" in (folder / "wrong.html").read_text(encoding="utf-8")
    assert "FAN0" in (folder / "sweep.html").read_text(encoding="utf-8")
    assert list((folder / "evidence").glob("capture_*.json"))
    assert "sled" in (folder / "junit.xml").read_text(encoding="utf-8")
    assert relay_log.read_text().split() == ["off", "on"] * 3
    assert {method for method, _ in bmc.requests} == {"GET"}


def test_the_monitor_guide_records_a_bmc_and_only_reads_it(faultwright, folder, tmp_path):
    """Its one step that does not need check_redfish."""
    (relay_log := tmp_path / "relayctl.log").touch()
    with sled(relay_log) as bmc:
        blocks = [block for block in blocks_of("guides/monitor.md") if "check_redfish" not in block[2]]
        [recorded] = follow(faultwright, {"https://bmc.example": bmc.url}, blocks)

    assert "INLET_TEMP" in recorded
    assert {method for method, _ in bmc.requests} == {"GET"}


@pytest.mark.timeout(3600)
def test_the_monitor_guide_grades_check_redfish_as_it_says(faultwright, folder, check_redfish):
    for release, program in check_redfish.items():
        (folder / release).symlink_to(program.parent)
    with Bmc("basic", tls()) as bmc:
        bmc.replies |= server_tree("both", None).documents
        blocks = blocks_of("guides/monitor.md")
        graded, compared, _, kept = follow(faultwright, {"https://bmc.example": bmc.url}, blocks)

    assert re.search(r"never fetched [a-z ,]*memory[a-z ,]*drive", graded)
    assert re.search(r"fetched, and ignored .*set fan 4 of 4", graded)
    assert re.search(r"Only noticed.* absent fan 4 of 4", graded)
    assert "Caught health set absent fan 4/4 0/4 0/4~" in graded
    assert re.search(r"The arms differ: 4 of \d+ cases set temperature 4 of 4 \[1.9.0] caught", compared)
    assert "All temp sensors (4) are in good condition" in (folder / "releases.html").read_text("utf-8")
    assert kept.count("8 cases: 8 caught") == 2
