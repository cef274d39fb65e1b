"""Recordings of servers that are not ours, searched for identifiers without the recorder's help."""

import json
import re

import httpx
import pytest

from faultwright.vertical import RecordRequest, Target
from faultwright_bmc.recording import record
from faultwright_bmc.redfish.recorded_tree import read_mockup
from faultwright_bmc.tiers.mock import MOCK
from faultwright_cli.actions.record import write_whole
from support.bmc import ROOT, SENSORS, Bmc, collection, opener, sushy

pytestmark = pytest.mark.needs_server

IDENTIFYING = [
    r'"\w*(?:SerialNumber|Tag|ServiceCode|UID|NodeID|HostName|FQDN|MACAddress|City)": "([^"]{6,}?) *"',
    r"\b((?:10|172|192)\.\d+\.\d+\.\d+)\b",
    r"(fe80::[0-9a-f:]+)",
    r"MAC[:(](\w{12})",
    r"(?i)([0-9a-f]{8}-[0-9a-f-]{27})",
    r"CERTIFICATE-----\\n(\w{20})",
    r"(using root|testhost|(?<=Flash Drive )\d+)",
]


def text_of(folder):
    return "\n".join(f"{file.relative_to(folder)}\n{file.read_text()}" for file in folder.rglob("*.json"))


def squeezed(text):
    return re.sub(r"0x|[:_-]", "", text.lower())


def leaks(original, recorded):
    """How many identifiers the original has, and those of them that the recording has in any spelling."""
    identifiers = {each for pattern in IDENTIFYING for each in re.findall(pattern, original)}
    haystack = squeezed(recorded)
    return len(identifiers), {each for each in identifiers if squeezed(each) in haystack}


def recorded(url, out):
    out.mkdir(exist_ok=True)
    recording = record(RecordRequest(Target(url), lambda line: None))
    write_whole(out, recording.files)
    return recording


@pytest.fixture(scope="module", params=["dell-idrac", "nvidia-gb200"])
def vendor(request, test_data, tmp_path_factory):
    """The folders of the original and of our recording."""
    original, out = test_data / "vendor-dumps" / request.param, tmp_path_factory.mktemp("recorded")
    with sushy("sushy-static", tmp_path_factory.mktemp("vendor"), "-m", original / "redfish/v1") as server:
        assert recorded(server.url, out).complete
    return original, out


def test_no_identifier_of_a_vendors_machine_is_left(vendor):
    sought, found = leaks(*map(text_of, vendor))
    assert sought > 30 and found == set()


def test_a_vendors_machine_keeps_its_resources_and_entities(vendor, tmp_path):
    original, ours = (read_mockup(each).documents for each in vendor)
    assert ours.keys() == original.keys()
    with opener(MOCK, tmp_path) as mock:
        before, after = ([vars(each) for each in mock({"mockup": each}).entities()] for each in vendor)
    assert len(before) > 50 and after == before


def test_names_versions_and_numbers_of_a_vendors_machine_are_unchanged(vendor):
    kept = r'"(?:Id|Name|Model|Manufacturer|PartNumber|\w*Version|Health)": .*?"|"Reading\w*": [\d.]*\d'
    original, ours = (
        {path: re.findall(kept, json.dumps(each)) for path, each in documents if "/Entries/" not in path}
        for documents in (read_mockup(folder).documents.items() for folder in vendor)
    )
    assert ours == original


def test_sushy_serves_a_recording_with_odd_ids_and_it_records_as_the_same_files(tmp_path):
    paths = [
        f"{SENSORS}/{name}" for name in ("%2E%2E", "a%2Fb", "a%7Cb", "a:b", "A:B", "index.json", "x" * 300)
    ]
    with Bmc() as bmc:
        bmc.replies |= {SENSORS: collection(paths)} | {path: {"Reading": n} for n, path in enumerate(paths)}
        first = recorded(bmc.url, tmp_path / "first")
    with (
        sushy("sushy-static", tmp_path, "-m", tmp_path / "first/redfish/v1") as server,
        httpx.Client(trust_env=False) as http,
    ):
        members = http.get(server.url + SENSORS).json()["Members"]
        replies = [http.get(server.url + each["@odata.id"]) for each in members]
        second = recorded(server.url, tmp_path / "second")
    assert [each.json()["Reading"] for each in replies] == list(range(len(paths)))
    assert second.files == first.files


def test_the_emulators_uuids_are_replaced_in_its_links_too(tmp_path):
    with sushy("sushy-emulator", tmp_path, "--fake") as emulator:
        listing = httpx.get(f"{emulator.url}{ROOT}/Systems", trust_env=False)
        system = httpx.get(emulator.url + listing.json()["Members"][0]["@odata.id"], trust_env=False)
        first, second = (recorded(emulator.url, tmp_path / name) for name in ("first", "second"))
    sought, found = leaks(system.text, text_of(tmp_path / "first"))
    assert sought >= 2 and found == set()
    tree = read_mockup(tmp_path / "first")
    (member,) = tree.reply(f"{ROOT}/Systems").document["Members"]
    ours = tree.reply(member["@odata.id"]).document
    assert member["@odata.id"] == f"{ROOT}/Systems/{ours['Id']}" == f"{ROOT}/Systems/{ours['UUID']}"
    assert tree.reply(ours["Links"]["ManagedBy"][0]["@odata.id"]).ok
    # A manager tells the time.
    assert [
        name for name in first.files if first.files[name] != second.files[name] and "Managers" not in name
    ] == []
