"""The commands with `--server`."""

import signal
import socket
from functools import partial
from xml.etree import ElementTree

import httpx
import pytest

from faultwright.client import Client, SuiteFilter
from faultwright_cli.actions.remote_command import run_suite
from faultwright_cli.actions.results import Results
from support import toy
from support.processes import ROOT, TOKEN, Faultwright, documents, wait_for
from support.suites import new_suite

pytestmark = pytest.mark.xdist_group("cli-remote")

SCENARIOS = ROOT / "tests/conformance/scenarios"


@pytest.fixture(scope="module")
def service(tmp_path_factory, needs_server):
    with Faultwright(tmp_path_factory.mktemp("service"), PLUGINS=toy.PLUGIN) as faultwright:
        yield faultwright.up()


@pytest.fixture
def closed_port():
    """A port that this test has bound, and on which nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture
def pausing(tmp_path):
    (tmp_path / "pausing.yaml").write_text(toy.scenario(trouble="capture:pause", folder=tmp_path))
    return tmp_path / "pausing.yaml"


def test_a_scenario_travels_with_its_files_and_the_evidence_comes_back(faultwright, service, tmp_path):
    file = SCENARIOS / "pass-config-list.yaml"
    done = faultwright("run", "--server", service.url, "--workdir", tmp_path / "work", file)
    assert done.returncode == 0, done.out + done.err
    assert f"Temporal UI: {service.ui}" in done.out
    assert (tmp_path / "work/capture_001.json").stat().st_size


def test_refused_scenarios_count_as_incomplete_in_the_stored_suite(faultwright, service, tmp_path):
    (tmp_path / "good.yaml").write_text(toy.scenario("good"))
    (tmp_path / "unknown.yaml").write_text(toy.scenario("unknown").replace('"toy"', '"tyo"'))
    files = [tmp_path / "good.yaml", tmp_path / "unknown.yaml", SCENARIOS / "refuse-format.yaml"]
    done = faultwright("run", "--json", "--server", service.url, "--junit", tmp_path / "junit.xml", *files)
    runs = {run["name"]: run for run in documents(done.out)}
    assert done.returncode == 2
    suite = service.http.get(f"/v1/suites/{runs['good']['suite']}").json()
    assert suite["exit_code"] == 2 and {run["id"] for run in suite["runs"]} == {
        r["id"] for r in runs.values()
    }
    assert {name: run["exit_code"] for name, run in runs.items()} == {
        "good": 0,
        "unknown": 2,
        "refuse-format": 2,
    }
    assert "Did you mean 'toy'?" in runs["unknown"]["reason"]
    assert "INCOMPLETE  unknown  (run " in done.err
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "2"


def test_a_detached_run_can_be_cancelled_and_waited_for(faultwright, service, pausing):
    remote = {"env": {"FAULTWRIGHT_SERVER": service.url}}
    run = faultwright("run", "--detach", pausing, **remote).out.strip()
    assert "is cancelled" in faultwright("cancel", run, **remote).out
    done = faultwright("wait", run, **remote)
    assert (done.returncode, "cancelled by admin" in done.out) == (2, True)


def test_an_interrupt_cancels_the_run_on_the_service(faultwright, service, pausing):
    process = faultwright.start("run", "--json", "--server", service.url, pausing)
    wait_for(lambda: toy.pids(pausing.parent), "the referee to pause")
    process.send_signal(signal.SIGINT)
    assert process.wait(90) == 2
    assert service.get(documents(process.out)[0]["id"])["cleanup"]["state"] == "restored"


def test_an_interrupt_cancels_the_whole_suite(faultwright, service, pausing):
    process = faultwright.start("run", "--json", "--server", service.url, pausing, pausing)
    wait_for(lambda: toy.pids(pausing.parent), "the referee to pause")
    process.send_signal(signal.SIGINT)
    assert process.wait(90) == 2
    [suite] = {run["suite"] for run in documents(process.out)}
    stored = service.http.get(f"/v1/suites/{suite}").json()
    assert (stored["cancelled_by"], stored["counts"]) == ("admin", {"incomplete": 2})


def test_a_detached_suite_prints_its_runs_once_and_can_be_rerun(faultwright, service, tmp_path):
    (folder := tmp_path / "nightly").mkdir()
    for blames in "ab":
        (folder / f"{blames}.yaml").write_text(toy.scenario(blames, blames=blames))
    command = partial(faultwright.forked, env={"FAULTWRIGHT_SERVER": service.url})
    first, repeat = (command("run", folder, "--detach", "--idempotency-key=build-7") for _ in range(2))
    [suite] = command("suites", "--name=nightly", "--ids").out.split()
    assert (first.returncode, first.out) == (0, repeat.out) and f"suite {suite}" in first.err
    as_json = command("run", folder, "--detach", "--idempotency-key=build-7", "--json")
    assert [f"input/{run['name']}.yaml" in run["evidence"] for run in documents(as_json.out)] == [True, True]
    waited = command("wait", suite, "--json")
    assert (waited.returncode, [run["id"] for run in documents(waited.out)[0]["runs"]]) == (
        1,
        first.out.split(),
    )
    rerun = command("rerun", suite, "--failed", "--detach").out.strip()
    done = command("wait", rerun, "--markdown", tmp_path / "summary.md")
    assert done.returncode == 1 and f"failed before, as run {first.out.split()[0]}" in done.out
    failed, passed = first.out.split()
    links = [f"  report: {service.url}/?report={each}\n" in waited.err for each in (suite, failed, passed)]
    assert links == [True, True, False]
    assert f"({service.url}/?report={suite})" in (tmp_path / "summary.md").read_text()


def test_an_answer_that_is_lost_makes_no_second_suite(service, monkeypatch):
    send, losses = httpx.Client.send, [httpx.ReadError("the connection was reset")]

    def send_and_lose(*arguments, **keywords):
        reply = send(*arguments, **keywords)
        if losses:
            raise losses.pop()
        return reply

    monkeypatch.setattr(httpx.Client, "send", send_and_lose)
    with Client(service.url, TOKEN) as client:
        run_suite(client, new_suite("a", name="lost"), None, results := Results(), detach=True)
        assert [suite.id for suite in client.suites(SuiteFilter(name="lost")).suites] == [*results.suites]
    assert not losses


def test_a_wrong_token_is_said_once_and_not_blamed_on_the_scenario(faultwright, service, pausing):
    done = faultwright("run", "--server", service.url, pausing, pausing, env={"FAULTWRIGHT_TOKEN": "wrong"})
    assert (done.returncode, done.out) == (2, "")
    assert done.err.count("the token is not valid") == 1
    assert "FAULTWRIGHT_TOKEN" in done.err


def test_a_service_that_is_not_there_exits_2(faultwright, closed_port, pausing):
    done = faultwright("run", "--server", closed_port, pausing)
    assert done.returncode == 2
    assert f"the service at {closed_port} cannot be reached" in done.err
    assert "--idempotency-key" in done.err


def test_another_kind_of_server_exits_2(faultwright, service):
    done = faultwright("runs", "--server", service.ui)
    assert done.returncode == 2
    assert "not as a Faultwright service does" in done.err


def test_a_proxy_is_not_asked_for_loopback(faultwright, service, closed_port):
    proxied = {"http_proxy": closed_port, "no_proxy": "", "NO_PROXY": ""}
    assert faultwright("runs", "--server", service.url, env=proxied).returncode == 0
