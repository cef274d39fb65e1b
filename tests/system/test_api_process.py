"""`up` serves its API from a child process."""

import fcntl
import os
import re
import shutil
import signal
import socket
import time
from types import SimpleNamespace

import httpx
import psutil
import pytest

from support import toy
from support.processes import TOKEN, alive, wait_for

pytestmark = pytest.mark.needs_server


def api_of(service):
    """The process that holds our client's connection."""
    service.http.get("/healthz").raise_for_status()
    main, port = psutil.Process(service.process.pid), int(service.url.rpartition(":")[2])
    [found] = [
        each
        for each in (main, *main.children())
        if each.status() != psutil.STATUS_ZOMBIE
        and any(c.raddr and c.laddr.port == port for c in each.net_connections())
    ]
    return found


def family_of(service):
    return [each.pid for each in psutil.Process(service.process.pid).children(recursive=True)]


def passed_runs(service):
    [count] = re.findall(
        r'^faultwright_runs_total{.*outcome="passed".*} (\S+)', service.http.get("/metrics").text, re.M
    )
    return float(count)


def test_each_process_works_without_the_other_and_a_killed_api_comes_back(faultwright, tmp_path):
    service = faultwright.up(plugins=[toy.PLUGIN])
    api = api_of(service)
    assert api.ppid() == service.process.pid

    service.process.send_signal(signal.SIGSTOP)
    first = service.submit(toy.scenario())
    assert service.get(first)["state"] == "queued"
    service.process.send_signal(signal.SIGCONT)
    assert service.finished(first)["outcome"] == "passed"

    run = service.submit(toy.scenario(trouble="capture:pause", folder=tmp_path))
    wait_for(lambda: toy.pids(tmp_path), "the referee to pause")
    api.kill()
    (tmp_path / "go").touch()
    service.process.until_it_says("Restarting the API")
    ended = service.finished(run)
    assert (ended["outcome"], ended["incidents"]) == ("passed", [])
    assert [each["intents"] for each in ended["injections"]] == [1, 1, 1]
    # The new process has the plug-in, and the counters were not lost with the old one.
    unknown_mode = toy.scenario().replace('"config"', '"mode": "nonesuch", "config"')
    assert service.http.post("/v1/runs", json={"scenario": unknown_mode}).status_code == 422
    wait_for(lambda: passed_runs(service) == 2, "both runs to be counted")

    family = family_of(service)
    assert api_of(service).pid in family
    service.process.sigkill()
    wait_for(lambda: not alive(family), "the children to end with `up`")
    assert "Traceback" not in service.process.err


def test_after_ctrl_c_the_api_serves_until_the_step_in_hand_has_finished(faultwright, tmp_path):
    service = faultwright.up(plugins=[toy.PLUGIN])
    run = service.submit(toy.scenario(trouble="capture:pause", folder=tmp_path))
    wait_for(lambda: toy.pids(tmp_path), "the referee to pause")
    family = family_of(service)
    os.killpg(service.process.pid, signal.SIGINT)
    service.process.until_it_says("Stopping")
    time.sleep(0.5)
    assert service.get(run)["state"] == "running"
    (tmp_path / "go").touch()
    assert service.process.wait(60) == 0
    assert not alive(family)
    assert "Traceback" not in service.process.err and "Restarting" not in service.process.err


def test_an_api_that_is_restarted_makes_no_new_database_and_runs_no_file_of_the_folder(faultwright, tmp_path):
    (tmp_path / "signal.py").write_text("raise SystemExit('this is no module of ours')")
    unread, errors = os.pipe()
    fcntl.fcntl(errors, fcntl.F_SETPIPE_SZ, 4096)
    flags = ("--no-worker", "--port=0", "--ui-port=0", "--temporal-port=0")
    process = faultwright.start("up", *flags, cwd=tmp_path, stderr=errors)
    url = process.until_it_says(r"(?s)(http://\S+).*is ready")[1]
    service = SimpleNamespace(process=process, url=url, http=httpx.Client(base_url=url, timeout=60))
    # Each of these is logged, and nobody reads the log.
    for _ in range(100):
        with socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60) as client:
            client.sendall(b"\x16\x03\x01 no HTTP\r\n\r\n")
            assert client.recv(100).startswith(b"HTTP/1.1 400")
    api = api_of(service)
    shutil.rmtree(faultwright.home)
    api.kill()
    wait_for(lambda: not alive([api.pid]), "the API to end")
    with httpx.Client(base_url=url, headers={"authorization": f"Bearer {TOKEN}"}, timeout=60) as again:
        assert again.post("/v1/runs", json={"scenario": toy.scenario()}).status_code == 503
    for each in (unread, errors):
        os.close(each)
