"""`faultwright entities`."""

import json

import pytest

from support.bmc import NAMES, PASSWORD, SESSIONS, USERNAME, Bmc
from support.processes import documents

HEAD = {"format": "faultwright/1", "referee": "bmc-sensor-audit", "mode": "regression"}


def scenario(path, **keys):
    """Its sweep names an entity that does not exist, which is when a user asks for the list."""
    path.write_text(json.dumps({**HEAD, "sweep": {"faults": ["remove"], "entities": ["typo"]}, **keys}))
    return path


def listed(done):
    assert done.returncode == 0, done.err
    return {each["name"]: each for each in documents(done.out)}


def test_a_recording_is_listed_with_kinds_limits_aliases_and_the_verbs_that_fit(command, test_data):
    found = listed(command("entities", "--mockup", test_data / "vendor-dumps/dell-idrac", "--json"))
    inlet, dimm = found["System Board Inlet Temp"], found["DIMM A1"]
    assert (inlet["kind"], inlet["state"], inlet["high"]) == ("temperature", "reading", 42)
    assert {"set", "trip", "health", "remove"} <= set(inlet["verbs"])
    assert (dimm["part"], dimm["value"], "health" in dimm["verbs"]) == (True, None, True)
    assert not {"set", "trip", "freeze"} & set(dimm["verbs"])
    assert any(each["aliases"] for each in found.values())


def test_the_table_gives_an_address_only_where_a_name_is_shared(command, mockup):
    done = command("entities", "--mockup", mockup("Twin", "Twin", "Alone"))
    heading, *rows = done.out.splitlines()
    assert heading.split()[:4] == ["NAME", "KIND", "STATE", "VALUE"]
    assert [(row.split()[0], "/redfish/" in row) for row in rows] == [
        ("Twin", True),
        ("Twin", True),
        ("Alone", False),
    ]
    assert "share a name, such as 'Twin'" in done.err


def test_a_name_cannot_act_on_the_terminal_and_is_exact_in_json(command, mockup):
    name = "::error::\x1b[2J[red]a\nb\ud800"
    folder = mockup(name)
    table = command("entities", "--mockup", folder).out
    assert ("\x1b" in table, "[red]" in table, len(table.splitlines()), "\n::" in table) == (
        False,
        True,
        2,
        False,
    )
    assert list(listed(command("entities", "--mockup", folder, "--json"))) == [name]


def test_a_value_that_json_lacks_becomes_text(command, tmp_path):
    file = scenario(
        tmp_path / "a.yaml", substrate="memory", setup={"entities": [{"name": "a", "value": "X"}]}
    )
    file.write_text(file.read_text().replace('"X"', ".nan"))
    assert listed(command("entities", file, "--json"))["a"]["value"] == "NaN"


def test_a_tier_alone_lists_the_machine_that_it_ships_and_starts_nothing(command, tmp_path):
    kinds = {each["kind"] for each in listed(command("entities", "--substrate=mock", "--json")).values()}
    assert {"fan", "temperature", "memory"} <= kinds
    assert not (tmp_path / "home").exists()


def test_a_target_is_only_read_and_its_login_is_ended(command, monkeypatch):
    monkeypatch.setenv("SLED", PASSWORD)
    with Bmc(auth="login") as bmc:
        flags = ["--target", bmc.url, "--username", USERNAME, "--password-env=SLED"]
        assert set(NAMES) <= set(listed(command("entities", *flags, "--json")))
        anonymous = command("entities", "--target", bmc.url)
    assert not bmc.logins
    assert all(method == "GET" or path.startswith(SESSIONS) for method, path in bmc.requests)
    assert (anonymous.returncode, "--username" in anonymous.err) == (2, True)


def test_a_scenario_on_a_rig_gets_the_verbs_that_the_rig_performs(command, tmp_path):
    file = scenario(tmp_path / "a.yaml", substrate="testbed", rig="sled")
    assert "runs on rig 'sled'. Give --lab FILE" in command("entities", file).err
    with Bmc() as bmc:
        lab = bmc.inventory(tmp_path, 'faults.pull = {inject = ["false"], performs = {remove = "FAN0"}}')
        found = listed(command("entities", file, "--lab", lab, "--json"))
    assert (found["FAN0"]["verbs"], found["INLET"]["verbs"]) == (["remove"], [])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give one of SCENARIO"),
        (["a.yaml", "--mockup=sled"], "give one of SCENARIO"),
        (["gone.yaml"], "gone.yaml: cannot be read"),
        (["--mockup=sled", "--lab=lab.toml"], "are for a SCENARIO"),
        (["--mockup=sled"], "index.json:1:2: not valid JSON"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(command, mockup, arguments, cause):
    (mockup() / "redfish/v1/index.json").write_text("{")
    done = command("entities", *arguments)
    assert (done.returncode, done.out) == (2, "")
    assert cause in done.err
