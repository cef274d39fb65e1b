"""`faultwright schema`, as an editor uses it: on YAML that an ordinary reader has typed."""

import json
import os
import re

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from faultwright.errors import FaultwrightError
from faultwright.plugins.catalog import Catalog
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.json_schema import scenario_schema
from faultwright.scenario.json_schema_help import DESCRIPTIONS
from faultwright_bmc import vertical
from support.processes import ROOT

SNAPSHOT = ROOT / "tests/snapshots/scenario.schema.json"
CATALOG = Catalog.load([str(ROOT / "examples/paper/vertical.py")])
HEAD = "format: faultwright/1\nreferee: bmc-sensor-audit\nconfig: board.json\n"
MOCK = "substrate: mock\nsetup: {from_config: true}\n"
PHASES = "phases: [{expect: {referee: {exit: 0}}}]\n"


def acting(action):
    return f"{HEAD}{MOCK}phases: [{{action: {action}, expect: {{referee: {{exit: 0}}}}}}]"


def having(keys):
    return f"{HEAD}{MOCK}{PHASES}{keys}"


def on(tier, setup):
    return f"{HEAD}{PHASES}backend: {tier}\nmachine: {setup}"


def sweeping(sweep):
    return f"{HEAD}{MOCK}sweep: {sweep}"


def with_options(options):
    return having("").replace("bmc-sensor-audit", f"{{name: bmc-sensor-audit, options: {options}}}")


def without_config(keys, referee="bmc-sensor-audit"):
    mock = MOCK.replace("from_config: true", "entities: [A]")
    return f"format: faultwright/1\nreferee: {referee}\n{mock}{PHASES}{keys}"


TYPOS = [
    # A valid scenario, and the edit that breaks it.
    (without_config("mode: regression"), "mode: regression", ""),
    (without_config("mode: regression"), "regression", "coverage"),
    (without_config("", "check_http"), "faultwright/1", "qa-scenario/2"),
    (without_config("", "{name: check_http, options: {timeout: 3}}"), "timeout", "timeuot"),
    (without_config("arms: [regression, {mode: detect, config: board.json}]"), ", config: board.json", ""),
    (without_config("arms: {a: {referee: check_http}, b: regression}"), "regression", "detect"),
    (having("mode: detect"), "mode:", "mdoe:"),
    (having("mode: detect"), "detect", "quotations"),
    (having("timeout: 1h30m"), "30m", "30min"),
    (having("baseline: yes"), "yes", "yse"),
    (having("rig: {tags: [a]}"), "tags", "tag"),
    (having("arms: {old: coverage, new: {mode: detect}}"), "coverage", "covrage"),
    (having("arms: [detect, {mode: coverage, options: {no_stuck_at: true}}]"), "stuck", "stuk"),
    (having("gate: {substrate: mock, setup: {from_config: on}, fault: {remove: FAN0}}"), "g: on", "gs: on"),
    (having("gate: {fault: {remove: FAN0}}"), "remove", "remvoe"),
    (having(""), "mock", "mokc"),
    (having(""), "substrate: mock", "substrate: mock\nbackend: mock"),
    (having(""), "substrate: mock", ""),
    (having(""), "referee: bmc-sensor-audit", ""),
    (having(""), "audit", "adit"),
    (having(""), "exit: 0", "exit: 3"),
    (having(""), "exit: 0", "findings: {not_name: [A]}"),
    (having(""), PHASES, ""),
    (with_options("{declaration: board.json}"), "declaration", "declaraton"),
    (on("mock", "{sensors: [NO, 1e3, {name: A, reading: .nan}], noise: 2}"), "reading", "raeding"),
    (on("mock", "{from_config: true, noise: true}"), "mock", "proxy"),
    (on("proxy", "{tls: insecure}"), "insecure", "unsafe"),
    (acting("{remove: 7}"), "remove: 7", "remove: 7, disable: 8"),
    (acting("{drift: {sensor: FAN0, to: null}}"), "sensor: FAN0, ", ""),
    (acting("{cut_off: {path: /redfish/v1}}"), "path", "pth"),
    (acting("{paginate: 2}"), "2", "two"),
    (acting("{wait: 5s}"), "5s", "soon"),
    (
        on("testbed", "{}").replace("{expect", "{action: {manager_reset: }, expect"),
        "reset: ",
        "reset: {x: 1}",
    ),
    (sweeping("{sensors: '*', faults: remove, sample: 3, min_caught: 90%}"), "remove", "fail"),
    (sweeping("{faults: [disable, {set: {to: 1}}, {freeze: }], known_misses: [A]}"), "to:", "too:"),
    (sweeping("{faults: [remove]}"), "sweep:", PHASES + "sweep:"),
    (having("x-shared: &a [1]\ntags: nightly"), "x-", "x_"),
    (having("matrix: {fan: [1]}"), "[1]", "1"),
    (having("vars: {n: 3}"), "n: 3", "a b: 3"),
    (having("vars: {n: 3}"), "3", "[3]"),
    (having("vars: {n: 3}\nwindow: ${n}\ntimeout: ${n}h"), "${n}", "$n"),
    (having("vars: {m: detect, b: no, s: stop}\nmode: ${m}\nbaseline: ${b}\non_mismatch: ${s}"), "{b}", "b"),
    (acting('{"${verb}": FAN0}') + "\nvars: {verb: remove}", "$", ""),
    (acting('{paginate: "${n}"}').replace("mock", "${on}") + "\nvars: {n: 2, on: mock}", '"$', '"'),
    (having("vars: {n: 0}").replace("exit: 0", 'exit: "${n}"'), "$", ""),
    ("include: whole.yaml\nname: a", "include: whole.yaml", ""),
]


@pytest.fixture(scope="module")
def problems():
    schema = scenario_schema(CATALOG)
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    return lambda text: [
        error.message for error in validator.iter_errors(YAML(typ="safe", pure=True).load(text))
    ]


def compiles(path):
    try:
        OnDisk(path).plan(CATALOG)
    except FaultwrightError:
        return False
    return True


def test_the_command_prints_the_snapshot(faultwright):
    printed = faultwright("schema").out
    if os.environ.get("UPDATE_SNAPSHOTS") == "1":
        SNAPSHOT.write_text(printed)
    assert json.loads(printed) == json.loads(SNAPSHOT.read_text()), "if that is meant, set UPDATE_SNAPSHOTS=1"


def test_the_core_alone_has_a_schema_without_the_verticals_names():
    schema = scenario_schema(Catalog.of())
    Draft202012Validator.check_schema(schema)
    assert [each["const"] for each in schema["properties"]["substrate"]["anyOf"] if "const" in each] == [
        "memory"
    ]


def test_every_scenario_that_can_be_planned_validates(problems):
    shipped = [*vertical.example[0].parent.glob("*.yaml"), vertical.demo.scenario]
    shipped += (ROOT / "examples/paper").glob("*.yaml")
    valid = list(filter(compiles, (ROOT / "tests/conformance/scenarios").rglob("*.y*ml")))
    assert len(valid) > 20
    found = {path.name: problems(OnDisk(path).document.text) for path in [*shipped, *valid]}
    assert {name: each for name, each in found.items() if each} == {}


def test_the_manuals_scenarios_validate(problems):
    pages = "".join(path.read_text() for path in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
    blocks = re.findall(r"```yaml\n(format: .*?)```", pages, re.DOTALL)
    known = [each for each in blocks if "referee: bmc-sensor-audit" in each]
    assert known
    assert {each: problems(each) for each in known if problems(each)} == {}


@pytest.mark.parametrize(("text", "old", "new"), TYPOS, ids=[f"{old}>{new}"[:40] for _, old, new in TYPOS])
def test_the_schema_and_the_reader_agree_on_a_scenario_and_on_its_typo(problems, tmp_path, text, old, new):
    (tmp_path / "board.json").write_bytes(vertical.example[1].read_bytes())
    (tmp_path / "whole.yaml").write_text(having(""))
    for each, valid in ((text, True), (text.replace(old, new, 1), False)):
        (tmp_path / "scenario.yaml").write_text(each)
        assert compiles(tmp_path / "scenario.yaml") is valid
        assert (problems(each) == []) is valid, problems(each)


@pytest.mark.parametrize("model", DESCRIPTIONS, ids=lambda model: model.__name__)
def test_every_key_of_the_core_is_described(model):
    assert DESCRIPTIONS[model].keys() == {field.alias or name for name, field in model.model_fields.items()}
