import httpx
import pytest
from pydantic import ValidationError

from faultwright.vertical import Disable, Entity, Fail, Freeze, Refusal, Remove, Set
from faultwright_bmc.verbs.sensor import Rename, Threshold
from faultwright_bmc.verbs.service import Delay, Malformed, Paginate, Truncate

CHASSIS = "/redfish/v1/Chassis/1"
SENSORS = f"{CHASSIS}/Sensors"
FAN = f"{SENSORS}/s1"


def inject(session, fault):
    fault.check(session)
    fault.apply(session, before := fault.remember(session))
    return before


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False) as client:
        yield client


@pytest.mark.parametrize(
    ("fault", "changed"),
    [
        (Remove(entity="FAN0"), SENSORS),
        (Disable(entity="FAN0"), FAN),
        (Set(entity="FAN0", to=1), FAN),
        (Fail(region=FAN, status=500), FAN),
        (Freeze(entity="FAN0"), FAN),
        (Rename(entity="FAN0", to="FAN9"), FAN),
        (Threshold(entity="FAN0", lower_critical=None, upper_warning=9000), FAN),
        (Threshold(entity="FAN0", which="lower", to=1), f"{CHASSIS}/Thermal"),
        (Delay(region=FAN, by="1ms"), FAN),
        (Paginate(size=2), SENSORS),
        (Malformed(region=FAN), FAN),
    ],
    ids=lambda each: each if isinstance(each, str) else each.describe(),
)
def test_a_fault_lands_is_fetched_and_comes_back_from_the_journal(mock, client, fault, changed):
    session = mock(shape="both", noise=True)
    before = inject(session, fault)
    assert session.fetched(fault) is None
    address = session.endpoint(1).address
    assert fault.landed(session, before) is True
    client.get(f"{address}{SENSORS}/s0")
    assert session.fetched(fault) is False
    faulty = client.get(address + changed).content
    assert session.fetched(fault) is True
    session.endpoint(1)
    assert session.fetched(fault) is False

    session.restore(())
    assert fault.landed(session, before) is False
    type(fault).model_validate(fault.model_dump(mode="json", exclude_unset=True)).apply(session, before)
    assert client.get(address + changed).content == faulty


def test_broken_and_slow_replies_show_on_the_wire(mock, client):
    session = mock()
    for fault in (Malformed(region=CHASSIS), Truncate(region=SENSORS), Delay(region=FAN, by="1h")):
        assert fault.landed(session, inject(session, fault))
    address = session.endpoint(1).address
    with pytest.raises(ValueError):
        client.get(address + CHASSIS).raise_for_status().json()
    with pytest.raises(httpx.RemoteProtocolError, match="complete message body"):
        client.get(address + SENSORS)
    with pytest.raises(httpx.ReadTimeout):
        client.get(address + FAN, timeout=0.2)
    assert client.get(f"{address}{SENSORS}/s0").json()["Name"] == "INLET_TEMP"


def test_a_renamed_sensor_answers_to_its_new_name_alone(mock):
    session = mock(shape="legacy")
    inject(session, Remove(entity="P12V"))
    inject(session, Rename(entity="FAN0", to="P12V"))
    inject(session, Set(entity="P12V", to=7))
    assert (session.observe("FAN0").presence, session.observe("P12V").value) == ("absent", 7)
    with pytest.raises(Refusal, match=r"has been renamed\. Call it 'P12V'"):
        session.require("FAN0")


def test_a_sweep_aims_at_the_outermost_threshold(mock):
    session = mock([{"name": "A", "upper_warning": 50, "upper_fatal": 100, "lower_critical": 0}])
    (entity,) = session.entities()
    assert (entity.low, entity.high) == (0, 100)
    inject(session, Threshold.aimed_at(entity))
    assert session.thresholds("A") == {"upper_warning": 50, "upper_fatal": 110, "lower_critical": 0}
    for verb in (Threshold, Freeze):
        with pytest.raises(Refusal, match="it has no"):
            verb.aimed_at(Entity("B", "disabled"))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Freeze(entity="P12V"), "no reading to freeze"),
        (Rename(entity="FAN0", to="P12V"), "already named"),
        (
            Threshold(entity="FAN0", upper_critical=None),
            "no upper_critical threshold. It has: lower_critical",
        ),
        (Threshold(entity="FAN0", which="upper", to=1), "no upper threshold"),
        (Threshold(entity="FAN0", lower_critical=1200), "nothing would change"),
        (Delay(region="/redfish/v1/Chasis", by=1), "Did you mean '/redfish/v1/Chassis'"),
        (Paginate(size=3), "would change nothing"),
        (Paginate(size=1, region=FAN), "not a collection"),
        (Truncate(region="FAN0"), "is a sensor"),
    ],
)
def test_a_fault_that_cannot_work_is_refused(mock, fault, cause):
    session = mock()
    session.disable("P12V")
    with pytest.raises(Refusal, match=cause):
        inject(session, fault)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ({}, "name the threshold"),
        ({"which": "upper_critical"}, "either 'to: NUMBER' or 'drop: true'"),
        ({"which": "upper_critical", "to": 1, "drop": True}, "either 'to: NUMBER' or 'drop: true'"),
        ({"upper_critical": 1, "drop": True}, "either 'upper_critical'"),
        ({"upper_critical": "nan"}, "finite"),
    ],
)
def test_a_threshold_is_written_in_one_form(written, cause):
    with pytest.raises(ValidationError, match=cause):
        Threshold(entity="A", **written)
