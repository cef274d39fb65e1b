"""A lab host's pruning of its own folder."""

import errno
import os
import time
from dataclasses import replace
from pathlib import Path

import pytest

from faultwright_worker.lab.host.retention import delete_old_runs
from support import roll_call
from support.roll_call import CLEAN, FILES, scenario
from support.walker import Walk, open_host


@pytest.fixture
def host(tmp_path):
    with open_host(tmp_path, roll_call.PLUGIN) as opened:
        yield replace(opened, shares_evidence=False)


def age(folder, days):
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (time.time() - days * 86400,) * 2)


def left_open(host):
    """A run that stands before its first verdict, and the digest of its capture."""
    walk = Walk.of(host, scenario(CLEAN, present="abcd"), FILES).until("phase-1/judge")
    return walk, walk.context.journal.samples[0].digest


def finished(host):
    walk = Walk.of(host, scenario(CLEAN), FILES)
    return walk.context.folder.path, walk.finish().phases[0].captures[0].digest


@pytest.mark.parametrize("damage", [b"", b"\xff\0 not a record\n"], ids=["unclosed", "damaged"])
def test_an_open_run_keeps_its_own_evidence_and_no_other(host, tmp_path, damage):
    (walk, needed), (folder, old) = left_open(host), finished(host)
    walk.journal.write_bytes(damage + walk.journal.read_bytes())
    age(tmp_path, 40)
    fresh = host.evidence.put(b"fresh")
    delete_old_runs(host)
    assert walk.journal.exists() and not folder.exists()
    assert set(host.evidence.digests()) == {needed, fresh} != {old, fresh}


@pytest.mark.parametrize("call", ["open", "stat"], ids=["journal", "folder"])
def test_a_run_that_cannot_be_read_keeps_only_the_evidence_from_before_its_last_write(
    host, tmp_path, monkeypatch, caplog, call
):
    folder, _ = finished(host)
    walk, needed = left_open(host)
    age(tmp_path, 90)
    age(walk.context.folder.path, 80)
    later, real = host.evidence.put(b"later"), getattr(Path, call)
    age(host.evidence.path(later), 40)

    def refusing(path, *arguments, **options):
        if path.parent == walk.journal.parent:
            raise OSError(errno.EACCES, "Permission denied")
        return real(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, call, refusing)
        delete_old_runs(host)
    assert walk.journal.exists() and not folder.exists() and walk.job.run in caplog.text
    assert needed in host.evidence.digests() and later not in host.evidence.digests()


def test_stray_files_and_a_recent_run_hold_up_nothing(host, tmp_path):
    folder, old = finished(host)
    (host.runs_folder / "stray").touch()
    (host.runs_folder / "odd" / "journal").mkdir(parents=True)
    age(tmp_path, 40)
    walk, needed = left_open(host)
    walk.finish()
    delete_old_runs(host)
    assert walk.journal.exists() and not folder.exists()
    assert needed in host.evidence.digests() and old not in host.evidence.digests()
