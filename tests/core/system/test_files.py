import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from faultwright.system import files


def test_write_replaces_the_file_whole(tmp_path):
    path = tmp_path / "a/b/file"
    files.write(path, b"old")
    with path.open("rb") as reader:
        files.write(path, b"new")
        assert (reader.read(), path.read_bytes()) == (b"old", b"new")
    assert list(path.parent.iterdir()) == [path]


def test_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(IsADirectoryError):
        files.write(tmp_path / "folder", b"new")
    assert list(tmp_path.iterdir()) == [tmp_path / "folder"]


def test_racers_all_get_the_one_private_text(tmp_path):
    path, everyone = tmp_path / "token", threading.Barrier(4, timeout=60)

    def make():
        return f"token-{everyone.wait()}"

    with ThreadPoolExecutor(4) as pool:
        texts = set(pool.map(lambda _: files.read_or_create(path, make), range(4)))
    assert texts == {files.read_or_create(path, lambda: "later")}
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]


def test_lock_is_taken_until_it_is_closed(tmp_path):
    path = tmp_path / "locks/rig"
    held = files.try_lock(path)
    assert files.try_lock(path) is None
    os.close(held)
    again = files.try_lock(path)
    assert again is not None
    os.close(again)
