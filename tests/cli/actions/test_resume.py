"""A command is taken through its real stages and left at one, as a crash would leave it."""

from contextlib import closing
from dataclasses import replace
from itertools import count
from xml.etree import ElementTree

import pytest

from faultwright.config.settings import Settings
from faultwright.errors import Conflict
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.workflow import RunResult
from faultwright.records.events import Cleanup
from faultwright.records.requests import RunOptions
from faultwright.records.suite import RefusedMember
from faultwright.records.suite_requests import RerunRequest, SuiteFilter
from faultwright.scenario.bundle import Bundle
from faultwright.service.runs import Runs
from faultwright.store import suites, transitions
from faultwright_cli import compose
from faultwright_cli.actions import local_command
from faultwright_cli.actions.submit import Grouping, members
from faultwright_cli.signals import Interrupts
from faultwright_cli.stacks.command_folder import CommandFolder, Invocation, PlannedRerun, saved_invocation
from support import toy
from support.processes import documents


class Crash(BaseException):
    pass


class Home:
    def __init__(self, path):
        self.settings = Settings.model_construct(home=path)
        self.storage = compose.open_storage(self.settings)

    def service(self, owner):
        return compose.make_runs(self.settings, self.storage, Catalog.load([toy.PLUGIN]), local_owner=owner)

    def command(self, owner, as_suite=True, **outcomes):
        """Submits a scenario for each name, ends it with that outcome, and returns the ids by name.

        Earlier releases did not submit them `as_suite`.
        """
        service, options = self.service(owner), RunOptions()
        scenarios = [
            RefusedMember(name, "a typo")
            if outcome == "refused"
            else Bundle("s.yaml", {"s.yaml": toy.scenario(name).encode()}, f"{name}.yaml")
            for name, outcome in outcomes.items()
        ]
        with CommandFolder(self.settings, owner) as folder:
            runs = members(scenarios, [options], options)
            suite = Grouping("nightly").suite(runs, options) if as_suite else None
            invocation = local_command.plan(service, Invocation(), runs, suite)
            ids = {each.name: each.run for each in local_command.submit(service, folder, invocation).planned}
        with service.uow.write() as connection:
            for name, outcome in outcomes.items():
                if outcome in ("passed", "failed"):
                    ending = {"outcome": outcome, "reason": "so", "cleanup": Cleanup(state="restored")}
                    transitions.finish(connection, RunResult(run=ids[name], **ending))
        return ids


@pytest.fixture
def home(faultwright):
    home = Home(faultwright.home)
    with closing(home.storage.uow.database):
        yield home


def outcomes(done):
    return {run["name"]: run["outcome"] for run in documents(done.out)}


def test_commands_that_died_before_their_reports_are_reported_once(faultwright, home, tmp_path):
    home.command("local-1", a="passed", typo="refused")
    home.command("local-2", b="failed")
    done = faultwright.forked("resume", "--json", "--junit", tmp_path / "junit.xml")
    assert (done.returncode, outcomes(done)) == (2, {"a": "passed", "typo": "incomplete", "b": "failed"})
    assert [suite.get("name") for suite in ElementTree.parse(tmp_path / "junit.xml").getroot()] == [
        *outcomes(done)
    ]
    assert "nothing to resume" in faultwright.forked("resume").err


@pytest.mark.parametrize("record", [None, '{"version": 1, "jobs": 2}'], ids=["ours", "the first release's"])
def test_one_run_stands_for_its_whole_command_and_no_other(faultwright, home, record):
    ids = home.command("local-1", a="failed", b="passed")
    home.command("local-2", c="passed")
    if record:
        (faultwright.home / "local/1/invocation.json").write_text(record)
    done = faultwright.forked("resume", "--json", ids["b"][:8])
    assert (done.returncode, outcomes(done)) == (1, {"a": "failed", "b": "passed"})
    assert [folder.name for folder in (faultwright.home / "local").iterdir()] == ["2"]


def test_a_command_is_kept_until_its_reports_are_written(faultwright, home):
    home.command("local-1", a="failed")
    assert faultwright.forked("resume", "--junit=/dev/full").returncode == 2
    assert faultwright.forked("resume").returncode == 1


def test_the_command_of_another_database_is_left_alone(faultwright, home, tmp_path):
    home.command("local-1", a=None)
    done = faultwright.forked("resume", env={"FAULTWRIGHT_DATABASE_URL": f"sqlite:///{tmp_path}/other.db"})
    assert "nothing to resume" in done.err and saved_invocation(home.settings, "local-1")


def crashing(monkeypatch, owner, name, *, after, call=1):
    """The method's so-manieth call crashes, before or after its work."""
    method, calls = getattr(owner, name), count(1)

    def crash(*arguments, **keywords):
        doomed = next(calls) == call
        result = method(*arguments, **keywords) if after or not doomed else None
        if doomed:
            raise Crash
        return result

    monkeypatch.setattr(owner, name, crash)


def submit_again(home, owner):
    service = replace(home.service(owner), caller="another user")
    with CommandFolder(home.settings, owner) as folder:
        return local_command.submit(service, folder, saved_invocation(home.settings, owner))


def stored_suites(home):
    return compose.make_suites(home.service("any")).suites(SuiteFilter()).suites


CRASHES = pytest.mark.parametrize(
    ("owner", "name", "after", "call"),
    [
        (CommandFolder, "save", True, 1),
        (suites, "add", True, 1),
        (CommandFolder, "save", False, 2),
        (CommandFolder, "save", True, 2),
    ],
    ids=["planned", "inside the transaction", "stored", "ids saved"],
)


@CRASHES
def test_a_crash_while_submitting_leaves_one_whole_suite(home, monkeypatch, owner, name, after, call):
    crashing(monkeypatch, owner, name, after=after, call=call)
    with pytest.raises(Crash):
        home.command("local-1", a=None, typo="refused", b=None)
    runs = local_command.documents(home.service("local-1"), "local-1", submit_again(home, "local-1"))
    [suite] = stored_suites(home)
    assert (suite.name, suite.counts) == ("nightly", {"queued": 2, "incomplete": 1})
    assert [(run.name, run.suite) for run in runs] == [(name, suite.id) for name in ("a", "b", "typo")]


@CRASHES
def test_a_crash_while_submitting_leaves_one_rerun(home, monkeypatch, owner, name, after, call):
    home.command("local-1", a="failed", b="passed", c="failed")
    [first] = stored_suites(home)
    rerun = PlannedRerun(suite=first.id, request=RerunRequest(failed=True), key="k")
    crashing(monkeypatch, owner, name, after=after, call=call)
    with pytest.raises(Crash), CommandFolder(home.settings, "local-2") as folder:
        local_command.submit(home.service("local-2"), folder, Invocation(rerun=rerun))
    assert [each.name for each in submit_again(home, "local-2").planned] == ["a", "c"]
    assert [each.reruns for each in stored_suites(home)] == [first.id, None]


def test_a_suite_that_is_refused_whole_leaves_nothing_to_resume(faultwright, home):
    home.command("local-1", a="passed", b="passed")
    rerun = PlannedRerun(suite=stored_suites(home)[0].id, request=RerunRequest(failed=True), key="k")
    with pytest.raises(Conflict), CommandFolder(home.settings, "local-2") as folder:
        local_command.submit(home.service("local-2"), folder, Invocation(rerun=rerun))
    assert not folder.path.exists()


def test_an_interrupt_before_the_submission_cancels_every_run_before_it_can_start(home, monkeypatch):
    monkeypatch.setattr(Interrupts, "received", True)
    ids = home.command("local-1", a=None, b=None).values()
    assert all(each.cancelled_by for each in [*stored_suites(home), *map(home.service("any").run, ids)])


def test_a_resumed_suite_has_the_reports_that_are_stored_of_it(faultwright, home, tmp_path):
    home.command("local-1", a="passed", b="failed")
    [suite] = stored_suites(home)
    for command in ("resume", "wait"):
        files = [f"--{kind}={tmp_path / command / kind}" for kind in ("junit", "html", "markdown")]
        done = faultwright.forked(command, suite.id, *files)
        assert (done.returncode, f"suite nightly: FAILED  ({suite.id}" in done.out) == (1, True)
    for file in (tmp_path / "resume").iterdir():
        assert file.read_text() == (tmp_path / "wait" / file.name).read_text()
        assert suite.id in file.read_text()


def test_a_crash_in_an_earlier_release_loses_no_scenario_and_repeats_none(home, monkeypatch):
    submit = Runs.submit

    def submit_and_crash(*arguments):
        submit(*arguments)
        raise Crash

    service = home.service("local-1")
    with monkeypatch.context() as patch:
        patch.setattr(Runs, "submit", submit_and_crash)
        with pytest.raises(Crash):
            home.command("local-1", as_suite=False, a=None, typo="refused", b=None, c=None)
        with pytest.raises(Crash):
            submit_again(home, "local-1")
    runs = local_command.documents(service, "local-1", submit_again(home, "local-1"))
    assert [(run.name, run.state) for run in runs] == [
        *((name, "queued") for name in "abc"),
        ("typo", "finished"),
    ]
    assert service.of_owner("local-1") == [run.id for run in runs]
