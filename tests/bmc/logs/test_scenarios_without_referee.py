"""`expect.log` and bounds, from the scenario to the verdict, on the vertical's own tiers."""

import json

import pytest

from support.sled import CRITICAL_ID, CRITICAL_TEXT, Sled
from support.walker import Walk, open_host

NO_CRITICAL = {"none": {"severity": "Critical"}}


def scenario(tier, setup, *phases):
    return json.dumps({"format": "faultwright/1", "substrate": tier, "setup": setup, "phases": phases})


def phase(action, **expect):
    return {"action": action, "expect": expect}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with open_host(tmp_path_factory.mktemp("host"), installed=True) as opened:
        yield opened


def test_a_crash_before_any_step_leaves_the_verdicts_on_the_mock_as_they_were(host):
    text = scenario(
        "mock",
        {"entities": [{"name": name, "units": "RPM"} for name in ("FAN0", "FAN1")]},
        phase({"health": {"entity": "FAN1", "to": "Critical"}}, log=NO_CRITICAL),
        phase({"remove": "FAN0"}, log={"has": {"id": "*.FanRemoved"}, **NO_CRITICAL}),
        phase({"undo": "FAN1"}, log={"has": {"id": "*.FanRemoved"}}, substrate={"FAN1": {"health": "OK"}}),
        phase(None, log={"none": {"id": "*"}}),
    )
    paths = Walk.of(host, text, {}).until().paths
    for path in paths[1:]:
        run = Walk.of(host, text, {}).until(path).restart().finish()
        wrong = [[each.what for each in found.mismatches] for found in run.phases]
        assert (run.outcome, wrong) == ("failed", [["log.none"], [], ["log.has"], []]), path


def test_a_bound_on_a_part_is_refused(host):
    drive = {"substrate": {"Drive 1": {"at_least": 1}}}
    assert (
        "has a state and no reading"
        in Walk.of(host, scenario("mock", {}, phase(None, **drive)), {}).finish().reason
    )


def test_a_soak_on_a_bmc_names_the_entry_of_the_boot_that_logged_it(host, tmp_path):
    fan = {"FAN1": {"min": 1000, "max": 9000}}
    boots = phase({"manager_reset": "GracefulRestart"}, log=NO_CRITICAL, substrate=fan) | {"repeat": 2}
    with Sled(tmp_path, critical_boots={2}) as sled:
        run = Walk.of(host, scenario("testbed", sled.access(), boots), {}).finish()
    assert [each.outcome for each in run.phases] == ["passed", "failed"], run.reason
    assert f"Critical {CRITICAL_ID}: {CRITICAL_TEXT} ({sled.events.path}/Entries/4)" in run.reason
    assert run.phases[0].observed == {"FAN1": "reading 6400"}
