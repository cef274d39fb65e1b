"""`include`, in a bundle and on disk."""

import unicodedata
from functools import partial
from pathlib import Path

import pytest

from faultwright.errors import FaultwrightError
from faultwright.records.requests import RunOptions, Submission
from faultwright.scenario.bundle import OnDisk
from faultwright.scenario.planning.plan import compile_plan
from faultwright.scenario.template.includes import MAX_INCLUDE_DEPTH, MAX_INCLUDES
from support.bmc import board
from support.linting import lint_file

COMMON = """\
format: faultwright/1
substrate: mock
referee: {name: bmc-sensor-audit, options: {declarations: more.json}}
config: ${board}.json
setup: {from_config: true}
vars: {board: a, title: L\xfcfter}
guard: [watched]
"""
FANS = """\
include: ../shared/common.yaml
phases:
  - note: ${title}
    expect: {referee: {exit: 0}}
"""


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """Writes qa/fans.yaml and what it includes. A decoy of each file lies beside the scenario."""
    monkeypatch.chdir(tmp_path)

    def write(fans=FANS, common=COMMON, encode=str.encode):
        for folder in ("qa", "shared"):
            Path(folder).mkdir(exist_ok=True)
            for name in ("a.json", "b.json", "more.json"):
                Path(folder, name).write_text(board())
        Path("shared/common.yaml").write_bytes(encode(common))
        Path("qa/fans.yaml").write_bytes(encode(fans))
        return Path("qa/fans.yaml")

    return write


def sent(bundle):
    return Submission.model_validate_json(Submission.of(bundle, RunOptions()).model_dump_json()).bundle()


def test_a_files_own_key_replaces_the_included_one_in_any_spelling(expanded):
    common = "backend: mock\nsetup: {a: 1, b: 2}\nname: common\ntimeout: 1h"
    keys = expanded("include: c.yaml\nsubstrate: memory\nmachine: {a: 3}\nname: own", {"c.yaml": common})
    assert keys == {"substrate": "memory", "machine": {"a": "3"}, "name": "own", "timeout": "1h"}


def test_variables_are_merged_by_name_and_replaced_in_every_file(bundle):
    common = "vars: {a: 1, b: 1, c: 1}\nmatrix: {d: [1, 2]}\nname: ${a}${b}${c}${d}${e}"
    made = bundle("include: c.yaml\nvars: {b: 2, d: 3, e: 4}\nmatrix: {c: [5, 6]}", {"c.yaml": common})
    assert [each.document().root.data()["name"] for each in made.combinations()] == ["12534", "12634"]


def test_the_variables_of_either_file_make_the_others_references_count(expanded):
    assert expanded("include: c.yaml\nname: ${a}", {"c.yaml": "vars: {a: 1}"}) == {"name": "1"}
    assert expanded("include: c.yaml\nvars: {a: 1}", {"c.yaml": "name: ${a}"}) == {"name": "1"}
    assert expanded("include: c.yaml", {"c.yaml": "name: ${a}"}) == {"name": "${a}"}


def test_a_file_that_is_reached_twice_does_not_undo_what_came_between(expanded):
    files = {
        "lib/base.yaml": "name: base\nmode: base\ntimeout: base",
        "lib/left.yaml": "include: base.yaml\nname: left\nmode: left",
        "right.yaml": "include: ./lib/../lib/base.yaml\nmode: right",
    }
    keys = expanded("include: [lib/left.yaml, right.yaml]", files)
    assert keys == {"name": "left", "mode": "right", "timeout": "base"}


def chain(length):
    return {f"{n}.yaml": f"include: {n + 1}.yaml" if n < length else "name: a" for n in range(1, length + 1)}


MANY = {f"{n}.yaml": "{}" for n in range(MAX_INCLUDES + 1)}
ALIASES = "x-a: &a [" + "a, " * 400 + "]\nx-b: [" + "*a, " * 400 + "]"


@pytest.mark.parametrize(
    ("include", "files", "message"),
    [
        ("s.yaml", {}, "s.yaml:2:10: the includes form a cycle: s.yaml -> s.yaml"),
        (
            "l/a.yaml",
            {"l/a.yaml": "include: b.yaml", "l/b.yaml": "\ninclude: a.yaml"},
            "l/b.yaml:2:10: the includes form a cycle: l/a.yaml -> l/b.yaml -> l/a.yaml",
        ),
        ("1.yaml", chain(MAX_INCLUDE_DEPTH + 1), "10.yaml:1:10: includes are nested deeper than the limit"),
        (str(list(MANY)), MANY, "the includes pass the limit of 100 files"),
        ("[a, b]", dict.fromkeys("ab", "{}\n#" + "a" * 600_000), "s.yaml:2:14: the includes pass the limit"),
        ("[a, b]", dict.fromkeys("ab", ALIASES), "s.yaml:2:14: with its includes, the scenario passes"),
        ("a.yaml", {"a.yaml": "- a"}, "a.yaml:1:1: an included file must be a mapping"),
        ("a.yaml", {"a.yaml": "\nname: *a"}, "a.yaml:2:7: *a refers to no finished anchor"),
        ("a.yaml", {"a.yaml": "vars: {a: 1}\nname: ${b}"}, "a.yaml:2:7: no variable named 'b'"),
        ("lib", {"lib/a.yaml": "{}"}, "s.yaml:2:10: 'lib' is a folder"),
        ("${a}.yaml", {}, "s.yaml:2:10: 'include' takes no variable"),
        ("comon.yaml", {"common.yaml": "{}"}, "Did you mean 'common.yaml'?"),
        ("../a.yaml", {}, "s.yaml:2:10: '../a.yaml' is outside the files that were sent"),
        (__file__, {}, "is not among the files that were sent"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_a_bad_include_is_refused_at_its_place(refused, include, files, message):
    assert message in refused(f"include: {include}", files)


def test_includes_may_be_nested_up_to_the_limit(expanded):
    assert expanded("include: 1.yaml", chain(MAX_INCLUDE_DEPTH)) == {"name": "a"}


def test_a_path_is_relative_to_the_file_that_it_is_written_in(tree, catalog, tmp_path):
    scenario = OnDisk(tree())
    assert scenario.plan(catalog).guards == (tmp_path / "shared/watched",)
    bundle = scenario.bundle()
    assert set(bundle.files) == {"qa/fans.yaml", "shared/common.yaml", "shared/a.json", "shared/more.json"}
    plan = compile_plan(sent(bundle).document(), catalog, partial(bundle.locate, Path("/run")))
    assert plan.arm.inputs == (Path("/run/shared/a.json"), Path("/run/shared/more.json"))


def test_each_combination_has_its_own_files_and_an_open_matrix_has_all(tree, catalog):
    def boards(bundle):
        return sorted(name for name in bundle.files if name[-7:] in ("/a.json", "/b.json"))

    path = tree(FANS + "matrix: {board: [a, b]}")
    each = [one.for_service(catalog) for one in OnDisk(path).combinations()]
    assert [*map(boards, each)] == [["shared/a.json"], ["shared/b.json"]]
    assert each[0].files["shared/more.json"] is each[1].files["shared/more.json"]
    assert boards(OnDisk(path).for_service(catalog)) == ["shared/a.json", "shared/b.json"]


def test_an_included_config_is_sent_for_a_tier_that_only_the_service_has(tree, catalog):
    assert "shared/a.json" in OnDisk(tree(FANS + "substrate: elsewhere")).for_service(catalog).files


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mock", "mokc", "2:12: no tier named 'mokc'"),
        ("substrate: mock", "backend: mokc", "2:10: no tier named 'mokc'"),
        ("from_config", "from_konfig", "5:9: unknown key 'from_konfig'"),
        ("more.json", "less.json", "3:35: '../shared/less.json' does not exist"),
        ("board: a", "board: c", "4:9: '../shared/c.json' does not exist"),
    ],
)
def test_an_error_of_the_plan_names_the_included_file(tree, catalog, old, new, message):
    with pytest.raises(FaultwrightError) as caught:
        OnDisk(tree(common=COMMON.replace(old, new))).plan(catalog)
    assert str(caught.value).startswith(f"shared/common.yaml:{message}")


def test_a_lab_hosts_error_names_the_included_file(tree, catalog):
    bundle = OnDisk(tree()).for_service(catalog)
    with pytest.raises(FaultwrightError, match=r"^shared/common\.yaml:5:9: the rig's inventory sets"):
        compile_plan(bundle.document(), catalog, partial(bundle.locate, Path("/")), rig={"from_config": True})


def test_lint_names_the_included_file(tree, catalog):
    phases = 'phases:\n  - note: "a\\tb"\n    action: {remove: FAN0}\n    expect: {referee: {exit: 1}}'
    remarks = lint_file(tree("include: ../shared/common.yaml", COMMON + phases), catalog)
    found = {each.rule: (each.file, each.line) for each in remarks}
    assert found["double-quoted-backslash"] == ("shared/common.yaml", 9)
    assert found["unnamed-subject"] == ("shared/common.yaml", 11)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_files_read_the_same_as_other_systems_save_them(tree, catalog, encoding, line_end):
    clean = OnDisk(tree()).document.root.data()
    saved = OnDisk(tree(encode=lambda text: text.replace("\n", line_end).encode(encoding)))
    assert saved.document.root.data() == sent(saved.for_service(catalog)).document().root.data() == clean
    assert clean["phases"][0]["note"] == "L\xfcfter"


def test_an_include_in_a_legacy_code_page_is_refused_at_the_byte(tree):
    with pytest.raises(FaultwrightError, match=r"^shared/common\.yaml:6:26: the byte 0xfc"):
        OnDisk(tree(encode=lambda text: text.encode("cp1252"))).combinations()


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("..\\shared\\common.yaml", "Write / between folders"),
        ("l\xfcfter.yaml", "the accents differ in form"),
        ("\u201cfans.yaml\u201d", "Did you mean 'fans.yaml'?"),
    ],
)
def test_a_name_as_another_system_spells_it_is_refused_with_the_cause(tree, written, cause):
    path = tree(f"include: {written}")
    Path("qa", unicodedata.normalize("NFD", "l\xfcfter.yaml")).write_text("{}")
    with pytest.raises(FaultwrightError, match=r"^qa/fans\.yaml:1:10: ") as caught:
        OnDisk(path).combinations()
    assert cause in str(caught.value)
