"""What becomes of live runs, and of the reports, when the command itself has trouble."""

import shutil
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest

from faultwright.errors import FaultwrightError, NotFound, Unavailable
from faultwright.records.requests import RunOptions
from faultwright.records.run import Run
from faultwright.records.wire import updated
from faultwright.scenario.bundle import Bundle
from faultwright.system.clock import now
from faultwright_cli import connect
from faultwright_cli.actions.follow import Follower
from faultwright_cli.actions.results import Results
from faultwright_cli.actions.run import RunCommand
from faultwright_cli.options import Plugins
from faultwright_cli.output import summary
from faultwright_cli.signals import interrupts


class Service:
    """The run `quick` passes at once, and `slow` goes on until it is cancelled."""

    def __init__(self):
        self.cancelled = threading.Event()
        self.live = {id: Run(id=id, name=id, state="running", created_at=now()) for id in ("quick", "slow")}

    def run(self, run):
        if run == "slow" and not self.cancelled.is_set():
            return self.live[run]
        outcome, code = ("passed", 0) if run == "quick" else ("incomplete", 2)
        return updated(self.live[run], state="finished", outcome=outcome, exit_code=code, reason="why")

    def follow(self, run):
        assert run == "quick" or self.cancelled.wait(60)
        yield from ()

    def cancel(self, run):
        self.cancelled.set()

    def evidence(self, run, digest):
        raise NotFound(digest)

    def locate(self, run, digest):
        return digest


def follow(service, results, *runs):
    with results.reporting():
        follower = Follower(service, cancels=True)
        results.follow(service, follower, [service.live[each] for each in runs], "resume")
    return results.close()


def bug(*_):
    raise ZeroDivisionError


@pytest.mark.parametrize(
    ("owner", "name"), [(summary, "show"), (Service, "follow"), (Results, "expect")], ids=lambda each: ""
)
def test_an_unexpected_error_gets_out_only_after_the_runs_are_cancelled(monkeypatch, tmp_path, owner, name):
    monkeypatch.setattr(owner, name, bug)
    results = Results(junit=tmp_path / "junit.xml")
    with pytest.raises(ZeroDivisionError):
        follow(Service(), results, "quick", "slow")
    assert [run.outcome for run in results.runs.values()] == ["passed", "incomplete"]
    assert 'errors="1"' in (tmp_path / "junit.xml").read_text()


def test_an_unexpected_error_among_the_submissions_cancels_the_earlier_runs(monkeypatch, tmp_path):
    service, results = Service(), Results(junit=tmp_path / "junit.xml")
    service.submit = lambda bundle, *_: service.live[bundle.label]
    service.submit_suite = lambda *_: service.evidence(None, "a service from before suites")
    monkeypatch.setattr(connect, "make_client", lambda *_: service)
    monkeypatch.setattr(interrupts, "deferred", nullcontext)
    bundles = [Bundle("s.yaml", {"s.yaml": b""}, name) for name in ("slow", "breaks", "quick")]
    command = RunCommand(None, Plugins((), installed=False), bundles, RunOptions(), None, results)
    with pytest.raises(KeyError):
        command.run_on_service("http://127.0.0.1", detach=False)
    assert service.cancelled.is_set()
    assert [(run.name, run.outcome) for run in results.runs.values()] == [
        (each.label, "incomplete") for each in bundles
    ]
    assert 'errors="3"' in (tmp_path / "junit.xml").read_text()


def test_a_run_that_cannot_be_cancelled_is_named(monkeypatch):
    monkeypatch.setattr(Service, "follow", bug)
    monkeypatch.setattr(Service, "cancel", bug)
    with pytest.raises(FaultwrightError, match="faultwright cancel slow"):
        follow(Service(), Results(), "slow")


def test_a_brief_outage_of_the_database_is_waited_out(monkeypatch):
    outages = [Unavailable("the database is locked")]

    def events(self, run):
        if outages:
            raise outages.pop()
        yield from ()

    monkeypatch.setattr(Service, "follow", events)
    assert follow(service := Service(), Results(), "quick") == 0
    assert not outages and not service.cancelled.is_set()


def test_a_report_that_cannot_be_written_stops_no_run_and_no_other_report(tmp_path, capsys):
    service, results = Service(), Results(junit=Path("/dev/full"), html=tmp_path / "report.html")
    assert follow(service, results, "quick") == 2
    assert results.runs["quick"].outcome == "passed" and not service.cancelled.is_set()
    assert "/dev/full was not written: No space left" in capsys.readouterr().err
    assert "passed" in (tmp_path / "report.html").read_text().lower()


def test_reports_outlive_the_working_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "checkout").mkdir()
    monkeypatch.chdir(folder)
    results = Results(junit=Path("out/junit.xml"), workdir=Path("work"))
    shutil.rmtree(folder)
    assert follow(Service(), results, "quick") == 0
    assert 'name="quick"' in (folder / "out/junit.xml").read_text()
