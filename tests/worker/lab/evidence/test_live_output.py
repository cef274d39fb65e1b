"""The log of real commands' output: as it comes, within bounds, and across the death of its worker."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from faultwright.protocol.workflow import Job
from faultwright.system import files
from faultwright.system.clock import Clock
from faultwright_worker.lab.evidence import live_output
from faultwright_worker.lab.evidence.live_output import LiveOutput, log_in, pieces_of
from faultwright_worker.lab.processes.redaction import Redactor
from faultwright_worker.lab.processes.run import MAX_OUTPUT, Command, Spool, Unfinished
from faultwright_worker.lab.processes.supervised import SupervisedCommands
from support.processes import wait_for

JOB = Job(run="r", database="d", manifest="m", host="h", rig="a")
WORKER = """
import sys
from pathlib import Path
sys.path += sys.argv[2:]
from test_live_output import Worker
Worker(Path(), ["hunter2"]).run(sys.argv[1])
"""
SPLITS_A_SECRET = """
printf 'erasing\\r10 hun'; until test -e go; do sleep 0.02; done
printf 'ter2\\rdone\\n'; echo failed >&2; exit 3
"""


class Worker:
    def __init__(self, folder, secrets=()):
        self.folder, redact = folder, Redactor(secrets)
        self.live = LiveOutput(folder / "output", JOB, redact, Clock())
        self.commands = SupervisedCommands(
            status_file=folder / "status", locks=tuple, boot="boot", redact=redact, clock=Clock()
        )

    def run(self, script, step="inject", **options):
        command = Command(["sh", "-c", script], self.folder, {}, 120, **options)
        with self.live.spool(step, "the command") as spool:
            return self.commands.repeat(replace(command, spool=spool))

    def text(self, kind="out", number=1):
        self.live.catch_up()
        log = log_in(self.folder / "output")
        pieces = pieces_of(log.read_bytes()) if log.exists() else []
        return "".join(each.text for each in pieces if (each.kind, each.number) == (kind, number))


@pytest.mark.parametrize("secret", ["hunter2", "rotated"])
def test_a_command_that_outlives_its_worker_is_logged_once_or_withheld(
    tmp_path, monkeypatch, request, secret
):
    monkeypatch.setenv("PASSWORD", "hunter2")
    request.addfinalizer((tmp_path / "go").touch)
    arguments = [sys.executable, "-c", WORKER, SPLITS_A_SECRET, request.path.parent, *sys.path]
    with subprocess.Popen(arguments, cwd=tmp_path) as first:
        spool = tmp_path / "output/000000001.spool"
        wait_for(lambda: spool.exists() and b"10 hun" in spool.read_bytes(), "the first output")
        first.kill()
    assert Worker(tmp_path).text() == "erasing\r10 "
    with log_in(tmp_path / "output").open("ab") as log:
        log.write(b'[1,9999,[{"torn')
    (tmp_path / "go").touch()
    wait_for(lambda: not files.is_locked(spool), "the command to end")

    monkeypatch.setenv("PASSWORD", secret)
    worker = Worker(tmp_path)
    worker.run("echo next")
    if secret == "hunter2":
        assert (worker.text(), worker.text("err")) == ("erasing\r10 [redacted]\rdone\n", "failed\n")
    else:
        assert (worker.text(), worker.text("err")) == ("erasing\r10 ", "")
        assert "restarted without a secret" in worker.text("note")
    assert (worker.text("began"), worker.text("ended")[:8]) == ("on rig a", "exited 3")
    assert (worker.text(number=2), spool.exists()) == ("next\n", False)


def test_a_flood_is_bounded_and_neither_kills_an_install_nor_hides_what_follows(tmp_path):
    worker = Worker(tmp_path)
    held = "$(( $(stat -L -c '%b * %B' /proc/$$/fd/1) ))"
    script = f"""yes progress | head -c {3 * MAX_OUTPUT}
        until test {held} -lt {MAX_OUTPUT}; do sleep 0.02; done; printf '\\nverified\\n'"""
    output = worker.run(script, may_flood=True)
    worker.run("echo next")
    assert (output.exit_code, output.stdout.splitlines()[-1]) == (0, "verified")
    assert worker.text().endswith("verified\n") and "bytes of stdout left out" in worker.text("note")
    assert worker.text(number=2) == "next\n"
    assert log_in(tmp_path / "output").stat().st_size < 1 << 20


def test_a_run_that_prints_too_much_gets_brief_and_still_shows_its_restore(tmp_path, monkeypatch):
    for name, size in {"IN_FULL_UNTIL": 50_000, "MOST_OUTPUT": 170_000, "_KEPT_FOR_RESTORE": 10_000}.items():
        monkeypatch.setattr(live_output, name, size)
    worker = Worker(tmp_path)
    for _ in range(5):
        worker.run("seq 20000")
    Worker(tmp_path).run("echo restored", "restore")
    assert worker.text().split() == [str(n) for n in range(1, 20001)]
    assert len(worker.text(number=2)) < len(worker.text()) / 5
    assert worker.text(number=2).endswith("20000\n")
    log = log_in(tmp_path / "output").read_bytes()
    assert (log.count(b"printed too much"), len(log) <= 170_000) == (1, True)
    assert [each.text for each in pieces_of(log) if each.step == "restore"][1] == "restored\n"


def test_a_python_script_is_seen_before_it_ends_and_binary_data_is_not_shown(tmp_path):
    worker = Worker(tmp_path)
    script = f"""{sys.executable} -S -c 'import os; print("early"); os._exit(0)'
        seq 5000 | gzip >&2"""
    worker.run(script)
    assert (worker.text(), worker.text("note")) == ("early\n", "binary data on stderr left out")


def test_a_folder_that_cannot_be_written_does_not_stop_a_command(tmp_path):
    (tmp_path / "output").touch()
    assert Worker(tmp_path).run("echo ran").stdout == "ran\n"


@pytest.mark.parametrize("second", ["a", "the password is hunter2"])
def test_a_stream_that_the_command_opens_anew_is_read_from_its_start(tmp_path, second):
    worker = Worker(tmp_path, ["hunter2"])
    worker.run(f"""echo 'the first of two' > /dev/stderr
        until grep -q first output/*.spool; do sleep 0.02; done; echo '{second}' > /dev/stderr""")
    assert worker.text("err") == f"the first of two\n{second.replace('hunter2', '[redacted]')}\n"


def test_a_spool_that_takes_nothing_does_not_put_off_the_timeout(tmp_path, request):
    """A pipe that nobody reads stands in for a disk that has stalled."""
    unread, spool = os.pipe()
    request.addfinalizer(lambda: [os.close(unread), os.close(spool)])
    os.set_blocking(spool, False)
    os.write(spool, bytes(1 << 20))
    os.set_blocking(spool, True)
    command = Command(["sh", "-c", "echo x; exec sleep 20"], tmp_path, {}, 0.3, spool=Spool(spool, 1 << 20))
    with pytest.raises(Unfinished, match=r"did not end within [\w.]+$"):
        Worker(tmp_path).commands.repeat(command)
