"""Local runs, as a person and a script see them."""

import json
import os
import pty
import re
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import toy
from support.processes import Faultwright, documents

pytestmark = pytest.mark.xdist_group("cli-run")

ODD = "[bold]wrong[/] \x1b[2J"


@pytest.fixture(scope="module")
def user(tmp_path_factory, needs_server):
    with Faultwright(tmp_path_factory.mktemp("user"), PLUGINS=toy.PLUGIN) as faultwright:
        folder = faultwright.folder / "scénarios à moi"
        folder.mkdir()
        (folder / "right.yaml").write_text(toy.scenario("right"))
        (folder / "wrong.yml").write_text(toy.scenario(ODD, blames="a"))
        options = ["--junit=out/junit.xml", "--workdir=work", "--label=build=7"]
        yield faultwright, faultwright("run", folder, *options, cwd=faultwright.folder)


def test_the_exit_code_is_the_highest(user):
    _, done = user
    assert done.returncode == 1
    assert done.out.endswith("2 runs: 1 passed, 1 failed, 0 incomplete\n")


def test_a_local_run_names_the_command_that_writes_its_report(user):
    faultwright, done = user
    of_the_failed_run, of_the_suite = re.findall(r"report: faultwright (.*)", done.out)
    assert of_the_suite.startswith("show s")
    shown = faultwright.forked(*of_the_failed_run.split(), cwd=faultwright.folder)
    assert f"report: {faultwright.folder}/report.html" in shown.out
    assert "wrong" in (faultwright.folder / "report.html").read_text()


def test_a_pipe_gets_plain_lines_with_progress_on_standard_error(user):
    _, done = user
    assert "[right] phase 1: remove b" in done.err
    assert "FAILED  [bold]wrong[/] \\x1b[2J" in done.out
    assert "\x1b" not in done.out + done.err


def test_a_mismatch_shows_expected_observed_and_the_evidence(user):
    _, done = user
    assert re.search(r"expected  a finding on a\n +observed  b: is missing", done.out)
    report = Path(re.search(r"report +(/.*)", done.out)[1])
    assert json.loads(report.read_text())["findings"][0]["subject"] == "b"


def test_junit_and_workdir_hold_every_run(user):
    faultwright, _ = user
    root = ElementTree.parse(faultwright.folder / "out/junit.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert len(list(faultwright.folder.glob("work/*/capture_001.json"))) == 2


def test_finished_runs_can_be_listed_shown_and_waited_for(user):
    faultwright, _ = user
    [run] = documents(faultwright("runs", "--json", "--outcome=failed", "--label=build=7", "--since=1h").out)
    assert re.search(rf"{run['id']} .* failed ", faultwright("runs").out)
    shown = faultwright("show", run["id"][:6])
    assert (shown.returncode, "observed  b: is missing" in shown.out) == (0, True)
    assert faultwright("wait", run["id"]).returncode == 1
    assert "has finished: failed" in faultwright("cancel", run["id"]).out


def test_what_failed_is_rerun_once_from_the_stored_files(user):
    faultwright, first = user
    [suite] = faultwright.forked("suites", "--ids", "--name=scénarios à moi", "--label=build=7").out.split()
    assert f"suite scénarios à moi: FAILED  ({suite}" in first.out
    (faultwright.folder / "scénarios à moi/wrong.yml").write_text(toy.scenario(ODD))
    command = ["rerun", suite, "--failed", "--json", "--idempotency-key=once", "--label=build=8"]
    done, repeat = faultwright(*command), faultwright.forked(*command)
    [rerun] = documents(done.out)
    assert (done.returncode, rerun["reruns"], [run["name"] for run in rerun["runs"]]) == (1, suite, [ODD])
    assert (repeat.returncode, repeat.out) == (1, done.out)
    assert f"the first result, of suite {suite}, was failed: 1 failed, 1 passed" in done.err


def left_on_screen(shown):
    """The lines that remain once a terminal has moved up and erased as it was told."""
    lines, row = [""], 0
    for piece in re.findall(r"\x1b\[[?\d;]*\w|\n|[^\x1b\r\n]+", shown):
        if piece == "\n":
            row += 1
            lines += [""] * (row == len(lines))
        elif piece == "\x1b[1A":
            row = max(row - 1, 0)
        elif piece == "\x1b[2K":
            lines[row] = ""
        elif piece[0] != "\x1b":
            lines[row] += piece
    return lines


@pytest.mark.needs_server
def test_live_progress_on_a_terminal_erases_only_itself(faultwright, tmp_path):
    files = [tmp_path / "a.yaml", tmp_path / "b.yaml"]
    for file, name in zip(files, ("plain", ODD), strict=True):
        file.write_text(toy.scenario(name, trouble="none"))
    ours, theirs = pty.openpty()
    screen = {"stdout": theirs, "stderr": theirs, "env": {"TERM": "xterm", "NO_COLOR": ""}}
    process = faultwright.start("--plugin", toy.PLUGIN, "run", "--jobs=2", *files, **screen)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.wait() == 0
    assert b"\x1b[1;32mPASSED\x1b[0m  [bold]wrong[/] \\x1b[2J" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")
    lines = left_on_screen(shown.decode())
    assert sum("] phase " in line for line in lines) == sum(line.endswith("]   held") for line in lines) == 6
    assert b"capture 1" in shown
    assert not any("capture 1" in line for line in lines)


@pytest.mark.needs_server
def test_several_commands_share_one_fresh_state_folder(faultwright, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.yaml").write_text(toy.scenario(blames=name))
    started = [faultwright.start("--plugin", toy.PLUGIN, "run", tmp_path / f"{name}.yaml") for name in "bab"]
    assert [process.wait(200) for process in started] == [0, 1, 0], [process.err for process in started]
    outcomes = [run["outcome"] for run in documents(faultwright("runs", "--json").out)]
    assert sorted(outcomes) == ["failed", "passed", "passed"]
    assert not list((faultwright.home / "local").iterdir())
