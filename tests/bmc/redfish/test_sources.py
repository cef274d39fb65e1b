"""The index and the faults, on trees that the mock never builds and on a source that misbehaves."""

import json
from copy import deepcopy

import httpx
import pytest

from faultwright.vertical import Context, Freeze, NoOptions, Refusal, Remove, Set
from faultwright_bmc.redfish.source import Reply, Tree, Unreadable
from faultwright_bmc.tiers.served_session import RedfishSession
from faultwright_bmc.verbs.sensor import Rename, Threshold

ALL = "/redfish/v1/Chassis"
CHASSIS, OTHER = f"{ALL}/a", f"{ALL}/b"
SENSORS, THERMAL = f"{CHASSIS}/Sensors", f"{CHASSIS}/Thermal"
NEXT = "Members@odata.nextLink"


def link(path):
    return {"@odata.id": path}


INLET = {**link(f"{SENSORS}/3"), "Name": "Inlet", "Reading": 21}
TEMPERATURES = {
    **link(THERMAL),
    "Temperatures": [
        {**link(f"{THERMAL}#Temperatures/0"), "Name": "Inlet", "ReadingCelsius": 21},
        {**link(f"{THERMAL}#Temperatures/9"), "Name": "Outlet", "ReadingCelsius": 30},
    ],
    "Temperatures@odata.count": 2,
    "Fans": None,
}
QUIRKY = {
    ALL: {"Members": [link(f"https://bmc.example{CHASSIS}/"), link(OTHER)]},
    f"{ALL}?$expand=*": {"Members": [{**link(CHASSIS), "Thermal": TEMPERATURES}]},
    CHASSIS: {"Sensors": link(SENSORS), "Thermal": link(THERMAL)},
    SENSORS: {
        "Members@odata.count": 3,
        "Members": [link(f"{SENSORS}/1/"), link(f"{SENSORS}/2")],
        NEXT: f"https://bmc.example{SENSORS}?page=2",
    },
    f"{SENSORS}?page=2": {"Members@odata.count": 3, "Members": [INLET], NEXT: f"{SENSORS}?page=2"},
    f"{SENSORS}/1": {"Name": "Fan", "Reading": 1},
    f"{SENSORS}/2": {"Name": "Fan", "Reading": 2},
    f"{SENSORS}/3": INLET,
    THERMAL: TEMPERATURES,
    f"{CHASSIS}/EnvironmentMetrics": {"TemperatureCelsius": {"DataSourceUri": f"{SENSORS}/3", "Reading": 21}},
    OTHER: {"Sensors": link(f"{OTHER}/Sensors"), "Thermal": link(THERMAL)},
    f"{OTHER}/Sensors": {"Members": [link(f"{SENSORS}/3")], "Members@odata.count": 1},
}


class Live:
    def __init__(self):
        self.documents, self.replies, self.down = deepcopy(QUIRKY), {}, False

    def reply(self, link):
        if self.down:
            raise Unreadable("it is down")
        return self.replies.get(link) or Tree(self.documents).reply(link)


@pytest.fixture
def live():
    return Live()


@pytest.fixture
def session(live, tmp_path):
    session = RedfishSession(NoOptions(), Context(tmp_path), live)
    yield session
    session.close()


@pytest.fixture
def get(session):
    with httpx.Client(base_url=session.endpoint(1).address, trust_env=False, verify=False) as client:
        yield client.get


def test_an_edit_reaches_every_copy_and_leaves_the_source_alone(live, session, get):
    session.set_value("Inlet", 99)
    assert get(f"{SENSORS}?page=2").json()["Members"][0]["Reading"] == 99
    assert get(f"{CHASSIS}/EnvironmentMetrics").json()["TemperatureCelsius"]["Reading"] == 99
    for thermal in (get(THERMAL).json(), get(f"{ALL}?$expand=*").json()["Members"][0]["Thermal"]):
        assert [each["ReadingCelsius"] for each in thermal["Temperatures"]] == [99, 30]
    assert live.documents == QUIRKY


def test_a_removal_reaches_every_chassis_and_count_and_is_fetched_with_its_page(session, get):
    fault = Remove(entity="Inlet")
    fault.apply(session, None)
    assert get(SENSORS).json()["Members@odata.count"] == 2
    assert session.fetched(fault) is False
    assert get(f"{SENSORS}?page=2").json()["Members"] == []
    assert session.fetched(fault) is True
    assert get(f"{OTHER}/Sensors").json() == {"Members": [], "Members@odata.count": 0}
    assert get(THERMAL).json()["Temperatures@odata.count"] == 1
    assert get(f"{CHASSIS}/EnvironmentMetrics").json() == {}


def test_no_link_leads_past_the_server(get):
    assert get(ALL).json()["Members"][0] == link(f"{CHASSIS}/")
    assert get(SENSORS).json()[NEXT] == f"{SENSORS}?page=2"


def test_a_repeated_name_is_refused_and_a_uri_accepted_in_any_spelling(session):
    with pytest.raises(Refusal, match=f"{SENSORS}/1, {SENSORS}/2"):
        session.remove("Fan")
    session.remove(f"https://bmc.example{SENSORS}/2/")
    assert [entity.value for entity in session.entities()] == [1, 21, 30]
    for uri in (f"{THERMAL}#Temperatures/9", f"{THERMAL}#/Temperatures/1"):
        assert session.observe(uri).name == "Outlet"


def test_pages_are_cut_anew_from_all_of_the_sources(session, get):
    session.remove(f"{SENSORS}/1")
    session.paginate(SENSORS, 1)
    first = get(SENSORS).json()
    assert (first["Members"], first["Members@odata.count"]) == ([link(f"{SENSORS}/2")], 2)
    assert get(first[NEXT]).json() == {"Members": [INLET], "Members@odata.count": 2}
    assert NEXT not in get(f"{SENSORS}?$top=1").json()


@pytest.mark.parametrize(("status", "body"), [(503, b'{"error":  1}'), (200, b"<html>\xff"), (200, b"[1]")])
def test_trouble_passes_through_and_never_reads_as_absent(live, session, get, status, body):
    session.set_value("Inlet", 99)
    live.replies[f"{SENSORS}/3"] = Reply.received(status, body, {"retry-after": "5"})
    reply = get(f"{SENSORS}/3")
    assert (reply.status_code, reply.content, reply.headers["retry-after"]) == (status, body, "5")
    assert session.fetched(Set(entity="Inlet", to=99)) is False
    with pytest.raises(Unreadable, match=f"{SENSORS}/3 answered"):
        session.observe("Inlet")


def test_a_name_is_not_called_absent_after_a_walk_with_gaps(live, session):
    live.replies[f"{SENSORS}/1/"] = Reply.received(500, b"")
    with pytest.raises(Unreadable, match="status 500"):
        session.observe("Pump")


def test_a_freeze_is_replayed_while_the_source_is_down_and_holds_when_it_moves(live, session, get):
    fault = Freeze(entity="Outlet")
    before = fault.remember(session)
    live.down = True
    session.restore(())
    fault.apply(session, before)
    assert get(THERMAL).status_code == 502
    live.down = False
    live.documents[THERMAL]["Temperatures"] = [{"Name": "Outlet", "ReadingCelsius": 31}]
    assert get(THERMAL).json()["Temperatures"] == [{"Name": "Outlet", "ReadingCelsius": 30}]
    session.restore(())
    assert session.observe("Outlet").value == 31


@pytest.mark.parametrize(("vendor", "within"), [("dell-idrac", "."), ("nvidia-gb200", "redfish/v1")])
def test_a_recorded_tree_shows_the_referee_the_same_sensors_and_each_fault(
    test_data, audit, mock, vendor, within
):
    session = mock(None, mockup=test_data / "vendor-dumps" / vendor / within)

    def walked():
        sensors = json.loads(audit.capture(session).read_text())["sensors"]
        return {each["path"]: (each["name"], each["reading"], each["thresholds"]) for each in sensors}

    healthy, entities = walked(), session.main_entities()
    assert {path: each[:2] for path, each in healthy.items()} == {
        e.address: (e.name, e.value) for e in entities
    }
    limited = [each for each in entities if each.high is not None or each.low is not None]
    faults = [*map(Threshold.aimed_at, limited), *map(Rename.aimed_at, limited[:5])]
    for fault in faults:
        fault.apply(session, fault.remember(session))
    faulty = walked()
    assert all(map(session.fetched, faults))
    for part, changed in ((0, limited[:5]), (2, limited)):
        differing = {path for path in healthy if faulty[path][part] != healthy[path][part]}
        assert set() < differing == {each.address for each in changed}
    for entity in entities:
        session.remove(entity.address)
    assert walked() == {}
