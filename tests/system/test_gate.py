"""The real referee, wrappers that spoil it, and silences that cannot be trusted."""

import json
import os
import sys
from pathlib import Path

import pytest

from faultwright_bmc.audit.profile import SENSOR_AUDIT
from support import lab
from support.bmc import Bmc, board
from support.processes import Faultwright, documents

pytestmark = [pytest.mark.needs_server, pytest.mark.xdist_group(__name__)]

WRAPPER = """\
#!{python}
import contextlib, io, json, sys
from bmc_sensor_audit.cli import main
if sys.argv[1] != "coverage":
    sys.exit(main())
with contextlib.redirect_stdout(io.StringIO()) as out:
    main()
report = json.loads(out.getvalue())
findings = report["findings"]
{flaw}
print(json.dumps(report))
sys.exit(any(each["regression"] for each in findings))
"""
FLAWS = {
    "silent": "findings.clear()",
    "firing": "findings.append(dict(kind='doom', sensor='INLET', detail='doomed', regression=True))",
    "blind": "findings[:] = [each for each in findings if each['sensor'] != 'FAN0']",
    "spoiling": "open(sys.argv[2].partition('=')[2], 'a').write(' ')",
}
HEAD = {
    "format": "faultwright/1",
    "substrate": "mock",
    "referee": "bmc-sensor-audit",
    "mode": "coverage",
    "config": "board.json",
    "setup": {"from_config": True},
}
SWEEP = {"entities": ["FAN0", "P12V"], "faults": "remove"}
CLEAN = {"expect": {"referee": {"exit": 0}}}
REAL = str(Path(sys.executable).with_name("bmc-sensor-audit"))


def build(flaw):
    return {"arms": [{"executable": f"{flaw}/bmc-sensor-audit"}]}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The referee on PATH is blind to FAN0. The others are named by `executable`."""
    folder = tmp_path_factory.mktemp("gate")
    (folder / "board.json").write_text(board())
    for name, flaw in FLAWS.items():
        (folder / name).mkdir()
        (folder / name / "bmc-sensor-audit").write_text(WRAPPER.format(python=sys.executable, flaw=flaw))
        (folder / name / "bmc-sensor-audit").chmod(0o755)
    gone = {
        "action": {"remove": "P12V"},
        "expect": {"referee": {"findings": {"names": "P12V", "only": True}}},
    }
    builds = {"on-path": {}, "real": {"executable": REAL}}
    scenarios = {
        **{flaw: {"sweep": SWEEP, **build(flaw)} for flaw in ("firing", "spoiling")},
        "builds": {"sweep": SWEEP, "arms": builds},
        "own anchors": {"gate": {"fault": {"remove": "FAN0"}}, "phases": [CLEAN]},
        "silent": {"substrate": "proxy", "setup": None, "rig": "sled", "phases": [gone], **build("silent")},
        "regression": {"mode": "regression", "phases": [{}, gone]},
    }
    for name, keys in scenarios.items():
        (folder / f"{name}.yaml").write_text(json.dumps({**HEAD, **keys}))
    with Faultwright(folder / "faultwright") as faultwright, Bmc() as bmc:
        path = {"PATH": f"{folder / 'blind'}:{os.environ['PATH']}"}
        files = folder.glob("*.yaml")
        ended = faultwright("run", *files, "--json", "--lab", bmc.inventory(folder), env=path, timeout=600)
        return {run["name"]: run for run in documents(ended.out)} | {"requests": bmc.requests}


@pytest.mark.parametrize(
    ("name", "anchor"),
    [("silent", "faulty"), ("firing", "clean"), ("own anchors", "faulty"), ("spoiling", "clean")],
)
def test_a_failed_gate_names_its_anchor_and_injects_nothing(runs, name, anchor):
    run = runs[name]
    assert (run["exit_code"], run["gate"]) == (2, {"state": "failed", "anchor": anchor}), run["reason"]
    assert f"known-{anchor} anchor" in run["reason"] and run["injections"] == []


def test_the_gate_is_on_for_a_rig_and_comes_before_any_request_to_it(runs):
    assert runs["silent"]["rig"] == "sled" and runs["requests"] == []


def test_a_referee_cannot_spoil_the_installed_anchors(runs):
    assert "changed its config board.json" in runs["spoiling"]["reason"]
    assert SENSOR_AUDIT.anchors.with_name("board.json").read_text().endswith("}\n")


def test_a_referee_that_is_blind_to_one_sensor_misses_exactly_its_cases(runs):
    run = runs["builds"]
    assert (run["exit_code"], run["gate"]["state"], len(run["injections"])) == (1, "passed", 2), run["reason"]
    assert {(each["entity"], each["arm"]): each["result"] for each in run["scorecard"]["results"]} == {
        ("FAN0", "on-path"): "missed",
        ("FAN0", "real"): "caught",
        ("P12V", "on-path"): "caught",
        ("P12V", "real"): "caught",
    }


def test_regression_mode_compares_with_the_healthy_capture(runs):
    run = runs["regression"]
    assert run["outcome"] == "passed", run["reason"]
    assert run["phases"][1]["stimulus"] == {"read_back": True, "fetched": True}


def test_a_silence_without_a_stimulus_is_untrusted(faultwright, tmp_path):
    """One referee never looks at the board, and one fault has no probe and no effect."""
    rigs = lab.Lab(tmp_path)
    rigs.inventory.write_text(rigs.inventory.read_text().replace('"miss", "blind-dud"', '"health"'))
    (tmp_path / "board.json").write_text(board())
    (tmp_path / "cached").write_text(
        f'#!/bin/sh\n[ "$1" = capture ] || exec {REAL} "$@"\n'
        f'[ -f {tmp_path}/walk ] || {REAL} "$1" "$2" --out={tmp_path}/walk\ncp {tmp_path}/walk "${{3#*=}}"\n'
    )
    (tmp_path / "cached").chmod(0o755)
    keys = {"arms": [{"executable": "./cached"}], "phases": [{}, {"action": {"remove": "FAN0"}, **CLEAN}]}
    (tmp_path / "cached.yaml").write_text(json.dumps({**HEAD, **keys}))
    files = (tmp_path / "cached.yaml", rigs.write(lab.fault("blind-dud")))
    ended = faultwright(f"--plugin={lab.BREADBOARD}", "run", *files, "--json", "--lab", rigs.inventory)
    assert {
        run["name"]: (run["exit_code"], run["reason"].partition("untrusted: ")[2])
        for run in documents(ended.out)
    } == {
        "cached": (2, "the referee never fetched what was faulted"),
        "trial": (2, "nothing could read the fault back"),
    }
