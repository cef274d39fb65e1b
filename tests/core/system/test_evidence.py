import hashlib
import os

import pytest

from faultwright.errors import NotFound
from faultwright.system.evidence import Evidence


def test_bytes_are_stored_once_under_their_digest(tmp_path):
    store = Evidence(tmp_path / "new")
    digest = store.put(b"capture")
    assert digest == store.put(b"capture") == hashlib.sha256(b"capture").hexdigest()
    assert store.get(digest) == b"capture"
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [store.path(digest)]


def test_storing_again_renews_the_age(tmp_path):
    store = Evidence(tmp_path)
    path = store.path(store.put(b"capture"))
    os.utime(path, (1, 1))
    store.put(b"capture")
    assert path.stat().st_mtime > 1


def test_changed_evidence_is_refused_until_it_is_stored_again(tmp_path):
    store = Evidence(tmp_path)
    digest = store.put(b"capture")
    store.path(digest).chmod(0o644)
    store.path(digest).write_bytes(b"edited")
    with pytest.raises(NotFound, match="was changed"):
        store.get(digest)
    assert store.get(store.put(b"capture")) == b"capture"


@pytest.mark.parametrize(
    ("digest", "cause"),
    [("0" * 64, "not stored"), ("../a", "not a digest"), ("0" * 64 + "\n", "not a digest")],
)
def test_unknown_digest_is_not_found(tmp_path, digest, cause):
    with pytest.raises(NotFound, match=cause):
        Evidence(tmp_path).get(digest)
