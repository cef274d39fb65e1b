"""Exporters that a run starts, and scrapes that go wrong."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from faultwright.vertical import Endpoint, Refusal, ScrapeRequest, ScrapeTarget, StandingFault
from faultwright_host.prometheus.capture import Capture
from faultwright_host.prometheus.options import Options
from faultwright_host.prometheus.referee import PROMETHEUS
from faultwright_host.prometheus.scraping import exposition
from faultwright_host.prometheus.scraping.description import Description
from faultwright_host.prometheus.scraping.fetching import MOST_BYTES, ScrapeFailed, fetch
from support.processes import alive, wait_for
from support.scrapes import toy_exporter

FAULT = [StandingFault("1", "disable fan", ("fan",))]


class Bench:
    def __init__(self, folder, description):
        (folder / "toy.toml").write_text(description)
        self.folder, self.snapshot = folder, folder / "snapshot.json"
        target = ScrapeTarget(tier="memory", exporter=folder / "toy.toml", faults_in_process=True)
        self.scraper = PROMETHEUS.scraper(target, Options(), folder / "work")
        self.close = self.scraper.close

    def capture(self, value=1, faults=(), tick=lambda step, seconds: None):
        self.snapshot.write_text(json.dumps({"entities": {"fan": {"value": value}}}))
        request = ScrapeRequest(
            endpoint=lambda needs: Endpoint(str(self.snapshot)),
            entities=list,
            faults=faults,
            simulated=True,
            tick=tick,
            sleep=time.sleep,
        )
        taken = Capture.model_validate_json(self.scraper.capture(request))
        return {each.name: each.values for each in taken.series}

    @property
    def pid(self):
        return int((self.folder / "work/pid").read_text())


def test_one_exporter_serves_every_capture_and_ends_with_the_scraper(tmp_path):
    with closing(Bench(tmp_path, toy_exporter())) as bench:
        assert bench.capture(7)["level"] == (7,) * 5
        pid = bench.pid
        assert (bench.capture(8)["level"], bench.pid) == ((8,) * 5, pid)
    assert not alive([pid])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_an_exporter_that_someone_ends_is_no_fault_for_the_rules_to_catch(tmp_path, number):
    killed = []

    def kill_once(step, seconds):
        if step == 2 and not killed:
            killed.append(bench.pid)
            os.kill(bench.pid, number)

    with closing(Bench(tmp_path, toy_exporter())) as bench:
        assert bench.capture(0, FAULT, kill_once)["up"] == (1,) * 5
        assert killed != [bench.pid]


def test_an_exporter_that_a_fault_crashes_is_down_and_one_that_fails_unfaulted_is_refused(tmp_path):
    with closing(Bench(tmp_path, toy_exporter("fragile"))) as bench:
        assert bench.capture(None, FAULT)["up"] == (0,) * 5
        with pytest.raises(Refusal, match="with no fault, the scrape of toy failed"):
            bench.capture(None)


def test_an_exporter_that_listens_beyond_loopback_is_stopped(tmp_path, monkeypatch):
    """The address is made up where it is read, so that the test itself opens nothing beyond loopback."""
    monkeypatch.setattr("faultwright.system.daemon._is_loopback", lambda address: False)
    with closing(Bench(tmp_path, toy_exporter())) as bench:
        with pytest.raises(Refusal, match=r"toy was stopped, because it listens on .* not on loopback"):
            bench.capture()
        assert not alive([bench.pid])


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ("echo unknown flag >&2; exit 3", "ended with status 3 before it listened. It said: unknown flag"),
        ("exec sleep 60", "did not listen on the given port within 0.3s"),
    ],
)
def test_an_exporter_that_does_not_come_up_is_refused_with_its_words(tmp_path, script, error):
    limit = 'start_timeout = "300ms"' * ("sleep" in script)
    description = f'executable = "sh"\narguments = ["-c", "{script}", "{{listen}}", "{{address}}"]\n{limit}'
    with closing(Bench(tmp_path, description)) as bench, pytest.raises(Refusal, match=error):
        bench.capture()


def test_a_daemon_and_its_children_end_when_their_owner_is_killed(tmp_path):
    script = "setsid sleep 100 & echo $! $$ > new; mv new pids; wait"
    owner = "import pathlib, sys, time; from faultwright.system.daemon import Daemon; "
    owner += "kept = Daemon(['sh', '-c', sys.argv[1]], pathlib.Path()); time.sleep(100)"
    with subprocess.Popen([sys.executable, "-c", owner, script], cwd=tmp_path) as process:
        try:
            wait_for((tmp_path / "pids").exists)
            pids = list(map(int, (tmp_path / "pids").read_text().split()))
            assert len(alive(pids)) == 2
        finally:
            process.kill()
    wait_for(lambda: not alive(pids), "the daemon to end")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('arguments = ["{address}"]', "arguments: nothing tells it where to listen"),
        ('arguments = ["{listen}"]', "arguments: nothing tells it what to read"),
        ('arguments = ["{listen}", "{adress}"]', r"arguments: .*\{adress\}. Did you mean '\{address\}'"),
        ('arguments = ["{listen}", "{host}"]\npath = "http://x/metrics"', "path: it must start with '/'"),
        (
            'arguments = ["{listen}", "{host}"]\nfiles = {"../a" = ""}',
            "files: '../a' must be a plain file name",
        ),
        ('argumnets = ["{listen}"]', "argumnets: unknown key 'argumnets'. Did you mean 'arguments'"),
        ("arguments = [", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_description_is_named(tmp_path, text, error):
    (file := tmp_path / "x.toml").write_text(f'executable = "sh"\n{text}')
    with pytest.raises(Refusal, match=rf"x\.toml: {error}"):
        Description(file)


@pytest.mark.parametrize(
    ("exporter", "error"),
    [
        (None, "the mock tier has no exporter of its own"),
        ("http://127.0.0.1:1/metrics", "would never see a fault of the mock tier"),
        ("http://me:secret@127.0.0.1:1/?target={host}", "with no user or password$"),
        ("ftp://127.0.0.1/{host}", "must be an http or https URL"),
        ("http://127.0.0.1:port/{host}", "no usable URL"),
        (Path("nowhere.toml"), "nowhere.toml: cannot be read"),
    ],
)
def test_an_exporter_that_could_show_no_fault_is_refused(tmp_path, exporter, error):
    with pytest.raises(Refusal, match=error):
        PROMETHEUS.scraper(
            ScrapeTarget(tier="mock", exporter=exporter, faults_in_process=True), Options(), tmp_path
        )


@contextmanager
def answering(*pieces, pause=0):
    def serve():
        with suppress(OSError), server.accept()[0] as client:
            client.recv(65536)
            for each in pieces:
                client.sendall(each)
                time.sleep(pause)

    with socket.create_server(("127.0.0.1", 0)) as server:
        (thread := threading.Thread(target=serve)).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}/metrics"
        thread.join()


OK = b"HTTP/1.1 200 OK\r\n"


@pytest.mark.parametrize(
    ("pieces", "error"),
    [
        ([b"HTTP/1.1 500 Oops\r\n\r\n"], "HTTP status 500"),
        ([b"HTTP/1.1 302 Found\r\nLocation: /x\r\n\r\n"], "HTTP status 302"),
        ([OK, b"Content-Length: 99\r\n\r\na 1\n"], "cut off"),
        ([OK, b"Transfer-Encoding: chunked\r\n\r\n4\r\na 1\n\r\n"], "IncompleteRead"),
    ],
)
def test_a_scrape_fails_as_it_would_in_prometheus(pieces, error):
    with answering(*pieces) as url, pytest.raises(ScrapeFailed, match=error):
        fetch(url, 60)


def test_a_scrape_is_bounded_in_time_and_size():
    with (
        answering(OK + b"\r\n", *[b"a 1\n"] * 2000, pause=0.05) as url,
        pytest.raises(ScrapeFailed, match="longer"),
    ):
        fetch(url, 0.2)
    with answering(OK + b"\r\n", b"#" * (MOST_BYTES + 1)) as url, pytest.raises(Refusal, match="16 MiB"):
        fetch(url, 60)


def test_series_keep_the_names_and_values_that_the_exporter_gave():
    text = '# TYPE a counter\na{x="} 2", y=""} 1 1700000000000\r\n'
    text += "\n  b 1e3\nb 5\n# TYPE h histogram\nh_sum +Inf\n"
    assert exposition.side_by_side([exposition.parse(text), exposition.parse("b -1")]) == (
        ("a", (("x", "} 2"),), "counter", (1, None)),
        ("b", (), "untyped", (1000, -1)),
        ("h_sum", (), "counter", (float("inf"), None)),
    )


@pytest.mark.parametrize("text", ["<html>", "a", "a one", 'a{b="c" 1', "a 1 2 3", '{"json": 1}', "a{b} 1"])
def test_a_page_that_is_no_exposition_is_refused(text):
    with pytest.raises(ValueError, match="is no sample"):
        exposition.parse(text)
