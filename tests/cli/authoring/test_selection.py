"""Which files and combinations `check`, `lint`, `entities` and `run` take."""

import json
from pathlib import Path

import pytest

from faultwright.plugins.catalog import Catalog
from faultwright.records.suite import RefusedMember
from faultwright.scenario.selection import Selection
from faultwright_cli.actions import submit
from support.pages import example
from support.processes import ROOT

FILES = {
    "common.yaml": "format: faultwright/1\nsubstrate: memory\nsetup: {entities: [FAN1, FAN2]}\ntags: nightly",
    "fans.yaml": """\
include: common.yaml
matrix: {fan: [1, 2]}
phases:
  - action: {remove: "FAN${fan}"}
    expect: {substrate: {"FAN${fan}": absent}}
""",
    "soak.yaml": """\
include: common.yaml
tags: [weekly, pr\xfcfung]
vars: {cycles: 2}
phases:
  - repeat: ${cycles}
    expect: {substrate: {FAN1: reading}}
""",
}


@pytest.fixture(autouse=True)
def qa(tmp_path, command):
    (tmp_path / "qa").mkdir()
    for name, text in FILES.items():
        (tmp_path / "qa" / name).write_text(text, encoding="utf-8")


def edit(name, old, new):
    assert old in FILES[name]
    Path("qa", name).write_text(FILES[name].replace(old, new), encoding="utf-8")


def checked(done):
    return [line.partition(":")[0] for line in done.out.splitlines()]


@pytest.mark.parametrize("paths", [["qa"], [f"qa/{name}" for name in FILES], ["qa/../qa/common.yaml", "qa"]])
def test_a_file_that_another_includes_is_left_out(command, paths):
    done = command("check", *paths)
    assert (done.returncode, done.err) == (0, "")
    assert done.out.splitlines() == [
        "qa/fans.yaml: ok: 1 phase, no referee on memory, for each of 2 combinations",
        "qa/soak.yaml: ok: 2 phases, no referee on memory",
    ]


@pytest.mark.parametrize(
    ("tags", "said"),
    [
        ([], "qa/soak.yaml is not run by itself, because qa/long.yaml includes it\n"),
        (["nightly", "weekly"], "qa/soak.yaml is not run by itself, because qa/long.yaml includes it\n"),
        (["nightly"], ""),
        (["nightly", "monthy"], "--tag: no scenario is tagged monthy. Did you mean 'monthly'?\n"),
    ],
)
def test_what_the_user_may_expect_to_run_is_not_left_out_in_silence(command, capsys, tags, said):
    Path("qa/long.yaml").write_text("include: soak.yaml\ntags: monthly\nvars: {cycles: 9}")
    done = command("check", "qa", *(f"--tag={tag}" for tag in tags))
    assert (done.returncode, done.err[: len(said) or None]) == (0, said)
    submit.read(sorted(Path("qa").iterdir()), Catalog.of(), Selection(tags=tags), remote=True)
    assert capsys.readouterr().err == done.err


def test_the_files_of_a_cycle_do_not_hide_each_other(command):
    Path("qa/a.yaml").write_text("include: b.yaml")
    Path("qa/b.yaml").write_text("include: a.yaml")
    done = command("check", "qa")
    assert (done.returncode, done.err.count("form a cycle")) == (2, 2)


def test_a_broken_include_is_reported_for_the_scenarios_that_read_it(command):
    edit("common.yaml", "memory", "[")
    done = command("check", "qa")
    assert [(line[:15], line[-23:]) for line in done.err.splitlines()] == [
        ("qa/common.yaml:", "(read for qa/fans.yaml)"),
        ("qa/common.yaml:", "(read for qa/soak.yaml)"),
    ]
    assert command("lint", "qa").out.splitlines()[-1] == "2 files: 1 error, 0 warnings"


@pytest.mark.parametrize(
    "include",
    ["include: near.yaml  # not fans.yaml", 'include: ["near.yaml"]', "include:\n# why\n- near.yaml"],
)
@pytest.mark.parametrize("mistake", ["phases: [", "matrix: {fan: 1..3}"])
def test_a_mistake_in_a_scenario_does_not_turn_its_includes_into_scenarios(command, include, mistake):
    Path("qa/whole.yaml").write_text(FILES["fans.yaml"])
    Path("qa/near.yaml").write_text("include: whole.yaml")
    Path("qa/broken.yaml").write_text(f"{include}\n{mistake}")
    done = command("check", "qa")
    assert checked(done) == ["qa/fans.yaml", "qa/soak.yaml"]
    assert [line.partition(":")[0] for line in done.err.splitlines()] == ["qa/broken.yaml"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("matrix:", "vars: {a: 1}\nmatrx:", "3:1: unknown key 'matrx'. Did you mean 'matrix'?"),
        ("[1, 2]", "[1,\xa02]", "2:18: '\\xa02' has the special space U+00A0"),
        (
            "include: common.yaml",
            "",
            "2:1: 'format' is missing. Start a scenario with `format: faultwright/1`",
        ),
        ("include:", "```yaml\ninclude:", "1:1: not valid YAML: this line is Markdown's code fence"),
    ],
)
def test_a_mistake_is_named_and_not_what_follows_from_it(command, old, new, message):
    edit("fans.yaml", old, new)
    assert command("check", "qa").err.startswith(f"qa/fans.yaml:{message}")


@pytest.mark.parametrize(
    ("name", "old", "new", "warning"),
    [
        (
            "fans.yaml",
            "    expect",
            "    note: FAN$fan\n    expect",
            "5:11: warning: $fan stays as it is typed",
        ),
        ("fans.yaml", "    expect", "    note: a {{ fan }}\n    expect", "5:11: warning: {{ fan }} stays"),
        (
            "common.yaml",
            "tags:",
            "phases: [{wait: 1s}]\ntags:",
            "3:1: warning: these phases replace those of",
        ),
    ],
)
def test_lint_points_out_what_is_read_otherwise_than_it_looks(command, name, old, new, warning):
    assert command("lint", "--strict", "qa/fans.yaml").returncode == 0
    edit(name, old, new)
    assert command("lint", "qa/fans.yaml").out.startswith(f"qa/fans.yaml:{warning}")


@pytest.mark.parametrize(
    ("tags", "names"),
    [
        (["nightly"], ["qa/fans.yaml"]),
        (["pru\u0308fung"], ["qa/soak.yaml"]),
        (["weekly", "nightly"], ["qa/fans.yaml", "qa/soak.yaml"]),
    ],
)
def test_a_scenario_needs_one_of_the_tags(command, tags, names):
    assert checked(command("check", "qa", *(f"--tag={tag}" for tag in tags))) == names


@pytest.mark.parametrize("text", ["tags: [nightly", "include: gone.yaml", "Tags: nightly", "tag: nightly"])
def test_a_tag_never_drops_a_file_whose_tags_cannot_be_read(command, text):
    Path("qa/broken.yaml").write_text(text)
    done = command("check", "qa", "--tag=nightly")
    assert (done.returncode, checked(done), done.err[:15]) == (2, ["qa/fans.yaml"], "qa/broken.yaml:")


@pytest.mark.parametrize("name", ["check", "lint", "run"])
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--tag=nighty"], "--tag: no scenario is tagged nighty. Did you mean 'nightly'?"),
        (["--tag=nightly,weekly"], "For several tags, repeat the flag"),
        (["--var=cycle=1"], "no variable named 'cycle' in the selected scenarios. Did you mean 'cycles'?"),
        (["--var=cycles=1", "--tag=nightly"], "no variable named 'cycles'"),
        (["--var=cycles"], "must look like KEY=VALUE"),
        (["--var=fan=1", "--var=fan=2"], "is given twice"),
        (["--var=fan=\udcfc"], "bytes that are not UTF-8"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_flags_that_fit_no_scenario_are_refused_before_anything_runs(command, name, flags, message):
    done = command(name, "qa", *flags)
    assert (done.returncode, done.out) == (2, "")
    assert message in done.err
    assert not Path("home").exists()


def test_an_unknown_variable_is_reported_with_the_file_that_might_have_had_it(command):
    edit("soak.yaml", "{cycles: 2}", "{cycles: 2")
    first, second = command("check", "qa", "--var=cycles=1").err.splitlines()
    assert "qa/soak.yaml:4" in first
    assert "no variable named 'cycles'" in second


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[1, 2]", "[1, 7]", "4:22: with fan=7: phase 1: no entity named 'FAN7'"),
        ("[1, 2]", "[7, 1, 8, 9]", "4:22: with fan=7 (also with fan=8; fan=9): phase 1: no entity named"),
        ("expect", "expcet", "5:5: phase 1: unknown key 'expcet'"),
    ],
)
def test_a_wrong_place_is_reported_once_with_its_combinations(command, old, new, message):
    edit("fans.yaml", old, new)
    done = command("check", "qa/fans.yaml")
    [line] = done.err.splitlines()
    assert (done.returncode, done.out) == (2, "")
    assert line.startswith(f"qa/fans.yaml:{message}")
    linted = command("lint", "qa/fans.yaml", "--json")
    [error] = [each for each in map(json.loads, linted.out.splitlines()) if each["severity"] == "error"]
    assert linted.returncode == 1
    assert line.startswith(f"{error['file']}:{error['line']}:{error['column']}: {error['message']}")


@pytest.mark.parametrize("remote", [False, True])
def test_run_gets_each_combination_and_a_variable_goes_to_those_that_have_it(remote):
    edit("fans.yaml", "matrix: {fan: [1, 2]}", "matrix: {fan: [1, 2], wait: [1s, soon]}\ntimeout: ${wait}")
    paths, selection = sorted(Path("qa").iterdir()), Selection({"cycles": "5", "fan": "2"})
    fans, refused, soak = submit.read(paths, Catalog.of(), selection, remote=remote)
    assert (fans.variables, soak.variables) == ({"fan": "2", "wait": "1s"}, {"cycles": "5"})
    assert isinstance(refused, RefusedMember)
    assert refused.variables == {"fan": "2", "wait": "soon"}
    assert refused.reason.startswith("qa/fans.yaml:3:10: with fan=2, wait=soon: ")


def test_a_rejudge_with_an_edited_file_takes_the_runs_variables_that_it_still_has():
    selection = Selection(inherited={"fan": "2", "dropped": "1"})
    [bundle] = submit.read([Path("qa/fans.yaml")], Catalog.of(), selection, remote=False)
    assert bundle.variables == {"fan": "2"}


def test_entities_lists_each_substrate_of_a_matrix_once(command):
    def listed(*flags):
        rows = map(json.loads, command("entities", "qa/fans.yaml", "--json", *flags).out.splitlines())
        return [(row["name"], row.get("combinations")) for row in rows]

    assert listed() == [("FAN1", None), ("FAN2", None)]
    edit("fans.yaml", "phases:", 'setup: {entities: ["FAN${fan}"]}\nphases:')
    assert listed() == [("FAN1", [{"fan": "1"}]), ("FAN2", [{"fan": "2"}])]
    assert listed("--var=fan=3") == [("FAN3", None)]


def test_the_manuals_example_gives_what_the_manual_shows(command):
    Path("qa/soak.yaml").unlink()
    for name in ("qa/common.yaml", "qa/fans.yaml"):
        Path(name).write_text(example("reference/scenarios.md", "yaml", f"# {name}"))
    lines = example("reference/scenarios.md", "console").splitlines()
    assert [command(*line.split()[2:]).out.strip() for line in lines[::2]] == lines[1::2]
    Path(name).write_text(Path(name).read_text().replace("[1, 2, 3]", "[1, 7, 8]"))
    assert f"```\n{command('check', 'qa').err}```" in (ROOT / "docs/reference/scenarios.md").read_text()
