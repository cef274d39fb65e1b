"""`vars`, `matrix` and `${name}`."""

import pytest
from pydantic import TypeAdapter

from faultwright.scenario.model import Scenario
from faultwright.scenario.template.preamble import MAX_COMBINATIONS
from faultwright.syntax import located_errors
from faultwright.syntax.encoding import ScenarioError
from faultwright.syntax.fields import Value

SOAK = """\
vars: {cycles: 50}
matrix: {fan: [1, 2, 3]}
substrate: testbed
phases:
  - action: {inject: {fault: pull-fan, with: {fan: "${fan}"}}}
    expect: {substrate: {"FAN${fan}": absent}}
  - repeat: ${cycles}
"""


def test_values_go_into_keys_and_values(bundle):
    pulled, soak = Scenario.of(bundle(SOAK, fan="2").document()).phases
    assert pulled.action == {"inject": {"fault": "pull-fan", "with": {"fan": "2"}}}
    assert (list(pulled.expect.substrate), soak.repeat) == (["FAN2"], 50)


@pytest.mark.parametrize(
    "value", ["a\nguard: [/]", "{a: 1}", "[1]", "${w}", "$${w}", "*a", '"', "# a", "\\g<0>", " a ", "<<", ""]
)
def test_a_value_stays_a_value(expanded, value):
    text = 'vars: {v: a, w: b}\nsetup:\n  whole: ${v}\n  part: <${v}>\n  ${v}: {a: b}\n  list: ["${v}"]'
    setup = {"whole": value, "part": f"<{value}>", value: {"a": "b"}, "list": [value]}
    assert expanded(text, v=value) == {"setup": setup}


@pytest.mark.parametrize(
    ("declared", "given", "written", "value"),
    [
        ("5", None, "${v}", 5),
        ("5", None, '"${v}"', 5),
        ("5", "2.5", '"${v}"', 2.5),
        ("5", None, "-${v}", -5),
        ("5", None, '"-${v}"', "-5"),
        ("007", None, "${v}", "007"),
        ("1.10", None, "${v}", 1.1),
        ("'1.10'", None, "${v}", "1.10"),
        ("'1.10'", "2.20", "${v}", "2.20"),
        ("no", None, "${v}", False),
        ("word", "no", "${v}", "no"),
        ("5", "", "${v}", ""),
        ("5", "null", "${v}", "null"),
        ("", "5", "${v}", 5),
    ],
)
def test_a_value_has_the_type_of_its_declaration(expanded, declared, given, written, value):
    keys = expanded(f"vars:\n  v: {declared}\nto: {written}", **({} if given is None else {"v": given}))
    typed = TypeAdapter(Value).validate_python(keys["to"])
    assert (typed, type(typed)) == (value, type(value))


@pytest.mark.parametrize("value", ["007", "1.10", "no", "1e3"])
def test_a_name_gets_the_value_as_it_was_typed(bundle, value):
    made = bundle(SOAK.replace("50}", f"50, v: {value}}}") + "name: ${v}", fan="1")
    assert Scenario.of(made.document()).name == made.values()["v"] == value


def test_only_a_scenario_with_variables_replaces_anything(expanded):
    assert expanded("name: ${a} $${a} ${") == {"name": "${a} $${a} ${"}
    assert expanded("vars: {a: 1}\nname: ${a} $${a} $a $$ ^b$") == {"name": "1 ${a} $a $$ ^b$"}


def test_an_x_key_holds_anchors_and_is_otherwise_ignored(expanded):
    text = "vars: {n: 2}\nx-a: &a {captures: '${n}'}\nx-unused: ${nothing}\nphases: [*a, {<<: *a, note: b}]"
    assert expanded(text) == {"phases": [{"captures": "2"}, {"captures": "2", "note": "b"}]}


def test_a_variable_cannot_make_a_top_level_key(expanded):
    assert expanded("vars: {k: include}\n${k}: a.yaml") == {"${k}": "a.yaml"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("vars: {fan: 1}\nname: ${fans}", "3:7: no variable named 'fans'. Did you mean 'fan'?"),
        ("vars: {a: 1}\nname: ${a:-1}", "3:7: '${a:-1}' does not start with a variable such as ${name}"),
        ("vars: {a: 1}\nsetup:\n  F1: x\n  F${a}: y", "5:3: duplicate key 'F1': both 'F1' and 'F${a}' come"),
        (
            "vars: {a: 1}\nsetup: {b: F${a}}",
            "3:14: not valid YAML: inside {...} or [...], a value with a var",
        ),
        ("vars: {a: 1}\nsetup: [${a}]", "3:10: not valid YAML: inside {...} or [...]"),
        ("vars: {a: 1}\nsetup: {F${a}: b}", "3:11: not valid YAML: inside {...} or [...]"),
        ("vars: {a: 1}\nname: \u201c${a}\u201d", "3:7: \u201c${a}\u201d has typographic quotes"),
        ("vars: {a: \u201eb\u201c}", "2:11: \u201eb\u201c has typographic quotes"),
        ("vars: {build: }", "2:8: 'build' has no value. Give it one here, or with --var build=VALUE"),
        ("vars: {a: [1]}", "2:8: a variable holds one value"),
        ("vars: {a b: 1}", "2:8: 'a b' cannot name a variable"),
        ('vars: {a: "\\0"}', "2:11: the value holds a NUL"),
        (f"vars: {{a: {'b' * 1001}}}", "2:11: the value is longer than the limit of 1,000"),
        ("vars:" + "".join(f"\n  v{n}: 1" for n in range(65)), "67:3: more than the limit of 64 variables"),
        ("vars: {a: 1}\nmatrix: {a: [1]}", "3:1: 'a' is in both 'vars' and 'matrix'"),
        ("matrix: {a: 1}", "2:13: 'a' must be a list"),
        ("matrix: {a: []}", "2:10: 'a' cannot be empty"),
        ("matrix: {}", "2:1: 'matrix' cannot be empty"),
        ("matrix: {a: [1, '1']}", "2:10: '1' is listed twice"),
        ("matrix: {a: [1, ~]}", "2:17: a value is missing here"),
        ("tags: nightly, smoke", "2:7: 'nightly, smoke' is not a tag"),
        ("tags: [\u201cnightly\u201d]", "2:1: '\u201cnightly\u201d' is not a tag"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_refused_at_its_place(refused, text, message):
    assert refused(text).startswith(f"s.yaml:{message}")


@pytest.mark.parametrize("key", ["vars: {a: 1}", "matrix: {a: [1]}", "tags: a", "include: a.yaml", "x-a: 1"])
def test_the_older_formats_have_none_of_these_keys(refused, key):
    assert "needs `format: faultwright/1`" in refused("", {"s.yaml": f"format: qa-scenario/2\n{key}"})


def test_values_cannot_grow_a_scenario_past_the_size_limit(refused):
    text = f"vars: {{v: {'a' * 1000}}}\nx-a: &a '{'${v}' * 1000}'\nsetup: [{'*a, ' * 1000}]"
    assert "with its variables replaced, the scenario passes the limit" in refused(text)


def test_a_matrix_gives_each_combination_from_one_parse(bundle, monkeypatch):
    parsed, parse = [], located_errors.parse
    monkeypatch.setattr(located_errors, "parse", lambda *given: parsed.append(given) or parse(*given))
    each = bundle("vars: {n: 1}\nmatrix: {a: [x, y], b: [01, 2]}\nname: ${a}${b}${n}", n="!").combinations()
    assert [one.document().root.data()["name"] for one in each] == ["x01!", "x2!", "y01!", "y2!"]
    assert list(each[0].values().items()) == [("a", "x"), ("b", "01"), ("n", "!")]
    assert [one.combinations() for one in each] == [[one] for one in each]
    assert len(parsed) == 1


def test_a_given_variable_pins_its_key_of_the_matrix(bundle, refused):
    text = "matrix: {a: [x, y], b: [1, 2]}"
    assert [each.variables for each in bundle(text, a="z").combinations()] == [
        {"a": "z", "b": "1"},
        {"a": "z", "b": "2"},
    ]
    assert "stands for 2 runs" in refused(text, a="z")
    assert refused(text, c="1") == "s.yaml: no variable named 'c'. Known: a, b."


def test_a_matrix_is_measured_before_it_is_multiplied(bundle):
    assert len(bundle(f"matrix: {{a: {[*range(MAX_COMBINATIONS)]}}}").combinations()) == MAX_COMBINATIONS
    huge = "matrix:" + "".join(f"\n  v{n}: {[*range(10)]}" for n in range(12))
    with pytest.raises(ScenarioError, match="2:1: the matrix has 1,000,000,000,000 combinations"):
        bundle(huge).combinations()
    assert len(bundle(huge, **{f"v{n}": "0" for n in range(11)}).combinations()) == 10
