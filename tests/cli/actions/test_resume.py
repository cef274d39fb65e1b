"""A command is taken through its real stages and left at one, as a crash would leave it."""

from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from faultwright.config.settings import Settings
from faultwright.plugins.catalog import Catalog
from faultwright.protocol.workflow import RunResult
from faultwright.records.events import Cleanup
from faultwright.records.requests import RunOptions
from faultwright.records.suite import RefusedMember
from faultwright.scenario.bundle import Bundle
from faultwright.service.runs import Runs
from faultwright.store import transitions
from faultwright_cli import compose
from faultwright_cli.actions import local_command
from faultwright_cli.actions.submit import Grouping, members
from faultwright_cli.stacks.command_folder import CommandFolder, Invocation, saved_invocation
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


def test_a_crash_while_submitting_loses_no_scenario_and_repeats_none(home, monkeypatch):
    submit = Runs.submit

    def submit_and_crash(*arguments):
        submit(*arguments)
        raise Crash

    def resume():
        with CommandFolder(home.settings, "local-1") as folder:
            return local_command.submit(service, folder, saved_invocation(home.settings, "local-1"))

    service = replace(home.service("local-1"), caller="another user")
    with monkeypatch.context() as patch:
        patch.setattr(Runs, "submit", submit_and_crash)
        with pytest.raises(Crash):
            home.command("local-1", as_suite=False, a=None, typo="refused", b=None, c=None)
        with pytest.raises(Crash):
            resume()
    runs = local_command.documents(service, "local-1", resume())
    assert [(run.name, run.state) for run in runs] == [
        *((name, "queued") for name in "abc"),
        ("typo", "finished"),
    ]
    assert service.of_owner("local-1") == [run.id for run in runs]
