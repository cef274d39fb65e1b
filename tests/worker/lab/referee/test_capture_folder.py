"""The copies of the captures that a referee is handed."""

import os
import random
import shutil
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from faultwright.system.evidence import Evidence, digest_of
from faultwright_worker.lab.journal.state import Sample
from faultwright_worker.lab.referee.capture_folder import CaptureFolders
from faultwright_worker.lab.step_errors import Tampered
from support.clocks import START
from support.counting import counting
from support.roll_call import CLEAN, FILES, scenario
from support.walker import Walk


class Judgements:
    def __init__(self, scratch):
        self.scratch, self.folders, self.stored = scratch, CaptureFolders(), {}

    def samples(self, first, last, run="a"):
        data = {number: f"{run} {number:04}".encode() for number in range(first, last + 1)}
        self.stored |= {digest_of(each): each for each in data.values()}
        return [Sample(number, digest_of(each), START, False) for number, each in data.items()]

    @contextmanager
    def of(self, samples, handed=slice(-1, None)):
        with self.folders.holding(samples, self.scratch, self.stored.__getitem__) as folder:
            folder.subfolder("tmp")
            yield folder
            folder.check([[f"--walk={path}" for path in folder.captures[handed]]])

    def quietly(self, samples, **options):
        with self.of(samples, **options):
            pass


@pytest.fixture
def judgements(tmp_path):
    return Judgements(tmp_path)


def test_the_folder_has_the_window_and_nothing_that_an_earlier_judgement_left(judgements):
    chance, last = random.Random(1), 1
    for _ in range(150):
        last = chance.choice([last, last + 1, last + 1, last + 3, max(1, last - 2), chance.choice([5, 997])])
        first = max(1, last + 1 - chance.choice([1, 5, 5, 5, 20]))
        samples = judgements.samples(first, last, run=chance.choice("aaaab"))
        with judgements.of(samples) as folder:
            names = [f"capture_{each.number:0{max(3, len(str(last)))}}.json" for each in samples]
            assert folder.captures == [folder.path / name for name in names]
            assert {path.name for path in folder.path.rglob("*")} == {*names, "tmp"}
            assert [digest_of(path.read_bytes()) for path in folder.captures] == [s.digest for s in samples]
            (folder.path / chance.choice(["tmp/left", "tmp/left", "left"])).touch()


def overwrite_in_secret(path):
    before = path.stat()
    path.write_bytes(b"x" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("spoil", [overwrite_in_secret, Path.unlink, lambda path: path.rename(f"{path}.old")])
@pytest.mark.parametrize(
    ("count", "handed", "victim"),
    [(500, slice(-1, None), -1), (500, slice(None), 450), (500, slice(0), 450), (100, slice(-1, None), 50)],
    ids=["the newest", "one of all", "one in a folder", "one beside the newest"],
)
def test_a_changed_copy_is_noticed_and_never_handed_out_again(judgements, spoil, count, handed, victim):
    samples = judgements.samples(1, count)
    judgements.quietly(samples)
    blamed = f"capture {samples[victim].number},"
    with pytest.raises(Tampered, match=blamed), judgements.of(samples, handed) as folder:
        spoil(folder.captures[victim])
    judgements.quietly(samples, handed=slice(None))


def test_a_change_far_from_what_was_handed_is_noticed_within_a_few_judgements(judgements):
    samples = judgements.samples(1, 600)
    judgements.quietly(samples)
    with pytest.raises(Tampered, match="capture 100,"):
        with judgements.of(samples) as folder:
            overwrite_in_secret(folder.captures[99])
        for _ in range(2):
            judgements.quietly(samples)


def test_the_thousandth_capture_renames_the_others_and_copies_only_itself(judgements):
    judgements.quietly(judgements.samples(1, 999))
    samples = judgements.samples(1, 1000)
    judgements.stored = {samples[-1].digest: judgements.stored[samples[-1].digest]}
    with pytest.raises(Tampered, match="capture 999,"), judgements.of(samples, slice(None)) as folder:
        assert sorted(folder.path.glob("*.json")) == folder.captures
        assert folder.captures[0].name == "capture_0001.json"
        overwrite_in_secret(folder.captures[998])


def test_a_folder_that_was_deleted_between_judgements_is_made_again(judgements):
    judgements.quietly(judgements.samples(1, 3))
    shutil.rmtree(judgements.scratch)
    judgements.quietly(judgements.samples(1, 4), handed=slice(None))


def test_a_judgement_looks_at_a_bounded_number_of_the_copies_that_it_was_not_handed(judgements, monkeypatch):
    looks, stat = Counter(), Path.stat
    monkeypatch.setattr(Path, "stat", lambda path, **more: looks.update([size]) or stat(path, **more))
    for count in (300, 900):
        size = None
        for _ in range(6):
            judgements.quietly(judgements.samples(1, count))
        size = count
        judgements.quietly(judgements.samples(1, count + 1))
    assert looks[900] < 1.5 * looks[300]


def test_a_run_copies_and_reads_each_capture_a_few_times_however_long_it_is(host, monkeypatch):
    calls = Counter()
    for owner, name in ((Evidence, "get"), (Path, "write_bytes"), (Path, "read_bytes")):
        monkeypatch.setattr(owner, name, counting(getattr(owner, name), calls))
    run = Walk.of(host, scenario(*[CLEAN] * 30, format="qa-scenario/2"), FILES).finish()
    assert [phase.judgements[0].checked for phase in run.phases] == list(range(1, 31))
    assert max(calls.values()) < 10 * 30, calls


@pytest.mark.parametrize("then", ["the run ends", "the window shrinks", "other captures are judged"])
def test_a_changed_copy_that_has_not_had_its_turn_is_noticed_before_it_is_dropped(judgements, then):
    judgements.quietly(samples := judgements.samples(1, 700))
    with judgements.of(samples) as folder:
        overwrite_in_secret(folder.captures[650])
    with pytest.raises(Tampered, match="capture 651"):
        if then == "the run ends":
            judgements.folders.check_all()
        else:
            judgements.quietly(judgements.samples(1, 5, run="a" if then == "the window shrinks" else "b"))
