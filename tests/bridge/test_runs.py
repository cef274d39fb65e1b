"""qa-orchestrator's plug-ins, unchanged, through the whole engine."""

import os
import shutil
from pathlib import Path

import pytest

from support.peer import peer_sdist  # noqa: F401 (a fixture)
from support.processes import documents, wait_for

pytestmark = pytest.mark.needs_server

HERE = Path(__file__).parent
CLEAN = {"referee": {"exit": 0}}


def gone(*names):
    return {"referee": {"exit": 1, "findings": {"names": names, "only": True}}}


def test_its_own_paper_example_passes_and_exits_1_with_one_expectation_made_wrong(
    faultwright,
    peer_sdist,  # noqa: F811
    tmp_path,
):
    paper = shutil.copytree(peer_sdist / "examples", tmp_path / "examples") / "paper"
    command = ["--plugin", "examples/paper/vertical.py", "run", "examples/paper/withdrawn.yaml"]
    place = {"cwd": tmp_path, "env": {"PATH": f"examples/paper/bin:{os.environ['PATH']}"}}
    done = faultwright(*command, **place)
    assert done.returncode == 0, done.out + done.err
    text = (paper / "withdrawn.yaml").read_text()
    (paper / "withdrawn.yaml").write_text(
        text.replace("names: [R-9.0], not_names: [R-7.1]}", "names: [R-7.1]}")
    )
    done = faultwright(*command, **place)
    assert done.returncode == 1, done.out + done.err
    assert "a finding saying 'contradicts' on R-7.1" in done.out


def test_tiers_verbs_and_referees_are_graded_honestly(faultwright, write, tmp_path):
    take = {"action": {"takes": "a"}, "expect": gone("a")}
    series = {"action": {"empty": ["b", "c"]}, "captures": 2, "expect": gone("a", "b", "c")}
    undo = {"action": {"undo": "last"}, "expect": gone("a")}
    write("ours", "memory", take, series, undo)
    write("wrapped", "cupboard", take, series, undo)
    write("opaque", "shelf", take, series)
    write("prose", "drawer", {**take, "expect": {"referee": {"exit": 1}}}, mode="prose")
    write("missed", "shelf", {**take, "expect": gone("b")})
    write("idle", "drawer", {"action": {"glance": "a"}, "expect": CLEAN})
    write("undone", "shelf", take, {"action": {"remove": "b"}}, undo)
    write("jammed", "shelf", {"action": {"jam": "a"}, "expect": CLEAN})
    done = faultwright("--plugin", HERE / "shelf_plugin.py", "run", "--json", tmp_path)
    runs = {run["name"]: run for run in documents(done.out)}
    assert {name: run["exit_code"] for name, run in runs.items()} == {
        **dict.fromkeys(["ours", "wrapped", "opaque", "prose"], 0),
        "missed": 1,
        **dict.fromkeys(["idle", "undone", "jammed"], 2),
    }, {name: run["reason"] for name, run in runs.items()} or done.err
    assert "cannot take a fault back" in runs["undone"]["reason"]
    assert "the arm is stuck" in runs["jammed"]["reason"]
    assert (tmp_path / "undone.log").read_text() == "remove a\nremove b\nstop\n"
    assert (tmp_path / "jammed.log").read_text() == "jam\nstop\n"


def test_after_a_crash_resume_finds_the_plugin_and_rebuilds_only_what_is_built_on_memory(
    faultwright, write, tmp_path
):
    phases = [
        {"action": {"take": "a"}},
        {"action": {"manual": "Go on"}},
        {"action": {"take": "b"}, "expect": gone("a", "b")},
    ]
    files = [write(tier, tier, *phases, on_unanswered="wait") for tier in ("drawer", "shelf")]
    env = {"QA_ORCHESTRATOR_PLUGINS": "shelf_plugin.py"}
    running = faultwright.start("run", "--jobs=2", *files, cwd=HERE, env=env)

    def both_waiting():
        assert running.poll() is None, running.out + running.err
        return (running.out + running.err).count("faultwright decide") >= 2

    wait_for(both_waiting, "both questions")
    running.sigkill()
    ids = {run["name"]: run["id"] for run in documents(faultwright("runs", "--json").out)}
    for run in ids.values():
        assert faultwright("decide", run, "continue").returncode == 0
    done = faultwright("resume", "--json", cwd=tmp_path)
    runs = {run["name"]: run for run in documents(done.out)}
    assert {name: run["outcome"] for name, run in runs.items()} == {
        "drawer": "passed",
        "shelf": "incomplete",
    }, done.err
    assert "cannot be reattached" in runs["shelf"]["reason"]
    assert runs["shelf"]["cleanup"]["state"] == "failed"
    assert (tmp_path / "shelf.log").read_text() == "remove a\n"
