"""The index and the overlay on trees that the mock never builds."""

import json

import pytest

from faultwright.vertical import Context, NoOptions, Refusal
from faultwright_bmc.redfish.index import find_sensors
from faultwright_bmc.redfish.overlay import Overlay
from faultwright_bmc.redfish.readings import switched_off
from faultwright_bmc.redfish.session import RedfishSession
from faultwright_bmc.redfish.source import Tree

CHASSIS = "/redfish/v1/Chassis/a"
SENSORS = f"{CHASSIS}/Sensors"
EXPANDED = {"@odata.id": f"{SENSORS}/3", "Name": "Inlet", "Reading": 21}
QUIRKY = {
    "/redfish/v1/Chassis": {"Members": [{"@odata.id": f"https://bmc.example{CHASSIS}/"}]},
    CHASSIS: {"Sensors": {"@odata.id": SENSORS}, "Thermal": {"@odata.id": f"{CHASSIS}/Thermal"}},
    SENSORS: {
        "Members@odata.count": 3,
        "Members": [{"@odata.id": f"{SENSORS}/1/"}, {"@odata.id": f"{SENSORS}/2"}],
        "Members@odata.nextLink": f"{SENSORS}?$skip=2",
    },
    f"{SENSORS}?$skip=2": {
        "Members@odata.count": 3,
        "Members": [EXPANDED],
        "Members@odata.nextLink": f"{SENSORS}?$skip=2",
    },
    f"{SENSORS}/1": {"Name": "Fan", "Reading": 1},
    f"{SENSORS}/2": {"Name": "Fan", "Reading": 2},
    f"{SENSORS}/3": EXPANDED,
    f"{CHASSIS}/Thermal": {"Temperatures": [{"Name": "Inlet", "ReadingCelsius": 21}], "Fans": None},
}


class Paged(Tree):
    def get(self, link):
        return self.documents.get(link) or super().get(link)


def test_faults_reach_every_page_and_copy_and_leave_the_source_alone():
    original, source = json.dumps(QUIRKY), Paged(QUIRKY)
    first, _, inlet = find_sensors(source)
    overlay = Overlay(source)
    overlay.remove(first)
    overlay.edit(inlet, "state", switched_off)
    assert overlay.get(SENSORS)["Members"] == [{"@odata.id": f"{SENSORS}/2"}]
    last_page = overlay.get(f"{SENSORS}?$skip=2")
    assert (last_page["Members@odata.count"], last_page["Members"][0]["Reading"]) == (2, None)
    assert overlay.get(f"{CHASSIS}/Thermal")["Temperatures"] == [
        {"Name": "Inlet", "ReadingCelsius": None, "Status": {"State": "Disabled"}}
    ]
    assert json.dumps(QUIRKY) == original


def test_a_repeated_name_is_refused_and_a_uri_accepted(tmp_path):
    session = RedfishSession(NoOptions(), Context(tmp_path), Paged(QUIRKY))
    with pytest.raises(Refusal, match=f"{SENSORS}/1, {SENSORS}/2"):
        session.remove("Fan")
    session.remove(f"{SENSORS}/2")
    assert [entity.value for entity in session.entities()] == [1, 21]


@pytest.mark.parametrize("vendor", ["dell-idrac", "nvidia-gb200"])
def test_the_index_finds_every_sensor_that_the_referee_does(third_party, audit, tmp_path, vendor):
    root = third_party / "vendor-dumps" / vendor
    documents = {
        f"/{file.parent.relative_to(root).as_posix()}": json.loads(file.read_bytes())
        for file in root.rglob("index.json")
    }
    session = RedfishSession(NoOptions(), Context(tmp_path), Tree(documents))

    def walked():
        return {sensor["name"] for sensor in json.loads(audit.capture(session).read_text())["sensors"]}

    try:
        assert set() < walked() <= {entity.name for entity in session.entities()}
        for entity in session.entities():
            session.remove(entity.address)
        assert walked() == set()
    finally:
        session.close()
