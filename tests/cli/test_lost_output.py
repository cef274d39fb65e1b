"""Output that cannot be written is an error with exit 2, unless its reader has left."""

import os
import resource
import subprocess
from functools import partial
from pathlib import Path

import pytest

from faultwright.system.evidence import digest_of
from faultwright_cli.actions.results import Results
from support import made_up_runs, toy
from support.bmc import board
from support.processes import documents
from support.services import SECRET_KEY

LOST = "standard output was not written in full: "


@pytest.fixture
def full():
    with Path("/dev/full").open("w") as device:
        yield device


def files_of_at_most(size):
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("command", ["--version", "--help", "list"])
def test_a_full_disk_is_an_error(faultwright, full, command):
    done = faultwright(command, stdout=full)
    assert (done.returncode, done.err) == (2, f"faultwright: {LOST}No space left on device\n")


def test_output_that_is_cut_off_is_an_error(faultwright):
    done = faultwright("schema", preexec_fn=files_of_at_most(1000))
    assert (done.returncode, len(done.out), done.err) == (2, 1000, f"faultwright: {LOST}File too large\n")


def test_a_reader_that_has_left_is_no_error(faultwright):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = faultwright("--help", stdout=pipe)
    assert (done.returncode, done.err) == (0, "")


def test_a_token_that_could_not_be_shown_is_revoked(faultwright, full):
    done = faultwright("token", "create", "ci", "--role=submitter", stdout=full)
    assert (done.returncode, "The token ci is revoked" in done.err) == (2, True)
    [token] = documents(faultwright.forked("token", "list", "--json").out)
    assert token["revoked_at"]


def test_a_subscription_whose_secret_could_not_be_shown_is_removed(faultwright, full, receiver):
    allowed = {"FAULTWRIGHT_WEBHOOK_ALLOW": "127.0.0.1", "FAULTWRIGHT_SECRET_KEY": SECRET_KEY}
    done = faultwright("webhooks", "add", receiver.url, stdout=full, env=allowed)
    assert (done.returncode, "is removed. Add it again" in done.err) == (2, True), done.err
    assert not faultwright.forked("webhooks", "list", "--json").out


def test_half_a_scaffold_is_not_left_behind(faultwright, tmp_path):
    (tmp_path / "board.json").write_text(board())
    plugin = tmp_path / "wordy.py"
    plugin.write_text(
        "from faultwright.vertical import Vertical\n"
        "from faultwright_bmc.scaffold import scaffold\n"
        "vertical = Vertical(name='wordy', version='1', scaffold=lambda r: scaffold(r) + '#\\n' * 100_000)\n"
    )
    arguments = ["--plugin", plugin, "scaffold", "--vertical=wordy", "--config=board.json", "--out=new.yaml"]
    done = faultwright(*arguments, cwd=tmp_path, preexec_fn=files_of_at_most(100_000))
    assert (done.returncode, done.err) == (2, "faultwright: new.yaml was not written: File too large\n")
    assert not (tmp_path / "new.yaml").exists()


@pytest.mark.needs_server
def test_a_run_whose_document_is_lost_still_finishes_and_can_be_shown_again(faultwright, full, tmp_path):
    (tmp_path / "s.yaml").write_text(toy.scenario())
    done = faultwright("--plugin", toy.PLUGIN, "run", "--json", tmp_path / "s.yaml", stdout=full)
    assert (done.returncode, LOST in done.err) == (2, True)
    [run] = documents(faultwright.forked("runs", "--json").out)
    assert (run["outcome"], run["cleanup"]["state"]) == ("passed", "restored")


def test_half_a_report_is_not_left_behind(tmp_path, capsys):
    results = Results(html=tmp_path / "report.html")
    results.update(made_up_runs.run(exit_code=0))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        results.write_reports()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (results.close(), results.html.read_bytes()) == (2, b"")
    assert "report.html was not written: File too large" in capsys.readouterr().err


class Service:
    """Each file holds its own name."""

    def __init__(self, names):
        self.files = {digest_of(name.encode()): name for name in names}

    def locate(self, run, digest):
        return digest

    def evidence(self, run, digest):
        return self.files[digest].encode()


def copied(folder, *names):
    results = Results(workdir=folder)
    evidence = {name: digest_of(name.encode()) for name in names}
    results.add(Service(names), made_up_runs.run(exit_code=0, evidence=evidence))
    return results.close()


def test_the_workdir_gets_all_evidence_but_the_scenarios_own_files(tmp_path):
    kept = [
        "capture_001.json",
        "cases/7/report.json",
        "earlier/healthy.json",
        "gate/anchor-clean/report.json",
    ]
    assert copied(tmp_path, "input/s.yaml", *kept) == 0
    assert sorted(file.read_text() for file in tmp_path.rglob("*.*")) == kept


def test_evidence_that_cannot_be_copied_is_an_error_and_the_rest_is_copied(tmp_path, capsys):
    (tmp_path / "a.json").mkdir()
    assert (copied(tmp_path, "a.json", "b.json"), (tmp_path / "b.json").exists()) == (2, True)
    assert "a.json was not written: Is a directory\n" in capsys.readouterr().err


def test_evidence_is_never_written_outside_the_workdir(tmp_path):
    assert (copied(tmp_path / "work", "../a.json"), (tmp_path / "a.json").exists()) == (2, False)


def test_a_report_whose_reader_has_left_is_no_error():
    reader, writer = os.pipe()
    with os.fdopen(writer, "wb"), subprocess.Popen(["head", "-c1"], stdin=reader, stdout=subprocess.DEVNULL):
        os.close(reader)
        results = Results(junit=Path(f"/dev/fd/{writer}"))
        results.update(made_up_runs.run(exit_code=0, name="long " * 100_000))
        results.write_reports()
    assert results.close() == 0
