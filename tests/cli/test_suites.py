"""The commands about stored suites, on a database with no lab host."""

from datetime import timedelta
from pathlib import Path

import pytest
from junitparser import JUnitXml

from faultwright.errors import FaultwrightError
from faultwright.protocol.hosts import RigOffer
from faultwright.records.requests import RunFilter
from faultwright.records.suite_requests import RerunRequest, SuiteFilter, SuiteRequest
from faultwright.records.wire import updated
from faultwright.service.scheduling.firing import Firing
from faultwright.system.clock import now
from faultwright_cli.actions.submit import Grouping, refusal
from support import services, toy
from support.processes import documents
from support.suites import end, new_suite, scenario


@pytest.fixture
def service(faultwright):
    with services.open_in(faultwright.home) as service:
        yield service


def night(service, *outcomes, name="nightly"):
    suite = service.suites.submit_suite(new_suite("fans", "power", name=name))
    return end(service, suite, *outcomes) if outcomes else suite


@pytest.mark.parametrize(
    ("paths", "name", "even_one"),
    [
        (["nightly/"], "nightly", True),
        (["nightly/fans/.."], "nightly", True),
        (["nightly/fans", "nightly/a.yaml"], "nightly", True),
        (["nightly/a.yaml", "nightly/b.yaml"], "nightly", False),
        (["nightly/a.yaml"], "a", False),
        (["nightly/l\udcfcfter\n.yaml"], "l\\xfcfter", False),
        (["/a.yaml", "/b.yaml"], "suite", False),
    ],
)
def test_a_suite_is_named_after_its_folder(tmp_path, monkeypatch, paths, name, even_one):
    (tmp_path / "nightly/fans").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert Grouping.of([*map(Path, paths)], None) == Grouping(name, even_one)


def test_a_name_that_is_given_makes_a_suite_and_is_checked():
    assert Grouping.of([Path("a.yaml")], "rc 1") == Grouping("rc 1", even_one=True)
    with pytest.raises(FaultwrightError, match="--name: it must not hold control"):
        Grouping.of([Path("a.yaml")], "a\nb")


def test_a_script_gets_last_nights_id_past_its_reruns(faultwright, service):
    night(service, "passed", "passed")
    last = night(service, "passed", "failed")
    reruns = [service.suites.rerun(last.id, RerunRequest(failed=True)) for _ in range(3)]
    night(service, name="another")
    asked = ["suites", "--name=nightly", "--limit=1", "--ids"]
    assert faultwright.forked(*asked, "--no-reruns").out == f"{last.id}\n"
    assert faultwright.forked(*asked).out == f"{reruns[-1].id}\n"
    assert faultwright.forked(*asked, "--outcome=incomplete").returncode == 2
    assert faultwright.forked("suites").out.count(f"rerun of {last.id} (earlier: failed)") == 3


def test_an_unfinished_suite_is_shown_as_that_and_can_be_cancelled(faultwright, service, tmp_path):
    suite = night(service)
    services.finish(service, suite.runs[0].id)
    shown = faultwright.forked("show", suite.id[:6], "--json", "--junit", tmp_path / "junit.xml")
    assert (shown.returncode, documents(shown.out)[0]["counts"]) == (0, {"passed": 1, "queued": 1})
    assert JUnitXml.fromfile(str(tmp_path / "junit.xml")).errors == 1
    cancelled = faultwright.forked("cancel", suite.id, "--markdown", tmp_path / "summary.md")
    assert (cancelled.returncode, f"suite {suite.id} is cancelled" in cancelled.out) == (0, True)
    assert "Not finished" in (summary := (tmp_path / "summary.md").read_text()) and "cancelled by" in summary
    services.finish(service, suite.runs[1].id)
    assert faultwright.forked("wait", suite.id).returncode == 2


def test_a_rerun_that_passed_shows_the_first_result(faultwright, service):
    first = night(service, "passed", "failed")
    rerun = end(service, service.suites.rerun(first.id, RerunRequest(failed=True)), "passed")
    for command in ("show", "wait"):
        done = faultwright.forked(command, rerun.id)
        assert done.returncode == 0
        assert f"failed before, as run {first.runs[1].id}: why power failed" in done.out
    assert f"rerun as {rerun.id}" in faultwright.forked("show", first.id).out


def test_an_id_of_the_wrong_kind_says_where_the_right_one_is(faultwright, service):
    suite, lone = night(service), services.submit(service)
    for command, advice in [
        (["rerun", suite.runs[0].id], f"Its suite is {suite.id}"),
        (["rerun", lone], "`run` its scenario again"),
        (["rerun", "nightly"], "`faultwright suites` lists the ids"),
        (["decide", suite.id, "abort"], f"`faultwright show {suite.id}` lists its runs"),
    ]:
        done = faultwright.forked(*command)
        assert (done.returncode, advice in done.err) == (2, True)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "qa").mkdir()
    keys = {"tags": ["night"], "vars": {"cycles": 50}, "matrix": {"fan": [1, 2]}}
    (folder / "fans.yaml").write_text(scenario("fans ${fan} ${cycles}", **keys))
    (folder / "other.yaml").write_text(scenario("other"))
    return folder


def test_a_folder_is_scheduled_as_a_suite_with_its_selection(faultwright, service, folder):
    rigs = [RigOffer(name=name, tiers=["memory"], tags=["sled"], equipment=[name]) for name in "ab"]
    service.hosts.register("lab-1", updated(services.OFFER, rigs=rigs))
    add = ["--plugin", toy.PLUGIN, "schedule", "add", "--every=1h"]
    done = faultwright.forked(*add, "nightly", folder, "--tag=night", "--var=cycles=3", "--each-rig=sled")
    assert "a suite of 4 runs" in done.out
    assert faultwright.forked(*add, "lone", folder / "fans.yaml", "--var=fan=2").returncode == 0
    Firing(service.runs, None).fire_due(now() + timedelta(minutes=90))
    [suite] = service.suites.suites(SuiteFilter(name="nightly")).suites
    runs = service.runs.runs(RunFilter()).runs
    assert sorted(
        (run.suite or "", run.rig or "", run.variables["fan"], run.variables["cycles"]) for run in runs
    ) == [
        ("", "", "2", "50"),
        *((suite.id, rig, fan, "3") for rig in "ab" for fan in "12"),
    ]


def test_a_schedule_is_refused_for_any_scenario_that_is(faultwright, service, folder):
    for name in ("x", "y"):
        (folder / f"{name}.yaml").write_text("phases: [")
    done = faultwright.forked("--plugin", toy.PLUGIN, "schedule", "add", "nightly", folder, "--every=1h")
    assert (done.returncode, done.err.count("not valid YAML"), service.schedules.schedules()) == (2, 2, [])


def test_a_refused_combination_keeps_its_variables_on_the_way_to_a_service():
    refused = refusal("fans.yaml", FaultwrightError("no such fan"), {"fan": "9"})
    [arrived] = SuiteRequest.of(new_suite(refused)).new_suite().members
    assert arrived == refused
