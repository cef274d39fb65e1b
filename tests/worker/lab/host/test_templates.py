import pytest

from faultwright.errors import FaultwrightError, Refusal
from faultwright.plugins.builtin.host_actions import Inject
from faultwright.plugins.builtin.verbs import Remove
from faultwright.plugins.catalog import Catalog
from faultwright_worker.lab.host.inventory import Inventory
from faultwright_worker.lab.host.inventory.braces import fill
from faultwright_worker.lab.host.rig_commands import RigCommands
from support.lab import BREADBOARD

SLED = """
[templates.sled]
tiers = ["breadboard"]
tags = ["mtjade"]
device = "dev-{rig}"
restore = ["relayctl", "{rig}", "all"]
collect = {dump = ["bmc-dump", "{device}", "{{rig}}", "{out}/x"]}

[templates.sled.faults.pull-fan]
parameters = {fan = [1, "2", "{{rig}}"]}
inject = ["relayctl", "{rig}", "{fan}", "off", "{{fan}}"]
undo = ["relayctl", "{rig}", "{fan}", "on"]
performs = {remove = "FAN{fan}"}

[rigs.b]
template = "sled"

[rigs.a]
template = "sled"
"""


@pytest.fixture(scope="module")
def catalog():
    return Catalog.load([str(BREADBOARD)], installed=False)


@pytest.fixture
def load(tmp_path, catalog):
    def load(text):
        (tmp_path / "lab.toml").write_text(text)
        return Inventory.load(tmp_path / "lab.toml", catalog)

    return load


def commands(rig, /, **values):
    return RigCommands(rig).of(Inject.of("pull-fan", values))


def test_each_rig_gets_its_template_with_its_own_name(load, tmp_path):
    for name, rig in load(SLED).rigs.items():
        assert (rig.entry.tags, rig.settings) == (["mtjade"], {"device": f"dev-{name}"})
        assert rig.entry.restore == ["relayctl", name, "all"]
        assert rig.collect("dump", tmp_path) == ["bmc-dump", f"dev-{name}", "{rig}", f"{tmp_path}/x"]
        found = commands(rig, fan="1")
        assert found.inject == ["relayctl", name, "1", "off", "{fan}"]
        assert (found.undo, found.probe, found.targets) == (["relayctl", name, "1", "on"], None, ["FAN1"])


def test_a_value_is_not_searched_for_braces_again(load):
    assert commands(load(SLED).rigs["a"], fan="{rig}").inject[2] == "{rig}"


def test_a_rig_merges_tables_replaces_lists_and_drops_with_false(load):
    own = """tags = ["own"]
restore = false
collect.sel = ["sel", "{rig}"]
faults.pull-fan = {parameters.fan = [7], undo = ["own", "{fan}"], performs.disable = "F{fan}"}
"""
    a, b = map(load(SLED + own).rigs.get, "ab")
    assert (a.entry.tags, a.entry.restore, list(a.entry.collect)) == (["own"], None, ["dump", "sel"])
    found = commands(a, fan="7")
    assert (found.inject[:3], found.undo, found.performs) == (
        ["relayctl", "a", "7"],
        ["own", "7"],
        "disable F7",
    )
    assert b == load(SLED).rigs["b"]
    assert not load(SLED + "faults.pull-fan = false").rigs["a"].entry.faults


def test_braces_in_a_rigs_own_commands_stay_as_they_were_released(load):
    written = ["find", "{}", "{rig}", "{{x}}", "${HOME}"]
    rig = load(SLED + f"health = {written}\nfaults.own.inject = {written}").rigs["a"]
    assert rig.entry.health == rig.fault("own", {}).inject == written


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("{} {print $1} a{2,3} {3}", None),
        ('{"Boot":{"Once":true}}', None),
        ('{"a":{"rig":{rig}}}', '{"a":{"rig":7}}'),
        ('{{"a":{{"rig":{rig}}}}}', '{"a":{"rig":7}}'),
        ("${{HOME}} {{{rig}}} {{rig}}", "${HOME} {7} {rig}"),
    ],
)
def test_only_a_name_in_braces_and_doubled_braces_are_replaced(written, meant):
    assert fill(written, {"rig": "7"}) == (meant or written)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"fan": "3"}, "cannot take '3' for 'fan'. The inventory lists: '1', '2'"),
        ({"fan": "01"}, "cannot take '01'"),
        ({"fan": "1 "}, "cannot take '1 '"),
        ({"fan": ""}, "cannot take ''"),
        ({}, "needs, under `with`, 'fan'"),
        ({"fan": "1", "rig": "b"}, "no parameter named 'rig'"),
        ({"fan": "1", "device": "b"}, "no parameter named 'device'"),
    ],
)
def test_only_listed_values_reach_a_command(load, values, message):
    with pytest.raises(Refusal, match=message):
        commands(load(SLED).rigs["a"], **values)


def test_each_combination_performs_its_own_verb(load):
    offered = RigCommands(load(SLED).rigs["a"])
    assert offered.standing_in_for(Remove(entity="FAN2")).label == "pull-fan fan=2"
    assert offered.standing_in_for(Remove(entity="FAN3")) is None
    rig = load(SLED + 'faults.pull-fan.performs.set = {entity = "V", to = "{fan}"}').rigs["a"]
    assert [each.to for each in rig.performs.values()] == [1, 2, "{rig}"]


def test_a_secret_that_a_template_names_for_each_rig_is_known(load, monkeypatch):
    for name in "ab":
        monkeypatch.setenv(f"PDU_{name}", f"secret of {name}")
    text = SLED.replace("undo =", 'pdu_env = "PDU_{rig}"\nundo =')
    assert load(text).secrets() == ["secret of a", "secret of b"]


FAULT = "templates.sled.faults.pull-fan"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"{fan}", "on"', '"{fna}"', FAULT + r".undo: for rig 'b': {fna} stands for nothing.*{{fna}}"),
        ('"{fan}", "on"', '"${fan}"', FAULT + r".undo: .*\${fan} is not replaced here. Write {fan} for"),
        ('"all"', '"{fan}"', "templates.sled.restore: .*{fan} stands for nothing"),
        ("{out}", "{output}", "templates.sled.collect.dump: .*Did you mean '{out}'"),
        ("FAN{fan}", "FAN", FAULT + ".performs: .*'pull-fan fan=1' performs the same. Name every"),
        ("undo =", "undoo =", FAULT + ".undoo: .*Did you mean 'undo'"),
        ("parameters =", "params =", FAULT + ".params: .*Did you mean 'parameters'"),
        ("parameters =", "# ", FAULT + ".inject: .*list it under the fault's `parameters`"),
        ("parameters = ", "parameters = ['fan'] # ", FAULT + ".parameters: .*must be a mapping"),
        (".faults.", ".fault.", "templates.sled: .*unknown key 'fault'.*Did you mean 'faults'"),
        ("b]\ntemplate =", "b]\ntemplates =", "rigs.b: unknown key 'templates'. Did you mean 'template'"),
        ("tags =", "tgas =", "templates.sled: .*unknown key 'tgas'"),
        ('["breadboard"]', '["bredboard"]', "templates.sled.tiers: .*Did you mean"),
        ("[1, ", "[1.10, ", FAULT + ".parameters.fan: .*must be text"),
        ("[1, ", "[true, ", FAULT + ".parameters.fan: .*must be text"),
        ("{fan = ", "{rig = [1], fan = ", FAULT + ".parameters.rig: .*the rig's name"),
        ("{fan = ", "{x = [], fan = ", FAULT + ".parameters.x: .*cannot be empty"),
        ("[1, ", f"{list(range(3, 1003))}"[:-1] + ", ", FAULT + ".parameters: .*limit is 1,000"),
        ("dev-{rig}", "dev", "rigs.a: rigs 'b' and 'a' have one target.*Give each its own"),
        ("tags =", 'template = "sled"\ntags =', "templates.sled.template: only a rig"),
        ('b]\ntemplate = "sled"', 'b]\ntemplate = "seld"', "rigs.b.template: .*Did you mean 'sled'"),
        ('b]\ntemplate = "sled"', 'b]\ntemplate = ["sled"]', "rigs.b.template: it must be the name"),
        ("[rigs.a]", "faults.pull-fan.undo = 'x'\n[rigs.a]", "rigs.b.faults.pull-fan.undo: .*a list"),
        ("[rigs.a]", "faults.pull-fan.probe = ['{x}']\n[rigs.a]", "rigs.b.faults.pull-fan.probe: {x}"),
        ("[rigs.a]", "faults.pul-fan.settle = 1\n[rigs.a]", "rigs.b.faults.pul-fan.inject: .*missing"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_refused_where_it_is_written(load, old, new, message):
    assert old in SLED
    with pytest.raises(FaultwrightError, match=f"lab.toml: {message}"):
        load(SLED.replace(old, new))
