import errno
import hashlib
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from faultwright.errors import Refusal, Unproved
from faultwright.records.events import RunImage
from faultwright.records.wire import updated
from faultwright.system.clock import Clock
from faultwright_worker.lab.images.cache import KEEP_FREE
from faultwright_worker.lab.images.run_copy import file_name
from faultwright_worker.lab.step_errors import Stopped
from support.artifact_store import answer, hang

SIZE = 1000


@pytest.fixture
def build(store):
    return lambda name, size=SIZE: store.publish(f"/fw/{name}", name.encode() * size)


def test_each_run_gets_a_read_only_copy_of_one_download(obtain, store, build):
    first, second = obtain(build("a")), obtain(build("a"))
    assert (store.paths, first.stat().st_mode & 0o777) == (["/fw/a"], 0o444)
    first.chmod(0o644)
    first.write_bytes(b"patched by a flasher")
    assert second.read_bytes() == obtain(build("a")).read_bytes() == b"a" * SIZE
    assert store.paths == ["/fw/a"]


def test_a_repeat_needs_neither_the_cache_nor_the_source(obtain, store, build, cached):
    inode = obtain(build("a"), run="r", limit=0).stat().st_ino
    assert obtain(build("a"), run="r").stat().st_ino == inode
    assert (store.paths, cached()) == (["/fw/a"], [])


@pytest.mark.parametrize("damage", [b"", b"b" * SIZE, b"a" * 10 * SIZE], ids=["empty", "changed", "grown"])
def test_damaged_files_are_fetched_again(obtain, store, build, cached, damage):
    for file in (obtain(build("a"), run="r"), *cached()):
        file.chmod(0o644)
        file.write_bytes(damage)
    assert obtain(build("a"), run="r", max_size="2kB").read_bytes() == b"a" * SIZE
    assert [file.read_bytes() for file in cached()] == [b"a" * SIZE]
    assert len(store.requests) == 2


def test_a_new_builds_url_with_a_cached_builds_digest_is_noticed(obtain, build):
    obtain(old := build("6"))
    with pytest.raises(Unproved, match="of the same build"):
        obtain(updated(build("7"), sha256=old.sha256))


def test_a_cached_image_is_still_held_to_the_rigs_sources_and_limit(obtain, store, other_store):
    image = updated(other_store.publish("/a", b"a" * SIZE), url=f"{store.url}/fw/a")
    store.answers["/fw/a"] = [answer(302, location=f"{other_store.url}/a")] * 9
    both = [store.url, other_store.url]
    obtain(image, run="r", sources=both)
    with pytest.raises(Refusal, match=r"outside .* lists none"):
        obtain(image, run="r", sources=[])
    with pytest.raises(Refusal, match=r"redirects to .* outside"):
        obtain(image, sources=[store.url])
    for _ in range(2):
        with pytest.raises(Refusal, match="over the rig's limit"):
            obtain(image, run="small", sources=both, max_size="999B")


def test_the_least_recently_used_image_goes_first(obtain, store, build, cached):
    copies = [obtain(build(name), limit=2 * SIZE) for name in "abacab"]
    assert store.paths == ["/fw/a", "/fw/b", "/fw/c", "/fw/b"]
    assert sorted(file.read_text()[0] for file in cached()) == ["a", "b"]
    assert "".join(copy.read_text()[0] for copy in copies) == "abacab"


def test_an_image_bigger_than_the_cache_is_used_and_evicts_nothing(obtain, build, cached):
    obtain(build("a"), limit=SIZE)
    assert obtain(build("b", 2 * SIZE), limit=SIZE).read_bytes() == b"b" * 2 * SIZE
    assert [file.read_text()[0] for file in cached()] == ["a"]


class WatchedClock(Clock):
    def __init__(self):
        self.has_slept = threading.Event()

    def sleep(self, seconds, unless=None):
        self.has_slept.set()
        return super().sleep(0.01, unless)


@pytest.mark.parametrize("first_is_stopped", [False, True])
def test_a_run_waits_for_anothers_fetch_and_takes_over_if_that_stops(obtain, store, build, first_is_stopped):
    image, began, go_on, stopping = build("a"), threading.Event(), threading.Event(), threading.Event()
    store.answers["/fw/a"] = [answer(then=lambda handler: go_on.wait() and handler.wfile.write(b"a" * SIZE))]
    clocks = [WatchedClock() for _ in range(3)]
    with ThreadPoolExecutor(4) as pool:
        try:
            first = pool.submit(obtain, image, progress=lambda *_: began.set(), stopping=stopping)
            assert began.wait(60)
            others = [pool.submit(obtain, image, clock=clock) for clock in clocks]
            assert all(clock.has_slept.wait(60) for clock in clocks)
            assert obtain(build("b")).exists()
            (stopping if first_is_stopped else go_on).set()
            assert [each.result(60).read_bytes() for each in others] == [b"a" * SIZE] * 3
        finally:
            go_on.set()
    assert isinstance(first.exception(), Stopped) == first_is_stopped
    assert store.paths.count("/fw/a") == 1 + first_is_stopped


KILLED_FETCH = """
import os, signal, sys, threading
from pathlib import Path
from faultwright.records.events import RunImage
from faultwright_worker.lab.host.inventory import Provision
from faultwright_worker.lab.images import ImageCache

url, sha256, folder = sys.argv[1:]
ImageCache(Path(folder, "images"), 2**30).obtain(
    RunImage(url=url, sha256=sha256),
    Provision(sources=[url], install=["{image}"]),
    Path(folder, "run"),
    local=False,
    progress=lambda done, size: done > 50_000 and os.kill(os.getpid(), signal.SIGKILL),
    stopping=threading.Event(),
)
"""


def test_what_a_killed_fetch_left_goes_at_the_next_fetch(obtain, store, build, cached, tmp_path):
    image = build("a", 200_000)
    store.answers["/fw/a"] = [answer(body=b"a" * 100_000, then=hang)]
    assert subprocess.call([sys.executable, "-c", KILLED_FETCH, image.url, image.sha256, tmp_path]) == -9
    assert [(file.suffix, file.stat().st_size > 0) for file in cached()] == [(".partial", True)]
    obtain(build("b"))
    assert [file.read_bytes() for file in cached()] == [b"b" * SIZE]
    assert obtain(image).read_bytes() == b"a" * 200_000


def test_a_disk_that_is_filling_up_costs_cached_images_and_then_the_run(
    obtain, build, cached, tmp_path, monkeypatch
):
    def usage(_):
        used = sum(file.stat().st_size for file in [*cached(), *tmp_path.glob("runs/*/*")])
        return SimpleNamespace(free=KEEP_FREE + 3 * SIZE - used)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    for name in "abc":
        obtain(build(name)).unlink()
    assert sorted(file.read_text()[0] for file in cached()) == ["b", "c"]
    with pytest.raises(Unproved, match=r"disk has no room for the image .* Free some space for .*images"):
        obtain(build("d", 2 * SIZE))
    assert len(cached()) == 2


def test_a_write_that_finds_the_disk_full_leaves_nothing(obtain, build, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    for folder in ("images", "runs/r"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Unproved, match=r"no room for the image \(No space left"):
        obtain(build("a"), run="r")
    assert [*tmp_path.glob("images/*"), *tmp_path.glob("runs/*/*")] == []


def test_only_a_local_run_may_name_a_file(obtain, tmp_path, cached):
    (file := tmp_path / "my böard #2?.mtd").write_bytes(b"abc")
    image = RunImage(url=file.as_uri(), sha256=hashlib.sha256(b"abc").hexdigest())
    with pytest.raises(Refusal, match="only a local run"):
        obtain(image)
    with pytest.raises(Refusal, match="over the rig's limit"):
        obtain(image, local=True, max_size="2B")
    copy = obtain(image, local=True, sources=[])
    file.write_bytes(b"the next build")
    assert (copy.read_bytes(), copy.suffix, cached()) == (b"abc", ".mtd", [])
    with pytest.raises(Unproved, match="has changed since"):
        obtain(image, local=True)
    os.mkfifo(tmp_path / "pipe")
    for other in (tmp_path, tmp_path / "pipe", tmp_path / "lost"):
        with pytest.raises(Refusal, match="not a file that can be read"):
            obtain(updated(image, url=other.as_uri()), local=True)


@pytest.mark.parametrize("sha256", ["../" + "a" * 61, "A" * 64, "a" * 64 + "\n", ""])
def test_a_digest_that_is_not_one_reaches_no_file_name(obtain, build, sha256):
    with pytest.raises(Refusal, match="64 lower-case hex digits"):
        obtain(updated(build("a"), sha256=sha256))


@pytest.mark.parametrize(
    ("original", "extension"),
    [
        ("obmc-phosphor-image.static.mtd.tar", ".static.mtd.tar"),
        ("fw-2.14.0.tar.gz", ".tar.gz"),
        ("FW_1.2.BIN", ".BIN"),
        ("a.7z", ".7z"),
        ("--force.ima_enc", ".ima_enc"),
        ("a.bin;reboot", ""),
        ("a.$(id).bin", ".bin"),
        ("a.bin\n", ""),
        ("a.b/c", ""),
        ("", ""),
    ],
)
def test_a_files_name_keeps_only_a_plain_extension(original, extension):
    assert file_name("0123456789ab" + "c" * 52, original) == f"image-0123456789ab{extension}"
