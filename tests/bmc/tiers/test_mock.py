import math
import socket
import subprocess
import sys
import threading

import httpx
import pytest
from pydantic import ValidationError

from faultwright.vertical import Disable, Entity, Fail, Refusal, Remove, Set
from faultwright_bmc.tiers.mock import MOCK

CHASSIS = "/redfish/v1/Chassis/1"
SENSORS = f"{CHASSIS}/Sensors"


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False) as client:
        yield client


@pytest.fixture
def get(client):
    return lambda session, path: client.get(session.endpoint(1).address + path)


def test_a_bare_name_is_a_healthy_temperature(mock, get):
    session = mock(["NO"])
    assert session.entities() == [Entity("NO", "reading", 20.0, f"{SENSORS}/s0")]
    served = get(session, f"{SENSORS}/s0/?unknown=x").json()
    assert (served["Name"], served["Reading"], served["ReadingUnits"]) == ("NO", 20, "Cel")
    assert served["Status"] == {"State": "Enabled", "Health": "OK"}
    assert "Thresholds" not in served


def test_every_field_reaches_both_schemas(mock, get):
    limits = {"upper_critical": 4, "upper_warning": 3, "lower_warning": 1, "lower_critical": 0}
    session = mock([{"name": "A", "health": "Warning", "extra": {"Oem": {"x": 1}}, **limits}], shape="both")
    member = get(session, f"{SENSORS}/s0").json()
    (element,) = get(session, f"{CHASSIS}/Thermal").json()["Temperatures"]
    assert {key: each["Reading"] for key, each in member["Thresholds"].items()} == {
        "UpperCritical": 4,
        "UpperCaution": 3,
        "LowerCaution": 1,
        "LowerCritical": 0,
    }
    assert {key: each for key, each in element.items() if "Threshold" in key} == {
        "UpperThresholdCritical": 4,
        "UpperThresholdNonCritical": 3,
        "LowerThresholdNonCritical": 1,
        "LowerThresholdCritical": 0,
    }
    for served in (member, element):
        assert (served["Oem"], served["Status"]["Health"]) == ({"x": 1}, "Warning")


def test_members_keep_their_uris_after_a_removal(mock, get):
    session = mock()
    session.remove("INLET_TEMP")
    listed = get(session, SENSORS).json()
    assert listed["Members"] == [{"@odata.id": f"{SENSORS}/s1"}, {"@odata.id": f"{SENSORS}/s2"}]
    assert listed["Members@odata.count"] == 2
    assert get(session, f"{SENSORS}/s0").status_code == 404
    assert get(session, f"{SENSORS}/s1").json()["Name"] == "FAN0"


def test_a_fault_after_a_removal_reaches_the_right_array_element(mock, get):
    session = mock(["A", "B", "C"], shape="legacy")
    session.remove("A")
    session.set_value("B", 7)
    served = get(session, f"{CHASSIS}/Thermal").json()["Temperatures"]
    assert [(each["Name"], each["ReadingCelsius"]) for each in served] == [("B", 7), ("C", 20)]


@pytest.mark.parametrize("shape", ["sensors", "legacy", "both"])
@pytest.mark.parametrize(
    "fault",
    [
        Remove(entity="FAN0"),
        Disable(entity="FAN0"),
        Set(entity="FAN0", to=0),
        Set(entity="FAN0", to="1e3"),
        Set(entity="FAN0", to=math.nan),
        Fail(region=f"{CHASSIS}/", status=503),
    ],
    ids=lambda fault: fault.describe(),
)
def test_a_fault_reads_back_as_landed_only_while_it_is_there(mock, shape, fault):
    session = mock(shape=shape)
    healthy = session.entities()
    assert MOCK.accepts(type(fault))
    fault.check(session)
    before = fault.remember(session)
    assert fault.landed(session, before) is False
    fault.apply(session, before)
    assert fault.landed(session, before) is True
    session.restore(())
    assert fault.landed(session, before) is False
    assert session.entities() == healthy


def test_a_sensor_without_a_reading_or_not_enabled_is_disabled(mock):
    session = mock([{"name": "A", "reading": None}, {"name": "B", "state": "StandbyOffline"}, "C"])
    session.disable("C")
    session.set_value("C", 5)
    assert [entity.presence for entity in session.entities()] == ["disabled"] * 3
    session.disable("C")
    assert session.observe("C").value is None


def test_a_failing_uri_fails_alone_and_its_sensor_still_reads(mock, get):
    session = mock()
    session.fail(f"{SENSORS}/s1", 599)
    assert [get(session, f"{SENSORS}/s{n}").status_code for n in range(3)] == [200, 599, 200]
    assert session.observe("FAN0").presence == session.observe(f"{SENSORS}/s1").presence == "reading"


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ({"entities": ["A"], "shap": "both"}, "Did you mean 'shape'"),
        ({"entities": ["A"], "shape": "legasy"}, "'sensors', 'legacy' or 'both'"),
        ({"entities": [{"name": "A", "raeding": 1}]}, "Did you mean 'reading'"),
        ({"entities": [{"name": "A", "reading": "warm"}]}, "valid number"),
        ({"sensors": ["A", {"name": "A"}]}, "2 sensors are named 'A'"),
        ({"sensors": ["A"], "entities": ["B"]}, "mean the same"),
        ({"entities": []}, "at least 1"),
    ],
)
def test_a_bad_setup_is_refused(setup, cause):
    with pytest.raises(ValidationError, match=cause):
        MOCK.setup.model_validate(setup)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fail(region=f"{CHASSIS}/Sensor", status=500), f"Did you mean '{SENSORS}'"),
        (Fail(region=f"{CHASSIS}/Thermal", status=500), "nothing is served at"),
        (Fail(region=f"{SENSORS}#/Members/0", status=500), "nothing is served at"),
        (Fail(region=f"{SENSORS}/s0", status=500), "nothing is served at"),
        (Fail(region="FAN0", status=500), f"is a sensor.*{SENSORS}/s1"),
        *((Fail(region=SENSORS, status=bad), "400 to 599") for bad in (200, 399, 600, "down", None, True)),
        *((Set(entity="FAN0", to=bad), "must be a number") for bad in ("warm", None, True, [1], 10**400)),
        (Remove(entity="FAN_0"), "Did you mean 'FAN0'"),
        (Disable(entity="INLET_TEMP"), "has been removed"),
    ],
)
def test_an_impossible_fault_is_refused_before_it_is_applied(mock, fault, cause):
    session = mock()
    session.remove("INLET_TEMP")
    with pytest.raises(Refusal, match=cause):
        fault.check(session)
        fault.remember(session)


def test_the_server_lives_from_the_first_endpoint_until_close(mock):
    def servers():
        return sum(thread.name == "redfish" for thread in threading.enumerate())

    others, session = servers(), mock()
    session.remove("FAN0")
    session.fail(SENSORS, 500)
    assert servers() == others
    url = httpx.URL(session.endpoint(1).address)
    session.restore(())
    assert (url, url.host, servers()) == (session.endpoint(2).address, "127.0.0.1", others + 1)
    with socket.create_connection((url.host, url.port)):
        session.close()
    assert servers() == others


def test_the_service_is_read_only(mock, client):
    address = mock().endpoint(1).address
    assert client.delete(f"{address}{SENSORS}/s0").status_code == 405
    assert client.head(f"{address}{SENSORS}/s0").status_code == 200


def test_loading_the_vertical_imports_nothing_heavy():
    heavy = {"http.server", "httpx", "ssl", "bmc_sensor_audit"}
    script = f"import sys, faultwright_bmc; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
