"""`faultwright check --lab`. The rigs' targets do not exist, and their commands would leave a file."""

import json

import pytest

LAB = """
[rigs.a]
tiers = ["testbed"]
tags = ["sled", "new"]
target = "https://a.invalid"
faults.pull-fan = {inject = ["touch", "ran"], undo = ["touch", "ran"], performs = {remove = "FAN0"}}
faults.blip = {inject = ["touch", "ran"]}
faults.cut = {parameters = {psu = [1, 2]}, inject = ["touch", "ran", "{psu}"]}

[rigs.b]
tiers = ["testbed", "proxy"]
tags = ["sled", "old"]
target = "https://b.invalid"
faults.blip = {inject = ["not-on-this-host"]}
"""
EXPECT = {"expect": {"referee": {"exit": 1}}}


@pytest.fixture
def check(command, tmp_path):
    (tmp_path / "lab.toml").write_text(LAB)

    def call(*actions, flags=(), **keys):
        head = {"format": "faultwright/1", "substrate": "testbed", "referee": "bmc-sensor-audit"}
        phases = {"phases": [{"baseline": True}, *({"action": each, **EXPECT} for each in actions)]}
        scenario = {**head, "mode": "regression", **(phases if actions else {}), **keys}
        (tmp_path / "a.yaml").write_text(json.dumps(scenario, indent=1))
        assert command("check", "a.yaml").returncode == 0
        done = command("check", "a.yaml", "--lab=lab.toml", *flags)
        assert not (tmp_path / "ran").exists()
        return done

    return call


@pytest.mark.parametrize(
    ("actions", "keys", "ending"),
    [
        ([{"inject": "pull-fan"}, {"undo": "last"}], {"rig": "a"}, "with the rig a"),
        ([{"remove": "FAN0"}], {"rig": {"tags": ["new"]}}, "with the rig a"),
        ([{"inject": "blip"}], {"rig": {"tags": ["sled"]}}, "with the rigs a, b"),
        ([{"inject": "pull-fan"}], {}, "with the rig a"),
        ([{"inject": {"fault": "cut", "with": {"psu": 2}}}], {}, "with the rig a"),
        ([{"inject": "pull-fan"}], {"rig": "b", "flags": ["--rig=a"]}, "with the rig a"),
        ([], {"rig": "a", "sweep": {"faults": ["remove"]}}, "with the rig a"),
        ([{"remove": "X"}], {"substrate": "mock", "setup": {"entities": ["X"]}}, "on mock"),
    ],
)
def test_a_scenario_that_the_lab_can_run_is_ok(check, actions, keys, ending):
    done = check(*actions, **keys)
    assert (done.returncode, done.out.endswith(f"{ending}\n")) == (0, True), done.out + done.err


@pytest.mark.parametrize(
    ("actions", "keys", "cause"),
    [
        ([{"inject": "pul-fan"}], {"rig": "a"}, "phase 2: no fault named 'pul-fan' on rig 'a'. Did you mean"),
        ([{"inject": {"fault": "cut", "with": {"psu": 3}}}], {"rig": "a"}, "cannot take '3' for 'psu'"),
        ([{"inject": "pul-fan"}], {}, "Did you mean 'pull-fan'?"),
        ([{"inject": "pull-fan"}], {"rig": {"tags": ["sled"]}}, "no fault named 'pull-fan' on rig 'b'"),
        ([{"inject": "blip"}, {"undo": "last"}], {"rig": "a"}, "'blip', which has no `undo`"),
        ([{"remove": "FAN1"}], {"rig": "a"}, "`performs` for `remove FAN1`. It performs: remove FAN0"),
        ([], {"rig": "a", "sweep": {"faults": ["disable"]}}, "`performs` for `disable`"),
        ([{"inject": "blip"}], {"rig": "aa"}, "no rig named 'aa' in lab.toml. Did you mean 'a'?"),
        ([{"inject": "blip"}], {"rig": {"tags": ["seld"]}}, "no tag named 'seld' in lab.toml. Did you mean"),
        ([{"inject": "blip"}], {"rig": {"tags": ["old", "new"]}}, "has all of the tags old, new"),
        ([{"remove": "FAN0"}], {"rig": "a", "substrate": "proxy"}, "rig 'a' offers testbed, not proxy"),
        ([{"inject": "blip"}], {"substrate": "qemu"}, "none in lab.toml offers qemu"),
        (
            [{"inject": "blip"}],
            {"rig": "a", "setup": {"target": "http://c.invalid"}},
            "inventory sets 'target'",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_the_lab_lacks_is_refused_at_its_line(check, actions, keys, cause):
    done = check(*actions, **keys)
    assert (done.returncode, done.out) == (2, "")
    assert done.err.startswith("a.yaml:")
    assert cause in done.err


def test_a_rig_on_the_command_line_must_be_in_an_inventory(check, command):
    assert "--rig: no rig named 'c' in lab.toml" in check({"inject": "blip"}, flags=["--rig=c"]).err
    assert "--rig needs --lab" in command("check", "a.yaml", "--rig=a").err
