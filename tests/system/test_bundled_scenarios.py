"""The bundled scenarios and the BMC verbs, run by the real command against the real referee."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from faultwright_bmc import vertical
from support.processes import documents

pytestmark = pytest.mark.needs_server

BOARD = vertical.example[1]
SENSORS = "/redfish/v1/Chassis/1/Sensors"
CLEAN = {"exit": 0}
PARTIAL = {"exit": 2, "findings": {"names": ["(walk)"]}}


def flags(name):
    return {"exit": 1, "findings": {"names": [name], "not_names": ["INLET_TEMP"]}}


VERBS = {
    "freeze": ("FAN0", CLEAN, flags("FAN0")),
    "rename": ({"entity": "FAN0", "to": "FAN9"}, flags("FAN0"), CLEAN),
    "threshold": ({"entity": "P12V", "upper_critical": None}, flags("P12V"), CLEAN),
    "delay": ({"by": "10ms"}, CLEAN, PARTIAL),
    "paginate": ({"size": 2}, flags("P12V"), CLEAN),
    "corrupt": (SENSORS, PARTIAL, {**flags("FAN0"), "exit": 2}),
    "cut_off": (f"{SENSORS}/s1", PARTIAL, {**flags("FAN0"), "exit": 2}),
}
"""Each verb's parameters, what `coverage` makes of it, and a wrong expectation."""


def write(folder, name, steps, **keys):
    phases = [{"action": action, "expect": {"referee": referee}} for action, referee in steps]
    head = {"format": "faultwright/1", "substrate": "mock", "referee": "bmc-sensor-audit", "mode": "coverage"}
    board = {"config": str(BOARD), "setup": {"from_config": True, "noise": True, "firmware": "2.10"}}
    (folder / f"{name}.yaml").write_text(json.dumps({**head, **board, **keys, "phases": phases}))
    return folder / f"{name}.yaml"


def test_the_bundled_scenarios_pass_except_the_one_that_exposes_the_paging_bug(faultwright):
    runs = {run["name"]: run for run in documents(faultwright("run", "--json", BOARD.parent).out)}
    assert {name: run["exit_code"] for name, run in runs.items()} == {
        "A partial walk is not a missing sensor": 0,
        "A sensor is removed": 0,
        "A sensor is stuck": 0,
        "Paging hides no sensor": 1,
    }
    paged = runs["Paging hides no sensor"]["phases"][1]
    called = {each["subject"]: each["kind"] for each in paged["judgements"][0]["findings"]}
    assert called == {"FAN0": "declared_absent", "P12V": "declared_absent"}
    assert set(paged["observed"].values()) == {"reading"}


def test_each_verb_passes_with_its_undo_and_fails_a_wrong_expectation(faultwright, tmp_path):
    steps, files = [], []
    for verb, (parameters, right, wrong) in VERBS.items():
        steps += [({verb: parameters}, right), ({"undo": "last"}, CLEAN)]
        files.append(write(tmp_path, verb, [({verb: parameters}, wrong)]))
    files.append(write(tmp_path, "undone", steps))
    runs = {run["name"]: run for run in documents(faultwright("run", "--json", *files).out)}
    assert {name: run["exit_code"] for name, run in runs.items()} == {**dict.fromkeys(VERBS, 1), "undone": 0}
    injections = runs["undone"]["injections"]
    assert [each["read_back"] for each in injections] == [True] * len(VERBS)
    assert runs["undone"]["facts"][0]["values"] == {"firmware": "2.10"}


def test_regression_judges_a_mockup_through_a_wrapper_on_the_path(faultwright, tmp_path, test_data):
    wrapper, log = tmp_path / "bin" / "bmc-sensor-audit", tmp_path / "calls"
    real = Path(sys.executable).with_name(wrapper.name)
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\necho "$@" >> {shlex.quote(str(log))}\nexec {shlex.quote(str(real))} "$@"\n'
    )
    wrapper.chmod(0o755)
    moved = {"threshold": {"entity": "CPU1 Temp", "which": "upper_critical", "to": 120}}
    scenario = write(
        tmp_path,
        "recorded",
        [
            (None, CLEAN),
            (moved, {"exit": 1, "findings": {"names": ["CPU1 Temp"]}}),
            ({"undo": "last"}, CLEAN),
        ],
        mode="regression",
        referee={"name": wrapper.name, "options": {"strict_fields": True}},
        setup={"mockup": str(test_data / "vendor-dumps" / "dell-idrac")},
    )
    done = faultwright("run", scenario, env={"PATH": f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"})
    assert done.returncode == 0, done.out + done.err
    assert "--strict-fields" in log.read_text()
