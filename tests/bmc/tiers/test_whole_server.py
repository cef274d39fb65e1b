"""The whole server that the mock ships, and the legacy resources of a generated board."""

import subprocess
import sys

import pytest

from faultwright.vertical import Context, Needs, Refusal
from faultwright_bmc import vertical
from faultwright_bmc.redfish.links import path_of
from faultwright_bmc.tiers.mock import MOCK, mock_tree
from support.bmc import CHASSIS, SESSIONS, opener


@pytest.fixture
def server(tmp_path):
    with opener(MOCK, tmp_path) as open_session:
        yield lambda **setup: open_session(setup)


def links_within(node):
    if isinstance(node, dict):
        yield from (node[key] for key in ("@odata.id", "DataSourceUri") if key in node)
        node = list(node.values())
    for each in node if isinstance(node, list) else ():
        yield from links_within(each)


def test_it_is_the_default_only_where_there_is_no_config(server, tmp_path):
    assert server().entities() == server(server=True).entities()
    with_config = Context(tmp_path, (vertical.example[1],))
    with pytest.raises(Refusal, match=r"needs a board.*'server: true'"):
        MOCK.session(MOCK.setup(), with_config)
    assert MOCK.session(MOCK.setup(server=True), with_config).entities() == server().entities()


def test_it_has_healthy_parts_of_each_kind_and_all_views_of_one_are_one_entity(server):
    entities = server().entities()
    by_name = {each.name: each for each in entities}
    assert len(by_name) == len(entities) == 28
    assert (by_name["Fan 1"].kind, by_name["Inlet Temp"].kind) == ("fan", "temperature")
    assert {each.presence for each in entities} == {"reading"}
    assert {each.kind for each in entities} >= {
        *("system", "manager", "chassis", "power supply", "voltage", "processor", "memory"),
        *("storage controller", "drive", "volume", "network adapter", "leak detector"),
    }
    for each in entities:
        assert each.part or (each.low or 0) < each.value < (each.high or 1e9)
        assert each.part or each.low or each.high


@pytest.mark.parametrize(
    ("shape", "views"), [("legacy", [True, False]), ("sensors", [False, True]), ("both", [True, True])]
)
def test_each_shape_has_its_views_and_no_dangling_link(shape, views):
    documents = mock_tree(MOCK.setup(server=True, shape=shape)).documents
    assert [key in documents[CHASSIS] for key in ("Thermal", "ThermalSubsystem")] == views
    linked = set(map(path_of, links_within(list(documents.values()))))
    assert linked - documents.keys() == {SESSIONS}


def test_its_firmware_can_be_set(server):
    assert (server().facts(), server(firmware="9.1").facts()) == ({"firmware": "1.8.0"}, {"firmware": "9.1"})


def test_a_boards_fan_is_an_integer_unless_that_would_change_it():
    fans = [{"name": "A", "reading": 6400.0, "lower_critical": 1.2e3}, {"name": "B", "reading": 0.5}]
    setup = MOCK.setup(entities=[{**each, "units": "RPM"} for each in fans], shape="legacy")
    one, other = mock_tree(setup).documents[f"{CHASSIS}/Thermal"]["Fans"]
    assert repr([one["Reading"], one["LowerThresholdCritical"], other["Reading"]]) == "[6400, 1200, 0.5]"


@pytest.mark.parametrize("release", ["1.9.0", "2.0.0"])
def test_check_redfish_finds_all_of_it_healthy(server, check_redfish, release):
    endpoint = server().endpoint_for(1, Needs(tls=True, login=True))
    access = ["-H", endpoint.address.removeprefix("https://"), "--nosession"]
    login = ["-u", endpoint.login.username, "-p", endpoint.login.password]
    command = [sys.executable, check_redfish[release], *access, *login, "--all"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("[OK]") >= 12) == (0, True), done.stdout + done.stderr
