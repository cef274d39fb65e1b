import fcntl
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from faultwright.errors import FaultwrightError
from faultwright_cli.temporal.binary import VERSION, find_temporal

FIND = "from faultwright_cli.temporal.binary import find_temporal; print(find_temporal(None))"


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """Where the program would be installed, on a machine that has none."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert user_cache_path().is_relative_to(tmp_path)
    yield user_cache_path("faultwright") / f"temporal-{VERSION}-{os.uname().machine}" / "temporal"
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)


@pytest.fixture
def offline(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield


def program(path, mode=0o755):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("#!/bin/sh\n")
    path.chmod(mode)
    return path


def test_setting_comes_before_path_and_path_before_the_cache(tmp_path, cached, offline, monkeypatch):
    program(cached)
    assert find_temporal(None) == cached
    on_path = program(tmp_path / "bin" / "temporal")
    assert find_temporal(None) == on_path
    configured = program(tmp_path / "my tools" / "server")
    assert find_temporal(configured) == configured
    monkeypatch.chdir(configured.parent)
    assert find_temporal(Path("server")) == configured
    monkeypatch.setenv("HOME", str(tmp_path))
    assert find_temporal(Path("~/my tools/server")) == configured


@pytest.mark.parametrize(
    ("name", "cause"),
    [("missing", "does not exist"), ("text", "is not an executable"), ("bin", "is not an executable")],
)
def test_bad_setting_is_refused_though_another_program_is_at_hand(tmp_path, cached, name, cause):
    program(tmp_path / "bin" / "temporal")
    program(tmp_path / "text", 0o644)
    with pytest.raises(FaultwrightError, match=f"FAULTWRIGHT_TEMPORAL_BIN: .*{name} {cause}"):
        find_temporal(tmp_path / name)


def test_offline_install_gives_the_way_out_and_leaves_nothing(cached, offline):
    with pytest.raises(FaultwrightError, match=r"(?s)from conda-forge.*Offline.*FAULTWRIGHT_TEMPORAL_BIN"):
        find_temporal(None)
    assert [path.name for path in cached.parent.iterdir()] == ["lock"]


def test_unusable_cache_gives_the_way_out(tmp_path, cached, offline):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(FaultwrightError, match="Set XDG_CACHE_HOME"):
        find_temporal(None)


@pytest.mark.needs_server
def test_racing_installers_download_once_over_what_a_killed_one_left(cached):
    program(cached.parent / "partial" / "package.conda")
    with (cached.parent / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        racers = [subprocess.Popen([sys.executable, "-c", FIND], **pipes) for _ in range(2)]
        for racer in racers:
            assert "Waiting for another process" in racer.stderr.readline()
    results = [racer.communicate() for racer in racers]
    assert [out for out, _ in results] == [f"{cached}\n"] * 2, results
    assert sum(err.count("Installing the Temporal server") for _, err in results) == 1
    assert sorted(path.name for path in cached.parent.iterdir()) == ["lock", "temporal"]
    assert "Server" in subprocess.check_output([cached, "--version"], text=True)
