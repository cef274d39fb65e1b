"""The verbs of parts, on the server that Faultwright ships."""

import pytest

from faultwright.plugins.applied_faults import AppliedFaults
from faultwright.testing import TierContract
from faultwright.vertical import Disable, Freeze, Refusal, Remove, Set, Trip
from faultwright_bmc.tiers.mock import MOCK, mock_tree
from faultwright_bmc.verbs.part import Absent, Health
from faultwright_bmc.verbs.sensor import Threshold
from faultwright_bmc.verbs.service import Patch

DOCUMENTS = mock_tree(MOCK.setup(server=True)).documents
SYSTEM = DOCUMENTS["/redfish/v1/Systems"]["Members"][0]["@odata.id"]
CHASSIS = DOCUMENTS["/redfish/v1/Chassis"]["Members"][0]["@odata.id"]


class TestPartsOfTheMock(TierContract):
    tier, setup = MOCK, {"server": True}
    faults = (
        Health(entity="DIMM A1"),
        Trip(entity="Fan 1"),
        Absent(entity="PSU 1"),
        Remove(entity="Drive 1"),
        Disable(entity="CPU 2"),
        Patch(region=SYSTEM, merge={"PowerState": "Off"}),
    )


@pytest.fixture
def session(serve):
    return serve(DOCUMENTS)


def health(session, entity, key="Health"):
    return session.view(entity)["Status"][key]


def redundancy(session):
    old, new = (session.resource(f"{CHASSIS}/{each}") for each in ("Thermal", "ThermalSubsystem"))
    (level,) = {each["Status"]["Health"] for each in (*old["Redundancy"], *new["FanRedundancy"])}
    return level


def test_redundancy_is_degraded_while_there_are_spares_and_then_lost(session, inject):
    inject(session, Remove(entity="Fan 4"))
    assert redundancy(session) == "OK"
    inject(session, Absent(entity="Fan 1"))
    assert (redundancy(session), health(session, "Main Chassis", "HealthRollup")) == ("Warning", "Warning")
    inject(session, Health(entity="Fan 2"))
    assert (redundancy(session), health(session, "Host System", "HealthRollup")) == ("Critical", "Critical")
    inject(session, Health(entity="Fan 2", to="ok"))
    assert (redundancy(session), health(session, "Host System")) == ("Warning", "OK")


def test_a_mirror_is_degraded_by_one_drive_and_fails_with_both(session, inject):
    for drive, level in (("Drive 1", "Warning"), ("Drive 2", "Critical")):
        inject(session, Health(entity=drive))
        assert health(session, "Boot Volume") == level


def test_a_missing_part_leaves_the_totals(session, inject):
    inject(session, Absent(entity="DIMM A1"))
    inject(session, Remove(entity="CPU 2"))
    for key, total in (("MemorySummary", "TotalSystemMemoryGiB"), ("ProcessorSummary", "Count")):
        assert session.resource(SYSTEM)[key][total] == DOCUMENTS[SYSTEM][key][total] / 2
    assert health(session, "Host System", "HealthRollup") == "OK"
    assert session.observe("DIMM A1").presence == "absent"


def test_a_fan_trips_below_its_limit_and_a_temperature_above(session, inject):
    for name in ("Fan 1", "Inlet Temp"):
        inject(session, Trip(entity=name))
    assert session.observe("Fan 1").value < session.thresholds("Fan 1")["lower_critical"]
    assert session.observe("Inlet Temp").value > session.thresholds("Inlet Temp")["upper_critical"]


@pytest.mark.parametrize(
    ("earlier", "fault", "problem"),
    [
        (None, Set(entity="DIMM A1", to=1), "no reading"),
        (None, Freeze(entity="Power Supply 1"), "no reading"),
        (None, Trip(entity="Drive 1"), "no reading"),
        (None, Threshold(entity="CPU 1", upper_critical=1), "no reading"),
        (None, Health(entity="CPU 1", to="OK"), "nothing would change"),
        (None, Health(entity="DIM A1"), "Did you mean 'DIMM A1'"),
        (None, Patch(region=SYSTEM, merge={"PowerState": "On", "Nothing": None}), "nothing would change"),
        (None, Patch(region=SYSTEM, merge={"PowerState": False}), "'PowerState' is text.*in quotes"),
        (None, Patch(region=SYSTEM, merge={"Status": {"State": True}}), "'State' is text, now 'Enabled'"),
        (None, Patch(region="DIMM A1", merge={"a": 1}), "is a part, and a region is a resource's URI"),
        (None, Patch(region=f"{SYSTEM}/Memory/DIMMA9", merge={"a": 1}), "Did you mean '.*/Memory/DIMMA1'"),
        (Trip(entity="Fan 1"), Trip(entity="Fan1"), "nothing would change"),
        (Disable(entity="Fan 1"), Trip(entity="Fan 1"), "is disabled"),
        (Threshold(entity="Fan 1", lower_critical=0), Trip(entity="Fan 1"), "no critical limit"),
        (Absent(entity="Fan 1"), Health(entity="Fan 1"), "slot is empty"),
        (Remove(entity="Local Storage"), Health(entity="RAID Controller"), "no longer served"),
    ],
)
def test_a_fault_that_cannot_work_is_refused(session, inject, earlier, fault, problem):
    if earlier:
        inject(session, earlier)
    with pytest.raises(Refusal, match=problem):
        fault.check(session) or fault.remember(session)


@pytest.mark.parametrize(
    ("verb", "name"),
    [(Trip, "Drive 1"), (Freeze, "Power Supply 1"), (Absent, "BMC"), (Absent, "Host System")],
)
def test_a_sweep_leaves_out_what_cannot_take_the_fault(session, verb, name):
    with pytest.raises(Refusal):
        verb.aimed_at(session.observe(name))


def test_patches_merge_in_order_after_other_faults_and_are_undone_one_by_one(session, inject):
    applied, thermal = AppliedFaults(session), f"{CHASSIS}/Thermal"
    first = Patch(region=SYSTEM, merge={"Status": {"Health": "Warning"}, "Model": None, "Oem": {"On": 1}})
    second = Patch(region=f"{SYSTEM}/", merge={"Oem": {"On": True}})
    for key, fault in enumerate([first, second, Health(entity="DIMM A1")]):
        applied.add(key, fault, lambda fault=fault: inject(session, fault))
    system = session.resource(SYSTEM)
    assert system["Status"] == {"State": "Enabled", "Health": "Warning", "HealthRollup": "Critical"}
    assert ("Model" in system, system["Oem"]["On"] is True, first.landed(session, None)) == (
        False,
        True,
        True,
    )
    applied.take_back([0, 2])
    assert session.resource(SYSTEM) == {**DOCUMENTS[SYSTEM], "Oem": {"On": True}}
    assert not first.landed(session, None)
    for name, region, merge in [
        ("Host System", SYSTEM, {"Status": {"State": "Absent"}}),
        ("Power Supply 1", thermal.replace("Thermal", "Power"), {"PowerSupplies": []}),
    ]:
        inject(session, Patch(region=region, merge=merge))
        assert session.observe(name).presence == "absent"
