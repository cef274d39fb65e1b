"""`read_log` on the tiers that have a real BMC."""

import json
import subprocess

import pytest

from faultwright.errors import Refusal
from faultwright_bmc.tiers.proxy import PROXY
from faultwright_bmc.tiers.qemu import QEMU
from faultwright_bmc.tiers.testbed import TESTBED
from faultwright_bmc.verbs.resets.verbs import ManagerReset
from support.bmc import opener
from support.processes import wait_for
from support.sled import CRITICAL_ID, CRITICAL_TEXT, Sled, install_commands


@pytest.fixture
def sled(tmp_path):
    with Sled(tmp_path, critical_boots={2}) as bmc:
        yield bmc


@pytest.fixture
def testbed(tmp_path, sled):
    with opener(TESTBED, tmp_path) as open_session:
        yield lambda notes=None, **setup: open_session(sled.access() | setup, notes)


def reset(session):
    verb = ManagerReset()
    before = verb.remember(session)
    verb.apply(session, before)
    wait_for(lambda: verb.recovered(session, before), "the BMC")


@pytest.mark.parametrize("tier", [TESTBED, PROXY, QEMU], ids=lambda tier: tier.name)
def test_each_tier_gives_the_entries_after_a_cursor_of_an_earlier_process(tier, sled, tmp_path):
    setup, notes = sled.access() | ({"qmp": str(tmp_path / "q.sock")} if tier is QEMU else {}), {}
    for number in range(120):
        sled.events.add(f"old {number}")
    with opener(tier, tmp_path) as open_session:
        cursor = json.dumps(open_session(setup, notes).read_log(None).cursor)
        sled.events.add("It is hot.", "Critical", "Acme.1.0.Hot")
        reading = open_session(setup, json.loads(json.dumps(notes))).read_log(json.loads(cursor))

    assert [(each.id, each.severity, each.text) for each in reading.entries] == [
        ("Acme.1.0.Hot", "Critical", "It is hot.")
    ]
    assert reading.entries[0].address == f"{sled.events.path}/Entries/122"
    assert not reading.gaps
    assert len(cursor) < 400


def test_a_pulled_fan_is_logged_and_so_is_its_return(testbed, sled, tmp_path):
    session, relayctl = testbed(), install_commands(tmp_path) / "relayctl"
    cursor = session.read_log(None).cursor
    for word, presence, id in [("off", "absent", "FanRemoved"), ("on", "reading", "FanInserted")]:
        subprocess.run([relayctl, "sled", "2", word], check=True)
        reading = session.read_log(cursor)
        cursor = reading.cursor
        assert [each.id for each in reading.entries] == [f"OpenBMC.0.5.{id}"]
        assert session.observe("FAN2").presence == presence


def test_each_boot_has_its_own_entries_though_the_clock_restarts(testbed):
    session, boots = testbed(), []
    cursor = session.read_log(None).cursor
    for _ in range(2):
        reset(session)
        reading = session.read_log(cursor)
        assert not reading.gaps
        cursor = reading.cursor
        boots.append([(each.id, each.text) for each in reading.entries if each.severity == "Critical"])

    assert boots == [[], [(CRITICAL_ID, CRITICAL_TEXT)]]


def test_a_bmc_that_does_not_answer_is_refused(testbed, sled):
    sled.down = True
    with pytest.raises(Refusal):
        testbed(busy_timeout=0).read_log(None)
