"""Views that neither recording has: OpenBMC's fans, metric reports, expansions, text and tags."""

import httpx
import pytest

from faultwright.plugins.substrate import aliases_of
from faultwright.vertical import Disable, Refusal, Remove, Set, Trip
from faultwright_bmc.redfish.parts import walk
from faultwright_bmc.verbs.part import Absent, Health
from faultwright_bmc.verbs.sensor import Rename, Threshold
from faultwright_bmc.verbs.service import Patch
from support.bmc import CHASSIS, ROOT, SENSORS, SYSTEM, collection, link

THERMAL, SUBSYSTEM = f"{CHASSIS}/Thermal", f"{CHASSIS}/ThermalSubsystem"
FAN, TACH, RAIL = f"{SUBSYSTEM}/Fans/front", f"{SENSORS}/tach", f"{SENSORS}/rail"
REPORT, MEMORY = f"{ROOT}/TelemetryService/MetricReports/all", f"{SYSTEM}/Memory"
OK = {"State": "Enabled", "Health": "OK"}


def resource(path, schema, **properties):
    identity = {**link(path), "@odata.type": f"#{schema}.v1_0_0.{schema}", "Id": path.rpartition("/")[2]}
    return {path: {**identity, "@odata.etag": "1", "Status": OK, **properties}}


def machine(more=()):
    legacy = {
        **link(f"{THERMAL}#/Fans/0"),
        "Name": "Tach",
        "Reading": 6000,
        "ReadingUnits": "RPM",
        "Status": OK,
    }
    metrics = [TACH, f"{TACH}#/SpeedRPM", f"{THERMAL}#/Fans/0/Status/Health", f"{RAIL}/Reading"]
    values = ["50", "6000", "OK", "12.0"]
    documents = {
        f"{ROOT}/Chassis": collection([CHASSIS]),
        **resource(
            CHASSIS,
            "Chassis",
            Status={**OK, "HealthRollup": "OK"},
            Sensors=link(SENSORS),
            Thermal=link(THERMAL),
            ThermalSubsystem=link(SUBSYSTEM),
        ),
        SENSORS: collection([TACH, RAIL]),
        **resource(
            TACH,
            "Sensor",
            Name="Tach",
            Reading=50.0,
            ReadingUnits="%",
            SpeedRPM=6000,
            Thresholds={"LowerCritical": {"Reading": 10}},
        ),
        **resource(
            RAIL, "Sensor", Name="Rail", Reading="12.0", Thresholds={"UpperCritical": {"Reading": "13"}}
        ),
        THERMAL: {**link(THERMAL), "@odata.etag": "1", "Fans": [legacy]},
        **resource(SUBSYSTEM, "ThermalSubsystem", Fans=link(f"{SUBSYSTEM}/Fans")),
        f"{SUBSYSTEM}/Fans": collection([FAN]),
        **resource(
            FAN, "Fan", Name="Front", SpeedPercent={"DataSourceUri": TACH, "Reading": 50, "SpeedRPM": 6000}
        ),
        REPORT: {
            "MetricValues": [
                {"MetricProperty": k, "MetricValue": v} for k, v in zip(metrics, values, strict=True)
            ]
        },
        f"{ROOT}/Systems": collection([SYSTEM]),
        **resource(SYSTEM, "ComputerSystem", Memory=link(MEMORY), MemorySummary={"Status": OK}),
        MEMORY: collection([f"{MEMORY}/a", f"{MEMORY}/b"]),
        **resource(f"{MEMORY}/a", "Memory", Name="Tach", DeviceLocator="DIMM A"),
        **resource(f"{MEMORY}/b", "Memory", Name="DIMM B", Status={"State": "Absent"}),
    }
    documents[f"{SYSTEM}?$expand=*"] = {
        **documents[SYSTEM],
        "Memory": {**link(MEMORY), "Members": [documents[f"{MEMORY}/a"]], "Members@odata.count": 2},
        "Links": {"CooledBy": [legacy, documents[FAN]]},
    }
    return documents | dict(more)


def metrics(session):
    return [each["MetricValue"] for each in session.resource(REPORT)["MetricValues"]]


def test_percent_and_rpm_keep_in_step_in_every_view(serve, inject):
    inject(session := serve(machine()), Trip(entity="Front"))
    assert session.observe("Tach").value == 9.0
    assert session.resource(TACH)["SpeedRPM"] == session.resource(THERMAL)["Fans"][0]["Reading"] == 1080
    assert session.resource(FAN)["SpeedPercent"] == {"DataSourceUri": TACH, "Reading": 9, "SpeedRPM": 1080}
    assert "Reading" not in session.resource(FAN)
    assert metrics(session) == ["9", "1080", "Critical", "12.0"]


@pytest.mark.parametrize(
    ("fault", "values"),
    [
        (Disable(entity="Tach"), [None, None, "OK", "12.0"]),
        (Absent(entity="Tach"), [None, None, None, "12.0"]),
        (Remove(entity="Tach"), ["12.0"]),
        (Set(entity="Rail", to=11.25), ["50", "6000", "OK", "11.25"]),
    ],
)
def test_a_metric_report_follows(serve, inject, fault, values):
    inject(session := serve(machine()), fault)
    assert metrics(session) == values


def test_an_expanded_reply_shows_the_fault_and_only_what_changed_loses_its_tag(serve, inject):
    session = serve(machine())
    inject(session, Health(entity="DIMM A", to="Warning"))
    system = session.resource(f"{SYSTEM}?$expand=*")
    (dimm,), (_, fan) = system["Memory"]["Members"], system["Links"]["CooledBy"]
    assert dimm["Status"]["Health"] == system["MemorySummary"]["Status"]["Health"] == "Warning"
    assert ["@odata.etag" in each for each in (system, dimm, fan)] == [False, False, True]
    inject(session, Health(entity="Tach"))
    cooling = session.resource(f"{SYSTEM}?$expand=*")["Links"]["CooledBy"]
    assert [each["Status"]["Health"] for each in cooling] == ["Critical"] * 2
    inject(session, Remove(entity="Tach"))
    inject(session, Remove(entity="DIMM A"))
    system = session.resource(f"{SYSTEM}?$expand=*")
    assert (system["Links"]["CooledBy"], system["Memory"]["Members@odata.count"]) == ([], 1)
    assert session.resource(CHASSIS) == machine()[CHASSIS]


def test_text_stays_text(serve, inject):
    session = serve(machine())
    inject(session, Threshold(entity="Rail", upper_critical=12.5))
    inject(session, Trip(entity="Rail"))
    rail = session.resource(RAIL)
    assert (rail["Reading"], rail["Thresholds"]["UpperCritical"]["Reading"]) == ("13.75", "12.5")


@pytest.mark.parametrize(("to", "served"), [(30.4, 30), (42.3, 43), (41.8, 41), (42, 42), (1e300, 1e300)])
def test_an_integer_is_rounded_to_its_own_side_of_a_limit(serve, inject, to, served):
    inlet = {"Name": "Inlet", "ReadingCelsius": 25, "UpperThresholdCritical": 42}
    inject(session := serve(machine({THERMAL: {"Temperatures": [inlet]}})), Set(entity="Inlet", to=to))
    assert repr(session.observe("Inlet").value) == repr(served)
    assert not session.holds("Inlet", 35)


def test_a_sensor_keeps_its_name_and_an_empty_slot_is_absent(serve, inject):
    session = serve(machine())
    names = {each.address: each.name for each in session.entities()}
    assert (names[TACH], names[f"{MEMORY}/a"], f"{MEMORY}/b" in names) == ("Tach", "DIMM A", False)
    assert (session.observe("Tach").address, session.observe("DIMM B").presence) == (TACH, "absent")
    inject(session, Rename(entity="DIMM A", to="Odd"))
    inject(session, Remove(entity="Rail"))
    assert [session.observe(name).presence for name in ("DIMM A", "Odd")] == ["absent", "reading"]
    nameable = {each.name: each.aliases for each in session.nameable()}
    assert (nameable["DIMM A"], nameable["Rail"], nameable["DIMM B"]) == (("Tach", "Odd"), ("rail",), ())


def test_a_part_keeps_as_an_alias_the_name_that_a_sensor_has(serve):
    session = serve(machine())
    assert "Tach" in next(each.aliases for each in session.entities() if each.name == "DIMM A")
    assert "Tach" not in aliases_of(session.entities())
    assert session.observe("Tach").address == TACH


def test_a_supply_is_also_called_by_its_slot(serve):
    slot = {"PartLocation": {"LocationType": "Slot", "LocationOrdinalValue": 3}}
    power = {f"{CHASSIS}/Power": {"PowerSupplies": [{"Name": "PSU3", "Location": slot, "Status": OK}]}}
    session = serve(machine(power | resource(CHASSIS, "Chassis", Power=link(f"{CHASSIS}/Power"))))
    assert session.require("Power supply Slot 3").name == "PSU3"


def test_hpes_copies_of_a_state_follow_and_its_other_states_do_not(serve, inject):
    documents = machine()
    documents[SYSTEM]["Oem"] = {"Hpe": {"AggregateHealthStatus": {"AggregateServerHealth": "OK"}}}
    documents[f"{MEMORY}/a"]["Oem"] = {"Hpe": {"DriveStatus": OK, "TemperatureStatus": OK}}
    inject(session := serve(documents), Health(entity="DIMM A"))
    own, above = (session.resource(path)["Oem"]["Hpe"] for path in (f"{MEMORY}/a", SYSTEM))
    assert (own["DriveStatus"]["Health"], own["TemperatureStatus"]["Health"]) == ("Critical", "OK")
    assert above["AggregateHealthStatus"] == {"AggregateServerHealth": "Critical"}


def test_two_fans_with_one_name_are_not_tied_to_a_sensor(serve):
    fans = [f"{SUBSYSTEM}/Fans/{number}" for number in (1, 2)]
    twins = {**resource(fans[0], "Fan", Name="Tach"), **resource(fans[1], "Fan", Name="Tach")}
    session = serve(machine({f"{SUBSYSTEM}/Fans": collection(fans), **twins}))
    assert [each.name for each in session.entities() if each.kind == "fan"] == ["Tach", "Fan 1", "Fan 2"]


def test_a_rollup_counts_as_fetched_only_indirectly(serve, inject):
    session = serve(machine())
    fault, patch = inject(session, Health(entity="Tach")), Patch(region=RAIL, merge={"Name": "x"})
    inject(session, patch)
    with httpx.Client(base_url=session.endpoint(1).address, trust_env=False, verify=False) as client:
        assert "@odata.etag" in client.get(SYSTEM).json()
        assert not session.fetched(fault)
        assert "@odata.etag" not in client.get(CHASSIS).json()
        assert (session.fetched(fault), session.fetched_indirectly(fault)) == (True, True)
        client.get(FAN)
        assert (session.fetched_indirectly(fault), session.fetched(patch)) == (False, False)
        client.get(RAIL)
        assert session.fetched(patch)


@pytest.mark.parametrize("odd", [None, 7, "text", [], [None, 3], {}, {"@odata.id": 5}, [{"Status": 1}]])
def test_a_property_of_the_wrong_type_is_no_trouble(serve, inject, odd):
    keys = "Oem Links Location Metrics SerialNumber RelatedItem SpeedPercent CapacityMiB MemorySummary"
    odd_ones = dict.fromkeys(
        [*keys.split(), "FanRedundancy", "MetricProperty", "ReadingType", "@odata.type"], odd
    )
    session = serve({path: {**each, **odd_ones} for path, each in machine().items()})
    for entity in session.entities():
        inject(session, Health(entity=entity.address))
        inject(session, Absent(entity=entity.address))
        assert all(map(session.resource, machine()))


def test_a_tree_without_end_is_cut_off(serve, monkeypatch):
    monkeypatch.setattr(walk, "_MOST_RESOURCES", 30)

    class Endless(dict):
        def __contains__(self, path):
            return path.startswith(f"{MEMORY}/a") or super().__contains__(path)

        def __missing__(self, path):
            return {"Status": OK, "Ports": link(f"{path}/p"), "Back": link(MEMORY)}

    session = serve(Endless(machine({f"{MEMORY}/a": {"Ports": link(f"{MEMORY}/a/p")}})))
    assert 20 < len(session.entities()) < 33
    with pytest.raises(Refusal, match="only the first 30 resources were read"):
        session.require("DIMM Z")
