import pytest

from faultwright.plugins.builtin.verbs import Fail, Remove, Set
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.planning.plan import compile_plan, name_of
from faultwright.syntax.encoding import ScenarioError


@pytest.mark.parametrize(
    ("phase", "pointed", "cause"),
    [
        ("expcet: {}", "expcet", "Did you mean 'expect'?"),
        ("expect: {audit: {exti: 1}}", "exti", "Did you mean 'exit'?"),
        ("expect: {referee: {findings: {not_name: [spare]}}}", "not_name", "Did you mean 'not_names'?"),
        ("action: {drift: {sensor: spare, to: 1, by: 2}}", "by", "unknown key 'by'"),
        ("action: {remvoe: spare}", "remvoe", "Did you mean 'remove'?"),
        ("{note: a, note: b}", "note", "duplicate key 'note'"),
        ("expect: {substrate: {spare: absent, 'spare': reading}}", "'spare'", "duplicate key 'spare'"),
        ("{captures: 1, walks: 1}", "walks", "mean the same"),
        ("expect: {audit: {names: [spare], findings: {text: a}}}", "names", "two spellings"),
        ("walks: 0", "0", "greater than or equal to 1"),
        ("captures: many", "many", "must be a whole number"),
        ("expect: {referee: {exit: true}}", "true", "must be a whole number"),
        ("expect: {referee: {exit: 3}}", "3", "less than or equal to 2"),
        ("expect: {firmware: {spare: absnet}}", "absnet", "Did you mean 'absent'?"),
        ("expect: {}", "expect", "expects nothing"),
        ("expect: {referee: {}}", "referee", "expects nothing"),
        ("expect: {referee: {exit: 1, findings: {names: []}}}", "findings", "expects nothing"),
        ("expect: {referee: {exit: 1, findings: ~}}", "findings", "expects nothing"),
        ("expect: {audit: , substrate: {spare: reading}}", "audit", "expects nothing"),
        ("expect: {referee: {checked: {at_least: 0}}}", "checked", "could never fail"),
        ("expect: {audit: {names: [spare], not_names: [spare]}}", "not_names", "in both"),
        ("action: {remove: spare, disable: spare}", "action", "one verb"),
        ("action: {fail: {path: /a}}", "fail", "'status' is missing"),
        ("{walks: 3, action: {drive: {sensors: {spare: [1, 2]}}}}", "action", "2 values for 3 captures"),
        ("action: {undo: last}", "undo", "needs `format: faultwright/1`"),
        ("expect: {referee: {findings: {kind: a}}}", "kind", "needs `format: faultwright/1`"),
        ("action: {remove: AFT_TMEP}", "AFT_TMEP", "Did you mean 'AFT_TEMP'?"),
        ("action: {disable: aft_temp}", "aft_temp", "Did you mean 'AFT_TEMP'?"),
        ("action: {drive: {entities: {spare: [1], nobody: [1]}}}", "drive", "no entity named 'nobody'"),
        ("expect: {audit: {not_names: [spare, AFT]}}", "AFT", "no entity named 'AFT'"),
        ("expect: {referee: {declines: {not_names: [AFT]}}}", "AFT", "no entity named 'AFT'"),
        ("expect: {substrate: {AFT_TMEP: absent}}", "AFT_TMEP", "Did you mean 'AFT_TEMP'?"),
    ],
)
def test_bad_phase_is_refused_with_line_column_phase_and_cause(write, refusal, phase, pointed, cause):
    path = write(phase)
    error = str(refusal(path))
    assert cause in error
    assert error.startswith(f"{path}:8:{5 + phase.rindex(pointed)}: phase 2: ")


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("qa-scenario/2", "qa-scenario/3", 1, "Did you mean"),
        ("referee: bmc-sensor-audit\n", "", 1, "'referee' is missing"),
        ("substrate: memory", "backend: memroy", 2, "Did you mean 'memory'?"),
        ("bmc-sensor-audit", "bmc-audit", 3, "Did you mean 'bmc-sensor-audit'?"),
        ("config:", "mode: detcet\nconfig:", 4, "Did you mean 'detect'?"),
        ("config:", "timeout: 5m\nconfig:", 4, "needs `format"),
        ("board.json", "baord.json", 4, "Did you mean 'board.json'?"),
        ("board.json", "[]", 4, "'config' cannot be empty"),
        ("{entities:", "{colour: red, entities:", 5, "unknown key 'colour'"),
        ("spare", "{name: a, name: b}", 5, "duplicate key 'name'"),
        ("spare", "{name: a, valu: 1}", 5, "Did you mean 'value'?"),
        ("expect: {referee: {exit: 0}}", "expect:", 6, "asserts nothing"),
    ],
)
def test_bad_head_is_refused_at_its_line(write, refusal, old, new, line, cause):
    error = refusal(write(swap={old: new}))
    assert cause in error.problem
    assert (error.line, error.problem.startswith("phase")) == (line, False)


@pytest.mark.parametrize("wanted", ["declines: {reason: a}", "checked: 1"])
def test_expectation_that_the_mode_cannot_report_is_refused(write, refusal, wanted):
    path = write(f"expect: {{referee: {{{wanted}}}}}", {"config:": "mode: coverage\nconfig:"})
    assert "in coverage mode" in refusal(path).problem


@pytest.mark.parametrize("name", ["NO", "1e3", "007", "1.50", "null", "0x1F", "12:30", "2024-01-01", "Zoë 2"])
def test_name_stays_as_typed_everywhere(write, read, name):
    phase = "{action: {remove: spare}, expect: {audit: {names: [spare]}, substrate: {spare: absent}}}"
    planned = read(write(phase, {"spare": name})).phases[1]
    assert planned.actions == (Remove(entity=name),)
    assert [subject for _, subject in planned.expect.subjects()] == [name, name]


@pytest.mark.parametrize(
    ("action", "fault"),
    [
        ("drift: {sensor: spare, to: 2.5}", Set(entity="spare", to=2.5)),
        ("set: {entity: spare, to: '2'}", Set(entity="spare", to="2")),
        ("drive: {sensor: spare, values: [1, 2]}", Set(entity="spare", to=1)),
        ("drive: {sensors: {spare: [1]}}", Set(entity="spare", to=1)),
        ("fail: {path: /a, status: 500}", Fail(region="/a", status=500)),
    ],
)
def test_action_is_read_in_each_spelling(write, read, action, fault):
    phase = read(write(f"action: {{{action}}}")).phases[1]
    assert phase.verbs(*phase.actions) == [fault]


def test_format_1_means_the_same_as_format_2(write, read):
    new = read(write("{captures: 2, expect: {referee: {findings: {text: a, not_names: [spare]}}}}"))
    words = {"/2": "/1", "substrate": "backend", "setup": "machine", "referee: bmc-sensor-audit": "# none"}
    old = read(write("{walks: 2, expect: {audit: {finding: a, not_names: [spare]}}}", words))
    assert (old.phases, old.setup, old.arm) == (new.phases, new.setup, new.arm)
    assert (old.arm.mode, old.phases[0].captures) == ("detect", 1)


def test_merged_keys_yield_to_own_keys(write, read):
    plan = read(write("&calm {note: a, walks: 2}\n  - {<<: *calm, walks: 3}"))
    assert (plan.phases[2].note, plan.phases[2].captures) == ("a", 3)


@pytest.mark.parametrize(("written", "name"), [("007", "007"), ("''", "s"), ("", "s")])
def test_scenario_without_a_name_takes_its_files(write, read, written, name):
    plan = read(write(swap={"config:": f"name: {written}\nconfig:"}))
    assert name_of(plan.scenario, plan.document.file) == name


@pytest.mark.parametrize(("which", "undone"), [("last", [3]), ("all", [3, 2]), ("spare", [2])])
def test_undo_finds_its_phases(write, read, which, undone):
    phases = f"action: {{remove: spare}}\n  - action: {{disable: AFT_TEMP}}\n  - action: {{undo: {which}}}"
    assert [key.phase for key in read(write(phases, native=True)).phases[3].undoes] == undone


def test_undo_needs_an_active_fault(write, refusal):
    assert "no earlier fault" in refusal(write("action: {undo: last}", native=True)).problem


def test_host_path_is_refused_from_an_untrusted_scenario(write, catalog):
    path = write(swap={"{entities:": "{state_file: state.json, entities:"})
    document = OnDisk(path).document
    assert compile_plan(document, catalog, path.parent.joinpath).setup.state_file.name == "state.json"
    with pytest.raises(ScenarioError, match=":5:9: 'state_file' works in a local run only"):
        compile_plan(document, catalog, path.parent.joinpath, trusted=False)


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        ("remove: spare", "`remove spare` is listed twice"),
        ("undo: last", "an undo cannot follow a fault of its own phase"),
        ("drive: {entity: AFT_TEMP, values: [1]}", "'drive' acts before each capture"),
        ("remov: AFT_TEMP", "Did you mean 'remove'?"),
        ("set: {entity: AFT_TEMP}", "'to' is missing"),
        ("{remove: AFT_TEMP, disable: AFT_TEMP}", "an action has one verb"),
        ("AFT_TEMP", "must be a mapping of keys"),
    ],
)
def test_mistake_in_a_list_of_actions_is_reported_at_its_own_line(write, refusal, second, problem):
    file = write(f"action:\n      - remove: spare\n      - {second}", native=True)
    error = refusal(file)
    assert problem in error.problem and file.read_text().splitlines()[error.line - 1].endswith(second)


@pytest.mark.parametrize(
    ("action", "native", "problem"),
    [
        ("[]", True, "'action' cannot be empty"),
        ("[{remove: spare}]", False, "a list of actions needs `format: faultwright/1`"),
        ("[{remove: spare}, {wait: 5s}]", True, "use two phases"),
        ("[" + "{remove: spare}, " * 65 + "]", True, "more than the limit of 64"),
    ],
)
def test_list_of_actions_that_cannot_work_is_refused(write, refusal, action, native, problem):
    assert problem in refusal(write(f"action: {action}", native=native)).problem


def test_verb_that_interrupts_must_end_its_list(write, refusal):
    reset, swap = "{manager_reset: GracefulRestart}", {"substrate: memory": "substrate: testbed"}
    assert "Put it last" in refusal(write(f"action: [{reset}, {{inject: a}}]", swap, native=True)).problem
