"""The `ipmi` tier by itself, and as ipmitool sees it."""

import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from faultwright.testing import TierContract
from faultwright.vertical import (
    Context,
    Disable,
    Freeze,
    Mode,
    Needs,
    Refusal,
    Set,
    SubstrateRequest,
    Target,
    Trip,
)
from faultwright_bmc.ipmi.tier import IPMI
from faultwright_bmc.ipmi.verbs import Flap, PowerOff, Silence, Unplug, Warn
from faultwright_bmc.tiers.from_flags import choose_substrate
from faultwright_bmc.verbs.part import Absent, Health
from support.processes import alive, wait_for
from support.programs import require


class TestIpmiTier(TierContract):
    tier = IPMI
    faults = (
        Set(entity="12V Rail", to=12.9),
        Trip(entity="Fan 1"),
        Warn(entity="CPU Temp"),
        Freeze(entity="Total Power"),
        Disable(entity="Inlet Temp"),
        Health(entity="PS1 Status"),
        Absent(entity="PS1 Status"),
        Unplug(entity="PS2 Status"),
        Flap(entity="PS2 Status"),
        Silence(entity="BMC"),
        PowerOff(entity="Host System"),
    )

    @pytest.fixture
    def settings(self, needs_server):
        require("ipmi_sim")
        return {}


def simulators(parent=None, folder=None):
    found = [each for each in psutil.Process(parent).children() if each.name() == "ipmi_sim"]
    return [each for each in found if folder is None or each.cwd().startswith(str(folder))]


def test_ipmitool_reads_the_values_and_limits_that_the_tier_reports(session, inject, ipmitool):
    inject(session, Trip(entity="12V Rail"), Warn(entity="Fan 2"), Set(entity="Input Current", to=2.51))
    inject(session, Disable(entity="CPU Temp"), Unplug(entity="PS1 Status"), PowerOff(entity="Host System"))
    endpoint = session.endpoint(1)
    rows = {row[0]: row for row in ipmitool(endpoint, "sensor")}
    measuring = [each for each in session.entities() if not each.part]
    assert len(measuring) == 8
    for each in measuring:
        value, low, high = (
            None if (cell := rows[each.name][at]) == "na" else float(cell) for at in (1, 5, 8)
        )
        assert (value, low, high) == (each.value, each.low, each.high), each.name
    assert [rows[name][3] for name in ("12V Rail", "Fan 2", "Fan 1")] == ["cr", "nc", "ok"]
    assert rows["Input Current"][1:3] == ["2.520", "Amps"]
    supplies = [row[-1] for row in ipmitool(endpoint, "sdr", "type", "Power Supply")]
    assert supplies == ["Presence detected, Power Supply AC lost", "Presence detected"]
    assert ipmitool(endpoint, "chassis", "power", "status") == [["Chassis Power is off"]]


def test_a_change_behind_its_back_shows_because_it_asks_the_simulator(session, ipmitool):
    ipmitool(session.endpoint(1), "raw", "0x04", "0x28", "4", "0x10")
    assert session.observe("Fan 1").presence == "disabled"


def test_readings_wobble_within_their_state_unless_they_are_held(session, inject):
    inject(session, Freeze(entity="Fan 1"), Warn(entity="Inlet Temp"), Warn(entity="Fan 2"))
    inject(session, Trip(entity="Input Current"))
    steps = []
    for step in (0, 1, 2, 3, 4, 2):
        session.tick(step, 15)
        steps.append({each.name: each for each in session.entities() if not each.part})
    assert steps[5] == steps[2]
    assert {name: len({step[name].value for step in steps}) for name in steps[0]} == {
        name: 1 if name == "Fan 1" else 5 for name in steps[0]
    }
    unwell = {(name, each.health) for step in steps for name, each in step.items() if each.health != "OK"}
    assert unwell == {("Inlet Temp", "Warning"), ("Fan 2", "Warning"), ("Input Current", "Critical")}


def test_a_flapping_supply_is_good_only_at_the_fifth_scrape(session, inject):
    inject(session, flap := Flap(entity="PS1 Status"))
    healths = []
    for step in range(5):
        session.tick(step, 15)
        healths.append(session.observe("PS1 Status").health)
        assert flap.landed(session, None)
    assert healths == ["Critical"] * 4 + ["OK"]
    session.endpoint(5)
    assert session.observe("PS1 Status").health == "Critical"


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        (Set(entity="Fan 1", to=30000), "from 0 to 25500 RPM"),
        (Set(entity="Fan 1", to=float("nan")), "and not nan"),
        (Set(entity="Fan 1", to="fast"), "and not 'fast'"),
        (Set(entity="PS1 Status", to=1), "no reading"),
        (Set(entity="Fan 2", to=0), "is disabled"),
        (Trip(entity="Exhaust Temp"), "no critical limit"),
        (Trip(entity="Fan1"), "Did you mean 'Fan 1'"),
        (Warn(entity="Exhaust Temp"), "no warning limit"),
        (Health(entity="Fan 1"), "not a power supply"),
        (Unplug(entity="PS2 Status"), "has been pulled"),
        (Silence(entity="Fan 1"), "only for 'BMC'"),
        (PowerOff(entity="Host System"), "already"),
    ],
    ids=lambda each: each if isinstance(each, str) else each.verb,
)
def test_a_fault_that_cannot_show_is_refused(session, inject, fault, problem):
    inject(session, Disable(entity="Fan 2"), Absent(entity="PS2 Status"), PowerOff(entity="Host System"))
    with pytest.raises(Refusal, match=problem):
        fault.check(session)


def test_a_referee_that_needs_tls_is_refused(session):
    with pytest.raises(Refusal, match="no TLS"):
        session.endpoint_for(1, Needs(tls=True, login=True))


def test_it_listens_on_loopback_alone_and_keeps_its_address_while_silent(open_session, inject, tmp_path):
    def bound():
        [simulator] = simulators(folder=tmp_path)
        return {(each.laddr.ip, each.laddr.port == port) for each in simulator.net_connections()}

    session = open_session()
    address = session.endpoint(1).address
    port = urlsplit(address).port
    assert bound() == {("127.0.0.1", True), ("127.0.0.1", False)}
    inject(session, Silence(entity="BMC"))
    assert (session.endpoint(2).address, bound()) == (address, {("127.0.0.1", False)})
    session.restore(())
    assert (session.endpoint(3).address, len(bound())) == (address, 2)


@pytest.mark.parametrize("faults", [[], [Silence(entity="BMC")]], ids=["healthy", "silent"])
def test_a_killed_simulator_is_never_taken_for_a_fault(open_session, inject, tmp_path, faults):
    session = open_session()
    inject(session, *faults)
    session.endpoint(1)
    [simulator] = simulators(folder=tmp_path)
    simulator.kill()
    wait_for(lambda: simulator.status() == psutil.STATUS_ZOMBIE, "the simulator to end")
    for ask in (lambda: session.tick(1, 15), lambda: Silence(entity="BMC").landed(session, None)):
        with pytest.raises(Refusal, match="has ended"):
            ask()
    with pytest.raises(Refusal, match="no injected fault"):
        session.check_access(False)
    session.restore(())
    assert {each.presence for each in session.entities()} == {"reading"}


PARENT = """
import pathlib, sys
from faultwright.vertical import Context
from faultwright_bmc.ipmi.tier import IPMI
session = IPMI.session(IPMI.setup(), Context(pathlib.Path(sys.argv[1])))
print(session.endpoint(1).address, flush=True)
input()
"""


@pytest.mark.needs_server
def test_no_simulator_outlives_a_killed_parent(tmp_path):
    require("ipmi_sim")
    command = [sys.executable, "-c", PARENT, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().startswith(b"ipmi://127.0.0.1:")
        [simulator] = simulators(parent.pid)
        parent.kill()
        wait_for(lambda: not alive([simulator.pid]), "the simulator to end")


def test_a_missing_simulator_is_refused_with_the_command_that_installs_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Refusal, match="sudo apt-get install openipmi"):
        IPMI.session(IPMI.setup(), Context(tmp_path))


def test_a_simulator_that_cannot_start_is_refused_in_its_own_words(monkeypatch, tmp_path):
    (program := tmp_path / "bin/ipmi_sim").parent.mkdir()
    program.write_text("#!/bin/sh\necho Unable to init lan >&2\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    session = IPMI.session(IPMI.setup(), Context(tmp_path))
    with pytest.raises(Refusal, match="did not start: Unable to init lan"):
        session.entities()
    session.close()


def test_the_flags_choose_the_tier():
    assert choose_substrate(SubstrateRequest(tier="ipmi")).tier == "ipmi"
    assert choose_substrate(SubstrateRequest(mode=Mode(virtual_time=True))).setup["noise"]
    with pytest.raises(Refusal, match="--target is for Redfish"):
        choose_substrate(SubstrateRequest(tier="ipmi", target=Target("https://127.0.0.1")))
