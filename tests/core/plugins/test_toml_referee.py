import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from faultwright.errors import FaultwrightError, PluginError
from faultwright.plugins.catalog import Catalog
from faultwright.vertical import Case, Decline, Endpoint, Finding, Login, Needs, NoOptions, Output, Report
from support.pages import example
from support.processes import documents

DOCUMENTED = example("reference/referees.md", "toml", "stocktake")
JUDGE = '["review", "{capture}", ["--list", "{configs}"]]'
PROGRAM = """
import json, shutil, sys
command, path, _, other = sys.argv[1:]
if command == "record":
    shutil.copy(path, other)
else:
    present, wanted = json.load(open(path))["entities"], open(other).read().split()
    problems = [{"item": name, "message": "is gone"} for name in wanted if name not in present]
    said = {} if "mute" in present else {"problems": problems}
    print(json.dumps({"result": {"counted": len(wanted), **said}}))
    sys.exit(bool(problems))
"""


def load(folder, text=DOCUMENTED, encoding="utf-8"):
    (folder / "referee.toml").write_text(text, encoding=encoding)
    return Catalog.load([str(folder / "referee.toml")], installed=False)


def case(folder, mode="count"):
    return Case(mode, NoOptions(), ("a b", "{out}"), (Path("/1"), Path("/2")), folder, Path("/0"))


def read(folder, said, text=DOCUMENTED, exit_code=1):
    output = Output(exit_code, said if isinstance(said, str) else json.dumps(said), "")
    return load(folder, text).referee("stocktake").read(case(folder), [output])


@pytest.mark.needs_server
def test_the_documented_file_grades_a_program_and_a_missing_findings_key_is_not_clean(faultwright, tmp_path):
    load(tmp_path)
    (tmp_path / "stocktake").write_text(f"#!{sys.executable} -IS{PROGRAM}")
    (tmp_path / "stocktake").chmod(0o755)
    (tmp_path / "list").write_text("nut bolt")
    phases = [
        {"expect": {"referee": {"exit": 0, "checked": 2}}},
        {
            "action": {"remove": "nut"},
            "expect": {"referee": {"findings": {"names": ["nut"], "text": "gone"}}},
        },
    ]
    for name in ("honest", "mute"):
        head = {"format": "qa-scenario/2", "substrate": "memory", "referee": "stocktake", "config": "list"}
        scenario = {**head, "setup": {"entities": ["nut", "bolt", name]}, "phases": phases}
        (tmp_path / f"{name}.yaml").write_text(json.dumps(scenario))
    done = faultwright("--plugin", tmp_path / "referee.toml", "run", "--json", tmp_path)
    runs = {run["name"]: run for run in documents(done.out)}
    assert (runs["honest"]["outcome"], runs["mute"]["outcome"]) == ("passed", "incomplete"), done.err
    assert "no list at 'result.problems'" in runs["mute"]["reason"]


def test_placeholders_are_filled_once_and_plural_ones_repeat(tmp_path):
    more = '["{here}/x", "-c={captures}", ["--list", "{configs}"], "{baseline}", "{{capture}}", \'{"a": 1}\']'
    text = DOCUMENTED.replace(JUDGE, more) + '[validate]\narguments = ["ok", "{capture}"]\n'
    referee = load(tmp_path, text).referee("stocktake")
    assert referee.judge(case(tmp_path)) == [
        [f"{tmp_path}/x", "-c=/1", "-c=/2", "--list", "a b", "--list", "{out}", "/0", "{capture}", '{"a": 1}']
    ]
    assert referee.capture(Endpoint("url"), Path("/out")) == ["record", "url", "--to", "/out"]
    assert referee.validate(Path("/1")) == ["ok", "/1"]
    assert referee.modes["count"].compares and not referee.modes["count"].declines
    assert referee.executable == str(tmp_path / "stocktake")


def test_a_mode_reads_its_own_layout_from_a_file(tmp_path):
    text = f"""{DOCUMENTED}
[judge.deep]
arguments = ["{{capture}}", "{{out}}"]
output = "file"
[judge.deep.report]
findings = "bad"
subject = ["id", "of.name"]
text = ["a", "b"]
kind = "k"
declines = "left"
checked = "seen"
"""
    referee, printed = load(tmp_path, text).referee("stocktake"), [Output(1, "prose", "")]
    with pytest.raises(FaultwrightError, match="wrote no file"):
        referee.read(case(tmp_path, "deep"), printed)
    bad = [{"id": 0, "a": "x", "b": "y", "k": "hot"}, {"of": {"name": "n"}, "b": "z"}]
    said = {"bad": bad, "left": [{"id": "m", "reason": "new"}], "seen": ["0", "n"]}
    Path(referee.judge(case(tmp_path, "deep"))[0][1]).write_text(json.dumps(said), encoding="utf-8-sig")
    assert referee.read(case(tmp_path, "deep"), printed) == Report(
        (Finding("0", "x; y", "hot"), Finding("n", "z")), (Decline("m", "new"),), checked=2
    )


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("", "not JSON"),
        ("null", "no list at"),
        ({"problems": []}, "no list at 'result.problems'. Its keys are: problems"),
        ({"result": {"problems": 0, "counted": 1}}, "no list at"),
        ({"result": {"problems": []}}, "no count at 'result.counted'"),
        ({"result": {"problems": [], "counted": True}}, "no count at"),
        ({"result": {"problems": [{"name": "x", "message": "y"}], "counted": 1}}, "no 'item'"),
        ({"result": {"problems": [{"item": "x"}], "counted": 1}}, "no 'message'"),
        ({"result": {"problems": ["x"], "counted": 1}}, "no 'item'"),
    ],
)
def test_a_report_that_lacks_something_is_unreadable(tmp_path, said, cause):
    with pytest.raises(FaultwrightError, match=cause):
        read(tmp_path, said, exit_code=0)


def test_a_referee_that_could_not_complete_owes_no_report(tmp_path):
    assert read(tmp_path, "gave up", exit_code=2) == Report()


@pytest.mark.parametrize(
    ("right", "wrong", "error"),
    [
        ('name = "stocktake"', "", "name: 'name' is missing"),
        ('name = "stocktake"', "name = stocktake", "not valid TOML: Invalid value (at line 1"),
        ("executable", "exectuable", "exectuable: unknown key 'exectuable'. Did you mean 'executable'?"),
        ("[capture]", 'anchors = "x.yaml"\n[capture]', "anchors: 'x.yaml' is not a file"),
        (
            "{address}",
            "{adress}",
            "capture.arguments: this command has no placeholder {adress}. Did you mean",
        ),
        ('"{address}", ', "", "capture.arguments: no argument has {address}"),
        (', "{out}"', "", "capture: no argument has {out}"),
        ('"record"', "80", "capture.arguments: the argument 80 must be text"),
        (JUDGE, '"review {capture}"', "judge.count.arguments: 'arguments' must be a list"),
        (JUDGE, '["review"]', "judge.count.arguments: no argument has {capture} or {captures}"),
        (JUDGE, '["{capture}", "{out}"]', "judge.count: an argument has {out}, but stdout is read"),
        (JUDGE, '[["{captures}", "{configs}"]]', "judge.count.arguments: {captures} and {configs} cannot"),
        ("[judge.count]", "[judge]", "judge.arguments: "),
        ('subject = "item"', "", "report.subject: 'subject' is missing"),
        (DOCUMENTED[DOCUMENTED.index("[report]") :], "", "judge.count: no [report]"),
    ],
)
def test_a_mistake_is_refused_with_the_file_the_key_and_the_cause(tmp_path, right, wrong, error):
    with pytest.raises(PluginError) as caught:
        load(tmp_path, DOCUMENTED.replace(right, wrong))
    assert str(caught.value).startswith(f"{tmp_path / 'referee.toml'}: {error}")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_version_follows_what_the_file_says_and_not_how_it_was_saved(tmp_path, encoding):
    def version(*arguments):
        return load(tmp_path, *arguments).verticals[-1].version

    assert version("# é\r\n" + DOCUMENTED, encoding) == version() != version(DOCUMENTED.replace("item", "id"))


def test_a_file_that_is_named_twice_loads_once_and_a_missing_one_is_refused(tmp_path):
    load(tmp_path)
    twice = [f"{tmp_path}/referee.toml", f"{tmp_path}/./referee.toml"]
    assert list(Catalog.load(twice, installed=False).referees) == ["stocktake"]
    with pytest.raises(PluginError, match=r"absent\.toml: cannot be read"):
        Catalog.load([f"{tmp_path}/absent.toml"])


def test_a_judge_takes_options_and_needs_a_config_only_if_it_reads_one(tmp_path):
    more = '[judge.alone]\narguments = ["{options}", "{capture}"]\n[options]\ndeep = "--deep"\n'
    referee = load(tmp_path, DOCUMENTED + more).referee("stocktake")
    assert {name: mode.needs_config for name, mode in referee.modes.items()} == {
        "count": True,
        "alone": False,
    }
    asked = replace(case(tmp_path, "alone"), options=referee.options(deep=True))
    assert referee.judge(asked) == [["--deep", "/2"]]


def test_only_a_capture_that_asks_for_it_gets_a_throwaway_login(tmp_path):
    assert load(tmp_path).referee("stocktake").needs is None
    referee = load(tmp_path, DOCUMENTED.replace('"record"', '"{password}"')).referee("stocktake")
    assert referee.needs == Needs(login=True)
    assert referee.capture(Endpoint("url", login=Login("me", "pw")), Path("/out"))[0] == "pw"


def test_a_users_file_replaces_a_shipped_monitor_but_no_other_referee(tmp_path):
    def loaded(name):
        (tmp_path / "own.toml").write_text(DOCUMENTED.replace('"stocktake"', f'"{name}"'))
        return Catalog.load([str(tmp_path / "own.toml"), "faultwright_bmc"], installed=False).referee(name)

    assert list(loaded("check_http").modes) == ["count"]
    with pytest.raises(PluginError, match="already has"):
        loaded("bmc-sensor-audit")
