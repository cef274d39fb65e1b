"""The folder in which a referee judges. It holds copies of the captures, so the evidence is out of reach.

Successive judgements share most of their captures, so the folder is kept and each capture is copied once.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from faultwright.plugins.referee import Arguments
from faultwright.system.evidence import digest_of
from faultwright_worker.lab.journal.state import Sample
from faultwright_worker.lab.step_errors import Tampered

Fetch = Callable[[str], bytes]

_NAME = re.compile(r"capture_([0-9]{3,7})\.json")
_UNNAMED_AT_ONCE = 200
"""How many of the copies that no argument names are checked after a judgement. They take turns."""


class _Status(NamedTuple):
    inode: int
    size: int
    modified: int
    changed: int


@dataclass
class Copy:
    sample: Sample
    path: Path
    _intact_as: _Status | None = None

    @classmethod
    def of(cls, sample: Sample, folder: Path, fetch: Fetch, last: int = 0) -> "Copy":
        """`last` is the number of the newest capture in the folder."""
        path = folder / _name(sample.number, last)
        path.write_bytes(fetch(sample.digest))
        return cls(sample, path)

    def check(self, file_time: int = 0) -> None:
        """Raises `Tampered`. `file_time` is a recent reading of the file system's clock, in nanoseconds."""
        with suppress(OSError):
            if (status := self._status()) == self._intact_as:
                return
            if self.path.is_file() and digest_of(self.path.read_bytes()) == self.sample.digest:
                self._intact_as = status
                self.doubt_since(file_time)
                return
        raise Tampered(f"the referee changed capture {self.sample.number}, which it was only to read")

    def rename(self, last: int) -> None:
        """Call `doubt_since` before a referee runs."""
        intact = self._status() == self._intact_as
        self.path = self.path.rename(self.path.with_name(_name(self.sample.number, last)))
        self._intact_as = self._status() if intact else None

    def doubt_since(self, file_time: int) -> None:
        """No program can set a file's change time, but a write in the same clock tick would not move it."""
        if self._intact_as and self._intact_as.changed >= file_time:
            self._intact_as = None

    def _status(self) -> _Status:
        found = self.path.stat()
        return _Status(found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


class CaptureFolder:
    def __init__(self, scratch: Path, fetch: Fetch) -> None:
        scratch.mkdir(parents=True, exist_ok=True)
        self.path, self._fetch = Path(tempfile.mkdtemp(dir=scratch)), fetch
        self.captures: list[Path] = []
        """Oldest first."""
        self._samples: list[Sample] = []
        self._copies: list[Copy] = []
        self._added = self._turn = 0
        self._subfolders: list[Path] = []
        self._mark()

    def can_hold(self, samples: Sequence[Sample]) -> bool:
        """Whether nothing has touched it, and the samples go on from its copies."""
        if not (self._samples and self._is_marked()):
            return False
        skipped = samples[0].number - self._samples[0].number
        shared = self._samples[skipped : skipped + len(samples)] if skipped >= 0 else []
        return bool(shared) and shared == samples[: len(shared)]

    def hold(self, samples: Sequence[Sample]) -> None:
        """Make it hold these captures and no others."""
        skipped = samples[0].number - self._samples[0].number if self._samples else 0
        for outside in (slice(skipped + len(samples), None), slice(skipped)):
            for copy in self._copies[outside]:
                copy.check()
                copy.path.unlink()
            del self._samples[outside], self._copies[outside], self.captures[outside]
        last = samples[-1].number
        if self._copies and self.captures[0].name != _name(samples[0].number, last):
            self._rename(last)
        new = samples[len(self._samples) :]
        for sample in new:
            self._copies.append(Copy.of(sample, self.path, self._fetch, last))
            self.captures.append(self._copies[-1].path)
        self._samples += new
        self._added = len(new)
        self._mark()

    def subfolder(self, name: str) -> Path:
        """A new, empty one, which lasts until `tidy`."""
        self._subfolders.append(path := self.path / name)
        path.mkdir()
        self._mark()
        return path

    def check(self, commands: Sequence[Arguments]) -> None:
        """Raises `Tampered` if the commands, which have ended, changed a copy."""
        copies, first = self._copies, self._samples[0].number
        named = {
            int(each) - first for command in commands for each in _NAME.findall(" ".join(map(str, command)))
        }
        named = {position for position in named if 0 <= position < len(copies)}
        if named and self._is_marked():
            turns = range(self._turn, self._turn + min(_UNNAMED_AT_ONCE, len(copies)))
            self._turn = turns.stop % len(copies)
            added = range(len(copies) - self._added, len(copies))
            copies = [copies[each] for each in sorted({*named, *added, *(n % len(copies) for n in turns)})]
        file_time = self._file_time()
        for copy in copies:
            copy.check(file_time)

    def check_all(self) -> None:
        """For the copies that have not had their turn. An entry that is gone was removed by someone else."""
        for copy in self._copies if self._is_marked() else ():
            copy.check()

    def tidy(self) -> None:
        """Remove all but the copies. Raises `OSError` if it cannot."""
        extra, self._subfolders = self._subfolders, []
        if not self._is_marked():
            extra = list(set(self.path.iterdir()).difference(self.captures))
        for path in extra:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        self._mark()

    def close(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def _rename(self, last: int) -> None:
        for copy in self._copies:
            copy.rename(last)
        self.captures, file_time = [copy.path for copy in self._copies], self._file_time()
        for copy in self._copies:
            copy.doubt_since(file_time)

    def _mark(self) -> None:
        """Adding, removing or renaming an entry moves the folder's time on, so no listing is needed."""
        os.utime(self.path, ns=(0, 0))

    def _is_marked(self) -> bool:
        try:
            return self.path.stat().st_mtime_ns == 0
        except OSError:
            return False

    def _file_time(self) -> int:
        """That of the latest mark, or of a later change to the folder."""
        with suppress(OSError):
            return self.path.stat().st_ctime_ns
        return 0


class CaptureFolders:
    """A run's. A window that starts at the first capture is kept apart from one that slides."""

    def __init__(self) -> None:
        self._idle: dict[tuple[str, bool], CaptureFolder] = {}

    @contextmanager
    def holding(
        self, samples: Sequence[Sample], scratch: Path, fetch: Fetch, of: str = ""
    ) -> Iterator[CaptureFolder]:
        """A folder is used again only for captures `of` one referee, and only if nothing went wrong."""
        key = of, samples[0].number == 1
        folder = self._idle.pop(key, None)
        if folder and not folder.can_hold(samples):
            with closing(folder):
                folder.check_all()
            folder = None
        folder = folder or CaptureFolder(scratch, fetch)
        try:
            folder.hold(samples)
            yield folder
            with suppress(OSError):
                folder.tidy()
                self._idle[key] = folder
        finally:
            if self._idle.get(key) is not folder:
                folder.close()

    def check_all(self) -> None:
        """Raises `Tampered`. Call it before a run may pass."""
        for folder in self._idle.values():
            folder.check_all()


def _name(number: int, last: int) -> str:
    """The names of the captures up to number `last` sort in order of time."""
    return f"capture_{number:0{max(3, len(str(last)))}}.json"
