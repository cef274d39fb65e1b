"""The profile of check_redfish, on what its releases printed. The plug-in itself is not run.

Each text file holds a release's output for the shipped server, healthy and with some faults.
"""

import re
from contextlib import closing
from pathlib import Path

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.vertical import UNNAMED, Context, Endpoint, Entity, Login, Output
from faultwright_bmc import vertical
from faultwright_bmc.tiers.mock import MOCK

PROFILE = Catalog.of(vertical).referee("check_redfish")
RELEASES = ["1.9.0", "2.0.0"]


def recorded(release, title):
    text = Path(__file__).with_name(f"check_redfish-{release}.txt").read_text(encoding="utf-8")
    [(exit_code, printed)] = re.findall(
        rf"^# {title}: exit (\d)\n(.*?)(?=^# |\Z)", text, re.DOTALL | re.MULTILINE
    )
    return Output(int(exit_code), printed, "")


def entities_of(folder, **setup):
    with closing(MOCK.session(MOCK.setup(**setup), Context(folder))) as session:
        return session.entities()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return entities_of(tmp_path_factory.mktemp("server"), server=True)


def said(output, entities):
    answer = PROFILE.interpret(output, PROFILE.options(), entities)
    return answer.exit_code, {(each.subject, each.kind) for each in answer.report.findings}


def subjects(line, entities):
    return [subject for subject, _ in said(Output(2, f"[CRITICAL]: {line}", ""), entities)[1]]


@pytest.mark.parametrize("release", RELEASES)
def test_each_kind_of_part_is_found_under_its_own_name(server, release):
    failed = ["Fan 1", "Inlet Temp", "12V Rail", "Power Supply 2", "CPU 2", "DIMM A1", "RAID Controller"]
    critical = {(name, "CRITICAL") for name in [*failed, "Drive 1", "NIC 1", "eth0", UNNAMED]}
    derived = {("Boot Volume", "WARNING"), (UNNAMED, "WARNING")}
    assert said(recorded(release, "every kind"), server) == (1, critical | derived)


@pytest.mark.parametrize("release", RELEASES)
def test_each_state_is_read(server, release):
    assert said(recorded(release, "healthy"), server) == (0, set())
    assert said(recorded(release, "warning"), server) == (1, {("Fan 2", "WARNING"), (UNNAMED, "WARNING")})
    assert said(recorded(release, "unreadable"), server) == (2, {(UNNAMED, "UNKNOWN")})


def test_only_the_older_release_flags_a_temperature_past_its_limit(server):
    assert [said(recorded(release, "hot"), server) for release in RELEASES] == [
        (1, {("Inlet Temp", "CRITICAL")}),
        (0, set()),
    ]


def test_a_shortened_name_is_restored_and_a_location_is_no_subject():
    entities = [
        Entity("FAN0", "reading", kind="fan"),
        Entity("fan_tach_1", "reading", kind="fan"),
        Entity("0", "reading", kind="voltage"),
        Entity("Chassis Left", "reading", kind="chassis", aliases=("Left",)),
    ]
    assert subjects("Chassis Left : Fan '0' (0 RPM) status is: CRITICAL", entities) == ["FAN0"]
    assert subjects("Fan 'tach_1' status is: Disabled", entities) == ["fan_tach_1"]
    assert subjects("Chassis Left : Fan redundancy status is: Disabled", entities) == [UNNAMED]
    assert subjects("Username or password invalid.", entities) == [UNNAMED]


def test_a_line_names_the_part_of_its_own_kind():
    entities = [
        Entity("DIMM 1", "reading", kind="sensor"),
        Entity("Memory 1", "reading", kind="memory", aliases=("DIMM 1",)),
        Entity("SATA Bay 1", "reading", kind="drive"),
    ]
    assert subjects("Memory module DIMM 1 (64.0GB) status is: Enabled", entities) == ["Memory 1"]
    assert subjects("Acme SATA Bay 1 D80 (size: 80.00 GiB) status: CRITICAL", entities) == ["SATA Bay 1"]


def test_the_dells_parts_are_found_under_the_plug_ins_words(test_data, tmp_path):
    entities = entities_of(tmp_path, mockup=test_data / "vendor-dumps/dell-idrac")
    lines = {
        "Fan 'System Board Fan1A' (18600 RPM) status is: CRITICAL": "System Board Fan1A",
        "Power supply 2 (PWR SPLY) status is: CRITICAL": "PS2 Status",
        "Voltage System Board PS1 PG FAIL (status: CRITICAL/Enabled): NoneV": "System Board PS1 PG FAIL",
        "Processor CPU.Socket.1 (Xeon) status is: CRITICAL": "CPU 1",
        "Processor None (NVIDIA H100 PCIe) status is: CRITICAL": "Video.Slot.2-1",
        "Controller CPU.1 status is: CRITICAL": "CPU.1",
        "StorageEnclosure PCIe SSD Backplane 1 (Power: On) status: CRITICAL": "PCIe SSD Backplane 1",
        "Memory Summary health is reported as 'CRITICAL'": UNNAMED,
    }
    assert {line: subjects(line, entities) for line in lines} == {
        line: [name] for line, name in lines.items()
    }


def test_the_command_keeps_no_session_and_takes_the_options():
    options = PROFILE.options.model_validate({"fan": "false", "memory": "true", "timeout": "3"})
    arguments = PROFILE.check(Endpoint("https://127.0.0.1:8443", login=Login("me", "pw")), options, [])
    assert " ".join(arguments) == (
        "--host=127.0.0.1:8443 --username=me --password=pw --nosession --temp --power --memory --timeout=3"
    )
