"""The entries that faults write on `mock`."""

import json
from functools import partial

import httpx
import pytest

from faultwright.plugins.applied_faults import AppliedFaults
from faultwright.vertical import Disable, Fail, Freeze, Remove, Set, Trip
from faultwright_bmc.tiers.mock import MOCK
from faultwright_bmc.verbs.part import Absent, Health
from faultwright_bmc.verbs.sensor import Rename, Threshold
from faultwright_bmc.verbs.service import Paginate, Patch, Truncate
from support.bmc import ROOT, opener
from support.walker import Walk, open_host

SEL = f"{ROOT}/Systems/1/LogServices/SEL"
BOARD = [{"name": "FAN0", "reading": 6400, "units": "RPM", "lower_critical": 1200}]


@pytest.fixture
def open_mock(tmp_path):
    with opener(MOCK, tmp_path) as open_session:
        yield open_session


class Faulted:
    def __init__(self, session):
        self.session, self.applied = session, AppliedFaults(session)

    def inject(self, key, fault):
        self.applied.add(key, fault, partial(fault.apply, self.session, fault.remember(self.session)))

    def begun(self):
        self.cursor = self.session.read_log(None).cursor
        return self

    def news(self):
        self.reading = self.session.read_log(self.cursor)
        self.cursor = self.reading.cursor
        assert not self.reading.gaps
        return [f"{each.id.rpartition('.')[2]} {each.severity}" for each in self.reading.entries]


def served_entries(session):
    return httpx.get(f"{session.endpoint(1).address}{SEL}/Entries", trust_env=False).json()["Members"]


@pytest.mark.parametrize(
    ("fault", "written", "after_undo"),
    [
        (
            Absent(entity="Fan 1"),
            ["FanRemoved OK", "FanRedundancyLost Warning"],
            ["FanInserted OK", "FanRedundancyRegained OK"],
        ),
        (Remove(entity="Fan 1"), ["FanRemoved OK"], ["FanInserted OK"]),
        (
            Absent(entity="Power Supply 1"),
            ["PowerSupplyRemoved Warning", "PowerUnitRedundancyLost Warning"],
            ["PowerSupplyInserted OK", "PowerUnitRedundancyRegained OK"],
        ),
        (
            Health(entity="Power Supply 1", to="Warning"),
            ["ResourceStatusChangedWarning Warning", "PowerSupplyFailurePredicted Warning"],
            ["ResourceStatusChangedOK OK", "PowerSupplyPredictedFailureRecovered OK"],
        ),
        (
            Trip(entity="Inlet Temp"),
            ["SensorThresholdCriticalHighGoingHigh Critical"],
            ["SensorThresholdCriticalHighGoingLow OK"],
        ),
        (
            Health(entity="Drive 1"),
            ["ResourceStatusChangedCritical Critical"],
            ["ResourceStatusChangedOK OK"],
        ),
        (Absent(entity="DIMM A1"), ["ResourceRemoved OK"], ["ResourceCreated OK"]),
        (Disable(entity="12V Rail"), ["ResourceStateChanged OK"], ["ResourceStateChanged OK"]),
        (
            Patch(region=f"{ROOT}/Systems/1", merge={"PowerState": "Off"}),
            ["ResourcePoweredOff OK"],
            ["ResourcePoweredOn OK"],
        ),
        (Set(entity="Inlet Temp", to=99), [], []),
        (Freeze(entity="Inlet Temp"), [], []),
        (Rename(entity="Fan 1", to="Blower"), [], []),
        (Threshold(entity="Inlet Temp", upper_critical=1), [], []),
        (Paginate(size=1), [], []),
    ],
    ids=lambda each: each.describe() if hasattr(each, "describe") else "",
)
def test_a_fault_and_its_undo_write_what_firmware_would(open_mock, fault, written, after_undo):
    mock = Faulted(open_mock({"noise": True})).begun()
    mock.inject("fault", fault)
    assert mock.news() == written
    assert mock.news() == []
    mock.applied.take_back(["fault"])
    assert mock.news() == after_undo
    assert len(served_entries(mock.session)) == 2 + len(written) + len(after_undo)


def test_a_board_of_sensors_has_a_log_once_it_is_read(open_mock):
    mock = Faulted(open_mock({"entities": BOARD})).begun()
    mock.inject("fault", Trip(entity="FAN0"))
    assert mock.news() == ["SensorThresholdCriticalLowGoingLow Critical"]
    assert mock.reading.entries[0].text == "FAN0 reads 1080, below its critical threshold of 1200."
    assert mock.session.observe("FAN0").health == "Critical"


def test_an_undo_that_applies_the_other_faults_again_writes_nothing_of_them(open_mock):
    mock = Faulted(open_mock({})).begun()
    mock.inject(1, Remove(entity="Fan 1"))
    mock.inject(2, Trip(entity="Inlet Temp"))
    assert len(mock.news()) == 2
    mock.applied.lose_track()
    mock.applied.take_back([1])
    assert mock.news() == ["FanInserted OK"]


def test_a_session_that_is_rebuilt_has_the_same_log(open_mock):
    first = Faulted(open_mock({}, notes := {})).begun()
    first.inject(1, Remove(entity="Fan 1"))
    first.news()
    first.applied.take_back([1])
    first.inject(2, Trip(entity="Inlet Temp"))
    earlier, since = first.cursor, first.news()

    second = Faulted(open_mock({}, json.loads(json.dumps(notes))))
    second.inject(2, Trip(entity="Inlet Temp"))
    assert served_entries(second.session) == served_entries(first.session)
    second.cursor = earlier
    assert second.news() == since
    assert second.reading.entries == first.reading.entries


def test_a_long_soak_wraps_the_log_without_a_gap(open_mock, monkeypatch):
    monkeypatch.setattr("faultwright_bmc.redfish.logs.writer._CAPACITY", 10)
    mock = Faulted(open_mock({})).begun()
    for _ in range(8):
        mock.inject(1, Remove(entity="Fan 1"))
        assert mock.news() == ["FanRemoved OK"]
        mock.applied.take_back([1])
        assert mock.news() == ["FanInserted OK"]
    assert len(served_entries(mock.session)) == 10


def test_a_run_that_never_reads_the_log_shows_its_referee_the_log_as_it_was(open_mock):
    mock = Faulted(open_mock({}, notes := {}))
    healthy = served_entries(mock.session)
    mock.inject(1, Trip(entity="Inlet Temp"))
    assert (served_entries(mock.session), notes) == (healthy, {})


def test_with_log_a_referee_finds_the_entries_of_one_case_and_none_of_the_one_before(open_mock):
    mock = Faulted(open_mock({"log": True}))
    for name in ("Inlet Temp", "Exhaust Temp"):
        mock.inject(1, Trip(entity=name))
        assert [each["MessageArgs"][0] for each in served_entries(mock.session)[2:]] == [name]
        mock.applied.take_back([1])
    assert len(served_entries(mock.session)) == 2


@pytest.mark.parametrize(
    "fault",
    [
        Fail(region=f"{SEL}/Entries", status=500),
        Truncate(region=f"{SEL}/Entries"),
        Patch(region=SEL, merge={"ServiceEnabled": False}),
    ],
    ids=lambda each: each.verb,
)
def test_a_fault_of_the_log_itself_is_a_gap(open_mock, fault):
    mock = Faulted(open_mock({})).begun()
    mock.inject(1, fault)
    (gap,) = mock.session.read_log(mock.cursor).gaps
    assert gap.startswith("the log Systems/1/LogServices/SEL ")


@pytest.mark.parametrize(
    ("vendor", "fan", "address"),
    [
        ("dell-idrac", "System Board Fan1A", "Managers/iDRAC.Embedded.1/LogServices/Sel/Entries/1025"),
        ("nvidia-gb200", "Chassis 0 FAN 1 FRONT", "Systems/System_0/LogServices/SEL/Entries/1015"),
    ],
)
def test_a_recordings_own_log_takes_the_entries(open_mock, test_data, vendor, fan, address):
    setup = {"mockup": test_data / "vendor-dumps" / vendor, "ignore_logs": ["Systems/HGX_*"]}
    mock = Faulted(open_mock(setup)).begun()
    mock.inject(1, Absent(entity=fan))
    assert mock.news()[0] == "FanRemoved OK"
    assert mock.reading.entries[0].address == f"{ROOT}/{address}"


SCENARIO = """
format: faultwright/1
substrate: mock
phases:
  - action: {absent: Fan 1}
    expect: {log: {has: [{id: "*.FanRemoved"}], none: {severity: Critical}}}
  - action: {trip: Inlet Temp}
  - action: {undo: last}
  - action: {freeze: 12V Rail}
    expect: {log: {none: {id: "*.Fan*"}}}
  - action: {undo: all}
    expect: {log: {has: [{id: "*.FanInserted"}], none: {id: "*.FanRemoved"}}}
"""


def test_a_scenario_gets_the_same_entries_if_its_worker_dies_before_every_step(tmp_path):
    with open_host(tmp_path, installed=True) as host:
        calm, crashed = (Walk.of(host, SCENARIO, {}) for _ in range(2))
        runs = [calm.finish()]
        for path in calm.paths[2:]:
            crashed.until(path).restart()
        runs.append(crashed.finish())

    first, second = ([[each.address for each in p.log.entries] for p in run.phases if p.log] for run in runs)
    assert [run.outcome for run in runs] == ["passed", "passed"]
    assert first == second and first[0]
