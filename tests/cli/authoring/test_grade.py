"""`faultwright grade`: the sweep that its flags become, and a few whole runs."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import OnDisk
from faultwright.syntax.yaml_tree import parse
from faultwright_bmc import vertical
from faultwright_cli.actions.run import RunCommand
from support.bmc import PASSWORD, USERNAME, Bmc
from support.processes import documents, wait_for

AUDIT = "bmc-sensor-audit"
LAB = """
[rigs.both]
tiers = ["testbed", "proxy"]
target = "https://both.invalid"

[rigs.wired]
tiers = ["testbed"]
target = "https://wired.invalid"
faults.pull = {inject = ["true"], undo = ["true"], performs = {remove = "FAN0"}}
faults.pull-other = {inject = ["true"], undo = ["true"], performs = {remove = "FAN1"}}
faults.heat = {inject = ["true"], undo = ["true"], performs = {set = {entity = "INLET", to = 90}}}

[rigs.bare]
tiers = ["testbed"]
target = "https://bare.invalid"
"""
SECOND_VERTICAL = """
from dataclasses import replace
from faultwright.vertical import MemorySession, MemorySetup, SubstrateChoice, Tier, Vertical
from faultwright_bmc.audit.profile import SENSOR_AUDIT

def choose(request):
    if request.tier in (None, "shelf") and not (request.target or request.mockup):
        return SubstrateChoice("shelf", {"entities": ["jar"]})

vertical = Vertical(
    name="pantry",
    version="1",
    tiers=[Tier("shelf", "Jars", MemorySetup, MemorySession, "process", True)],
    referees=[replace(SENSOR_AUDIT, name="taster", anchors=None)],
    substrate=choose,
)
"""


@pytest.fixture
def grade(command, tmp_path, mockup, monkeypatch):
    """`grade` up to the start of its run. `sweep` is what it would have run."""
    shutil.copy(vertical.example[1], tmp_path / "board.json")
    (tmp_path / "lab.toml").write_text(LAB)
    mockup()
    started = []
    monkeypatch.setattr(RunCommand, "start", lambda self, *_, **__: started.extend(self.files) or 0)

    def call(*arguments, plugins=()):
        done = command(*(f"--plugin={each}" for each in plugins), "grade", *arguments)
        done.sweep = started.pop().document().root.data() if started else None
        return done

    return call


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [
        (["check_redfish"], {"substrate": "mock", "setup": {"server": "true"}}),
        (["check_redfish", "--substrate=mock"], {"setup": {"server": "true"}}),
        (["check_redfish", "--mockup=sled"], {"substrate": "mock", "setup": {"mockup": "sled"}}),
        (["tools/check_heat.toml"], {"referee": "check_heat", "setup": {"server": "true"}}),
        ([AUDIT, "--mockup=sled"], {"mode": "regression"}),
        (
            [AUDIT, "--config=board.json"],
            {"mode": "detect", "setup": {"from_config": "true", "noise": "true"}},
        ),
        ([AUDIT, "--config=board.json", "--mode=coverage"], {"setup": {"from_config": "true"}}),
        (
            ["check_redfish", "--target=https://sled.invalid/redfish/v1", "--insecure"],
            {"substrate": "proxy", "setup": {"target": "https://sled.invalid", "tls": "insecure"}},
        ),
        ([AUDIT, "--rig=both", "--lab=lab.toml"], {"substrate": "proxy", "rig": "both"}),
    ],
    ids=str,
)
def test_the_flags_choose_the_substrate_and_the_mode(grade, profile, arguments, keys):
    done = grade(*arguments)
    assert done.sweep, done.err
    assert {key: done.sweep[key] for key in keys} == keys
    assert done.sweep["sweep"]["parts"] == "true"


def test_a_referee_gets_its_own_verticals_machine_and_a_strangers_must_be_told(grade, profile, tmp_path):
    (tmp_path / "pantry.py").write_text(SECOND_VERTICAL)
    loaded = {"plugins": ["pantry.py"]}
    assert grade("taster", **loaded).sweep["substrate"] == "shelf"
    assert grade("taster", "--mockup=sled", **loaded).sweep["substrate"] == "mock"
    assert grade("check_redfish", **loaded).sweep["substrate"] == "mock"
    assert "Give --substrate one of: mock, shelf" in grade(profile, **loaded).err
    assert grade(profile, "--substrate=shelf", **loaded).sweep["setup"] == {"entities": ["jar"]}


def test_with_no_fault_named_it_tries_what_the_mode_judges_and_set(grade):
    def faults(*arguments):
        return set(grade(*arguments).sweep["sweep"]["faults"])

    assert faults("check_redfish") >= {"remove", "disable", "set", "health", "trip", "absent"}
    assert "freeze" not in faults("check_redfish")
    assert faults(AUDIT, "--config=board.json") >= {"freeze", "set", "remove"}
    assert faults(AUDIT, "--config=board.json", "--mode=coverage") & {"freeze", "set"} == {"set"}


def test_named_faults_keep_their_order_and_come_once(grade):
    done = grade("check_redfish", "--fault=drift, remove", "--fault=set")
    assert done.sweep["sweep"]["faults"] == ["set", "remove"]


def test_a_named_fault_that_the_mode_does_not_judge_is_tried_with_a_warning(grade):
    done = grade(AUDIT, "--mockup=sled", "--fault=freeze")
    assert done.sweep["setup"]["noise"] == "true"
    assert "regression mode does not judge 'freeze'" in done.err


def test_a_wired_rig_gets_the_faults_that_its_commands_perform(grade):
    done = grade(AUDIT, "--rig=wired", "--lab=lab.toml")
    assert done.sweep["sweep"]["faults"] == ["remove", {"set": {"to": "90"}}]


@pytest.mark.parametrize("typed", ["memory", "memory=true", "--memory", "--memory=true"])
def test_a_switch_can_be_written_in_any_usual_way(grade, typed):
    done = grade("check_redfish", f"--option={typed}", "--option=ignore-missing-ps", "--option=timeout=5")
    assert done.sweep["referee"]["options"] == {"memory": "true", "ignore_missing_ps": "true", "timeout": "5"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check_redfsh"], "Did you mean 'check_redfish'?"),
        (["tools/check_heat"], "add --arm NAME=tools/check_heat"),
        (["gone.toml"], "gone.toml: cannot be read"),
        (["check_redfish", "--mockup=seld/redfish"], "There is no folder 'seld'. Did you mean 'sled'?"),
        (["check_redfish", "--mockup=seld"], "--mockup: 'seld' does not exist. Did you mean 'sled'?"),
        (["check_redfish", "--mockup=board.json"], "--mockup: 'board.json' is a file"),
        (["check_redfish", "--mockup=tools"], "--mockup: 'tools' is not a mockup"),
        (["check_redfish", "--mockup=sled", "--target=http://a.invalid"], "either --target or --mockup"),
        (["check_redfish", "--mockup=sled", "--rig=both"], "only one of"),
        (["check_redfish", "--mockup=sled", "--substrate=proxy"], "--mockup means the mock tier"),
        (["check_redfish", "--substrate=mokc"], "--substrate: no tier named 'mokc'"),
        (["check_redfish", "--substrate=proxy"], "--substrate: the proxy tier needs a BMC. Give --target"),
        (["check_redfish", "--substrate=memory"], "--substrate: the memory tier needs a scenario"),
        (["check_redfish", "--target=sled"], "--target: it must be an http or https URL"),
        (
            ["check_redfish", "--target=https://a.invalid", "--cafile=ca.pem"],
            "--cafile: 'ca.pem' is not a file",
        ),
        (
            ["check_redfish", "--target=http://a.invalid", "--username=qa", "--password-env=UNSET_HERE"],
            "--password-env: the variable UNSET_HERE is not set",
        ),
        (
            ["check_redfish", "--mockup=sled", "--entity=Inlte"],
            "--entity: 'Inlte' matches no entity. Did you",
        ),
        (["check_redfish", "--fault=helth"], "--fault: no verb named 'helth' that a sweep can aim. Did you"),
        (["check_redfish", "--fault=drive"], "--fault: a sweep on the mock tier cannot aim 'drive'"),
        (["check_redfish", "--option=memroy"], "Did you mean 'memory'? It has:\n  fan "),
        (["check_redfish", "--option=timeout"], "--option: 'timeout' needs a value"),
        (["check_redfish", "--option=timeout=soon"], "--option: 'timeout' must be a whole number"),
        (["check_redfish", "--option=timeout=1", "--option=timeout=2"], "'timeout' is given twice"),
        (["tools/check_heat.toml", "--option=x"], "--option: check_heat has no options"),
        ([AUDIT, "--option=supplemental=gone.json"], "--option: 'gone.json' does not exist"),
        ([AUDIT, "--mode=coverage"], "Give --config FILE, or --mode regression"),
        ([AUDIT, "--mode=detcet"], "--mode: no mode named 'detcet'"),
        ([AUDIT, "--config=baord.json"], "--config: 'baord.json' does not exist. Did you mean 'board.json'?"),
        ([AUDIT, "--config=lab.toml"], "--config: "),
        (["check_redfish", "--arm=old"], "must look like NAME=EXECUTABLE"),
        (["check_redfish", "--arm=a=sh", "--arm=a=sh"], "--arm 'a' is given twice"),
        (["check_redfish", "--arm=old=gone.py"], "--arm old: 'gone.py' does not exist here or on PATH"),
        (["check_redfish", "--arm=old=board.json"], "--arm old: 'board.json' is not executable"),
        (["check_redfish", "--arm=old=tools/"], "--arm old: 'tools/' is a folder"),
        (["check_redfish", *(f"--arm={n}=sh" for n in range(9))], "--arm: 'arms' has more than the limit"),
        (["check_redfish", "--arm=a=sh", "--server=http://a.invalid"], "--arm is for a local run"),
        (["check_redfish", "--rig=both"], "--rig needs --lab FILE"),
        (["check_redfish", "--lab=lab.toml"], "Name one of them with --rig"),
        (
            ["check_redfish", "--rig=boht", "--lab=lab.toml"],
            "--rig: no rig named 'boht' in lab.toml. Did you",
        ),
        ([AUDIT, "--rig=bare", "--lab=lab.toml"], "--rig: the testbed tier of rig 'bare' has no fault"),
        ([AUDIT, "--rig=bare", "--lab=lab.toml", "--substrate=proxy"], "offers testbed, not proxy"),
        (["check_redfish", "--junit=new.yaml"], "--save and a report both name new.yaml"),
        (["check_redfish", "--entity=l\udcfcfter"], "--entity: l\\xfcfter holds bytes that are not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_names_its_flag_and_nothing_is_saved_or_run(grade, profile, tmp_path, arguments, cause):
    done = grade(*arguments, "--save=new.yaml")
    assert (done.returncode, done.sweep) == (2, None)
    assert cause in done.err
    assert ".yaml:" not in done.err
    assert not (tmp_path / "new.yaml").exists()


def test_a_saved_sweep_names_its_files_from_wherever_it_is(grade, command, profile, tmp_path, monkeypatch):
    (tmp_path / "deep/er").mkdir(parents=True)
    (tmp_path / "link").symlink_to("deep/er")
    shutil.copy("board.json", "it's #1.json")
    shutil.copy("tools/check_heat", "build")
    files = ["--mockup", tmp_path / "sled", "--config=board.json", "--option=supplemental=it's #1.json"]
    arms = ["--arm=no: 1=build", "--arm=true=sh"]
    assert grade(AUDIT, *files, *arms, "--entity=In*", "--sample=1", "--save=link/qa/new.yaml").sweep
    monkeypatch.chdir("/")
    saved = tmp_path / "deep/er/qa/new.yaml"
    plan = OnDisk(saved).plan(Catalog.load())
    first, second = plan.arms
    found = [plan.setup.mockup, *first.paths, first.options.supplemental, Path(first.referee.executable)]
    assert [each.resolve() for each in found] == [
        tmp_path / name for name in ("sled", "board.json", "it's #1.json", "build")
    ]
    assert (first.name, second.name, second.referee.executable) == ("no: 1", "true", "sh")
    assert str(tmp_path) not in saved.read_text()
    assert command("lint", "--strict", saved).returncode == 0


def test_a_saved_sweep_has_the_name_of_the_passwords_variable_alone(grade, command, tmp_path, monkeypatch):
    monkeypatch.setenv("SLED", PASSWORD)
    login = ["--username", USERNAME, "--password-env=SLED"]
    done = grade("check_redfish", "--target=https://sled.invalid", *login, "--save=new.yaml")
    text = (tmp_path / "new.yaml").read_text()
    assert parse(text, "new.yaml").data() == done.sweep
    assert ("password_env: SLED" in text, PASSWORD in text) == (True, False)
    assert command("lint", "--strict", "new.yaml").returncode == 0


def test_only_the_very_same_sweep_may_be_saved_again(grade, tmp_path):
    assert grade("check_redfish", "--mockup=sled", "--save=new.yaml").sweep
    first = (tmp_path / "new.yaml").read_text()
    assert grade("check_redfish", "--mockup=sled", "--save=new.yaml").sweep
    other = grade("check_redfish", "--mockup=sled", "--sample=1", "--save=new.yaml")
    assert (other.returncode, other.sweep, "never overwritten" in other.err) == (2, None, True)
    assert (tmp_path / "new.yaml").read_text() == first


@pytest.mark.needs_server
def test_a_killed_grade_is_resumed_and_its_saved_sweep_gives_the_same_results(
    faultwright, profile, mockup, tmp_path
):
    log = mockup() / "redfish/v1/Log"
    for number in range(900):
        (log / str(number)).mkdir(parents=True)
        (log / f"{number}/index.json").write_text("{}")
    (tmp_path / "tools/pause").touch()
    flags = ["--mockup=sled", "--fault=set,remove", "--entity=Inlet", "--save=qa/heat.yaml"]
    faultwright.start("grade", profile, *flags, cwd=tmp_path)
    wait_for((tmp_path / "tools/paused").exists, "the monitor to pause")
    faultwright.sigkill_all()
    (tmp_path / "tools/pause").unlink()
    resumed = faultwright("resume", "--json", "--junit", tmp_path / "junit.xml", cwd="/")
    again = faultwright("--plugin", tmp_path / profile, "run", "--json", tmp_path / "qa/heat.yaml", cwd="/")
    for done in (resumed, again):
        [run] = documents(done.out)
        cases = [(each["fault"], each["entity"], each["result"]) for each in run["scorecard"]["results"]]
        assert cases == [("set", "Inlet", "caught"), ("remove", "Inlet", "missed")]
        assert (done.returncode, run["name"]) == (1, "grade check_heat")
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == "1"


@pytest.mark.needs_server
def test_a_mistake_that_only_the_equipment_shows_names_its_flag_too(faultwright, tmp_path):
    with Bmc() as bmc:
        flags = ["--target", bmc.url, "--entity=FAN_0", "--json", "--html", tmp_path / "report.html"]
        done = faultwright("grade", AUDIT, *flags)
    [run] = documents(done.out)
    assert (done.returncode, run["reason"]) == (
        2,
        "--entity: 'FAN_0' matches no entity. Did you mean 'FAN0'?",
    )
    assert "FAN_0" in (tmp_path / "report.html").read_text()
