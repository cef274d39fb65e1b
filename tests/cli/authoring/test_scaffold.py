"""`faultwright scaffold`: what it writes is linted and run by the real commands."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultwright.syntax.yaml_tree import parse
from faultwright.vertical import quoted
from faultwright_bmc import vertical
from support.bmc import NAMES, PASSWORD, USERNAME, Bmc, board, sushy
from support.processes import documents

BOARD = vertical.example[1]
PLUGIN = """
from faultwright.vertical import Vertical

TEXT = '''
format: faultwright/1
substrate: mock
setup: {from_config: true}
referee: bmc-sensor-audit
mode: coverage
config: board.json
phases: [{action: {remove: FAN0}, expect: {referee: {exit: 1}}}]
'''
vertical = Vertical(name="careless", version="1", scaffold=lambda request: TEXT)
"""


def passes(faultwright, folder, **options):
    linted = faultwright("lint", "--strict", folder, **options)
    assert linted.returncode == 0, linted.out
    done = faultwright("run", "--json", folder, **options)
    assert done.returncode == 0, done.out + done.err
    return documents(done.out)


def scaffold(faultwright, *arguments, **options):
    done = faultwright("scaffold", *arguments, **options)
    assert done.returncode == 0, done.err
    return done.out


@pytest.mark.needs_server
def test_scaffolds_of_a_board_run_from_wherever_they_are_written(faultwright, tmp_path):
    shutil.copy(BOARD, tmp_path / "it's: #1.json")
    odd = [{"Name": "a PID loop", "Type": "Pid"}, {"Name": "NO: 'a' #\"b\" \\n {x}", "Type": "TMP75"}]
    (tmp_path / "odd.json").write_text(json.dumps({"Name": "Odd", "Exposes": odd}))
    variants = {
        "plain": ["it's: #1.json"],
        "odd": ["odd.json"],
        "detect": ["odd.json", "it's: #1.json", "--mode=detect"],
        "regression": ["it's: #1.json", "--mode=regression"],
        "sweep": ["it's: #1.json", "--sweep"],
    }
    for name, arguments in variants.items():
        assert scaffold(faultwright, "--config", *arguments, f"--out=new/qa/{name}.yaml", cwd=tmp_path) == ""
    assert "config: ['../../odd.json']" in (tmp_path / "new/qa/odd.yaml").read_text()
    runs = {run["name"]: run for run in passes(faultwright, tmp_path / "new")}
    assert runs.keys() == variants.keys()
    assert runs.pop("sweep")["scorecard"]["caught"] == 6
    assert [len(run["injections"]) for run in runs.values()] == [1] * 4


@pytest.mark.needs_server
def test_a_supply_whose_rails_share_a_templated_name_loses_its_last_one(faultwright, tmp_path):
    limit = {"Name": "upper critical", "Direction": "greater than", "Label": "vin", "Value": 264}
    supply = {"Name": "PSU$index", "Type": "pmbus", "Labels": ["pin", "vin", "temp1"], "Thresholds": [limit]}
    boards = {"supply": [supply], "twins": [{"Name": "Riser $bus", "Type": "TMP75"}] * 2}
    for name, entries in boards.items():
        (tmp_path / f"{name}.json").write_text(json.dumps({"Name": name, "Exposes": entries}))
        scaffold(faultwright, f"--config={name}.json", f"--out=qa/{name}.yaml", cwd=tmp_path)
    removed = [run["injections"][0]["targets"] for run in passes(faultwright, tmp_path / "qa")]
    assert sorted(removed) == [["PSU2"], ["Riser 1"]]


def test_a_printed_scaffold_is_utf_8_in_any_locale(faultwright, tmp_path):
    (tmp_path / "board.json").write_text(json.dumps({"Exposes": [{"Name": "Lüfter 温度", "Type": "TMP75"}]}))
    printed = faultwright("scaffold", "--config", tmp_path / "board.json", env={"PYTHONIOENCODING": "ascii"})
    assert "Lüfter 温度" in printed.out, printed.err


def test_the_sweep_of_a_real_board_is_printed_and_passes_check_and_lint(faultwright, tmp_path, test_data):
    path = tmp_path / "sweep.yaml"
    path.write_text(scaffold(faultwright, "--config", test_data / "boards/mtjade.json", "--sweep"))
    assert "a sweep on mock" in faultwright("check", path).out
    assert faultwright("lint", "--strict", path).returncode == 0


@pytest.mark.needs_server
def test_a_live_target_gets_a_sensor_that_is_declared_and_not_yet_flagged(faultwright, tmp_path, test_data):
    limit = {"Name": "upper critical", "Direction": "greater than", "Severity": 1, "Value": 1}
    entries = [{"Name": name, "Type": "TMP75"} for name in ("GONE", "CPU2_TEMP", "SYSTEM_BOARD_INLET_TEMP")]
    entries.append({"Name": "CPU1_TEMP", "Type": "TMP75", "Thresholds": [limit]})
    (tmp_path / "board.json").write_text(json.dumps({"Name": "Dell", "Exposes": entries}))
    out = tmp_path / "qa/live.yaml"
    with sushy("sushy-static", tmp_path, "-m", test_data / "vendor-dumps/dell-idrac/redfish/v1") as dell:
        scaffold(faultwright, "--config", tmp_path / "board.json", "--target", dell.url, "--out", out)
        [run] = passes(faultwright, out)
        wrong = faultwright("scaffold", "--config", BOARD, "--target", dell.url)
    written = parse(out.read_text(), "live.yaml").data()
    findings = written["phases"][1]["expect"]["referee"]["findings"]
    assert written["substrate"] == "proxy"
    assert {*findings["names"], *findings["not_names"]} == {"CPU2 Temp", "System Board Inlet Temp"}
    assert run["phases"][1]["judgements"][0]["hidden"] >= 2
    assert (wrong.returncode, wrong.out) == (2, "")
    assert "Is this the wrong board file?" in wrong.err


@pytest.mark.needs_server
def test_a_target_with_a_login_is_only_read_and_its_password_is_not_written(faultwright, tmp_path):
    (tmp_path / "board.json").write_text(board())
    with Bmc(auth="basic") as bmc:
        bmc.readings[NAMES[0]] = None
        flags = [
            "--config=board.json",
            "--target",
            bmc.url,
            "--username",
            USERNAME,
            "--password-env=SLED",
            "--insecure",
        ]
        options = {"cwd": tmp_path, "env": {"SLED": PASSWORD}}
        scaffold(faultwright, *flags, "--out=qa/live.yaml", **options)
        scaffold(faultwright, *flags, "--out=qa/sweep.yaml", "--sweep", **options)
        assert len(passes(faultwright, tmp_path / "qa", **options)) == 2
        bmc.readings = dict.fromkeys(NAMES)
        unfit = faultwright("scaffold", *flags, **options)
    text = (tmp_path / "qa/live.yaml").read_text()
    assert "password_env: 'SLED'" in text
    assert "tls: insecure" in text
    assert PASSWORD not in text
    assert NAMES[0] not in text
    assert bmc.resets == []
    assert unfit.returncode == 2
    assert "has no reading" in unfit.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "needs --target URL, --mockup DIR"),
        (["--config=gone.json"], "gone.json: cannot be read"),
        (["--config=gone.json", "--sweep", "--out=new.yaml"], "gone.json: cannot be read"),
        (["--config=board.json", "--out=board.json"], "never overwritten"),
        (["--config=board.json", "--mode=detcet"], "Did you mean 'detect'?"),
        (["--config=board.json", "--insecure"], "Give --target"),
        (["--config=board.json", "--target=sled"], "--target: it must be an http or https URL"),
        (["--config=board.json", "--target=URL", "--username=qa"], "go together"),
        (["--config=board.json", "--target=URL", "--insecure", "--cafile=ca.pem"], "only one of"),
        (["--config=board.json", "--target=URL", "--pin-sha256=12"], "--pin-sha256: a pin is 64 hex"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_exits_2_with_its_cause_and_writes_nothing(faultwright, tmp_path, arguments, cause):
    shutil.copy(BOARD, tmp_path)
    with Bmc() as bmc:
        done = faultwright.forked(
            "scaffold", *(each.replace("URL", bmc.url) for each in arguments), cwd=tmp_path
        )
    assert (done.returncode, done.out, bmc.requests) == (2, "", [])
    assert cause in done.err
    assert (tmp_path / "board.json").read_bytes() == BOARD.read_bytes()
    assert not list(tmp_path.glob("*.yaml"))


def test_what_lint_rejects_is_not_written(faultwright, tmp_path):
    shutil.copy(BOARD, tmp_path)
    (tmp_path / "careless.py").write_text(PLUGIN)
    command = ["--plugin=careless.py", "scaffold", "--config=board.json", "--out=new.yaml"]
    assert "--vertical one of: bmc, careless" in faultwright(*command, cwd=tmp_path).err
    done = faultwright(*command, "--vertical=careless", cwd=tmp_path)
    assert done.returncode == 2
    assert "[no-healthy-phase]" in done.err
    assert not (tmp_path / "new.yaml").exists()


@given(st.text(max_size=20) | st.text("'\"\\\n\t #:{}[],é\u2028", max_size=8))
def test_quoted_text_reads_back_as_itself(text):
    assert parse(f"names: [{quoted(text)}]", "file").data() == {"names": [text]}


@pytest.mark.needs_server
def test_a_mockup_or_a_target_needs_no_config(faultwright, command, profile, mockup, tmp_path):
    mockup()
    with Bmc() as bmc:
        for name, flags in {
            "audit": ["--mockup=sled"],
            "monitor": ["--mockup=sled", "--referee", profile],
            "live": ["--target", bmc.url],
        }.items():
            done = command("scaffold", *flags, f"--out=qa/{name}.yaml")
            assert done.returncode == 0, done.err
        runs = passes(faultwright, tmp_path / "qa", env={"FAULTWRIGHT_PLUGINS": tmp_path / profile})
    # The monitor misses `health`, which is tried first, so it gets the one that it catches.
    assert {run["name"]: run["injections"][0]["description"] for run in runs} == {
        "audit": "remove Inlet",
        "monitor": "trip Inlet",
        "live": "remove INLET",
    }
    assert {method for method, _ in bmc.requests} == {"GET"}


def test_a_sweep_with_no_config_has_what_the_referee_judges(command, mockup):
    mockup()
    audit, monitor = (
        parse(command("scaffold", "--sweep", *flags).out, "out").data()["sweep"]
        for flags in (["--mockup=sled"], ["--target=https://sled.invalid", "--referee=check_redfish"])
    )
    assert (audit["parts"], "set" in audit["faults"], "sample" in audit) == ("false", False, False)
    assert (monitor["parts"], "health" in monitor["faults"], monitor["sample"]) == ("true", True, "10")


@pytest.mark.parametrize(
    ("script", "cause"),
    [("exit 0", "named the entity of none of these faults"), ("echo UNKNOWN: lost; exit 3", "cannot tell")],
)
def test_a_monitor_that_catches_nothing_gets_no_scenario(command, profile, mockup, tmp_path, script, cause):
    (tmp_path / "tools/check_heat").write_text(f"#!/bin/sh\n{script}\n")
    done = command("scaffold", "--mockup", mockup(), "--referee", profile, "--out=new.yaml")
    assert (done.returncode, cause in done.err) == (2, True), done.err
    assert not (tmp_path / "new.yaml").exists()
